import dataclasses
import io

import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError

from oddframe.config.images import ImageSettings
from oddframe.errors import ImageError
from oddframe.imaging.compressors import lengths
from oddframe.imaging.decode import decode, read_picture
from oddframe.imaging.prepare import prepare, prepare_all
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.imaging.thumbnail import thumbnail
from oddframe.imaging.views import detail_view
from tests.support.pictures import picture, saved

SETTINGS = ImageSettings()


def prepared(image, **preprocessing):
    return prepare(image, Preprocessing(**preprocessing), SETTINGS)


def same(one, other):
    return all(map(np.array_equal, dataclasses.astuple(one), dataclasses.astuple(other)))


def bilinear(pixels):
    return np.asarray(Image.fromarray(pixels).resize((32, 32), Image.Resampling.BILINEAR))


@pytest.mark.parametrize("size", [(1, 1), (28, 28), (32, 32), (105, 105), (224, 224), (1, 250)])
def test_a_small_image_gets_the_papers_bilinear_resize(size):
    assert np.array_equal(prepared(picture(*size)).scene, bilinear(picture(*size)))


@pytest.mark.parametrize("size", [(480, 640), (1083, 1921), (40_000, 2), (2, 40_000)])
def test_a_large_image_is_within_two_levels_of_it(size):
    assert np.abs(prepared(picture(*size)).scene.astype(int) - bilinear(picture(*size))).max() <= 2


@pytest.mark.parametrize("period", [2, 3, 4, 8])
@pytest.mark.parametrize("axis", [0, 1])
def test_fine_stripes_do_not_alias_into_the_scene(period, axis):
    stripes = (np.indices((1080, 1920))[axis] % period == 0).astype(np.uint8) * 240
    assert np.abs(prepared(stripes).scene[1:-1, 1:-1] - 240 / period).max() <= 2


def test_a_large_frame_is_prepared_alike_however_it_is_stored():
    jpeg = saved(picture(523, 701), "JPEG")
    pixels = np.asarray(Image.open(io.BytesIO(jpeg)))
    exif = Image.Exif()
    exif[0x112] = 6
    for twin in (pixels, np.asfortranarray(pixels), saved(np.rot90(pixels), exif=exif, compress_level=0)):
        assert same(prepared(twin, large=64), prepared(jpeg, large=64))
    assert same(prepared(pixels[..., 0]), prepared(pixels[..., [0, 0, 0]]))


