"""Secrets that a call comes by as it runs."""

import os
from base64 import b64encode, urlsafe_b64encode
from typing import NewType
from urllib.parse import quote, unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolhost import Attachment, Call, Host, Inject, Pending, Service, hookimpl, tool
from toolhost._secrets.secrets import Secrets
from toolhost.plumbing import mask_known

SECRET = "zq7/Kp+w9Xv2mB4n"
Token = NewType("Token", str)


@tool(read_only=True)
def fetch(crash: bool, call: Inject[Call]) -> dict:
    call.hide(SECRET)
    call.add_log_fields(note=SECRET)
    if crash:
        raise ValueError(f"no good: {SECRET}")
    return {"echo": [quote(SECRET, safe="")], "rest": 1}


@tool(read_only=True)
def whence(token: Inject[Token]) -> list:
    return [token, os.getpid()]


@pytest.mark.parametrize("isolate", [[], ["fetch"]])
def test_what_a_tool_hides_reaches_neither_its_caller_nor_the_log(make_host, isolate):
    host = make_host([fetch], isolate=isolate)
    assert host.dispatch("fetch", {"crash": False}).value == {"echo": ["***"], "rest": 1}
    assert not host.dispatch("fetch", {"crash": True}).ok
    assert "w9Xv2mB4n" not in host.log_path.read_text()


def test_a_service_can_stay_in_the_host_of_an_isolated_tool(make_host):
    def open_token(host: Inject[Host]):
        return f"{host.caller} in {os.getpid()}"

    host = make_host([whence], isolate=["whence"], services={Token: Service(Token, open_token, in_host=True)})
    token, worker = host.scoped(caller="ann").dispatch("whence").value
    assert (token, worker != os.getpid()) == (f"ann in {os.getpid()}", True)


def test_a_view_lists_the_values_that_it_was_given(make_host):
    host = make_host([], services={Token: "the host's"})
    views = [host, host.scoped(services={Token: "own"}), host.scoped(services={Token: Service(Token, str)})]
    assert [view.given(Token) for view in views] == [["the host's"], ["the host's", "own"], ["the host's"]]


def test_a_plugin_hears_only_of_the_calls_that_wait(make_host):
    heard = []

    class Keeper:
        @hookimpl
        def toolhost_call_waits(self, call, host):
            heard.append((call.tool, host.given(Token)))

    host = make_host([fetch, tool(lambda: 1, name="write")], plugins=[Keeper()], approver=lambda call: Pending("t"))
    view = host.scoped(services={Token: "own"})
    assert [view.dispatch("fetch", {"crash": False}).ok, view.dispatch("write").ok] == [True, False]
    assert heard == [("write", ["own"])]


def test_a_short_secret_is_masked_only_as_a_whole_word():
    assert mask_known(["abc", "abcd abc.", 123, None], ["abc", "123"]) == ["***", "abcd ***.", "***", None]


@given(st.binary(max_size=5), st.binary(max_size=5), st.sampled_from([b64encode, urlsafe_b64encode]), st.booleans())
def test_a_secret_is_masked_wherever_it_stands_in_base64(before, after, encode, is_in_url):
    secret = "zq7?>~Kp???w9Xv"
    text = encode(before + secret.encode() + after).decode()
    text = quote(text, safe="") if is_in_url else text
    for masked in (mask_known(text, [secret]), Secrets({"password": secret}).scrub(text)):
        assert len(unquote(masked).replace("***", "").rstrip("=")) <= (len(before) + len(after)) * 4 / 3 + 2


def test_a_hidden_secret_in_base64_does_not_reach_the_caller(make_host):
    @tool(read_only=True)
    def echo(call: Inject[Call]) -> list:
        call.hide(SECRET)
        return [b64encode(f"me:{SECRET}:)".encode()).decode(), SECRET.encode()]

    assert make_host([echo]).dispatch("echo").value == ["bWU6***jop", "***g=="]


def exported(make_host, data, *secrets):
    @tool(read_only=True)
    def export(call: Inject[Call]) -> Attachment:
        for secret in secrets:
            call.hide(secret)
        return Attachment(data, "text/plain")

    [file] = make_host([export]).dispatch("export").attachments
    assert len(file.data) == len(data)
    return file.data


@pytest.mark.parametrize("before", ["", "a", "me"])
def test_a_hidden_secret_in_base64_is_masked_in_an_attachment(make_host, before):
    assert exported(make_host, b64encode(f"{before}{SECRET}".encode()), SECRET).count(b"*") >= len(SECRET)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("spell", [str, lambda text: quote(text, safe=""), lambda text: text.replace("/", "\\/")])
def test_a_hidden_secret_is_masked_however_a_text_file_spells_it(make_host, encoding, spell):
    data = f"To Zoë: {spell(f'é{SECRET}')}.".encode(encoding)
    assert exported(make_host, data, f"é{SECRET}").decode(encoding).replace("*", "") == "To Zoë: ."


@pytest.mark.parametrize("start", [b"text ", b"\x89PNG\0"])
def test_a_secret_that_holds_others_goes_whole_from_a_file(make_host, start):
    parts = [SECRET[place : place + 6] for place in range(10)]
    assert exported(make_host, start + SECRET.encode(), SECRET, *parts) == start + b"*" * len(SECRET)
