"""Messages as producers write them, and a server for what they point to."""

import base64
import json
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from oddframe.config.envelope import EnvelopeSettings
from oddframe.config.images import ImageSettings
from oddframe.inputs.envelope import Envelope
from oddframe.records import Message, Position
from tests.support.pictures import picture, saved

NOW = 1_800_000_000.0  # 2027-01-15T08:00:00Z
PIXELS = picture(12, 16)
PNG = saved(PIXELS)
OTHER_PNG = saved(picture(12, 16, seed=1))


def b64(data):
    return base64.b64encode(data).decode()


def message(value, key=b"key", headers=(), sent_at=NOW - 1):
    if isinstance(value, dict | list):
        value = json.dumps(value)
    value = value.encode() if isinstance(value, str) else value
    return Message(Position("kafka", "frames", 0, 0, 0), value, key, headers, sent_at, NOW)


def opened(*values, **settings):
    with closing(Envelope(EnvelopeSettings(**settings), ImageSettings())) as envelope:
        return envelope.open([each if isinstance(each, Message) else message(each) for each in values])


def only(value, **settings):
    (frame,) = opened(value, **settings)
    return frame


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.pages.get(self.path, lambda _: self.answer(b'{"error_code": 40403}', 404))(self)

    def answer(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """Clients hang up on purpose here."""


@contextmanager
def serving():
    """`pages` maps a path to a function of the request, and `asked` lists the paths requested."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.pages, server.asked, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
