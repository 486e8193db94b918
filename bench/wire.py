"""Just enough of PostgreSQL's protocol to move COPY data at no cost per row, on a server that trusts its clients."""

import contextlib
import os
import re
import socket
import ssl
import struct
from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

import psycopg

BLOCK_BYTES = 256 << 10
TAIL_BYTES = 256
PROTOCOL_VERSION = 3 << 16
SSL_REQUEST = struct.pack("!II", 8, 80877103)


def page_ranges(url: str, table: str, count: int) -> list[str]:
    """Binary COPY commands that read the table in equal parts."""
    with psycopg.connect(url) as connection:
        size = "SELECT pg_relation_size(%s) / current_setting('block_size')::int"
        [(pages,)] = connection.execute(size, [table]).fetchall()
    ends = [f"'({pages * part // count},0)'" for part in range(count + 1)]
    return [
        f"COPY (SELECT * FROM {table} WHERE ctid >= {first} AND ctid < {last}) TO STDOUT (FORMAT binary)"
        for first, last in zip(ends, ends[1:], strict=False)
    ]


def discard(url: str, copy: str) -> int:
    """Runs a COPY TO STDOUT, throws the data away and returns the row count."""
    request = _greeting(url) + _query(copy) + _message(b"X")
    with _connect(url) as connection:
        if "sslmode=require" in url:
            return _rows_copied(_exchange_over_tls(connection, request))
        connection.sendall(request)
        return _rows_copied(_blocks(connection))


def load(url: str, table: str, path: str) -> int:
    """Sends a file in binary COPY format and returns the row count."""
    with _connect(url) as connection, open(path, "rb") as stream:
        connection.sendall(_greeting(url) + _query(f"COPY {table} FROM STDIN (FORMAT binary)"))
        size = os.path.getsize(path)
        for offset in range(0, size, BLOCK_BYTES):
            length = min(BLOCK_BYTES, size - offset)
            connection.sendall(b"d" + struct.pack("!I", length + 4), socket.MSG_MORE)
            connection.sendfile(stream, offset, length)
        connection.sendall(_message(b"c") + _message(b"X"))
        return _rows_copied(_blocks(connection))


def _connect(url: str) -> socket.socket:
    parts = urlsplit(url)
    return socket.create_connection((parts.hostname, parts.port or 5432))


def _greeting(url: str) -> bytes:
    parts = urlsplit(url)
    body = f"user\0{parts.username}\0database\0{parts.path[1:]}\0\0".encode()
    return struct.pack("!II", len(body) + 8, PROTOCOL_VERSION) + body


def _message(kind: bytes, body: bytes = b"") -> bytes:
    return kind + struct.pack("!I", len(body) + 4) + body


def _query(sql: str) -> bytes:
    return _message(b"Q", sql.encode() + b"\0")


def _blocks(connection: socket.socket) -> Iterator[memoryview]:
    """Every request ends in Terminate, so the answer ends when the server closes and needs no parsing."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, BLOCK_BYTES)
    buffer = memoryview(bytearray(4 * BLOCK_BYTES))
    while length := connection.recv_into(buffer):
        yield buffer[:length]


def _exchange_over_tls(connection: socket.socket, request: bytes) -> Iterator[memoryview]:
    """Decrypts from memory: an SSLSocket would make two system calls for each of the server's 8 KiB records."""
    connection.sendall(SSL_REQUEST)
    if connection.recv(1) != b"S":
        raise RuntimeError("the server refused TLS")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As sslmode=require, which the contenders use.
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    session = context.wrap_bio(incoming, outgoing)
    while True:
        try:
            session.write(request)
            break
        except ssl.SSLWantReadError:
            connection.sendall(outgoing.read())
            if not incoming.write(connection.recv(BLOCK_BYTES)):
                raise RuntimeError("the server closed the connection during the TLS handshake") from None
    connection.sendall(outgoing.read())
    for block in _blocks(connection):
        incoming.write(block)
        with contextlib.suppress(ssl.SSLWantReadError):
            while record := session.read(16 << 10):
                yield memoryview(record)


def _rows_copied(answer: Iterable[memoryview]) -> int:
    tail = b""
    for block in answer:
        tail = tail[-TAIL_BYTES:] + block[-TAIL_BYTES:]
    if not (tag := re.search(rb"COPY (\d+)\0Z", tail)):
        raise RuntimeError(f"COPY failed: {tail!r}")
    return int(tag[1])
