"""A TCP relay on loopback whose answers share one link of limited speed."""

import contextlib
import math
import socket
import socketserver
import threading
import time


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.server.target)) as far:
            for end in (far, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._copy, args=(self.request, far), daemon=True).start()
            self._copy(far, self.request, self.server.carry)

    def _copy(self, source, sink, delay=len):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 15):
                delay(data)
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class Link(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    request_queue_size = 64
    bytes_a_second = math.inf

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target, self.address = target, f"127.0.0.1:{self.server_address[1]}"
        self._free_at, self._turn = 0.0, threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def carry(self, data):
        with self._turn:
            self._free_at = due = max(self._free_at, time.monotonic()) + len(data) / self.bytes_a_second
        time.sleep(max(0, due - time.monotonic()))

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
