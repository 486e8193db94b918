"""http:// and https:// as a source, and the client under every HTTP store."""

import base64
import dataclasses
import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.certificates import self_signed
from support.proxy import Answer, Once, Proxy, Server, cut_answer

CSV = b"id,name\n1,ann\n2,bob\n"
LARGE = random.Random(2).randbytes(17 << 20)


def with_ranges(data, most=None, **headers):
    headers = headers or {"etag": '"1"'}

    def answer(request):
        if "range" not in request.headers:
            return Answer(200, headers, data)
        first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
        if first >= len(data):
            return Answer(416, {"content-range": f"bytes */{len(data)}"})
        part = data[first : last + 1][:most]
        return Answer(206, headers | {"content-range": f"bytes {first}-{first + len(part) - 1}/{len(data)}"}, part)

    return answer


def whole(data):
    return lambda request: Answer(200, body=data)


def chunked(data):
    body = (b"%x\r\n%s\r\n" % (len(data), data) if data else b"") + b"0\r\n\r\n"
    return lambda request: Answer(200, {"transfer-encoding": "chunked"}, body)


def fetched(towline, url, *options):
    towline.copy(url, "out/", *options)
    return {path.name: path.read_bytes() for path in (towline.folder / "out").iterdir()}


@pytest.mark.parametrize("serve", [with_ranges, whole, chunked])
@pytest.mark.parametrize("data", [b"", b"x", LARGE], ids=["empty", "one byte", "large"])
def test_a_file_arrives_exactly(towline, serve, data):
    with Server(serve(data)) as server:
        assert fetched(towline, f"{server.url}/d/a%20b.bin") == {"a b.bin": data}


def test_a_large_file_comes_in_ranges_on_kept_connections(towline):
    with Server(with_ranges(LARGE, most=3 << 20)) as server:
        assert fetched(towline, f"{server.url}/f", "--parallel", "1") == {"f": LARGE}
    assert all("range" in request.headers for request in server.requests)
    assert server.connections == 1


@pytest.mark.parametrize("serve", [with_ranges, whole, chunked])
def test_tables_are_read(towline, serve):
    parquet = io.BytesIO()
    pq.write_table(pa.table({"id": [1, 2], "name": ["ann", "bob"]}), parquet)
    for name, data in [("t.csv", CSV), ("t.parquet", parquet.getvalue())]:
        with Server(serve(data)) as server:
            assert towline.run("copy", f"{server.url}/{name}?v=1", "-", "--format", "csv").stdout == CSV


@pytest.mark.parametrize("serve", [whole, chunked])
@pytest.mark.parametrize("target", ["out/", "out.parquet"])
def test_a_stream_that_is_cut_off_is_an_error(towline, serve, target):
    answer = serve(CSV + b"3,cy\n" * 100_000)
    with Server(lambda request: dataclasses.replace(answer(request), cut_after=len(CSV) + 400_000)) as server:
        assert "connection was lost" in towline.refuse(f"{server.url}/t.csv", target)
    assert not (towline.folder / target).exists()


def test_a_range_that_is_cut_off_is_fetched_again(towline):
    rule = Once(cut_answer)
    with Server(lambda request: rule(request, with_ranges(CSV))) as server:
        assert fetched(towline, f"{server.url}/t.csv") == {"t.csv": CSV}


@pytest.mark.parametrize("validator", ["etag", "last-modified"])
def test_ranges_of_two_versions_are_never_joined(towline, validator):
    def answer(request):
        version = "Mon, 01 Jan 2024 00:00:0{} GMT".format(int(not request.headers["range"].startswith("bytes=0-")))
        return with_ranges(LARGE, **{validator: version})(request)

    with Server(answer) as server:
        assert "changed" in towline.refuse(f"{server.url}/f", "out/")


def test_the_path_and_query_go_as_typed_and_secrets_show_nowhere(towline):
    target = "/a//b/../c%2Fd/t.csv?sig=s3cret%2B*&x=[1]"
    with Server(with_ranges(CSV)) as server:
        url = f"http://ann:p%40ssw0rd@127.0.0.1:{server.port}{target}"
        runs = [towline.run("copy", url, "t.parquet", "--json"), towline.run("plan", url)]
        server.answer = lambda request: Answer(403, body=request.target.encode())
        runs.append(towline.run("copy", url, "u.parquet", "--json", status=1))
    runs.append(towline.run("copy", url.replace("%40", "/"), "u.parquet", status=2))
    assert {request.target for request in server.requests} == {target}
    assert server.requests[0].headers["authorization"] == "Basic " + base64.b64encode(b"ann:p@ssw0rd").decode()
    assert "403" in runs[2].stderr
    output = "".join(run.stdout.decode() + run.stderr for run in runs)
    assert "s3cret" not in output and "ssw0rd" not in output


