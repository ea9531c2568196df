import io
import struct

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from oddframe.config.images import ImageSettings
from oddframe.errors import ImageError
from oddframe.imaging.decode import decode
from oddframe.imaging.inputs import find_images
from tests.support.pictures import picture, saved

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL")

SETTINGS = ImageSettings()
RGB = picture()
GREY = RGB[..., 1].copy()
GREY_AS_RGB = np.dstack([GREY] * 3)
WIDE = RGB.astype(np.uint16)
OPAQUE = np.dstack([RGB, np.full_like(GREY, 255)])


def pnm(samples, white):
    height, width = samples.shape[:2]
    header = f"P{6 if samples.ndim == 3 else 5}\n# a comment\n{width} {height}\n{white}\n"
    return header.encode() + samples.astype(">u2").tobytes()


def jxl(samples, **options):
    return imagecodecs.jpegxl_encode(samples, lossless=True, effort=1, **options)


COLOUR_TWINS = {
    **{form: saved(RGB, form) for form in ("PNG", "BMP", "TIFF", "PPM", "JPEG2000")},
    "WebP": saved(RGB, "WEBP", lossless=True),
    "LZW TIFF": saved(RGB, "TIFF", compression="tiff_lzw"),
    "BigTIFF": saved(RGB, "TIFF", big_tiff=True),
    "JPEG XL": jxl(RGB),
    "JPEG XL container": jxl(RGB, usecontainer=True),
    "opaque PNG": saved(OPAQUE),
    "16-bit PNG": imagecodecs.png_encode(WIDE * 257),
    "16-bit opaque PNG": imagecodecs.png_encode(OPAQUE.astype(np.uint16) * 257),
    "16-bit PNG, shifted": imagecodecs.png_encode(WIDE << 8),
    "12 bits in a PNG": imagecodecs.png_encode(WIDE << 4 | 9),
    "8 bits in a 16-bit PNG": imagecodecs.png_encode(WIDE),
    "16-bit TIFF": imagecodecs.tiff_encode(WIDE * 257),
    "12 bits in a TIFF": imagecodecs.tiff_encode(WIDE << 4),
    "planar TIFF": imagecodecs.tiff_encode(
        np.moveaxis(WIDE * 257, 2, 0).copy(), photometric="rgb", planarconfig="separate"
    ),
    "float TIFF": imagecodecs.tiff_encode(RGB / np.float32(255), photometric="rgb"),
    "16-bit PPM": pnm(WIDE * 257, 65535),
    "10-bit PPM": pnm(WIDE << 2, 1023),
    "16-bit JPEG 2000": imagecodecs.jpeg2k_encode(WIDE * 257, level=0),
    "10-bit JPEG 2000": imagecodecs.jpeg2k_encode(WIDE << 2, level=0, bitspersample=10),
    "16-bit JPEG XL": jxl(WIDE * 257),
}
GREY_TWINS = {
    **{form: saved(GREY, form) for form in ("PNG", "BMP", "TIFF", "PPM", "GIF", "JPEG2000")},
    "palette": saved(Image.fromarray(GREY).convert("P")),
    "with alpha": saved(Image.fromarray(GREY).convert("LA")),
    "16-bit PNG": saved(WIDE[..., 1] * 257),
    "12 bits in a TIFF": saved(WIDE[..., 1] << 4, "TIFF"),
    "12-bit PGM": pnm(WIDE[..., 1] << 4, 4095),
    "JPEG XL": jxl(GREY),
    "array": GREY,
}
LOSSY = {
    "JPEG": saved(RGB, "JPEG"),
    "progressive JPEG": saved(RGB, "JPEG", progressive=True),
    "grey JPEG": saved(GREY, "JPEG"),
    "CMYK JPEG": saved(Image.fromarray(RGB).convert("CMYK"), "JPEG"),
    "lossy WebP": saved(RGB, "WEBP"),
    "AVIF": saved(RGB, "AVIF", speed=10),
    "GIF": saved(RGB, "GIF"),
}
FILES = COLOUR_TWINS | LOSSY


def refusal(image, **options):
    with pytest.raises(ImageError) as caught:
        decode(image, ImageSettings(**options))
    return str(caught.value)


@pytest.mark.parametrize("form", COLOUR_TWINS)
def test_a_colour_picture_is_the_same_however_it_is_stored(form):
    assert np.array_equal(decode(COLOUR_TWINS[form], SETTINGS), RGB)


@pytest.mark.parametrize("form", GREY_TWINS)
def test_a_grey_picture_is_the_same_however_it_is_stored(form):
    assert np.array_equal(decode(GREY_TWINS[form], SETTINGS), GREY_AS_RGB)


