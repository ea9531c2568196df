"""Videos whose frames say which they are, and a real RTSP server on loopback."""

import shutil
import subprocess
from contextlib import contextmanager

import av
import numpy as np
import simplejpeg

from tests.support.processes import free_port, listening, wait_until

_BITS, _SIDE = 10, 16


def numbered(number):
    bits = number >> np.arange(_BITS) & 1
    return np.broadcast_to(np.repeat(40 + 170 * bits, _SIDE)[:, None], (64, _BITS * _SIDE, 3)).astype(
        np.uint8
    )


def number_of(jpeg):
    bits = simplejpeg.decode_jpeg(jpeg)[32, _SIDE // 2 :: _SIDE, 1] > 128
    return int(bits @ (1 << np.arange(_BITS)))


def write_video(path, numbers, codec="libx264", rate=10, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream(codec, rate, {key: str(value) for key, value in options.items()})
        stream.cctx.width, stream.cctx.height = _BITS * _SIDE, 64
        stream.cctx.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for number in numbers:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(numbered(number), format="rgb24")))
        container.mux(stream.encode())
    return path


def rtsp_can_run():
    return bool(shutil.which("mediamtx") and shutil.which("ffmpeg"))


class RtspServer:
    """MediaMTX, which plays a clip in a loop at /NAME for each name, to the user `viewer` with the password."""

    PASSWORD = "hunter2"

    def __init__(self, folder, clip, names):
        self.port, self._config = free_port(), folder / "mediamtx.yml"
        outputs = " ".join(
            f"-c copy -f rtsp -rtsp_transport tcp rtsp://127.0.0.1:{self.port}/{n}" for n in names
        )
        self._publish = f"ffmpeg -v quiet -nostdin -re -stream_loop -1 -i {clip} {outputs}".split()
        self._config.write_text(f"""
logLevel: error
rtspAddress: 127.0.0.1:{self.port}
rtspTransports: [tcp]
rtmp: no
hls: no
webrtc: no
srt: no
authInternalUsers:
  - {{user: any, permissions: [{{action: publish}}]}}
  - {{user: viewer, pass: {self.PASSWORD}, permissions: [{{action: read}}]}}
paths:
  all_others:
""")

    def url(self, name, password=PASSWORD):
        return f"rtsp://viewer:{password}@127.0.0.1:{self.port}/{name}"

    @contextmanager
    def running(self):
        with _process(["mediamtx", self._config], cwd=self._config.parent):
            wait_until(lambda: listening(self.port), 30)
            with _process(self._publish):
                yield


@contextmanager
def _process(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield
        finally:
            process.kill()