def test_a_redirect_takes_no_password_to_another_server(towline):
    with Server(with_ranges(CSV)) as other, Server(lambda _: Answer(302, {"location": f"{other.url}/x"})) as first:
        assert fetched(towline, f"http://ann:pw@127.0.0.1:{first.port}/t.csv") == {"t.csv": CSV}
    assert "authorization" in first.requests[0].headers
    assert not any("authorization" in request.headers for request in other.requests)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (Answer(404), "no such file"),
        (Answer(302, {"location": "/t.csv"}), "redirects"),
        (Answer(429, {"retry-after": "7200"}), "asks to wait 7200 s"),
    ],
)
def test_refusals(towline, answer, message):
    with Server(lambda _: answer) as server:
        assert message in towline.refuse(f"{server.url}/t.csv", "out/")


def test_it_is_no_target_and_cannot_be_listed(towline):
    (towline.folder / "t.csv").write_bytes(CSV)
    (towline.folder / "names").write_text("a b\nc\n")
    with Server(with_ranges(CSV)) as server:
        assert "read" in towline.refuse("t.csv", f"{server.url}/t.csv", status=2)
        assert "no folders" in towline.refuse(f"{server.url}/d/", "out/")
        assert fetched(towline, f"{server.url}/d/", "--files-from", "names") == {"a b": CSV, "c": CSV}
    assert {request.method for request in server.requests} == {"GET"}


def test_a_server_that_stops_answering_times_out(towline):
    towline.env["TOWLINE_HTTP_TIMEOUT"] = "1"

    def answer(request):
        return Answer(200, {"content-length": "999"}, CSV)

    with Server(answer) as server:
        assert "waiting 1 s for the rest of the answer" in towline.refuse(f"{server.url}/t.csv", "out/")


def test_tls_is_verified(towline, tmp_path_factory):
    context, authority = self_signed(towline.folder)
    misnamed, other_authority = self_signed(tmp_path_factory.mktemp("other"), "DNS:other.invalid")
    with Server(with_ranges(CSV), context) as server, Server(with_ranges(CSV), misnamed) as impostor:
        assert "not trusted" in towline.refuse(f"{server.url}/t.csv", "out/")
        towline.env["SSL_CERT_FILE"] = other_authority
        assert "not trusted" in towline.refuse(f"{impostor.url}/t.csv", "out/")
        assert server.requests == impostor.requests == []

        towline.env["SSL_CERT_FILE"] = authority
        assert fetched(towline, f"{server.url}/t.csv") == {"t.csv": CSV}
        with Server(with_ranges(CSV)) as plain:
            server.answer = lambda _: Answer(302, {"location": f"{plain.url}/t.csv"})
            assert "less safe" in towline.refuse(f"{server.url}/t.csv", "again/")


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY"])
def test_the_proxy_variables(towline, variable):
    with Server(with_ranges(CSV)) as server, Proxy(server.port) as proxy:
        towline.env[variable] = f"http://ann:pw@127.0.0.1:{proxy.port}"
        assert fetched(towline, f"{server.url}/t.csv") == {"t.csv": CSV}
        assert len(proxy.requests) == len(server.requests)
        assert "proxy-authorization" in proxy.requests[0].headers

        towline.env["no_proxy"] = "127.0.0.1"
        towline.copy(f"{server.url}/t.csv", "again/")
        assert len(proxy.requests) < len(server.requests)


def test_a_connections_proxy_and_authority(towline):
    context, authority = self_signed(towline.folder)
    with Server(with_ranges(CSV), context) as server, Proxy(server.port) as proxy:
        (towline.folder / "c.yaml").write_text(f"web: {{url: {server.url}, proxy: {proxy.url}, ca_file: {authority}}}")
        assert fetched(towline, "@web/t.csv", "--connections", "c.yaml") == {"t.csv": CSV}
    assert {request.method for request in proxy.requests} == {"CONNECT"}
