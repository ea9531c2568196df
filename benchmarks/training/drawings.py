"""Faults and harmless changes, drawn at random for the network to learn from.

Each function takes a picture and a generator. Sizes are shares of the picture's width, so that they mean the same
at every resolution. The benchmarks draw their faults with other code.
"""

import contextlib

import av
import cv2
import numpy as np

from oddframe.demo.faults import jpeg, levels


def _between(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _pick(rng, *options):
    return options[rng.integers(len(options))]


def _resize(image, width, height, how=cv2.INTER_LINEAR):
    return cv2.resize(image, (max(int(width), 1), max(int(height), 1)), interpolation=how)


def _field(pixels, rng, across, channels=1):
    """Smooth noise with about so many bumps across the picture."""
    height, width, _ = pixels.shape
    coarse = rng.standard_normal((max(int(across * 0.75), 2), max(int(across), 2), channels), np.float32)
    return _resize(coarse, width, height, cv2.INTER_CUBIC).reshape(height, width, channels)


def _gaussian(image, sigma):
    if sigma < 4:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    height, width = image.shape[:2]
    small = _resize(image, 2 * width / sigma, 2 * height / sigma, cv2.INTER_AREA)
    return _resize(cv2.GaussianBlur(small, (0, 0), 2), width, height, cv2.INTER_CUBIC)


def with_grain(pixels, rng, sigma, channels=None):
    shape = (*pixels.shape[:2], channels or _pick(rng, 1, 3))
    return levels(pixels + np.float32(sigma) * rng.standard_normal(shape, np.float32))


def _sensor(pixels, rng):
    """What happens before the sensor still gets its noise."""
    return with_grain(pixels, rng, rng.uniform(0.4, 2.2)) if rng.random() < 0.5 else pixels


def _blend(pixels, other, share):
    share = np.asarray(share, np.float32).reshape(*pixels.shape[:2], 1)
    return levels(pixels + (np.asarray(other, np.float32) - pixels) * share)


def _coloured(pixels, matrix, offset=0.0):
    return cv2.transform(pixels, np.column_stack([matrix, np.broadcast_to(offset, 3)]))


def _warp(pixels, rng, across=0.0, down=0.0, degrees=0.0, zoom=1.0):
    height, width, _ = pixels.shape
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, zoom)
    matrix[:, 2] += round(across * width), round(down * width)
    border = _pick(rng, cv2.BORDER_REFLECT, cv2.BORDER_REFLECT, cv2.BORDER_REPLICATE, cv2.BORDER_WRAP, 0)
    how = _pick(rng, cv2.INTER_LINEAR, cv2.INTER_CUBIC)
    return cv2.warpAffine(pixels, matrix, (width, height), flags=how, borderMode=border)


def _region(pixels, rng, area):
    """A mask of about this share of the picture: a box, an ellipse, a side or a blob."""
    height, width, _ = pixels.shape
    y, x = np.mgrid[0:1:120j, 0:1:160j].astype(np.float32)
    x, y, angle = x - rng.uniform(0, 1), y - rng.uniform(0, 1), _pick(rng, 0, rng.uniform(0, np.pi))
    u, v = (
        x * np.cos(angle) + y * np.sin(angle),
        (y * np.cos(angle) - x * np.sin(angle)) * _between(rng, 0.4, 2.5),
    )
    ragged = np.hypot(u, v) + 0.07 * _field(np.empty((120, 160, 1)), rng, 7)[..., 0]
    depth = _pick(rng, np.maximum(abs(u), abs(v)), np.hypot(u, v), _pick(rng, u, -u, v, -v), ragged)
    return _resize((depth <= np.quantile(depth, area)).astype(np.float32), width, height)


def _scenery(pixels, rng):
    """Detail like the picture's own, from elsewhere in it."""
    height, width, _ = pixels.shape
    turned = np.ascontiguousarray(_pick(rng, pixels[::-1], pixels[::-1, ::-1], pixels.swapaxes(0, 1)))
    return _warp(
        _resize(turned, width, height),
        rng,
        *rng.uniform(-0.2, 0.2, 2),
        rng.uniform(-30, 30),
        _between(rng, 1, 3),
    )


