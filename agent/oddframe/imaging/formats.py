"""Tells what a payload is from its first bytes, whatever its name says."""

import re

_IMAGES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "WebP": rb"RIFF....WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "AVIF": rb"\0\0\0.ftyp(?:....){0,8}?avi[fs]",
    "PNM": rb"P[1-6]\s+[#0-9]",
    "JPEG 2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "JPEG XL": rb"\0\0\0\x0cJXL |\xff\x0a",
}
_OTHERS = {
    "a HEIC photo; convert it to JPEG or AVIF": rb"\0\0\0.ftyp(?:hei[cx]|mif1)",
    "a video; send its frames": rb"\0\0\0.ftyp|RIFF....AVI |\x1a\x45\xdf\xa3|\0\0\0\x01[\x09\x40\x67]",
    "a PDF document": rb"%PDF",
    "compressed with gzip or zip": rb"\x1f\x8b|PK\x03\x04",
    "a NumPy array; name the file .npy": rb"\x93NUMPY",
    "a Python pickle, which is never opened": rb"\x80[\x02-\x05]",
    "HTML, SVG or XML": rb"\s*<[!?a-zA-Z]",
    "JSON": rb"\s*[{\[]\s*[\"{\[]",
    "text": rb"[\t\n\r -~]+\Z",
}
NAMES = tuple(_IMAGES)
_HEAD = 64

_IMAGE = re.compile(b"|".join(b"(%b)" % magic for magic in _IMAGES.values()), re.DOTALL)


def image_format(data: bytes) -> str | None:
    found = _IMAGE.match(data[:_HEAD])
    return NAMES[found.lastindex - 1] if found and found.lastindex else None


def describe_other(data: bytes) -> str:
    """What bytes that `image_format` does not know seem to be."""
    if not data:
        return "it is empty"
    for what, magic in _OTHERS.items():
        if re.match(magic, data[:_HEAD], re.DOTALL):
            return f"it is {what}"
    return f"its first bytes, {data[:8].hex(' ')}, fit none of {', '.join(NAMES)}"
