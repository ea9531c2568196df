"""A reader for each format. Each checks the size that the header claims before it decodes any pixel.

Pillow cuts colour images of more than 8 bits down before their range is known, so those go to imagecodecs.
"""

import io
import struct
from collections.abc import Callable
from functools import partial

import imagecodecs
import numpy as np
from PIL import Image, ImageFile, TiffImagePlugin, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from oddframe.errors import ImageError
from oddframe.imaging.jpeg import read_jpeg
from oddframe.imaging.jpegxl import read_jpegxl
from oddframe.imaging.pixels import Decoded, check_size, exif_orientation, scaled

_PLAIN_MODES = ("1", "L", "LA", "RGB", "RGBA", "I", "I;16", "I;16B", "F")
_BLACK_IS_ZERO, _RGB = 1, 2
_PREMULTIPLIED = (1,)
_SEPARATE_PLANES = 2


def _png(data: bytes, max_pixels: int) -> Decoded:
    if data[12:16] != b"IHDR":
        raise ImageError("it is truncated, corrupt, or in Apple's own CgBI variant")
    width, height = struct.unpack_from(">II", data, 16)
    check_size(width, height, max_pixels)
    orientation = None
    if (at := data.find(b"eXIf")) > 0:
        orientation = exif_orientation(data[at + 4 : at + 4 + int.from_bytes(data[at - 4 : at])])
    return Decoded(imagecodecs.png_decode(data), orientation)


def _tiff(data: bytes, max_pixels: int) -> Decoded:
    tags = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if b"+" in data[2:4] else 8])
    stream = io.BytesIO(data)
    stream.seek(tags.next)
    tags.load(stream)
    if Tag.ImageWidth not in tags or Tag.ImageLength not in tags:
        raise ImageError("it is truncated or corrupt: its directory gives no size")
    check_size(tags[Tag.ImageWidth], tags[Tag.ImageLength], max_pixels)
    bits, channels = max(tags.get(Tag.BitsPerSample, (1,))), tags.get(Tag.SamplesPerPixel, 1)
    if channels > 5:
        raise ImageError(f"it has {channels} bands; send one, or three as RGB")
    plain = tags.get(Tag.PhotometricInterpretation) in (_BLACK_IS_ZERO, _RGB)
    if bits < 16 or not plain or tags.get(Tag.ExtraSamples) == _PREMULTIPLIED:
        samples, orientation, _ = _pillow("TIFF", data, max_pixels)
        return Decoded(scaled(samples, bits) if 8 < bits < 16 else samples, orientation)
    samples = imagecodecs.tiff_decode(data)
    if channels > 1 and tags.get(Tag.PlanarConfiguration) == _SEPARATE_PLANES:
        samples = np.moveaxis(samples, 0, -1)
    if tags.get(Tag.ExtraSamples) == (0,):  # Not alpha, but a band such as near infrared.
        samples = samples[..., :-1]
    return Decoded(samples, tags.get(Tag.Orientation))


def _pnm(data: bytes, max_pixels: int) -> Decoded:
    image = _opened("PPM", data, max_pixels)
    codec, _, offset, arguments = image.tile[0]
    white = arguments[-1] if codec == "ppm" and isinstance(arguments, tuple) else 0
    if white < 256:
        return from_pillow(image)
    shape = (image.height, image.width, len(image.getbands()))
    samples = np.frombuffer(data, ">u2", int(np.prod(shape)), offset).reshape(shape)
    if white == 2**16 - 1:
        return Decoded(samples)
    return Decoded((np.minimum(samples, white).astype(np.uint32) * 256 // (white + 1)).astype(np.uint8))


def _jpeg2000(data: bytes, max_pixels: int) -> Decoded:
    image = _opened("JPEG2000", data, max_pixels)
    if image.mode not in _PLAIN_MODES:
        return from_pillow(image)
    # The first component's depth, in the codestream's SIZ segment.
    bits = data[data.index(b"\xff\x4f\xff\x51") + 42] % 128 + 1
    samples = imagecodecs.jpeg2k_decode(data, planar=False, numthreads=1)
    if bits < 8:
        return Decoded(samples / np.float32(2**bits - 1))
    return Decoded(scaled(samples, bits) if 8 < bits < 16 and samples.dtype == np.uint16 else samples)


def _heic(data: bytes, max_pixels: int) -> Decoded:
    try:
        import pillow_heif
    except ImportError:
        raise ImageError("HEIC needs an extra: install oddframe[heic]") from None
    # The library turns the picture upright by itself.
    image = pillow_heif.open_heif(data)
    check_size(image.size[0], image.size[1], max_pixels)
    return Decoded(np.array(image))


def _pillow(plugin: str, data: bytes, max_pixels: int) -> Decoded:
    return from_pillow(_opened(plugin, data, max_pixels))


def _opened(plugin: str, data: bytes, max_pixels: int) -> ImageFile.ImageFile:
    try:
        image = Image.open(io.BytesIO(data), formats=[plugin])
    except Image.DecompressionBombError:
        raise ImageError(f"it claims more pixels than images.max_pixels ({max_pixels:,})") from None
    except UnidentifiedImageError:
        raise ImageError("its header is truncated or corrupt, or its layout of samples is unusual") from None
    check_size(*image.size, max_pixels)
    return image


def from_pillow(image: Image.Image) -> Decoded:
    """The first frame or page."""
    image.load()
    orientation = exif_orientation(image.info.get("exif", b""))
    if image.mode not in _PLAIN_MODES or "transparency" in image.info:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return Decoded(np.asarray(image), orientation)


READERS: dict[str, Callable[[bytes, int], Decoded]] = {
    "JPEG": read_jpeg,
    "PNG": _png,
    "WebP": partial(_pillow, "WEBP"),
    "TIFF": _tiff,
    "GIF": partial(_pillow, "GIF"),
    "BMP": partial(_pillow, "BMP"),
    "AVIF": partial(_pillow, "AVIF"),
    "HEIC": _heic,
    "PNM": _pnm,
    "JPEG 2000": _jpeg2000,
    "JPEG XL": read_jpegxl,
}
