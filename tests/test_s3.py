"""What is particular to S3 and to Google Cloud Storage. tests/test_stores.py has the rest."""

import base64
import dataclasses
import datetime
import gzip
import json
import random
import urllib.parse

import pytest
from support.certificates import openssl
from support.proxy import Answer, Once, Proxy, RateLimit, Server

LARGE = random.Random(3).randbytes(17 << 20)


def error(status, code, headers=None):
    return Answer(status, headers or {}, f"<Error><Code>{code}</Code><Message>No.</Message></Error>".encode())


def connections(towline, **named):
    (towline.folder / "connections.yaml").write_text(json.dumps(named))
    return "--connections", "connections.yaml"


def keys_of(server):
    return {"access_key_id": server.key_id, "secret_access_key": server.secret}


def write_aws_config(towline, text):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        towline.env.pop(name)
    (towline.folder / ".aws").mkdir()
    (towline.folder / ".aws/config").write_text(text)


def signers(proxy):
    """The key's id and the region, for each request."""
    scopes = [request.headers["authorization"].split("Credential=")[1].split("/") for request in proxy.requests]
    return [(scope[0], scope[2]) for scope in scopes]


@pytest.fixture
def proxy(s3):
    with Proxy(s3.port) as proxy:
        s3.route_through(proxy.port)
        yield proxy


def test_a_copy_within_an_account_moves_no_bytes_through_us(towline, s3, proxy):
    files = {"small": b"s", "large": LARGE}
    s3.fill({f"in/{name}": data for name, data in files.items()})
    towline.copy(s3.url("in/"), s3.url("out/"))
    assert s3.files("out/") == files
    assert not [request for request in proxy.requests if request.method == "GET" and "list-type" not in request.query]


def test_a_forbidden_server_side_copy_goes_through_us(towline, s3, proxy):
    files = {"small": b"s", "large": LARGE}
    s3.fill({f"in/{name}": data for name, data in files.items()})
    proxy.rule = lambda r, forward: error(403, "AccessDenied") if "x-amz-copy-source" in r.headers else forward(r)
    towline.copy(s3.url("in/"), s3.url("out/"))
    assert s3.files("out/") == files


def test_two_endpoints_meet_in_one_copy_and_headers_survive(towline, s3, proxy):
    body, headers = gzip.compress(b"text"), {"ContentEncoding": "gzip", "CacheControl": "no-store"}
    city = f"=?UTF-8?B?{base64.b64encode('Zürich\r\nx: y'.encode()).decode()}?="
    s3.client.put_object(Bucket=s3.bucket, Key="in/a", Body=body, Metadata={"city": city}, **headers)
    other = {"url": s3.url(), "endpoint": s3.server.endpoint} | keys_of(s3.server)
    towline.copy(s3.url("in/"), "@other/out/", *connections(towline, other=other))
    copy = s3.client.get_object(Bucket=s3.bucket, Key="out/a")
    assert (copy["Body"].read(), copy["Metadata"]["city"]) == (body, city)
    assert {name: copy[name] for name in headers} == headers
    assert "PUT" not in {request.method for request in proxy.requests}


def test_an_account_is_a_source_and_a_target(towline, s3, local):
    made = f"{s3.bucket}-new"
    local.write(f"{made}/d/a", b"1")
    towline.copy(local.url(), "s3://", "--mode", "sync")
    s3.write("b", b"2")
    towline.copy("s3://", local.url("all/"), "--include", f"{s3.bucket}*/**")
    assert local.files("all/") == {f"{made}/d/a": b"1", f"{s3.bucket}/b": b"2"}


def test_a_missing_bucket_is_not_made(towline, s3, local):
    local.write("a", b"1")
    assert "NoSuchBucket" in towline.refuse(local.url(), f"s3://{s3.bucket}-typo/x/")


