"""A model of Google Cloud Storage's XML API in front of MinIO, made from Google's documentation.

It checks the credentials, refuses what Google refuses, and gives the rest to MinIO under Amazon's names.
"""

import dataclasses
import hashlib
import hmac
import re
import urllib.parse

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from support.proxy import Answer, Proxy
from support.stores import S3Folder

SIGNATURE = re.compile(
    r"GOOG4-HMAC-SHA256 Credential=(.+?)/(\d{8}/auto/storage/goog4_request), SignedHeaders=(.+), Signature=(.+)"
)


def error(status, code):
    return Answer(status, body=f"<Error><Code>{code}</Code><Message>Refused.</Message></Error>".encode())


class GoogleFolder(S3Folder):
    scheme = "gs"

    def __enter__(self):
        self.tokens = set()  # The OAuth tokens that are good.
        self.front = Proxy(self.server.port, self._answer).__enter__()
        self.port = self.front.port
        return super().__enter__()

    def __exit__(self, *details):
        self.front.__exit__()
        super().__exit__(*details)

    def give_secret(self, secret):
        self.env.update(GS_ACCESS_KEY_ID=self.server.key_id, GS_SECRET_ACCESS_KEY=secret)

    def route_through(self, port):
        self.env["STORAGE_EMULATOR_HOST"] = f"127.0.0.1:{port}"

    def _answer(self, request, forward):
        headers, query = request.headers, request.query
        if not self._is_authorized(request):
            bearer = headers.get("authorization", "").startswith("Bearer ")
            return error(401, "AuthenticationRequired") if bearer else error(403, "SignatureDoesNotMatch")
        if any(name.startswith("x-amz-") for name in headers):
            return error(400, "ExcessHeaderValues")
        in_parts = "uploadId" in query or "uploads" in query
        if "delete" in query or (in_parts and {"x-goog-copy-source", "x-goog-if-generation-match"} & set(headers)):
            return error(400, "NotImplemented")

        kept = {
            name.replace("x-goog-", "x-amz-"): value
            for name, value in headers.items()
            if name not in ("authorization", "x-goog-hash", "x-goog-if-generation-match", "x-goog-project-id")
        }
        if headers.get("x-goog-if-generation-match") == "0":
            kept["if-none-match"] = "*"
        if "x-goog-hash" in headers and not in_parts:
            kept["x-amz-checksum-crc32c"] = headers["x-goog-hash"].removeprefix("crc32c=")
        signed = AWSRequest(request.method, f"http://{headers['host']}{request.target}", kept, request.body)
        S3SigV4Auth(Credentials(self.server.key_id, self.server.secret), "s3", "us-east-1").add_auth(signed)
        answer = forward(dataclasses.replace(request, headers=dict(signed.headers)))
        answer.headers = {name.replace("x-amz-", "x-goog-"): value for name, value in answer.headers.items()}
        return answer

    def _is_authorized(self, request):
        authorization = request.headers.get("authorization", "")
        match = SIGNATURE.fullmatch(authorization)
        if not match:
            return authorization.removeprefix("Bearer ") in self.tokens
        key_id, scope, names, signature = match.groups()
        query = urllib.parse.urlencode(sorted(request.query.items()), quote_via=urllib.parse.quote)
        lines = [f"{name}:{' '.join(request.headers[name].split())}" for name in names.split(";")]
        canonical = "\n".join([request.method, request.path, query, *lines, "", names, "UNSIGNED-PAYLOAD"])
        digest = hashlib.sha256(canonical.encode("latin-1")).hexdigest()
        key = f"GOOG4{self.server.secret}".encode()
        for text in [
            *scope.split("/"),
            "\n".join(["GOOG4-HMAC-SHA256", request.headers["x-goog-date"], scope, digest]),
        ]:
            key = hmac.digest(key, text.encode(), "sha256")
        return (key_id, signature) == (self.server.key_id, key.hex())