@pytest.mark.parametrize("form", LOSSY)
def test_a_lossy_file_gives_the_pixels_that_pillow_gives(form):
    assert np.array_equal(decode(LOSSY[form], SETTINGS), Image.open(io.BytesIO(LOSSY[form])).convert("RGB"))


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(form, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    data = saved(RGB, form, exif=exif, speed=10)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    assert expected.size == ((48, 80) if orientation > 4 else (80, 48))
    assert np.array_equal(decode(data, SETTINGS), expected)


def test_heic_is_read_upright_and_within_the_limit():
    exif, out = Image.Exif(), io.BytesIO()
    exif[0x112] = 6
    pillow_heif.from_pillow(Image.fromarray(RGB)).save(out, quality=95, chroma=444, exif=exif.tobytes())
    assert np.abs(decode(out.getvalue(), SETTINGS).astype(int) - np.rot90(RGB, -1)).mean() < 3
    assert "images.max_pixels" in refusal(out.getvalue(), max_pixels=100)
    assert "truncated" in refusal(out.getvalue()[:-500])


def test_damaged_exif_does_not_lose_the_picture():
    assert decode(saved(RGB, "JPEG", exif=b"Exif\0\0nonsense"), SETTINGS).shape == RGB.shape


def test_alpha_is_laid_over_white():
    rgba = np.array([[[10, 20, 30, 0], [0, 100, 255, 128], [10, 20, 30, 255]]], np.uint8)
    assert decode(saved(rgba), SETTINGS).tolist() == [[[255, 255, 255], [127, 177, 255], [10, 20, 30]]]


def test_a_dark_16_bit_twin_is_not_brightened():
    dark = RGB // 20
    assert np.array_equal(decode(imagecodecs.png_encode(dark.astype(np.uint16) * 257), SETTINGS), dark)


def test_a_stated_bit_depth_replaces_the_guess():
    assert np.array_equal(decode(WIDE << 6, SETTINGS, bit_depth=14), RGB)


@pytest.mark.parametrize("form", FILES)
@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
def test_a_cut_file_is_never_padded(form, share):
    assert refusal(FILES[form][: int(len(FILES[form]) * share)])


@pytest.mark.parametrize("form", ["JPEG", "progressive JPEG", "grey JPEG", "CMYK JPEG"])
@pytest.mark.parametrize("ending", [b"\xff\xd9", bytes(5000)])
def test_a_cut_jpeg_is_refused_even_with_an_ending(form, ending):
    assert "truncated" in refusal(FILES[form][:-60] + ending)


def test_the_padding_that_cameras_add_to_a_jpeg_is_harmless():
    data = LOSSY["JPEG"]
    assert np.array_equal(
        decode(data[:-2] + bytes(30) + data[-2:] + b"tail", SETTINGS), decode(data, SETTINGS)
    )


@pytest.mark.parametrize("form", FILES)
def test_every_format_has_its_size_checked(form):
    assert "80×48 pixels are more than images.max_pixels" in refusal(FILES[form], max_pixels=80 * 48 - 1)


@pytest.mark.parametrize("size", [(1, 1), (8, 8), (90, 160), (600, 3), (3, 9000), (30, 36)])
def test_jpeg_xl_size_header_is_read_in_each_of_its_forms(size):
    data = jxl(np.zeros(size, np.uint8))
    assert decode(data, ImageSettings(max_pixels=size[0] * size[1])).shape[:2] == size
    if size != (1, 1):
        assert f"{size[1]}×{size[0]}" in refusal(data, max_pixels=1)


def test_a_header_that_claims_a_billion_pixels_is_refused():
    png, jpeg, bmp = FILES["PNG"], FILES["JPEG"], FILES["BMP"]
    at = jpeg.index(b"\xff\xc0") + 5
    for data in (
        png[:16] + struct.pack(">II", 40_000, 40_000) + png[24:],
        jpeg[:at] + struct.pack(">HH", 40_000, 40_000) + jpeg[at + 4 :],
        bmp[:18] + struct.pack("<II", 40_000, 40_000) + bmp[26:],
        b"P5 40000 40000 255\n",
    ):
        assert "images.max_pixels" in refusal(data)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (b"", "empty"),
        (b"camera offline", "text"),
        (b"<html>502</html>", "HTML"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
        (b"\x07\x08\x09", "07 08 09"),
        (np.zeros((0, 4), np.uint8), "4×0"),
        (np.zeros((3, 32, 32), np.uint8), "channels"),
        (np.full((4, 4), np.nan), "black and white are unknown"),
    ],
)
def test_a_refusal_says_what_came_instead(image, cause):
    assert cause in refusal(image)


def test_a_file_is_refused_when_missing_or_too_large(tmp_path):
    assert "No such file" in refusal(tmp_path / "a.png")
    (tmp_path / "a.png").write_bytes(FILES["PNG"])
    assert "images.max_bytes" in refusal(tmp_path / "a.png", max_bytes=100)


@settings(max_examples=300)
@given(
    st.sampled_from(sorted(FILES)), st.lists(st.tuples(st.integers(0, 250), st.integers(0, 255)), max_size=4)
)
def test_a_damaged_file_gives_pixels_or_an_image_error(form, changes):
    data = bytearray(FILES[form])
    for at, value in changes:
        data[at] = value
    try:
        pixels = decode(bytes(data), ImageSettings(max_pixels=100_000))
    except ImageError:
        return
    assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)


def test_real_files_decode_or_are_refused_with_the_cause(data):
    refused = {}
    files = [path for _, path in find_images([data / "formats"])]
    for path in files:
        try:
            decode(path, SETTINGS)
        except ImageError as error:
            refused[path.name] = str(error)
    assert len(files) > 230
    assert refused.keys() == {"hpredict_cmyk.tiff", "rgb32f_color.tiff"}
    assert "layout of samples" in refused["hpredict_cmyk.tiff"]
    assert "float32 samples run from -0.25" in refused["rgb32f_color.tiff"]