def blurred(pixels, rng):
    height, width, _ = pixels.shape
    sigma = max(_between(rng, 0.0018, 0.02) * width, rng.uniform(1.1, 1.5))
    form = rng.integers(6)
    if form == 0 and sigma < 6:
        radius = round(2 * sigma)
        disc = cv2.circle(np.zeros((2 * radius + 1,) * 2, np.float32), (radius, radius), radius, 1, -1)
        soft = cv2.filter2D(pixels, -1, disc / disc.sum())
    elif form == 1:
        soft = cv2.blur(
            pixels, _pick(rng, (round(6 * sigma), 1), (1, round(6 * sigma)), (round(3.5 * sigma),) * 2)
        )
    elif form == 2:
        small = _resize(pixels, width / sigma / 2.5, height / sigma / 2.5, cv2.INTER_AREA)
        soft = _resize(small, width, height, _pick(rng, cv2.INTER_LINEAR, cv2.INTER_CUBIC))
    elif form == 3:
        # In linear light, where lamps swell into discs.
        soft = levels(np.sqrt(np.maximum(_gaussian(np.square(pixels, dtype=np.float32), sigma), 0)))
    else:
        soft = _gaussian(pixels, sigma)
    if rng.random() < 0.15:
        soft = _blend(pixels, soft, _gaussian(_region(pixels, rng, rng.uniform(0.65, 0.9)), width / 20))
    if rng.random() < 0.15:
        # Mist on the glass also takes contrast.
        soft = _coloured(
            soft, np.eye(3) * (kept := rng.uniform(0.5, 0.9)), (1 - kept) * pixels[::8, ::8].mean() * 1.2
        )
    if rng.random() < 0.15:
        soft = _warp(soft, rng, zoom=rng.uniform(1, 1.02))
    return _sensor(soft, rng)


def covered(pixels, rng):
    width = pixels.shape[1]
    mask = _region(pixels, rng, _pick(rng, rng.uniform(0.2, 0.4), rng.uniform(0.2, 0.7), rng.uniform(0.2, 1)))
    if rng.random() < 0.6:
        mask = _gaussian(mask, _between(rng, 0.003, 0.04) * width)
    tone = _pick(
        rng, rng.uniform(0, 50), rng.uniform(0, 255), pixels[::8, ::8].mean() * _between(rng, 0.2, 1.6)
    )
    colour = np.float32(tone * np.exp(rng.normal(0, _pick(rng, 0.03, 0.2, 0.5), 3)))
    form = rng.integers(9)
    if form == 8 and mask.mean() > 0.35:
        cover = _coloured(_scenery(pixels, rng), np.diag(np.exp(rng.normal(0, 0.25, 3))))
    elif form < 3:
        cover = colour * np.ones_like(pixels)
    elif form < 6:
        bumps = _field(pixels, rng, _between(rng, 3, 90), _pick(rng, 1, 1, 3))
        cover = colour * (1 + np.float32(_between(rng, 0.04, 0.4)) * bumps)
    elif form == 6:
        cover = _gaussian(_scenery(pixels, rng), _between(rng, 0.003, 0.03) * width) * np.float32(
            rng.uniform(0.4, 1.2)
        )
    else:
        cover = (_gaussian(pixels, width / 15) + colour) / 2
    hidden = _blend(pixels, cover, mask * _pick(rng, 1, 1, rng.uniform(0.88, 1)))
    if rng.random() < 0.3:
        hidden = _coloured(hidden, np.eye(3) * _between(rng, 0.8, 1.4))
    return _blend(hidden, _sensor(hidden, rng), mask)


def moved(pixels, rng):
    form, sign = rng.integers(10), _pick(rng, -1, 1)
    if form == 0:
        return np.ascontiguousarray(_pick(rng, pixels[::-1], pixels[:, ::-1], pixels[::-1, ::-1]))
    if form == 1:
        return _warp(pixels, rng, degrees=sign * _between(rng, 3, 40), zoom=_pick(rng, 1, 1.1))
    if form == 2:
        return _warp(pixels, rng, zoom=1 + _between(rng, 0.07, 0.6))
    distance, angle = (
        _between(rng, 0.017, 0.35),
        _pick(rng, rng.uniform(0, 2 * np.pi), rng.integers(4) * np.pi / 2),
    )
    more = (rng.normal(0, 2), 1 + rng.uniform(0, 2) * distance) if form < 6 else ()
    return _warp(pixels, rng, distance * np.cos(angle), distance * np.sin(angle), *more)


