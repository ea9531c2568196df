"""Tells what a payload is from its first bytes, whatever its name says."""

import re

_IMAGES = {
    "JPEG": rb"[\0\s]{0,2}\xff\xd8(?:\xff|[^\xff]{1,8}\xff[\xdb\xe0-\xef])",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "WebP": rb"RIFF....WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "AVIF": rb"\0\0\0.ftyp(?:....){0,8}?avi[fs]",
    "HEIC": rb"\0\0\0.ftyp(?:....){0,8}?hei[cxms]",
    "PNM": rb"P[1-6]\s+[#0-9]",
    "JPEG 2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "JPEG XL": rb"\0\0\0\x0cJXL |\xff\x0a",
}
_OTHERS = {
    "a video": rb"\0\0\0.ftyp|RIFF....AVI |\x1a\x45\xdf\xa3|\0\0\0\x01[\x09\x40\x67]",
    "a PDF document": rb"%PDF",
    "compressed with gzip, zip, zlib or zstd": rb"\x1f\x8b|PK\x03\x04|x[\x01\x9c\xda]|\(\xb5/\xfd",
    "a NumPy array": rb"\x93NUMPY",
    "an Avro container": rb"Obj\x01",
    "a serialised Java object": rb"\xac\xed\0\x05",
    "a Python pickle, which is never opened": rb"\x80[\x02-\x05]",
    "HTML, SVG or XML": rb"\s*<[!?a-zA-Z]",
    "JSON": rb"\s*[{\[]\s*[\"{\[]",
    "text": rb"[\t\n\r -~]+\Z",
}
_ENDINGS = {"JPEG": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
NAMES = tuple(_IMAGES)
_HEAD = 64

_IMAGE = re.compile(b"|".join(b"(%b)" % magic for magic in _IMAGES.values()), re.DOTALL)


def image_format(data: bytes) -> str | None:
    found = _IMAGE.match(data[:_HEAD])
    return NAMES[found.lastindex - 1] if found and found.lastindex else None


def has_ending(data: bytes) -> bool:
    """Whether it is a JPEG or PNG that ends as one should, perhaps with padding."""
    ending = _ENDINGS.get(image_format(data) or "")
    return ending is not None and data.rstrip(b"\0\r\n").endswith(ending)


def is_other(data: bytes) -> bool:
    """Whether `describe_other` knows the form."""
    return any(re.match(magic, data[:_HEAD], re.DOTALL) for magic in _OTHERS.values())


def describe_other(data: bytes) -> str:
    """What bytes that `image_format` does not know seem to be."""
    if not data:
        return "it is empty"
    for what, magic in _OTHERS.items():
        if re.match(magic, data[:_HEAD], re.DOTALL):
            return f"it is {what}"
    return f"its first bytes, {data[:8].hex(' ')}, fit none of {', '.join(NAMES)}"
