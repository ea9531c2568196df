"""The faults that the benchmark plants. They are held out: choose no setting by them.

A drawing takes a run of frames, as uint8 RGB arrays of one size, and a random generator. It returns the run with
one fault in it. Lengths are shares of the frame's width, so that a fault looks alike at any resolution.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFile, ImageFilter, ImageFont
from scipy import signal

_GAMMA = 2.2
_TO_LINEAR = ((np.arange(256) / 255) ** _GAMMA).astype(np.float32)


def _levels(values):
    return np.clip(values + 0.5, 0, 255).astype(np.uint8)


def _from_linear(light):
    return _levels(255 * np.clip(light, 0, 1) ** (1 / _GAMMA))


def _size(frames):
    return frames[0].shape[1::-1]


def _resized(pixels, size, method=Image.Resampling.BICUBIC):
    return np.asarray(Image.fromarray(pixels).resize(size, method))


def _field(rng, size, cells):
    """Smooth random values of about unit spread, with `cells` bumps across."""
    return _resized(rng.standard_normal((max(cells * 3 // 4, 2), cells), dtype=np.float32), size)


def _grid(size):
    """x and y from -0.5 to 0.5."""
    return np.meshgrid(*(np.linspace(-0.5, 0.5, side, dtype=np.float32) for side in size))


def _along(rng, size):
    """Distance from the centre in a random direction."""
    (x, y), angle = _grid(size), rng.uniform(0, 2 * np.pi)
    return x * float(np.cos(angle)) + y * float(np.sin(angle))


def _grain(rng, frame, sigma):
    return sigma * rng.standard_normal((*frame.shape[:2], 1), dtype=np.float32)


def blurred(frame, sigma):
    return np.asarray(Image.fromarray(frame).filter(ImageFilter.GaussianBlur(sigma * frame.shape[1])))


# Defocus


def _through_aperture(frames, rng, squeeze):
    """In linear light, so that lamps spread into discs. The sensor's noise stays sharp."""
    radius = rng.uniform(0.009, 0.022) * _size(frames)[0]
    reach = int(radius) + 1
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    along = (x + 1j * y) * np.exp(1j * rng.uniform(0, np.pi))
    kernel = np.clip(radius + 0.5 - np.hypot(along.real, along.imag / squeeze), 0, 1).astype(np.float32)
    kernel, sigma = kernel[..., None] / kernel.sum(), rng.uniform(0, 1.5)
    padded = (np.pad(_TO_LINEAR[f], ((reach, reach), (reach, reach), (0, 0)), "reflect") for f in frames)
    spread = (_from_linear(signal.fftconvolve(light, kernel, "valid", axes=(0, 1))) for light in padded)
    return [_levels(frame + _grain(rng, frame, sigma)) for frame in spread]


def disc(frames, rng):
    return _through_aperture(frames, rng, 1)


def astigmatic(frames, rng):
    return _through_aperture(frames, rng, rng.uniform(0.45, 0.7))


def hunting_focus(frames, rng):
    return [blurred(frame, rng.uniform(0.005, 0.014)) for frame in frames]


def soft_then_sharpened(frames, rng):
    """The camera's own sharpening acts on the defocused picture."""
    sigma, sharpen = rng.uniform(0.006, 0.013), ImageFilter.UnsharpMask(2, 100, 0)
    soft = (_levels(blurred(frame, sigma) + _grain(rng, frame, 1)) for frame in frames)
    return [np.asarray(Image.fromarray(frame).filter(sharpen)) for frame in soft]


def tilted_lens(frames, rng):
    sigma = rng.uniform(0.01, 0.018)
    share = np.clip(0.5 + _along(rng, _size(frames)), 0, 1)[..., None]
    return [_levels(blurred(f, sigma) * share + blurred(f, sigma / 3) * (1 - share)) for f in frames]


# Covers


def _behind(frames, rng, depth, share, edge, surface):
    """Hides the `share` of the view where `depth` is greatest. The cover is lit as the scene is."""
    mask = blurred(_levels(255.0 * (depth >= np.quantile(depth[::4, ::4], 1 - share))), edge)[..., None]
    mask = mask.astype(np.float32) / 255
    covered = []
    for frame in frames:
        cover = surface * frame[::8, ::8].mean((0, 1), dtype=np.float32) + _grain(rng, frame, 1.5)
        covered.append(_levels(frame + (cover - frame) * mask))
    return covered