def noisy(pixels, rng):
    sigma, form = _between(rng, 4, 35), rng.integers(8)
    height, width, _ = pixels.shape
    if form == 0:
        draws, share = rng.random((height, width, _pick(rng, 1, 3)), np.float32), _between(rng, 0.003, 0.05)
        return np.where(draws < share * _pick(rng, 0, 1), 0, np.where(draws > 1 - share, 255, pixels)).astype(
            np.uint8
        )
    if form == 1:
        return levels(
            pixels + np.float32(sigma) * _field(pixels, rng, width / _between(rng, 1.3, 4), _pick(rng, 1, 3))
        )
    if form == 2:
        return with_grain(
            pixels, rng, 1.3 * sigma * np.sqrt((pixels + np.float32(8)) / (pixels[::8, ::8].mean() + 8))
        )
    if form == 3:
        lines = rng.standard_normal(_pick(rng, (height, 1, 1), (height, 1, 1), (1, width, 1)), np.float32)
        return with_grain(pixels + np.float32(sigma) * lines, rng, sigma * rng.random())
    return with_grain(pixels, rng, sigma)


def cast(pixels, rng):
    form = rng.integers(7)
    if form == 0:
        return np.ascontiguousarray(
            pixels[..., _pick(rng, [2, 1, 0], [2, 1, 0], [1, 0, 2], [0, 2, 1], [1, 2, 0])]
        )
    direction = rng.standard_normal(3)
    direction = (direction - direction.mean()) / np.ptp(direction)
    if form == 4:
        turn, _ = cv2.Rodrigues(np.full(3, _pick(rng, -1, 1) * rng.uniform(0.8, np.pi) / np.sqrt(3)))
        return _coloured(pixels, turn)
    if form == 1:
        return _coloured(pixels, np.eye(3), direction * rng.uniform(35, 90))
    if form == 2:
        return _coloured(
            pixels, np.diag(np.where(np.arange(3) == rng.integers(3), _pick(rng, 0, 0.3, 0.6, 1.5), 1.0))
        )
    gains = np.exp(direction * _between(rng, 0.32, 1.2) + rng.normal(0, 0.1))
    # An infrared filter that sticks also washes the colours out.
    washed = rng.uniform(0, 0.6) if form == 3 else 0
    return _coloured(pixels, np.diag(gains) @ ((1 - washed) * np.eye(3) + washed / 3))


