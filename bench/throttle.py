"""A loopback proxy that limits how fast each connection receives, as a distant or shared server does."""

import contextlib
import socket
import socketserver
import threading
import time
from collections.abc import Iterator

TICK_SECONDS = 0.02
REQUEST_BYTES = 64 << 10


@contextlib.contextmanager
def throttled(server_port: int, bytes_per_second: float) -> Iterator[int]:
    """Gives the proxy's port."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection(("127.0.0.1", server_port)) as server:
                requests = threading.Thread(target=_relay, args=(self.request, server, None))
                requests.start()
                _relay(server, self.request, bytes_per_second)
                requests.join()

    class Proxy(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = socket.SOMAXCONN

    with Proxy(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield proxy.server_address[1]
        finally:
            proxy.shutdown()


def _relay(sender: socket.socket, receiver: socket.socket, bytes_per_second: float | None) -> None:
    block_bytes = int(bytes_per_second * TICK_SECONDS) if bytes_per_second else REQUEST_BYTES
    due = 0.0
    with contextlib.suppress(OSError):
        receiver.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while block := sender.recv(block_bytes):
            if bytes_per_second:
                # A tick of credit makes up for late wake-ups. An idle connection saves no more than that.
                due = max(due, time.monotonic() - TICK_SECONDS) + len(block) / bytes_per_second
                time.sleep(max(0.0, due - time.monotonic()))
            receiver.sendall(block)
    with contextlib.suppress(OSError):
        receiver.shutdown(socket.SHUT_RDWR)