def _surface(rng, size, lightness, texture, cells):
    colour = (lightness * rng.uniform(0.75, 1.25, 3)).astype(np.float32)
    return colour * (1 + texture * _field(rng, size, cells))[..., None]


def tape(frames, rng):
    size = _size(frames)
    surface = _surface(rng, size, rng.uniform(0.08, 0.6), 0.08, 4)
    return _behind(frames, rng, _along(rng, size), rng.uniform(0.3, 0.7), rng.uniform(0.005, 0.03), surface)


def leaf(frames, rng):
    size = _size(frames)
    surface = _surface(rng, size, rng.uniform(0.3, 0.8), 0.18, 14) * np.float32([0.8, 1.1, 0.5])
    depth = _along(rng, size) + 0.12 * _field(rng, size, 5)
    return _behind(frames, rng, depth, rng.uniform(0.3, 0.6), rng.uniform(0.004, 0.015), surface)


def spray_paint(frames, rng):
    size = _size(frames)
    (x, y), centre = _grid(size), rng.uniform(-0.2, 0.2, 2)
    depth = (
        0.05 * _field(rng, size, 9) + 0.02 * _field(rng, size, 60) - np.hypot(x - centre[0], y - centre[1])
    )
    surface = _surface(rng, size, rng.uniform(0.3, 1.1), 0.06, 20) * rng.permutation(
        np.float32([1.3, 0.7, 0.5])
    )
    return _behind(frames, rng, depth, rng.uniform(0.35, 0.8), 0.012, surface)


def carton(frames, rng):
    """Far enough from the lens to have sharp edges and some texture."""
    size = _size(frames)
    (x, y), centre = _grid(size), rng.uniform(-0.3, 0.3)
    surface = _surface(rng, size, rng.uniform(0.7, 1.4), 0.05, 70) * (1 + 0.3 * _along(rng, size))[..., None]
    return _behind(
        frames, rng, -np.maximum(abs(x - centre), abs(y - 0.3)), rng.uniform(0.3, 0.6), 0.001, surface
    )


def bag(frames, rng):
    size = _size(frames)
    surface = _surface(rng, size, rng.uniform(0.1, 1.3), 0.12, 5)
    return _behind(frames, rng, _along(rng, size), 1, 0, surface)


# Moves


def _turned(frames, rng, pan=0.0, roll=0.0, zoom=1.0):
    """Rotates a pinhole camera. What comes into view is not known, so the scene is mirrored at its edges."""
    (width, height), heading = _size(frames), rng.uniform(0, 2 * np.pi)
    margin = width // 3
    yaw, pitch, roll = pan * np.cos(heading), pan * np.sin(heading), np.radians(roll) * rng.choice([-1, 1])
    cos, sin = np.cos(roll), np.sin(roll)
    rotation = np.array([[cos, -sin, yaw], [sin, cos, pitch], [-yaw, -pitch, 1]])
    old = np.array([[width, 0, width / 2 + margin], [0, width, height / 2 + margin], [0, 0, 1]])
    new = np.array([[width * zoom, 0, width / 2], [0, width * zoom, height / 2], [0, 0, 1]])
    matrix = old @ rotation @ np.linalg.inv(new)
    how = (width, height), Image.Transform.PERSPECTIVE, (matrix / matrix[2, 2]).ravel()[:8].tolist()
    padded = (np.pad(frame, ((margin, margin), (margin, margin), (0, 0)), "reflect") for frame in frames)
    return [np.asarray(Image.fromarray(frame).transform(*how, Image.Resampling.BICUBIC)) for frame in padded]


def knocked(frames, rng):
    return _turned(frames, rng, pan=rng.uniform(0.04, 0.1), roll=rng.uniform(0, 2.5))


def panned(frames, rng):
    return _turned(frames, rng, pan=rng.uniform(0.1, 0.25))


