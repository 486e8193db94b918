"""A web service on loopback, for the activities that call one."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


class WebService:
    """`answer(request)` gives a body, or (status, body), or (status, body, headers). `requests` has all that came."""

    def __init__(self, answer=lambda request: {}):
        self.answer = answer
        self.requests = []
        service = self

        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                request = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body)
                service.requests.append(request)
                answer = service.answer(request)
                status, body, headers = (*answer, {})[:3] if isinstance(answer, tuple) else (200, answer, {})
                data = (body if isinstance(body, str) else json.dumps(body)).encode()
                self.send_response(status)
                for name, value in ({"Content-Length": len(data)} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

        self.server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}/"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def paths(self):
        return [request.path for request in self.requests]


class Overlap:
    """An answer that holds each request until `width` are there together, and notes the most that ever were."""

    def __init__(self, width):
        self.barrier = threading.Barrier(width, timeout=20)
        self.lock = threading.Lock()
        self.now = self.most = 0

    def __call__(self, request):
        with self.lock:
            self.now += 1
            self.most = max(self.most, self.now)
        self.barrier.wait()
        threading.Event().wait(0.05)
        with self.lock:
            self.now -= 1
        return {}