@pytest.mark.parametrize("name", ["d//x", "d/./x", "/x", "d/x\r\n\x01 ", "d/a+b c%2F"])
def test_keys_that_minio_cannot_hold_are_sent_exactly(towline, s3, name):
    def amazon(request):
        if request.query.get("prefix") == "in/":
            item = f"<Key>{urllib.parse.quote_plus('in/' + name, '/')}</Key><Size>1</Size><ETag>e</ETag>"
            listing = f"<EncodingType>url</EncodingType><Contents>{item}</Contents>"
            return Answer(body=f"<ListBucketResult>{listing}</ListBucketResult>".encode())
        if "list-type" in request.query:
            return Answer(body=b"<ListBucketResult/>")
        if request.method == "HEAD" and "/out/" in request.path:
            return Answer(404)
        return Answer(headers={"etag": "e"}, body=b"<CopyObjectResult/>")

    with Server(amazon) as server:
        s3.route_through(server.port)
        towline.copy("s3://bucket/in/", "s3://bucket/out/")
    (copy,) = [request for request in server.requests if "x-amz-copy-source" in request.headers]
    assert urllib.parse.unquote(copy.path) == f"/bucket/out/{name}"
    assert urllib.parse.unquote(copy.headers["x-amz-copy-source"]) == f"/bucket/in/{name}"


@pytest.mark.parametrize(("name", "message"), [("\udcff", "UTF-8"), ("/".join(["n" * 200] * 6), "1024 bytes")])
def test_a_name_that_no_key_can_hold_is_refused(towline, s3, local, name, message):
    local.write(name, b"1")
    assert message in towline.refuse(local.url(), s3.url("t/"))
    assert s3.keys() == []


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("<html>Sign in</html>", "not a whole ListBucketResult"),
        ("<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>", "cuts the listing short"),
        ("<ListBucketResult><Contents><Key>in/d/</Key><Size>5</Size></Contents></ListBucketResult>", "holds 5 bytes"),
    ],
)
def test_a_listing_that_would_lose_files_is_an_error(towline, s3, body, message):
    with Server(lambda _: Answer(body=body.encode())) as server:
        s3.route_through(server.port)
        assert message in towline.refuse("s3://bucket/in/", "out/")


@pytest.mark.parametrize("size", [1000, len(LARGE)])
def test_the_server_notices_bytes_that_were_damaged_on_the_way(towline, s3, proxy, local, size):
    local.write("a", LARGE[:size])

    def damage(request, forward):
        return forward(dataclasses.replace(request, body=request.body[::-1]))

    proxy.rule = Once(damage, lambda request: request.method == "PUT" and request.path.endswith("/a"))
    towline.copy(local.url(), s3.url("t/"))
    assert proxy.rule.hits and s3.read("t/a") == LARGE[:size]


def test_an_error_inside_a_200_answer(towline, s3, proxy, local):
    local.write("a", LARGE)
    is_completion = lambda request: request.method == "POST" and "uploadId" in request.query  # noqa: E731
    proxy.rule = lambda request, forward: error(200, "InvalidPart") if is_completion(request) else forward(request)
    assert "InvalidPart" in towline.refuse(local.url(), s3.url("t/"))
    assert (s3.keys(), s3.open_uploads()) == ([], [])

    proxy.rule = Once(lambda *_: error(200, "InternalError"), is_completion)
    towline.copy(local.url(), s3.url("t/"))
    assert s3.read("t/a") == LARGE


def test_a_server_without_conditional_writes_or_batch_delete(towline, s3, proxy, local):
    local.fill({"a": b"1", "b": b"2"})
    lacks = lambda request: "if-none-match" in request.headers or "delete" in request.query  # noqa: E731
    proxy.rule = lambda request, forward: error(501, "NotImplemented") if lacks(request) else forward(request)
    assert "no conditional writes" in towline.run("copy", local.url(), s3.url("t/")).stderr
    assert "exists" in towline.refuse(local.url(), s3.url("t/"), "--mode", "append")
    towline.copy(s3.url("t/"), local.url("back/"), "--move")
    assert (s3.files(), local.files("back/")) == ({}, {"a": b"1", "b": b"2"})


