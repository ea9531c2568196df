import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Webhook(ThreadingHTTPServer):
    """Records what is posted to it. It can be told to fail or to hang."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.status, self.answer_headers = 200, {}
        self.refuses = lambda body: None
        """A status for one body, in place of `status`."""
        self.answering = threading.Event()
        self.answering.set()
        self.attempts, self.accepted, self.request_headers = [], [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def alerts(self, state):
        """Each notification's alerts once, however often the notification was sent."""
        unique = {body["id"]: body for body in self.accepted if body["state"] == state}
        return [alert for body in unique.values() for alert in body["alerts"]]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.attempts.append(body)
        self.server.request_headers.append(self.headers)
        self.server.answering.wait()
        if (status := self.server.refuses(body) or self.server.status) == 200:
            self.server.accepted.append(body)
        self.send_response(status)
        for name, value in self.server.answer_headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