def rolled(frames, rng):
    return _turned(frames, rng, pan=rng.uniform(0, 0.03), roll=rng.uniform(6, 20))


def zoomed(frames, rng):
    return _turned(frames, rng, pan=rng.uniform(0, 0.04), zoom=rng.uniform(1.15, 1.45))


# Noise


def white_noise(frames, rng):
    sigma = rng.uniform(12, 30)
    return [_levels(f + sigma * rng.standard_normal(f.shape, dtype=np.float32)) for f in frames]


def high_gain(frames, rng):
    """Shot noise and read noise, in linear light."""
    electrons, noisy = rng.uniform(15, 60), []
    for frame in frames:
        light = _TO_LINEAR[frame]
        sigma = np.sqrt(light / electrons + (0.5 / electrons) ** 2)
        noisy.append(_from_linear(light + sigma * rng.standard_normal(frame.shape, dtype=np.float32)))
    return noisy


def coarse_grain(frames, rng):
    """Demosaicing and scaling spread each speck over its neighbours."""
    size, sigma = _size(frames), rng.uniform(11, 24)
    cells = int(size[0] / rng.uniform(1.5, 2.5))
    colour = (np.dstack([_field(rng, size, cells // 2) for _ in range(3)]) for _ in frames)
    return [
        _levels(frame + sigma * (_field(rng, size, cells)[..., None] + specks / 2))
        for frame, specks in zip(frames, colour, strict=True)
    ]


def sparkles(frames, rng):
    share, noisy = rng.uniform(0.02, 0.08), [frame.copy() for frame in frames]
    for frame in noisy:
        hit = rng.random(frame.shape[:2]) < share
        frame[hit] = 255 * rng.integers(0, 2, (hit.sum(), 1))
    return noisy


def readout_noise(frames, rng):
    sigma = rng.uniform(11, 22)
    return [_levels(f + _grain(rng, f, sigma) + _grain(rng, f[:, :1], sigma / 2)) for f in frames]


# Casts


def _hue(rng):
    return np.cos(rng.uniform(0, 2 * np.pi) + np.array([0, 2, 4]) * np.pi / 3).astype(np.float32)


def white_balance(frames, rng):
    gains = np.exp(rng.uniform(0.5, 1.0) * _hue(rng))
    return [_from_linear(_TO_LINEAR[frame] * gains) for frame in frames]


def stuck_infrared_filter(frames, rng):
    """Infrared reaches all three colours, red the most, and foliage reflects plenty of it."""
    leak = rng.uniform(0.6, 1.5) * np.float32([1, 0.1, 0.6])
    lights = (_TO_LINEAR[frame] for frame in frames)
    return [_from_linear((light + light[..., 1:2] * leak) / (1 + leak.mean())) for light in lights]


def weak_channel(frames, rng):
    gains = rng.permutation(np.float32([1, 1, rng.uniform(0, 0.6)]))
    return [_levels(frame * gains) for frame in frames]


def chroma_offset(frames, rng):
    offset = rng.uniform(22, 45) * _hue(rng)
    return [_levels(frame + offset) for frame in frames]


# Decoder damage


def _h264(frames, options):
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height = (side // 2 * 2 for side in _size(frames))
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuv420p", Fraction(1, 10), 1
    encoder.options = {"preset": "veryfast", "bf": "0", **options}
    packets = []
    for number, frame in enumerate(frames):
        picture = av.VideoFrame.from_ndarray(frame, format="rgb24")
        picture.pts = number
        packets += encoder.encode(picture)
    return [bytes(packet) for packet in packets + encoder.encode(None)]


def _decoded(packets, size):
    decoder = av.CodecContext.create("h264", "r")
    decoder.thread_count, decoder.options = 1, {"flags": "+output_corrupt", "flags2": "+showall"}
    pictures = [picture for packet in [*map(av.Packet, packets), None] for picture in decoder.decode(packet)]
    return [_resized(picture.to_ndarray(format="rgb24"), size) for picture in pictures]


def lost_slices(frames, rng):
    """Each snapshot is the key frame of a new connection. FFmpeg conceals the slices that did not arrive."""
    damaged, start = [], b"\0\0\1"
    for packet in _h264(frames, {"crf": "20", "g": "1", "slices": "12"}):
        units = packet.split(start)
        first = len(units) - rng.integers(4, 11)
        del units[first : first + rng.integers(4, 11)]
        damaged += _decoded([start.join(units)], _size(frames))
    return damaged


def cut_key_frame(frames, rng):
    """The end of a key frame is lost, and FFmpeg conceals it."""
    packets = _h264(frames, {"crf": "20", "g": "1"})
    cut = (packet[: int(len(packet) * rng.uniform(0.3, 0.65))] for packet in packets)
    return [_decoded([packet], _size(frames))[0] for packet in cut]


def lost_key_frame(frames, rng):
    """The later frames are decoded on top of a key frame of which only the first slices arrived."""
    key, *rest = _h264([frames[0], *frames], {"qp": "28", "slices": "12", "sc_threshold": "0"})
    units = key.split(b"\0\0\1")
    return _decoded([b"\0\0\1".join(units[: -rng.integers(7, 12)]), *rest], _size(frames))[1:]


def repeated_row(frames, rng):
    smeared = [frame.copy() for frame in frames]
    for frame in smeared:
        row = int(len(frame) * rng.uniform(0.3, 0.75)) // 16 * 16
        frame[row:] = frame[row - 1]
    return smeared


def _jpeg(frame, quality):
    buffer = io.BytesIO()
    Image.fromarray(frame).save(buffer, "JPEG", quality=int(quality))
    return buffer.getvalue()


def lost_jpeg_bytes(frames, rng):
    """After each gap the blocks are out of place and their levels are off."""
    damaged = []
    ImageFile.LOAD_TRUNCATED_IMAGES = True
    for frame in frames:
        data = bytearray(_jpeg(frame, 90))
        for place in rng.uniform(0.2, 0.7, rng.integers(1, 4)):
            start = int(place * len(data))
            del data[start : start + int(len(data) * rng.uniform(0.01, 0.06))]
        damaged.append(np.asarray(Image.open(io.BytesIO(data))))
    return damaged


# Recompression


def low_jpeg_quality(frames, rng):
    quality = rng.integers(4, 14)
    return [np.asarray(Image.open(io.BytesIO(_jpeg(frame, quality)))) for frame in frames]


def starved_h264(frames, rng):
    return _decoded(_h264(frames, {"qp": str(rng.integers(44, 51))}), _size(frames))


def starved_h264_unfiltered(frames, rng):
    options = {"qp": str(rng.integers(42, 50)), "preset": "ultrafast"}
    return _decoded(_h264(frames, options), _size(frames))


def substream(frames, rng):
    """A small, coarse stream that is scaled back up."""
    size, scale = _size(frames), rng.uniform(0.5, 0.75)
    small = [_resized(frame, (int(size[0] * scale), int(size[1] * scale))) for frame in frames]
    return [_resized(frame, size) for frame in low_jpeg_quality(small, rng)]


# Faults that no check names


def hum_bars(frames, rng):
    y, waves, depth = _grid(_size(frames))[1][:, :1, None], rng.uniform(3, 12), rng.uniform(0.3, 0.5)
    return [_levels(f * (1 + depth * np.sin(2 * np.pi * (waves * y + rng.random())))) for f in frames]


def herringbone(frames, rng):
    phase, depth = _along(rng, _size(frames))[..., None] * rng.uniform(150, 400), rng.uniform(18, 35)
    return [_levels(frame + depth * np.sin(phase + rng.uniform(0, 7))) for frame in frames]


def ghost_image(frames, rng):
    shift, share = int(_size(frames)[0] * rng.uniform(0.03, 0.1)), rng.uniform(0.35, 0.5)
    return [_levels(frame * (1 - share) + np.roll(frame, shift, 1) * share) for frame in frames]


def lost_sync(frames, rng):
    rolled_frames = [np.roll(frame, int(len(frame) * rng.uniform(0.15, 0.85)), 0) for frame in frames]
    return [np.roll(frame, int(len(frame) * rng.uniform(0, 0.3)), 1) for frame in rolled_frames]


def wrong_bit_depth(frames, rng):
    step = int(rng.choice([48, 64]))
    return [_levels(frame // step * float(step) + step / 2) for frame in frames]


def wrapped_levels(frames, rng):
    gain = rng.uniform(1.8, 3)
    return [(frame * gain % 256).astype(np.uint8) for frame in frames]


def dead_columns(frames, rng):
    width = _size(frames)[0]
    dead = np.repeat(rng.random(width) < rng.uniform(0.04, 0.12), max(width // 320, 1))[:width, None]
    level = np.uint8(rng.choice([0, 255]))
    return [np.where(dead, level, frame) for frame in frames]


def _inked(frames, ink):
    return [
        np.asarray(Image.alpha_composite(Image.fromarray(f).convert("RGBA"), ink))[..., :3] for f in frames
    ]


def cracked_glass(frames, rng):
    size = _size(frames)
    ink, centre = Image.new("RGBA", size), rng.uniform(0.25, 0.75, 2) * size
    for angle in rng.uniform(0, 2 * np.pi, rng.integers(12, 24)):
        headings = angle + rng.normal(0, 0.25, 14)
        steps = 0.05 * size[0] * np.stack([np.cos(headings), np.sin(headings)], 1)
        path = np.vstack([centre, centre + steps.cumsum(0)])
        ImageDraw.Draw(ink).line(path.ravel().tolist(), (235, 235, 235, 190), max(size[0] // 200, 1))
    return _inked(frames, ink)


def menu_left_open(frames, rng):
    size = _size(frames)
    ink, font = Image.new("RGBA", size), ImageFont.load_default(size[1] // 13)
    text = (
        "MAIN MENU\n1 LENS    DC\n2 EXPOSURE\n3 WHITE BAL    ATW\n4 BACKLIGHT    OFF\n5 DAY / NIGHT\n6 EXIT"
    )
    place = tuple(rng.uniform(0.1, 0.3, 2) * size)
    ImageDraw.Draw(ink).text(place, text, "white", font, stroke_width=size[0] // 320 + 1, stroke_fill="black")
    return _inked(frames, ink)


def line_jitter(frames, rng):
    (width, height), reach = _size(frames), rng.uniform(0.01, 0.03)
    rows, torn = np.arange(height)[:, None], []
    for frame in frames:
        shifts = (reach * width * rng.standard_normal(120)).astype(int)[rows * 120 // height]
        torn.append(frame[rows, (np.arange(width) + shifts) % width])
    return torn


@dataclass(frozen=True)
class Kind:
    reasons: tuple[str, ...]
    """The right ones. With none, any alert will do."""
    drawings: tuple[Callable, ...]
    least_change: float = 0.0
    """The share of the picture that must visibly change. A dark cover over a night sky is no fault."""
    behind_overlay: bool = False
    """It happens before the camera prints its overlay."""


KINDS = {
    "defocus": Kind(
        ("blurred",), (disc, hunting_focus, astigmatic, soft_then_sharpened, tilted_lens), 0, True
    ),
    "cover": Kind(("partly covered", "flat"), (tape, leaf, bag, spray_paint, carton), 0.15, True),
    "move": Kind(("moved",), (knocked, rolled, panned, zoomed), 0.05, True),
    "noise": Kind(("noisy",), (high_gain, coarse_grain, white_noise, sparkles, readout_noise), 0, True),
    "cast": Kind(
        ("colour changed",), (white_balance, stuck_infrared_filter, weak_channel, chroma_offset), 0.25, True
    ),
    "decoder damage": Kind(
        ("corrupted",), (lost_slices, repeated_row, lost_jpeg_bytes, cut_key_frame, lost_key_frame), 0.04
    ),
    "recompression": Kind(
        ("recompressed",), (low_jpeg_quality, starved_h264, substream, starved_h264_unfiltered)
    ),
    "unnamed": Kind(
        (),
        (
            *(hum_bars, ghost_image, cracked_glass, wrong_bit_depth, dead_columns),
            *(lost_sync, herringbone, menu_left_open, wrapped_levels, line_jitter),
        ),
        0.03,
    ),
}
