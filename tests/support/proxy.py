"""Loopback HTTP servers for tests: one that answers from a function, and a proxy that throttles, delays and cuts.

def rule(request, forward):
    return Answer(503) if request.method == "PUT" else forward(request)

with Proxy(store.port, rule) as proxy:
    store.route_through(proxy.port)    # or: towline.env["http_proxy"] = proxy.url
"""

import contextlib
import dataclasses
import http.client
import select
import socket
import socketserver
import threading
import time
import urllib.parse


@dataclasses.dataclass
class Request:
    method: str
    target: str  # As it was sent.
    headers: dict  # By lower-case name.
    body: bytes = b""

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(urllib.parse.parse_qsl(self.target.partition("?")[2], keep_blank_values=True))


@dataclasses.dataclass
class Answer:
    status: int = 200
    headers: dict = dataclasses.field(default_factory=dict)  # By lower-case name.
    body: bytes = b""
    cut_after: int | None = None  # Hang up after this many bytes of the body.


def _read_headers(stream):
    headers = {}
    while line := stream.readline().rstrip(b"\r\n"):
        name, _, value = line.decode("latin-1").partition(":")
        headers[name.lower()] = value.strip(" \t")
    return headers


def _message(first_line, headers, body):
    lines = [first_line, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode("latin-1") + body


class Server(socketserver.ThreadingTCPServer):
    """Answers with `answer(request)`, or hangs up where that gives None. `requests` lists what came, without bodies."""

    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, answer, tls=None):
        super().__init__(("127.0.0.1", 0), None)
        self.answer, self._tls = answer, tls
        self.port = self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.requests = []
        self.connections = 0
        self.closing = threading.Event()  # A rule that stalls waits for this.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def finish_request(self, connection, _):
        self.connections += 1
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection = stack.enter_context(self._tls.wrap_socket(connection, server_side=True))
            stream = stack.enter_context(connection.makefile("rb"))
            while line := stream.readline():
                method, target, _ = line.decode("latin-1").split(" ")
                request = Request(method, target, _read_headers(stream))
                self.requests.append(dataclasses.replace(request))
                length = int(request.headers.get("content-length", 0))
                request.body = stream.read(length)
                if len(request.body) < length or not self.serve(request, connection):
                    return

    def serve(self, request, connection):
        """Whether the connection stays open."""
        if (answer := self.answer(request)) is None:
            return False
        headers = dict(answer.headers)
        if "transfer-encoding" not in headers:
            headers.setdefault("content-length", len(answer.body))
        body = b"" if request.method == "HEAD" else answer.body[: answer.cut_after]
        connection.sendall(_message(f"HTTP/1.1 {answer.status} Status", headers, body))
        return answer.cut_after is None


class Proxy(Server):
    """Stands in for the server on `port`, or is the HTTP proxy on the way to it. It never connects anywhere else."""

    def __init__(self, port, rule=lambda request, forward: forward(request)):
        super().__init__(lambda request: self.rule(request, self.forward))
        self.rule, self._server = rule, ("127.0.0.1", port)
        self._idle = []

    def server_close(self):
        super().server_close()
        for connection in self._idle:
            connection.close()

    def forward(self, request):
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = socket.create_connection(self._server)
        target = request.target if request.target.startswith("/") else "/" + request.target.split("/", 3)[3]
        dropped = ("proxy-authorization", "proxy-connection", "expect")
        headers = {name: value for name, value in request.headers.items() if name not in dropped}
        connection.sendall(_message(f"{request.method} {target} HTTP/1.1", headers, request.body))
        response = http.client.HTTPResponse(connection, method=request.method)
        response.begin()
        answer = Answer(response.status, {name.lower(): value for name, value in response.getheaders()})
        answer.body = response.read()
        for name in ("transfer-encoding", "connection"):
            answer.headers.pop(name, None)
        if response.will_close:
            connection.close()
        else:
            self._idle.append(connection)
        return answer

    def serve(self, request, connection):
        if request.method != "CONNECT":
            return super().serve(request, connection)
        with socket.create_connection(self._server) as server:
            connection.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
            other = {connection: server, server: connection}
            while data := (sender := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[sender].sendall(data)
        return False


class RateLimit:
    """A rule that lets `per_second` requests through, and `burst` at once after a lull, and refuses the rest."""

    def __init__(self, per_second, burst=10, status=503, retry_after=None):
        self._per_second, self._burst = per_second, burst
        self._refusal = Answer(status, {} if retry_after is None else {"retry-after": retry_after})
        self._tokens, self._time, self._lock = burst, time.monotonic(), threading.Lock()
        self.passed = self.refused = 0

    def __call__(self, request, forward):
        with self._lock:
            now = time.monotonic()
            self._tokens = min(self._burst, self._tokens + (now - self._time) * self._per_second)
            self._time = now
            if self._tokens < 1:
                self.refused += 1
                return self._refusal
            self._tokens -= 1
            self.passed += 1
        return forward(request)


def delayed(seconds):
    """A rule that adds latency."""

    def rule(request, forward):
        time.sleep(seconds)
        return forward(request)

    return rule


class Once:
    """A rule that applies `fault`, itself a rule, to the first request of each kind that `matches`. `hits` has them."""

    def __init__(self, fault, matches=lambda request: True):
        self._fault, self._matches = fault, matches
        self.hits = {}

    def __call__(self, request, forward):
        kind, mark = (request.method, request.target, request.headers.get("range")), object()
        if self._matches(request) and self.hits.setdefault(kind, mark) is mark:
            return self._fault(request, forward)
        return forward(request)


def lose_answer(request, forward):
    """A rule: the server does the work, and the client never hears of it."""
    forward(request)


def cut_answer(request, forward):
    """A rule: the connection breaks halfway through the body."""
    answer = forward(request)
    return dataclasses.replace(answer, cut_after=len(answer.body) // 2)