def block_numbers(height, width):
    y, x = np.indices((height, width))
    return np.dstack([y // 8, x // 8, y % 8 * 8 + x % 8]).astype(np.uint8)


def test_each_detail_tile_is_one_jpeg_block_from_its_own_part_of_the_frame():
    tiles = prepared(block_numbers(243, 325)).detail.reshape(4, 8, 4, 8, 3).swapaxes(1, 2)
    assert (tiles[..., 2] == np.arange(64).reshape(8, 8)).all()
    assert (tiles[..., 0] == np.array([3, 11, 18, 26])[:, None, None, None]).all()
    assert (tiles[..., 1] == np.array([5, 15, 25, 35])[None, :, None, None]).all()


def test_a_frame_has_a_detail_view_from_64_pixels_a_side():
    assert prepared(picture(64, 64)).lengths.shape == (2, 4)
    for frame in prepared(picture(63, 500)), prepared(picture(64, 64), detail=False):
        assert frame.detail is None
        assert frame.lengths.shape == (1, 4)


def test_tiles_move_out_of_a_mask_without_repeating():
    detail = prepared(block_numbers(240, 320), mask=[(0, 0, 1, 0.51)]).detail
    assert detail[..., 0].min() == 16
    assert len(np.unique(detail[..., :2].reshape(-1, 2), axis=0)) == 16
    assert prepared(picture(240, 320), mask=[(0, 0, 1, 1)]).detail is None


@pytest.mark.parametrize("size", [(32, 32), (240, 320), (721, 1283)])
def test_masked_pixels_influence_nothing(size):
    mask = [(0.55, 0.03, 0.97, 0.21)]
    before, after = picture(*size), picture(*size)
    after[int(0.03 * size[0]) : int(0.21 * size[0]) + 1, int(0.55 * size[1]) : int(0.97 * size[1]) + 1] = 255
    assert same(prepared(before, mask=mask, large=48), prepared(after, mask=mask, large=48))
    assert thumbnail(before, SETTINGS, mask) == thumbnail(after, SETTINGS, mask)
    assert prepared(before).digest != prepared(after).digest
    assert np.array_equal(before, picture(*size))


def test_a_source_gets_every_mask_that_names_it():
    boxes = {"*": [(0, 0, 0.1, 0.1)], "dock-*": [(0, 0, 0.2, 0.2)], "gate[1]": [(0, 0, 0.3, 0.3)]}
    settings = ImageSettings(masks=boxes)
    rights = {
        name: [box[2] for box in Preprocessing.of(settings, name).mask]
        for name in (None, "dock-2", "gate[1]")
    }
    assert rights == {None: [0.1], "dock-2": [0.1, 0.2], "gate[1]": [0.1, 0.3]}


def test_a_mask_in_pixels_is_refused():
    with pytest.raises(ValidationError, match="fractions of the frame"):
        ImageSettings(masks={"*": [(10, 10, 200, 40)]})


def test_a_batch_of_mixed_preprocessings_gets_each_its_own_lengths():
    wanted = [Preprocessing(), Preprocessing(compressors=("webp", "png"))]
    for preprocessing, frame in zip(
        wanted, prepare_all([(picture(64, 64), r) for r in wanted], SETTINGS), strict=True
    ):
        assert np.array_equal(frame.lengths, [lengths(v, preprocessing) for v in (frame.scene, frame.detail)])


@pytest.mark.parametrize("frame", [prepared(picture()), prepared(picture(64, 64), large=40)])
def test_a_prepared_frame_survives_storage(frame):
    assert same(Prepared.from_bytes(frame.to_bytes()), frame)


@pytest.mark.parametrize(
    ("size", "form", "shown"),
    [((32, 32), "PNG", (32, 32)), ((480, 640), "JPEG", (320, 240)), ((1, 2000), "JPEG", (320, 1))],
)
def test_a_thumbnail_keeps_its_proportions(size, form, shown):
    small = Image.open(io.BytesIO(thumbnail(saved(picture(*size), "BMP"), SETTINGS)))
    assert (small.format, small.size) == (form, shown)


LARGE = picture(1083, 1921)
DEFAULT = Preprocessing.of(SETTINGS).with_look()


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_large_jpeg_is_read_at_half_size_and_is_close_to_its_png_twin(orientation):
    (exif := Image.Exif())[0x112] = orientation
    jpeg = saved(LARGE, "JPEG", exif=exif)
    one, twin = (prepare(each, DEFAULT, SETTINGS) for each in (jpeg, saved(decode(jpeg, SETTINGS))))
    size = (1921, 1083) if orientation == 1 else (1083, 1921)
    assert (one.width, one.height) == (twin.width, twin.height) == tuple(one.look.size) == size
    assert np.abs(one.scene.astype(int) - twin.scene).mean() < 0.5
    assert read_picture(jpeg, SETTINGS, None, halve=True).pixels.size == 961 * 542 * 3


@pytest.mark.parametrize("pixels", [LARGE, LARGE[..., 0]])
def test_a_large_jpeg_scores_the_same_with_padding_and_is_refused_if_cut(pixels):
    jpeg = saved(pixels, "JPEG")
    clean, padded = (
        prepare(each, DEFAULT, SETTINGS) for each in (jpeg, jpeg.replace(b"\xff\xda", b"\x17\xff\xda", 1))
    )
    assert clean.to_bytes() == padded.to_bytes()
    with pytest.raises(ImageError, match="truncated"):
        prepare(jpeg[:-2000] + b"\xff\xd9", DEFAULT, SETTINGS)


def test_an_older_baselines_views_are_whole_and_its_looks_are_like_a_new_ones():
    old, new = (prepare(LARGE, how, SETTINGS) for how in (Preprocessing().with_look(), DEFAULT))
    assert np.array_equal(old.detail, detail_view(LARGE))
    assert old.look.to_bytes() == new.look.to_bytes()
    assert np.isnan(old.lengths).sum() == 0
    assert np.isnan(new.lengths).tolist() == [[False] * 4, [True, False, True, False]]
