"""What is particular to Azure: its URLs, its ways of signing in, its folder markers and copies between accounts."""

import base64
import datetime as dt
import io
import json
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow.parquet as pq
import pytest
from azure.storage.blob import generate_container_sas
from support.azurite import KEYS, AzureFolder, AzuriteServer
from support.postgres import ENVIRONMENTS

TABLE = b"id,name\n1,a\n2,b\n"
CLIENT_SECRET = "client-secret-51ab"


def read_table(towline, url, *options):
    return towline.run("copy", url, "-", *options).stdout


def test_a_table_goes_there_and_back(towline, azure):
    towline.copy("-", azure.url("t.parquet"), stdin=TABLE)
    assert pq.read_table(io.BytesIO(azure.read("t.parquet")))["name"].to_pylist() == ["a", "b"]
    assert read_table(towline, f"abfss://{azure.container}@first.dfs.core.windows.net/t.parquet") == TABLE
    assert read_table(towline, f"az://{azure.container}@first/*.parquet") == TABLE


def test_two_spellings_of_one_place_are_known_as_one(towline, azure):
    azure.write("d/t.csv", TABLE)
    target = f"abfss://{azure.container}@first.dfs.core.windows.net/d/"
    assert "holds the source" in towline.refuse(azure.url("d/t.csv"), target, "--format", "csv", "--mode", "replace")


@pytest.mark.parametrize("way", ["key", "sas", "sas in a connection string"])
def test_keys_and_signatures(towline, azure, way):
    azure.write("t.csv", TABLE)
    expiry = dt.datetime.now(dt.UTC) + dt.timedelta(hours=1)
    sas = generate_container_sas("first", azure.container, KEYS["first"], permission="racwdl", expiry=expiry)
    del towline.env["AZURE_STORAGE_CONNECTION_STRING"]
    endpoint = azure.server.endpoint()
    towline.env |= {
        "key": {
            "AZURE_STORAGE_ACCOUNT": "first",
            "AZURE_STORAGE_KEY": KEYS["first"],
            "AZURE_STORAGE_ENDPOINT": endpoint,
        },
        "sas": {"AZURE_STORAGE_SAS_TOKEN": "?" + sas, "AZURE_STORAGE_ENDPOINT": endpoint},
        "sas in a connection string": {
            "AZURE_STORAGE_CONNECTION_STRING": f"BlobEndpoint={endpoint};SharedAccessSignature={sas}"
        },
    }[way]
    towline.copy(azure.url("t.csv"), azure.url("out/"), "--format", "csv")
    assert list(azure.files("out/").values()) == [TABLE]
    message = towline.refuse("az://another-container/t.csv", "-")
    assert sas.rpartition("sig=")[2] not in message
    assert KEYS["first"] not in message


def test_no_account_is_wrong_usage(towline):
    assert "AZURE_STORAGE_CONNECTION_STRING" in towline.refuse("az://c/t.csv", "-", status=2)


@pytest.mark.parametrize("name", ["a\\b.csv", "dot.", "a/../b.csv"])
def test_a_name_that_the_service_would_change_is_refused(towline, azure, name):
    assert "cannot hold the name" in towline.refuse("-", azure.url(name), "--format", "csv", stdin=TABLE)
    assert azure.names() == []


def test_folder_markers_are_folders_and_are_listed_once(towline, azure, tmp_path):
    for folder in ("d/full", "d/empty"):
        azure.write(folder, b"", metadata={"hdi_isfolder": "true"})
    azure.write("d/full/t.csv", TABLE)
    assert read_table(towline, azure.url("d/")) == TABLE
    assert read_table(towline, azure.url("d/*/t.csv")) == TABLE
    towline.copy(azure.url("d/"), "out/")
    assert (tmp_path / "out/empty").is_dir()


def test_a_whole_account_is_copied_to_another(towline, azure, tmp_path):
    large = bytes(range(256)) * 50_000
    azure.fill({"small.bin": b"small", "deep/large.bin": large})
    connections = {name: {"url": "az://", "connection_string": azure.server.connection_string(name)} for name in KEYS}
    (tmp_path / "connections.yaml").write_text(json.dumps(connections))
    towline.copy("@first/", "@second/", "--connections", "connections.yaml", "--mode", "sync")
    copied = azure.server.client("second").get_container_client(azure.container)
    assert copied.download_blob("small.bin").readall() == b"small"
    assert copied.download_blob("deep/large.bin").readall() == large


class TokenService(BaseHTTPRequestHandler):
    """Stands in for Entra ID and for App Service's identity endpoint. Azurite checks a token's claims only."""

    def do_GET(self):
        self.answer(self.headers["X-IDENTITY-HEADER"] == CLIENT_SECRET)

    def do_POST(self):
        self.answer(CLIENT_SECRET.encode() in self.rfile.read(int(self.headers["Content-Length"])))

    def answer(self, known):
        now = int(time.time())
        claims = {"aud": "https://storage.azure.com", "iss": "https://sts.windows.net/t/", "iat": now - 60}
        parts = [{"alg": "none"}, claims | {"nbf": now - 60, "exp": now + 3600}]
        token = "".join(
            base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts
        )
        body = json.dumps(
            {"access_token": token, "expires_in": 3600} if known else {"error": "invalid_client"}
        ).encode()
        self.send_response(200 if known else 401)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def test_service_principals_and_managed_identities(towline, tmp_path):
    tls = (tmp_path / "certificate.pem", tmp_path / "key.pem")
    request = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=test",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    subprocess.run(
        [ENVIRONMENTS / "env/bin/openssl", *request, "-out", tls[0], "-keyout", tls[1]], check=True, capture_output=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*tls)
    with (
        AzuriteServer(tls) as server,
        AzureFolder(server, towline) as folder,
        ThreadingHTTPServer(("127.0.0.1", 0), TokenService) as tokens,
    ):
        tokens.socket = context.wrap_socket(tokens.socket, server_side=True)
        threading.Thread(target=tokens.serve_forever, daemon=True).start()
        authority = f"https://127.0.0.1:{tokens.server_port}/"
        towline.env |= {
            "AZURE_AUTHORITY_HOST": authority,
            "IDENTITY_ENDPOINT": authority,
            "IDENTITY_HEADER": CLIENT_SECRET,
        }
        folder.write("t.csv", TABLE)
        base = {"url": folder.url(), "endpoint": server.endpoint(), "ca_file": str(tls[0])}
        principal = base | {"tenant_id": "t", "client_id": "c", "client_secret": CLIENT_SECRET}
        connections = {
            "principal": principal,
            "managed": base | {"managed_identity": "true"},
            "wrong": principal | {"client_secret": "wrong-secret-9"},
        }
        (tmp_path / "connections.yaml").write_text(json.dumps(connections))
        towline.copy("@principal/t.csv", "@managed/again.csv", "--connections", "connections.yaml")
        assert folder.read("again.csv") == TABLE
        message = towline.refuse("@wrong/t.csv", "-", "--connections", "connections.yaml")
        assert "401" in message
        assert "wrong-secret-9" not in message
        tokens.shutdown()
