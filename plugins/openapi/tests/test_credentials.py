import base64
import logging

import httpx2
import pytest

from toolhost import ConfigError
from toolhost_openapi import tools_from

SECRET = "quartz/Lantern+9"
BASIC = base64.b64encode(f"ann:{SECRET}".encode()).decode()
SCHEMES = {
    "jwt": {"type": "http", "scheme": "Bearer"},
    "oauth": {"type": "oauth2"},
    "login": {"type": "http", "scheme": "basic"},
    "in_header": {"type": "apiKey", "in": "header", "name": "X-Shop"},
    "in_query": {"type": "apiKey", "in": "query", "name": "k"},
    "in_cookie": {"type": "apiKey", "in": "cookie", "name": "sid"},
    "certificate": {"type": "mutualTLS"},
}
TOP = {"components": {"securitySchemes": SCHEMES}}
EVERYWHERE = {"auth": {"in_header": "${PASS}", "in_query": "${PASS}", "in_cookie": "${PASS}", "login": "ann:${PASS}"}}


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("PASS", f"{SECRET}\n")


def holds_secret(text):
    return "Lantern" in str(text) or BASIC in str(text)


@pytest.mark.parametrize(
    ("scheme", "value", "header", "expected"),
    [
        ("jwt", "${PASS}", "Authorization", f"Bearer {SECRET}"),
        ("oauth", "Bearer ${PASS}", "Authorization", f"Bearer {SECRET}"),
        ("bearer", "${PASS}", "Authorization", f"Bearer {SECRET}"),
        ("login", "ann:${PASS}", "Authorization", f"Basic {BASIC}"),
        ("in_header", "${PASS}", "X-Shop", SECRET),
        ("in_cookie", "${PASS}", "Cookie", f"sid={SECRET}"),
    ],
)
def test_each_scheme_comes_from_the_environment(document, sent, scheme, value, header, expected):
    assert sent(document(top=TOP), {}, auth={scheme: value}).headers[header] == expected


@pytest.mark.parametrize(
    ("security", "is_sent"),
    [
        ([], False),
        ([{"jwt": []}], False),
        ([{"jwt": []}, {"in_query": []}], True),
        ([{"jwt": [], "in_query": []}], True),
    ],
)
def test_an_operation_gets_only_the_schemes_that_it_takes(document, sent, security, is_sent):
    request = sent(document(top=TOP, security=security), {}, auth={"in_query": "${PASS}"})
    assert request.target == "/v1/things" + ("?k=quartz%2FLantern%2B9" if is_sent else "")


def test_credentials_and_framing_are_not_offered(document):
    hidden = [("header", name) for name in ("x-shop", "Authorization", "Host", "X-Api-Key", "x-tenant", "a b")]
    hidden += [("query", "k"), ("query", "version"), ("cookie", "sid")]
    parameters = [{"name": name, "in": place, "required": True} for place, name in [*hidden, ("query", "sid")]]
    [tool] = tools_from(document(top=TOP, parameters=parameters), headers={"X-Tenant": "a"}, query={"version": "1"})
    assert list(tool.schema["properties"]) == ["sid"]


@pytest.mark.parametrize("status", [200, 401, 302, 307])
def test_no_secret_reaches_a_result_an_error_or_a_log(document, host_for, server, tmp_path, caplog, status):
    caplog.set_level(logging.DEBUG)
    echo = {"url": "/?k=quartz%2FLantern%2B9", "padding": "x" * 950, SECRET: [f"Basic {BASIC}", SECRET]}
    server.reply(status, echo, Link='</?k=quartz%2FLantern%2B9>; rel="next"', Location=f"/other?k={SECRET}")
    result = host_for(document(top=TOP), **EVERYWHERE).dispatch("api_op", {})
    assert holds_secret(server.seen[0].target)
    assert "***" in result.text
    assert "HTTP Request" in caplog.text
    assert not holds_secret([result, caplog.text, (tmp_path / "calls.log").read_text()])


def test_a_key_is_masked_however_it_was_configured(document, host_for, server):
    server.reply(200, ["first-one", "second-one"])
    with httpx2.Client(headers={"Authorization": "token second-one"}) as client:
        host = host_for(document(top=TOP), headers={"X-Shop": "first-one"}, client=client)
        assert host.dispatch("api_op", {}).value == ["***", "***"]


def test_a_setting_that_is_no_secret_stays_readable(document, host_for, server, monkeypatch):
    monkeypatch.setenv("TENANT", "northwind")
    server.reply(200, {"shop": "northwind"})
    assert host_for(document(), headers={"X-Tenant": "${TENANT}"}).dispatch("api_op", {}).value == {"shop": "northwind"}


