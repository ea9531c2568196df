from pathlib import Path

import numpy as np
import pytest
import simplejpeg

from oddframe.errors import InputError
from oddframe.imaging.inputs import find_images
from oddframe.imaging.video import video_jpegs
from tests.support.pictures import picture


def test_a_folder_is_read_in_natural_order_passing_over_other_files(tmp_path):
    names = ["a/2.JPG", "a/10.png", "B/1.jxl", "frame 9.webp", "frame 10.tif"]
    for name in [*names, "notes.txt", "a/._2.JPG", ".cache/1.png", "labels.npy", "1.jpg.part"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert find_images([tmp_path]) == [(str(tmp_path / name), tmp_path / name) for name in names]


def test_any_file_name_can_be_ordered(tmp_path):
    names = ["².png", "١٢.png", "-1.png", "nan.png", "a\nb.png", "=1+1.png", "9" * 200 + ".png", "日本.png"]
    for name in names:
        (tmp_path / name).touch()
    assert sorted(path.name for _, path in find_images([tmp_path])) == sorted(names)


@pytest.mark.parametrize(
    ("shape", "count", "each"),
    [
        ((5, 28, 28), 5, (28, 28)),
        ((5, 20, 30, 3), 5, (20, 30, 3)),
        ((5, 3, 20, 30), 5, (20, 30, 3)),
        ((5, 28, 28, 1), 5, (28, 28, 1)),
        ((20, 30, 3), 1, (20, 30, 3)),
    ],
)
def test_a_stack_is_split_by_its_shape(tmp_path, shape, count, each):
    np.save(tmp_path / "a.npy", np.zeros(shape, np.uint8))
    np.savez(tmp_path / "a.npz", x=np.zeros(shape, np.uint8), labels=np.zeros(count))
    for path in tmp_path.iterdir():
        found = find_images([path])
        assert [(name, image.shape) for name, image in found] == [
            (f"{path}[{i}]", each) for i in range(count)
        ]


def test_three_planes_are_read_as_grey_images_with_a_warning(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((3, 28, 28), np.uint8))
    with pytest.warns(UserWarning, match="three grey images"):
        assert len(find_images([tmp_path / "a.npy"])) == 3


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": np.zeros((500, 784), np.uint8)}, "where its images begin"),
        ({"x": np.zeros((2, 5, 8, 8), np.uint8)}, "shape"),
        ({"x": np.zeros((2, 8, 8), np.float32)}, "float32"),
        ({"x": np.zeros((0, 8, 8), np.uint8)}, "no images"),
        ({"x": np.array([Path()])}, "Python objects"),
        ({"train": np.zeros((2, 8, 8), np.uint8), "test": np.zeros((2, 8, 8), np.uint8)}, "train.*test"),
    ],
)
def test_an_unclear_stack_is_refused(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        find_images([tmp_path / "a.npz"])


@pytest.mark.parametrize("save", [np.save, np.savez_compressed])
def test_a_cut_stack_is_refused(tmp_path, save):
    path = tmp_path / ("a.npy" if save is np.save else "a.npz")
    save(path, picture())
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="cannot read"):
        find_images([path])


def test_a_missing_path_or_an_empty_folder_is_an_error(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        find_images([tmp_path / "typo"])
    with pytest.raises(InputError, match="holds no images"):
        find_images([tmp_path])


def test_a_video_gives_its_frames_and_their_times(tmp_path):
    av = pytest.importorskip("av")
    pictures = [picture(seed=seed) for seed in range(3)]
    path = tmp_path / "cam:1.mkv"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", rate=10, width=80, height=48, pix_fmt="bgr0")
        for pixels in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    times, frames = zip(*video_jpegs(path, None), strict=True)
    assert times == pytest.approx([0, 0.1, 0.2])
    assert frames == tuple(simplejpeg.encode_jpeg(each, 90, "RGB", "420") for each in pictures)
    path.write_text("not a video")
    with pytest.raises(InputError, match="as a video"):
        list(video_jpegs(path, None))