def corrupted(pixels, rng):
    height, width, _ = pixels.shape
    out, form = pixels.copy(), rng.integers(8)
    row = max(int(rng.uniform(0.1, 0.8) * height) // 16 * 16, 16)
    end = _pick(rng, height, height, row + int(rng.uniform(0.2, 0.5) * height) // 16 * 16)
    if form < 2:
        out[row:end] = pixels[row - 1]
        if rng.random() < 0.5:
            out[row:end] = cv2.blur(out[row:end], (int(rng.integers(2, 16)), 1))
    elif form == 2:
        out[row:end] = _pick(rng, (128, 128, 128), (0, 135, 0))
    elif form == 3:
        # A JPEG that loses its place goes on beside itself, in other colours.
        slid = np.roll(pixels[row:end], 16 * int(rng.integers(1, max(width // 16, 2))), axis=1)
        out[row:end] = _coloured(slid, np.eye(3), rng.normal(0, 25, 3) + rng.normal(0, 25))
    elif form < 6:
        grid = (-(-height // 16), -(-width // 16))
        field = _resize(
            rng.random((int(_between(rng, 3, 40)), int(_between(rng, 1, 40))), np.float32), *grid[::-1]
        )
        lost = (
            (field < np.quantile(field, rng.uniform(0.12, 0.6))).repeat(16, 0).repeat(16, 1)[:height, :width]
        )
        blocks = _resize(pixels, *grid[::-1], cv2.INTER_AREA) + rng.normal(
            0, _between(rng, 4, 60), (*grid, 3)
        )
        blocks = levels(blocks).repeat(16, 0).repeat(16, 1)[:height, :width]
        slid = np.roll(pixels, rng.integers(8, 48, 2) * rng.choice([-1, 1], 2), (0, 1))
        np.copyto(
            out, _pick(rng, blocks, slid, cv2.addWeighted(blocks, 0.5, slid, 0.5, 0)), where=lost[..., None]
        )
    else:
        return _lost_packets(pixels, rng)
    return out


def h264(pictures, crf, **options):
    """Each picture's packet."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.height, encoder.width = (side // 2 * 2 for side in pictures[0].shape[:2])
    encoder.pix_fmt, encoder.thread_count = "yuv420p", 1
    encoder.options = {"crf": str(crf), "preset": "veryfast", "tune": "zerolatency", **options}
    evens = (np.ascontiguousarray(picture[: encoder.height, : encoder.width]) for picture in pictures)
    frames = (av.VideoFrame.from_ndarray(even, format="rgb24").reformat(format="yuv420p") for even in evens)
    return [b"".join(map(bytes, encoder.encode(frame))) for frame in frames]


def decoded(packets, first):
    """A picture for each packet. Where the decoder gives none, the last one stays, beginning with `first`."""
    decoder, last = av.CodecContext.create("h264", "r"), first
    decoder.thread_count = 1
    for packet in packets:
        with contextlib.suppress(av.FFmpegError):
            for frame in decoder.decode(av.Packet(packet)):
                last = last.copy()
                last[: frame.height, : frame.width] = frame.to_ndarray(format="rgb24")
        yield last


def with_loss(packet, rng, share):
    """As sent over a network that loses this share of its datagrams. The first one, with the headers, arrives."""
    datagrams = [packet[at : at + 1400] for at in range(0, len(packet), 1400)]
    return b"".join(each for place, each in enumerate(datagrams) if not place or rng.random() > share)


def _lost_packets(pixels, rng):
    (packet,) = h264([pixels], 20)
    at = int(len(packet) * rng.uniform(0.15, 0.8))
    return next(decoded([packet[:at] + packet[at + _pick(rng, 200, 1400, len(packet)) :]], pixels))


def recompressed(pixels, rng):
    if rng.random() < 0.3:
        return next(decoded(h264([pixels], int(rng.integers(38, 50))), pixels))
    data = np.frombuffer(jpeg(pixels, round(_between(rng, 4, 29))), np.uint8)
    return cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)


def unfamiliar(pixels, rng):
    """No check names these. They are there so that "none of the named faults" does not come to mean healthy."""
    height, width, _ = pixels.shape
    y, x = np.indices((height, width), np.float32)
    form = rng.integers(12)
    if form == 0:
        return 255 - pixels
    if form == 1:
        step = int(_pick(rng, 48, 64, 86, 128))
        return levels(pixels // step * np.float32(step) + step / 2)
    if form == 2:
        soft = _gaussian(pixels, _between(rng, 0.002, 0.008) * width)
        return cv2.addWeighted(pixels, 1 + (amount := rng.uniform(2, 6)), soft, -amount, 0)
    if form == 3:
        angle = _pick(rng, 0, 0, rng.uniform(0, np.pi))
        waves = np.sin(
            (y * np.cos(angle) + x * np.sin(angle)) * 2 * np.pi / max(_between(rng, 0.004, 0.15) * width, 3)
        )
        return levels(pixels + (rng.uniform(12, 45) * waves[..., None]).astype(np.float32))
    if form == 4:
        other = _pick(rng, _scenery(pixels, rng), _warp(pixels, rng, *rng.uniform(0.02, 0.12, 2)))
        return cv2.addWeighted(pixels, 0.5, other, 0.5, 0)
    if form == 5:
        across, down = np.moveaxis(
            _field(pixels, rng, _between(rng, 4, 40), 2) * width * rng.uniform(0.01, 0.03), -1, 0
        )
        return cv2.remap(pixels, x + across, y + down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    if form == 6:
        bands = rng.normal(0, 0.04 * width, height).astype(np.float32)[
            y.astype(int) // int(_between(rng, 1, height / 6))
        ]
        return cv2.remap(pixels, x + bands, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_WRAP)
    if form == 7:
        side = max(_between(rng, 0.012, 0.04) * width, 5)
        return _resize(
            _resize(pixels, width / side, height / side, cv2.INTER_AREA), width, height, cv2.INTER_NEAREST
        )
    if form == 8:
        return np.where(pixels > np.quantile(pixels[::8, ::8], rng.uniform(0.3, 0.6)), 255 - pixels, pixels)
    out = pixels.copy()
    if form == 9:
        # A card.
        bars = rng.integers(0, 256, (_pick(rng, 1, 1, 3), _pick(rng, 1, 7), 3), np.uint8)
        out = _resize(bars, width, height, cv2.INTER_NEAREST)
        return cv2.putText(
            out, "NO SIGNAL", (width // 4, height // 2), 0, width / 400, (255, 255, 255), width // 200 + 1
        )
    # Drops, dirt, cracks or a web.
    tone, marks = _pick(rng, 15, 90, 235), np.zeros((height, width), np.float32)
    for _ in range(int(rng.integers(25, 90))):
        start, end = (tuple(int(each) for each in rng.random(2) * (width, height)) for _ in range(2))
        if form == 10:
            cv2.circle(marks, start, int(_between(rng, 0.012, 0.05) * width), rng.uniform(0.5, 1), -1)
        else:
            cv2.line(marks, start, end, rng.uniform(0.5, 1), width // 300 + 1)
    return _blend(pixels, np.full(3, tone), _gaussian(marks, _between(rng, 0.001, 0.008) * width))


def passers_by(pixels, rng):
    width = pixels.shape[1]
    for _ in range(int(rng.integers(3, 30))):
        left, top = (rng.random(2) * pixels.shape[1::-1]).astype(int)
        across, down = (rng.uniform(0.015, 0.08, 2) * width).astype(int)
        pixels = pixels.copy()
        pixels[top : top + down, left : left + across] = rng.integers(
            0, min(2 * pixels[top, left].max().item() + 30, 256), 3
        )
    return pixels


def harmless(pixels, rng):
    """Light, weather, traffic and a swaying pole."""
    width, form = pixels.shape[1], rng.integers(10)
    if form == 0:
        return _coloured(pixels, np.eye(3) * _between(rng, 0.3, 2.2))
    if form == 1:
        curve = 255 * np.linspace(0, 1, 256) ** _between(rng, 0.65, 1.6) * _between(rng, 0.7, 1.3)
        return cv2.LUT(pixels, levels(curve))
    if form == 2:
        return levels(
            pixels * np.exp(np.float32(rng.uniform(0.1, 0.5)) * _field(pixels, rng, _between(rng, 2, 8)))
        )
    if form == 3:
        shadow = _gaussian(_region(pixels, rng, rng.uniform(0.1, 0.6)), _between(rng, 0.002, 0.03) * width)
        return _blend(
            pixels, pixels * np.float32(_pick(rng, rng.uniform(0.4, 0.8), rng.uniform(1.3, 2))), shadow
        )
    if form == 4:
        warmth = rng.uniform(-0.08, 0.08)
        return _coloured(
            pixels, np.diag(np.exp([warmth, rng.normal(0, 0.02), -warmth])) * _between(rng, 0.7, 1.3)
        )
    if form == 5:
        # Haze thickens with distance, which is mostly towards the top.
        top = rng.uniform(0.3, 0.9)
        depth = np.linspace(top, top * rng.uniform(0, 0.6), len(pixels))[:, None].repeat(width, 1)
        return _blend(pixels, np.full(3, np.quantile(pixels[::8, ::8], rng.uniform(0.6, 0.95))), depth)
    if form == 6:
        return _warp(pixels, rng, *rng.uniform(-0.006, 0.006, 2))
    if form == 7:
        return passers_by(pixels, rng)
    # Something parks.
    mask = _region(pixels, rng, rng.uniform(0.02, 0.1) if form == 8 else rng.uniform(0.05, 0.2))
    thing = _coloured(_scenery(pixels, rng), np.diag(np.exp(rng.normal(0, 0.25, 3))))
    if form == 8 and rng.random() < 0.5:
        thing = _gaussian(thing, width / 30)
    return _blend(pixels, thing, mask)


def infrared(pixels, rng):
    """A night mode: one colour, lit by a lamp, with other reflectances and more noise."""
    height, width, _ = pixels.shape
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j].astype(np.float32)
    lamp = np.exp(-rng.uniform(0.3, 2.5) * ((x - rng.normal(0, 0.2)) ** 2 + (y - rng.uniform(0, 0.8)) ** 2))
    weights = rng.normal(1 / 3, 0.35, 3)
    grey = np.maximum(pixels @ np.float32(weights - weights.mean() + 1 / 3), 0) + 10
    grey = grey / _gaussian(grey, width / 15) ** np.float32(rng.uniform(0, 0.8)) * lamp
    grey = _gaussian(grey * np.float32(rng.uniform(35, 130) / grey.mean()), rng.uniform(0.3, 1.1))
    tint = _pick(
        rng, (1, 1, 1), (1, 1, 1), (1.3, 0.7, 1.1), (1.3, 0.3, 1.5), (0.5, 0.7, 1.6), (1.4, 0.9, 0.4)
    )
    tint = np.float32(np.power(tint, rng.uniform(0.4, 1.3)))
    return with_grain(grey[..., None] * tint, rng, rng.uniform(0.5, 4), 1)


FAULTS = {
    each.__name__: each
    for each in (blurred, covered, moved, noisy, cast, corrupted, recompressed, unfamiliar)
}
