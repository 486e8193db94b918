"""WebActivity, WebHook and AzureFunctionActivity."""

import base64
import json
import urllib.error
import urllib.request

import pytest
from support.adf import activity, expression, get
from support.web_service import WebService


def call(kind="WebActivity", url="https://api.example/hook", method="POST", **options):
    return activity("Call", kind, url=url, method=method, **options)


@pytest.mark.parametrize("method", ["Post", "PUT", "PATCH", "DELETE"])
def test_a_request_and_its_answer(factory, web, method):
    web.answer = lambda request: (201, {"id": 7}, {"x-next-page": "2"})
    output = factory.run(
        call(
            url="https://api.example/a b?q=é",
            method=method,
            headers={"X-N": expression("@add(1, 2)")},
            body={"n": "@add(2, 2)"},
        )
    ).output("Call")
    (request,) = web.requests
    assert (request.method, request.path, json.loads(request.body)) == (method.upper(), "/a%20b?q=%C3%A9", {"n": 4})
    assert (request.headers["X-N"], request.headers["Content-Type"]) == ("3", "application/json")
    assert (output["id"], output["ADFWebActivityResponseHeaders"]["X-Next-Page"]) == (7, "2")


@pytest.mark.parametrize("body", ["plain", "[1, 2]", ""])
def test_what_is_no_object_arrives_as_text(factory, web, body):
    web.answer = lambda request: body
    assert factory.run(get("Call", "")).output("Call")["Response"] == body


def test_an_error_status_fails(factory, web):
    web.answer = lambda request: (404, "no such order")
    assert factory.run(get("Call", ""), status=1).error("Call") == "the server answered with status 404: no such order"


def test_a_header_cannot_be_split(factory, web):
    assert "line break" in factory.run(call(headers={"A": "1\r\nB: 2"}), status=1).error("Call")
    assert web.requests == []


def test_an_accepted_request_is_polled(factory, web):
    web.answer = lambda request: (
        (202, "", {"Location": "/job", "Retry-After": "0"}) if len(web.requests) < 3 else {"n": 1}
    )
    assert factory.run(call()).output("Call")["n"] == 1
    assert [(r.method, r.path) for r in web.requests] == [("POST", "/hook"), ("GET", "/job"), ("GET", "/job")]
    web.requests.clear()
    factory.run(call(turnOffAsync=True))
    assert web.paths() == ["/hook"]


def test_another_server_needs_a_binding_and_gets_no_credentials(factory, web):
    with WebService() as other:
        assert "bindings do not name" in factory.run(call(url=other.url), status=1).stderr
        web.answer = lambda request: (302, "", {"Location": other.url})
        assert "bindings do not name" in factory.run(call(), status=1).error("Call")
        assert other.requests == []
        factory.bindings["urls"][other.url] = other.url
        factory.run(call(headers={"X-Token": "abc"}))
        assert [request.headers["X-Token"] for request in other.requests] == [None]


def test_basic_authentication_with_a_vault_secret(factory, towline, web):
    vault = factory.service("Vault", "AzureKeyVault", baseUrl="https://vault.example/")
    factory.bindings["secrets"]["pw"] = "env:PW"
    towline.env["PW"] = "hunter22"
    web.answer = lambda request: {"echo": request.headers["Authorization"]}
    password = {"type": "AzureKeyVaultSecret", "store": vault, "secretName": "pw"}
    report = factory.run(call(authentication={"type": "Basic", "username": "me", "password": password}))
    assert web.requests[0].headers["Authorization"] == "Basic " + base64.b64encode(b"me:hunter22").decode()
    assert report.output("Call")["echo"] == "Basic ***"


def test_a_call_to_key_vault_is_answered_from_the_bindings(factory, web):
    factory.bindings["secrets"]["pw"] = "hunter22"
    report = factory.run(
        call(url="https://kv.vault.example/secrets/pw?api-version=7.0", method="GET"),
        get("Use", "@{activity('Call').output.value}", after="Call"),
    )
    assert web.paths() == ["/hunter22"]
    assert report.output("Call") == {"value": "***"}


@pytest.mark.parametrize("chunked", [False, True])
def test_a_webhook_waits_for_its_callback(factory, web, chunked):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    reported = {"Output": {"rows": 3}, "StatusCode": "200"}

    def answer(request):
        url = json.loads(request.body)["callBackUri"]
        with pytest.raises(urllib.error.HTTPError, match="404"):
            opener.open(url + "0", b"{}")
        data = json.dumps(reported).encode()
        opener.open(url, iter([data[:5], data[5:]]) if chunked else data).close()
        return 202, ""

    web.answer = answer
    hook = call("WebHook", body={"job": 1}, reportStatusOnCallBack=True)
    assert factory.run(hook).output("Call") == {"rows": 3}
    assert json.loads(web.requests[0].body)["job"] == 1
    reported = {"Error": {"ErrorCode": "E1", "Message": "no room"}, "StatusCode": "403"}
    assert factory.run(hook, status=1).error("Call") == "the callback reported status 403: no room"


def test_a_webhook_gives_up(factory, web):
    assert "no callback came" in factory.run(call("WebHook", timeout="00:00:01"), status=1).error("Call")
    web.answer = lambda request: (500, "")
    assert "status 500" in factory.run(call("WebHook"), status=1).error("Call")


@pytest.mark.parametrize("live", [False, True])
def test_a_function_gets_its_key_only_as_defined(factory, web, live):
    key = {"type": "SecureString", "value": "key-1234"}
    app = factory.service("App", "AzureFunction", bind=web.url, functionAppUrl=web.url.rstrip("/"), functionKey=key)
    web.answer = lambda request: {"got": request.body}
    function = activity(
        "Call",
        "AzureFunctionActivity",
        functionName="Sum?x=1",
        method="POST",
        body="[1]",
        extra={"linkedServiceName": app},
    )
    assert factory.run(function, live=live).output("Call")["got"] == "[1]"
    assert (web.paths(), web.requests[0].headers["x-functions-key"]) == (["/api/Sum?x=1"], "key-1234" if live else None)