def test_a_buckets_region_is_found_once(towline, s3, proxy):
    s3.fill({"in/a": b"1", "in/b": b"2"})
    moved = error(301, "PermanentRedirect", {"x-amz-bucket-region": "eu-west-2"})
    proxy.rule = lambda r, forward: forward(r) if "/eu-west-2/" in r.headers["authorization"] else moved
    assert towline.copy(s3.url("in/"), "out/")["files_written"] == 2
    assert [region for _, region in signers(proxy)].count("us-east-1") == 1


def test_the_bucket_goes_in_the_host_name_without_path_style(towline, s3):
    with Server(lambda _: error(403, "AccessDenied")) as proxy:
        lake = {"url": "s3://", "endpoint": "http://s3.invalid", "path_style": False, "proxy": proxy.url}
        for bucket in ("plain", "with.dot"):
            towline.refuse(f"@lake/{bucket}/a", "out/", *connections(towline, lake=lake | {"anonymous": True}))
    assert {r.target for r in proxy.requests} == {"http://plain.s3.invalid/a", "http://s3.invalid/with.dot/a"}
    assert "authorization" not in proxy.requests[0].headers


def test_a_profile_gives_keys_region_and_endpoint(towline, s3, proxy):
    s3.write("a", b"1")
    del towline.env["AWS_ENDPOINT_URL"]
    keys = "".join(f"aws_{name} = {value}\n" for name, value in keys_of(s3.server).items())
    write_aws_config(towline, f"[profile lake]\nregion = eu-north-1\nendpoint_url = {proxy.url}\n{keys}")
    towline.env["AWS_PROFILE"] = "lake"
    towline.copy(s3.url("a"), "out/")
    assert set(signers(proxy)) == {(s3.server.key_id, "eu-north-1")}

    towline.env |= {"AWS_PROFILE": "typo", "AWS_ENDPOINT_URL": proxy.url}
    assert 'no AWS profile "typo"' in towline.refuse(s3.url("a"), "again/")
    del towline.env["AWS_PROFILE"]
    assert "found no AWS credentials" in towline.refuse(s3.url("a"), "again/")


def expiring_keys(server, key_id):
    expires = datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=1)
    return {"AccessKeyId": key_id, "SecretAccessKey": server.secret, "Expiration": f"{expires:%Y-%m-%dT%H:%M:%SZ}"}


def test_a_credential_process_is_run_again_when_its_keys_expire(towline, s3, proxy):
    s3.write("a", b"1")
    write_aws_config(towline, "[default]\ncredential_process = cat keys.json\n")

    def issue(key_id):
        (towline.folder / "keys.json").write_text(json.dumps({"Version": 1} | expiring_keys(s3.server, key_id)))

    def rule(request, forward):
        issue(s3.server.key_id)
        return error(400, "ExpiredToken") if "=old/" in request.headers["authorization"] else forward(request)

    issue("old")
    proxy.rule = rule
    assert towline.copy(s3.url("a"), "out/")["files_written"] == 1
    assert (signers(proxy)[0][0], signers(proxy)[-1][0]) == ("old", s3.server.key_id)


