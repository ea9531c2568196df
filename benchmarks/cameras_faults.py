"""Faults and harmless events for the camera benchmark, each with the reasons that count as right."""

import numpy as np
from PIL import Image, ImageFilter

from oddframe.demo import faults
from oddframe.demo.faults import levels


def _pillow(change):
    return lambda pixels: np.asarray(change(Image.fromarray(pixels)))


def _patch(pixels, left, top, right, bottom, fill):
    height, width, _ = pixels.shape
    result = pixels.copy()
    part = result[round(top * height) : round(bottom * height), round(left * width) : round(right * width)]
    if part.size:
        part[:] = fill(*part.shape[:2]) if callable(fill) else fill
    return result


def _blotches(height, width):
    coarse = np.random.default_rng(0).integers(20, 200, (9, 12, 3), dtype=np.uint8)
    return np.asarray(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC))


def _zoom(image, factor):
    x, y = (side * (1 - 1 / factor) / 2 for side in image.size)
    return image.resize(image.size, Image.Resampling.LANCZOS, (x, y, image.width - x, image.height - y))


def _stripes(pixels):
    return levels(pixels + 14 * np.sin(np.arange(len(pixels), dtype=np.float32) * 1.1)[:, None, None])


def _speckle(pixels):
    draws = np.random.default_rng(int(pixels.sum())).random((*pixels.shape[:2], 1), np.float32)
    return np.where(draws < 0.005, 0, np.where(draws > 0.995, 255, pixels)).astype(np.uint8)


def _smear(pixels):
    return levels(sum(np.roll(pixels, step, axis=1).astype(np.float32) for step in range(-4, 5)) / 9)


# The function is None for the one fault that repeats a frame.
STANDARD = {
    "blur σ 1.5": (faults.blur, {"blurred"}),
    "noise σ 5": (faults.noise, {"noisy"}),
    "30% darker": (faults.darker, {"darker"}),
    "red and blue swapped": (faults.swapped, {"colour changed"}),
    "view shifted 3%": (faults.shifted, {"moved"}),
    "a quarter covered": (faults.covered, {"partly covered"}),
    "JPEG quality 25": (faults.recompressed, {"recompressed"}),
    "mirrored": (faults.mirrored, {"moved"}),
    "black": (faults.black, {"flat"}),
    "frozen": (None, {"frozen"}),
}
OTHER = {
    "blur σ 1": (lambda pixels: faults.blur(pixels, 2 / 3), {"blurred"}),
    "blur σ 5": (lambda pixels: faults.blur(pixels, 10 / 3), {"blurred"}),
    "defocus, then sensor noise": (lambda pixels: faults.noise(faults.blur(pixels, 1.3), 0.5), {"blurred"}),
    "motion blur": (_smear, {"blurred"}),
    "noise σ 20": (lambda pixels: faults.noise(pixels, 4), {"noisy"}),
    "salt and pepper": (_speckle, {"noisy"}),
    "stripes": (_stripes, {"noisy", "unfamiliar content"}),
    "oversharpened": (
        _pillow(lambda image: image.filter(ImageFilter.UnsharpMask(2, 250, 0))),
        {"noisy", "unfamiliar content"},
    ),
    "70% darker": (lambda pixels: faults.darker(pixels, 7 / 3), {"darker"}),
    "40% brighter": (lambda pixels: faults.darker(pixels, -4 / 3), {"brighter"}),
    "fog": (lambda pixels: levels(pixels * np.float32(0.5) + 90), {"washed out", "brighter"}),
    "pink cast": (lambda pixels: levels(pixels * np.float32([1.15, 0.85, 1.05])), {"colour changed"}),
    "turned grey": (_pillow(lambda image: image.convert("L").convert("RGB")), {"colour changed"}),
    "tilted down 3%": (lambda pixels: np.roll(pixels, len(pixels) * 3 // 100, axis=0), {"moved"}),
    "panned 15%": (lambda pixels: faults.shifted(pixels, 5), {"moved"}),
    "turned 5°": (_pillow(lambda image: image.rotate(5, Image.Resampling.BICUBIC)), {"moved"}),
    "zoomed 15%": (_pillow(lambda image: _zoom(image, 1.15)), {"moved"}),
    "upside down": (lambda pixels: np.ascontiguousarray(pixels[::-1, ::-1]), {"moved"}),
    "grey corner": (lambda pixels: _patch(pixels, 0.5, 0.5, 1, 1, 128), {"partly covered"}),
    "black strip": (lambda pixels: _patch(pixels, 0, 0, 0.25, 1, 0), {"partly covered"}),
    "patterned cover": (lambda pixels: _patch(pixels, 0.2, 0.3, 0.7, 0.8, _blotches), {"partly covered"}),
    "half covered": (lambda pixels: _patch(pixels, 0, 0.5, 1, 1, (20, 60, 20)), {"partly covered"}),
    "JPEG quality 10": (lambda pixels: faults.recompressed(pixels, 1.2), {"recompressed"}),
    "half the resolution": (_pillow(lambda image: image.reduce(2)), {"resolution changed"}),
    "white with noise": (lambda pixels: faults.noise(pixels // 64 + 235, 0.4), {"flat"}),
    "another picture": (
        lambda pixels: faults.noise(_blotches(*pixels.shape[:2]) + pixels % 2, 0.3),
        {"moved", "unfamiliar content", "blurred"},
    ),
}


def _cloud(pixels, gone):
    """A soft shadow, 35% deep and a third of the view wide, drifts across."""
    across = np.linspace(0, 1, pixels.shape[1], dtype=np.float32)
    shadow = 0.35 * np.exp(-(((across - (2 * gone - 0.5)) / 0.2) ** 4))
    return levels(pixels * (1 - shadow[:, None]))


def _lorry(pixels, gone):
    """A plain side, a quarter of the view, drives across."""
    left = 1.5 * gone - 0.5
    return _patch(pixels, max(left, 0), 0.4, max(left + 0.5, 0), 0.9, (205, 205, 210))


def _crowd(pixels, gone):
    for speed, start, top, *colour in np.random.default_rng(0).random((40, 6)):
        left = (start + (speed - 0.5) * 2 * gone) % 1
        pixels = _patch(pixels, left, 0.3 + top / 2, left + 0.03, 0.45 + top / 2, np.multiply(colour, 160))
    return pixels


def _sway(pixels, gone):
    slide = 0.006 * pixels.shape[1] * np.sin(40 * gone)
    return np.roll(pixels, round(slide), axis=1)


# Functions of the pixels and the share of the event that has gone by.
HARMLESS = {
    "a cloud's shadow": _cloud,
    "exposure ±15%": lambda pixels, gone: faults.darker(pixels, 0.5 * np.sin(2 * np.pi * gone)),
    "a slow lorry": _lorry,
    "a crowd": _crowd,
    "a swaying pole": _sway,
}