def test_credentials_follow_a_redirect_only_below_base_url(document, host_for, server, elsewhere):
    server.reply(301, Location="/v1/moved?page=2")
    server.reply(302, Location="/v1/%2E%2E/v10")
    server.reply(307, Location=f"{elsewhere.url}/v1/file")
    elsewhere.reply(302, Location=f"{server.url}/v1/back")
    assert host_for(document(top=TOP), **EVERYWHERE).dispatch("api_op", {}).value == {"ok": True}
    assert server.seen[1].target == "/v1/moved?page=2&k=quartz%2FLantern%2B9"
    assert [holds_secret([each.target, each.headers.items()]) for each in server.seen] == [True, True, False, False]
    assert not holds_secret([elsewhere.seen[0].target, elsewhere.seen[0].headers.items()])


def test_a_programs_own_client_never_leaves_the_origin(document, host_for, server, elsewhere):
    server.reply(302, Location=elsewhere.url)
    with httpx2.Client(auth=("ann", SECRET), params={"v": 1}, follow_redirects=True) as client:
        spec = document(parameters=[{"name": "q", "in": "query"}])
        result = host_for(spec, client=client).dispatch("api_op", {"q": "a"})
    assert result.value == {"status": 302, "location": elsewhere.url}
    assert server.seen[0].target == "/v1/things?q=a&v=1"
    assert elsewhere.seen == []


def test_a_cookie_that_the_server_sets_is_not_kept_for_the_next_caller(document, host_for, server):
    server.reply(200, Set_Cookie="session=1")
    host = host_for(document())
    host.dispatch("api_op", {})
    host.dispatch("api_op", {})
    assert server.seen[1].headers["Cookie"] is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"headers": {"A": "${NOT_SET_HERE}"}}, "NOT_SET_HERE is not set"),
        ({"headers": {"A": "${BROKEN}"}}, "BROKEN holds a line break"),
        ({"headers": {"A": "a\nb"}}, "holds a line break"),
        ({"auth": {"basic": "${PASS}"}}, "USER:PASSWORD"),
        ({"auth": {"bearer": "${PASS}"}, "base_url": None}, "set its base_url"),
    ],
)
def test_nothing_is_sent_without_sound_credentials_and_address(document, host_for, server, monkeypatch, options, cause):
    monkeypatch.setenv("BROKEN", "a\nb")
    host = host_for(document(top={"servers": [{"url": server.url}]}), **options)
    assert cause in host.dispatch("api_op", {}).error.message
    assert server.seen == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"auth": {"jwy": SECRET}}, "no scheme of this API; use .*jwt"),
        ({"auth": {"certificate": SECRET}}, "not a bearer, basic or API-key"),
        ({"base_url": "http://ann:Lantern@127.0.0.1"}, "no password"),
        ({"headers": {"X-Key": "${KEY-Lantern}"}}, "write a variable in X-Key as"),
        ({"base_url": "127.0.0.1:99999"}, "https://HOST"),
        ({"headers": {"A:": SECRET}}, "header's name"),
        ({"includ": []}, "did you mean include"),
        ({"name": "my api"}, "letters, digits"),
        ({"client": object()}, "client must be"),
    ],
)
def test_a_wrong_option_is_named_without_its_secret(document, options, cause):
    with pytest.raises(ConfigError, match=cause) as raised:
        tools_from(document(top=TOP), **options)
    assert not holds_secret(raised.value)


@pytest.mark.parametrize(
    "echo", ["quartz%2fLantern%2b9", "quartz%252FLantern%252B9", r"quartz\/Lantern\u002B9", "quartz&#x2F;Lantern&#43;9"]
)
def test_a_secret_is_masked_however_the_server_escapes_it(document, host_for, server, echo):
    server.reply(200, f"<{echo}>".encode(), Content_Type="text/plain")
    assert host_for(document(), auth={"bearer": "${PASS}"}).dispatch("api_op", {}).value == "<***>"


@pytest.mark.parametrize("options", [{"auth": {"basic": "ann:${PIN}"}}, {"headers": {"X-Key": "${PIN}"}}])
def test_a_short_secret_is_masked_as_a_whole_word(document, host_for, server, monkeypatch, options):
    monkeypatch.setenv("PIN", "tea")
    server.reply(200, ["bad key: tea.", "instead"])
    assert host_for(document(), **options).dispatch("api_op", {}).value == ["bad key: ***.", "instead"]


def test_a_short_setting_whose_name_only_sounds_secret_stays_readable(document, host_for, server):
    server.reply(200, ["ann"])
    assert host_for(document(), headers={"X-Author": "ann"}).dispatch("api_op", {}).value == ["ann"]
