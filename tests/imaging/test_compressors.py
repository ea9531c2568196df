import imagecodecs
import numpy as np
import pytest

from oddframe.config.images import COMPRESSORS
from oddframe.imaging.compressors import codecs, fingerprint, lengths
from oddframe.imaging.preprocessing import Preprocessing
from tests.support.data import constant_images, image_set, noise_images
from tests.support.pictures import picture

RECIPE = Preprocessing()
CODECS = codecs(RECIPE.wavelets)
DECODERS = {
    "png": imagecodecs.png_decode,
    "jpeg2000": imagecodecs.jpeg2k_decode,
    "jpegxl": imagecodecs.jpegxl_decode,
    "webp": imagecodecs.webp_decode,
}
CHEQUERS = np.array([[255, 0, 255], [0, 255, 0]], np.uint8)[np.indices((32, 32)).sum(axis=0) % 2]
FLAT = [np.full((32, 32, 3), level, np.uint8) for level in (0, 128, 255)]
VIEWS = [
    picture(32, 32),
    CHEQUERS,
    *FLAT,
    *constant_images(5),
    *noise_images(5),
    *noise_images(5) // 128 * 255,
]


@pytest.mark.parametrize("name", COMPRESSORS)
def test_each_compressor_is_lossless(name):
    for view in VIEWS:
        assert np.array_equal(DECODERS[name](CODECS[name].encode(view)), view)


@pytest.mark.parametrize(("name", "header"), [("png", 63), ("jpeg2000", 128), ("jpegxl", 9), ("webp", 25)])
def test_only_a_fixed_header_is_left_out(name, header):
    encode, content = CODECS[name]
    for stream in map(encode, VIEWS):
        assert content(stream) > 0
        assert len(stream) - content(stream) in (header, header + (name == "webp"))


@pytest.mark.parametrize("wavelets", [1, 2])
def test_jpeg_2000_has_the_wavelet_levels_asked_for_in_any_release_of_imagecodecs(wavelets):
    stream = codecs(wavelets)["jpeg2000"].encode(VIEWS[0])
    coding_style = stream.index(b"\xff\x52")
    assert stream[coding_style + 9] == wavelets


def test_what_is_left_out_of_jpeg_xl_is_the_same_for_every_view():
    assert len({bytes(CODECS["jpegxl"].encode(view)[:9]) for view in VIEWS}) == 1


def test_noise_costs_eight_bits_and_a_flat_frame_next_to_nothing():
    assert 8 < lengths(noise_images(1)[0], RECIPE).min() < 8.2
    assert lengths(constant_images(1)[0], RECIPE).min() < 0.05


def test_the_best_length_of_photographs_is_near_flifs(data):
    best = [lengths(view, RECIPE).min() for view in image_set("cifar10_test")[:200]]
    assert np.mean(best) == pytest.approx(4.39, abs=0.15)


def test_the_fingerprint_notices_a_changed_codec(monkeypatch):
    before = fingerprint(RECIPE)
    weaker = CODECS["jpegxl"]._replace(
        encode=lambda view: imagecodecs.jpegxl_encode(view, lossless=True, effort=2)
    )
    monkeypatch.setitem(CODECS, "jpegxl", weaker)
    assert [name for name, after in fingerprint(RECIPE).items() if after != before[name]] == ["jpegxl"]