def test_a_containers_credentials_and_their_token(towline, s3, proxy):
    write_aws_config(towline, "")
    keys = json.dumps(expiring_keys(s3.server, "task") | {"Token": "session-t0ken"}).encode()
    with Server(lambda _: Answer(body=keys)) as agent:
        towline.env["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = f"{agent.url}/credentials"
        message = towline.refuse(s3.url("a"), "out/")
    assert proxy.requests[0].headers["x-amz-security-token"] == "session-t0ken"
    assert "check the credentials" in message and "t0ken" not in message


def test_credentials_in_a_url_are_refused_unseen(towline, s3):
    assert "hunter2" not in towline.refuse("s3://key:hunter2@bucket/a", "out/", status=2)
    towline.env["AWS_ENDPOINT_URL"] = f"http://key:hunter2@127.0.0.1:{s3.port}"
    assert "hunter2" not in towline.refuse(s3.url("a"), "out/", status=2)


def test_a_misspelt_setting_is_refused(towline, s3):
    lake = {"url": s3.url(), "endpoint_url": s3.server.endpoint}
    assert 'no setting "endpoint_url"' in towline.refuse("@lake/a", "out/", *connections(towline, lake=lake), status=2)


def test_a_header_cannot_be_injected(towline, s3, proxy):
    towline.env["AWS_SESSION_TOKEN"] = "a\r\nx-amz-acl: public-read"
    assert "line break" in towline.refuse(s3.url("a"), "out/")
    assert proxy.requests == []


@pytest.mark.parametrize("refusal", [{"status": 503}, {"status": 429, "retry_after": 1}])
def test_a_throttled_copy_finishes_and_says_so(towline, s3, proxy, local, refusal):
    local.fill({str(number): b"x" for number in range(300)})
    proxy.rule = RateLimit(150, **refusal)
    assert "throttled" in towline.run("copy", local.url(), s3.url("t/"), "--parallel", "200").stderr
    assert s3.names() == sorted([*(f"t/{name}" for name in local.names()), "t/_towline_manifest.json"])


def test_google_signs_in_with_a_service_account(towline, gs):
    gs.write("a", b"1")
    key = openssl("genrsa", "2048")
    grants = []

    def issue(request):
        grants.append(dict(urllib.parse.parse_qsl(request.body.decode())))
        gs.tokens.add("token-2")  # The first has been revoked.
        return Answer(body=json.dumps({"access_token": f"token-{len(grants)}", "expires_in": 3600}).encode())

    with Server(issue) as oauth:
        account = {
            "type": "service_account",
            "client_email": "ann",
            "private_key": key.decode(),
            "token_uri": oauth.url,
        }
        (towline.folder / "key.json").write_text(json.dumps(account))
        lake = {"url": gs.url(), "credentials_file": "key.json"}
        assert towline.copy("@lake/a", "out/", *connections(towline, lake=lake))["files_written"] == 1

    assert len(grants) == 2
    signed, _, signature = grants[0]["assertion"].rpartition(".")
    claims = json.loads(base64.urlsafe_b64decode(signed.split(".")[1] + "=="))
    assert (claims["iss"], claims["aud"]) == ("ann", oauth.url)
    (towline.folder / "key.pem").write_bytes(key)
    expected = openssl("dgst", "-sha256", "-sign", towline.folder / "key.pem", stdin=signed.encode())
    assert base64.urlsafe_b64decode(signature + "==") == expected


def test_google_signs_in_as_the_gcloud_user(towline, gs):
    gs.write("a", b"1")
    gs.tokens.add("good")
    del towline.env["GS_ACCESS_KEY_ID"], towline.env["GS_SECRET_ACCESS_KEY"]

    def issue(request):
        known = b"refresh_token=r%2Fefresh" in request.body
        return Answer(body=b'{"access_token": "good"}') if known else Answer(400, body=b'{"error": "invalid_grant"}')

    with Server(issue) as oauth:
        path = towline.folder / ".gcloud/application_default_credentials.json"
        path.parent.mkdir()
        path.write_text(json.dumps({"type": "authorized_user", "refresh_token": "r/efresh", "token_uri": oauth.url}))
        assert towline.copy(gs.url("a"), "out/")["files_written"] == 1
        path.write_text(path.read_text().replace("r/efresh", "stale-s3cret"))
        message = towline.refuse(gs.url("a"), "again/")
    assert "invalid_grant" in message and "s3cret" not in message
