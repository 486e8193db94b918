"""A TLS identity for a loopback server."""

import ssl
import subprocess

from support.postgres import ENVIRONMENTS


def openssl(*args, stdin=None):
    return subprocess.run(
        [ENVIRONMENTS / "env/bin/openssl", *args], input=stdin, capture_output=True, check=True
    ).stdout


def self_signed(folder, name="IP:127.0.0.1"):
    """A server's TLS context, and the file that a client must trust."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = f"req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName={name}".split()
    openssl(*request, "-keyout", key, "-out", certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, str(certificate)
