"""Secret arguments are matched, but never stored."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import Field, SecretStr

from toolhost import Ask, Attachment, ConfigError, Tool, ToolhostError, ToolValidationError, hookimpl, tool
from toolhost.testing import audit_lines

SECRET = "hunter2-4711"
LOGIN = {"user": "a", "pin": SECRET}


@tool
def sign_in(user: str, pin: Annotated[SecretStr, Field(min_length=8)], api_key: str | None = None):
    return {"user": user, "echo": f"got {pin.get_secret_value()}"}


class Quoting:
    @hookimpl
    def toolhost_before_call(self, call):
        return Ask(f"{call.arguments['pin']} looks odd")


def test_no_file_has_the_secret_though_a_rule_and_the_tool_quote_it(make_shop):
    shop = make_shop(sign_in, plugins=[Quoting()])
    view = shop.alice.scoped(attributes={"token": SECRET})
    ticket = view.dispatch("sign_in", LOGIN).meta["approval"]
    shop.queue.approve(ticket, by="bob", edits={"user": "b"})
    assert view.dispatch("sign_in", LOGIN, idempotency_key="k").value == {"user": "b", "echo": f"got {SECRET}"}
    assert view.dispatch("sign_in", LOGIN, idempotency_key="k").value == {"user": "b", "echo": "got ***"}
    assert [file for file in Path().rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()] == []


def test_another_secret_is_another_call(make_shop):
    shop = make_shop(sign_in)
    assert shop.approved(LOGIN, "sign_in") != shop.ask({**LOGIN, "pin": "something else"}, "sign_in")


def test_the_store_alone_cannot_confirm_a_guess(make_shop, monkeypatch):
    shop = make_shop(sign_in)
    for key in ("a" * 32, "b" * 32, "a" * 32):
        monkeypatch.setenv("TOOLHOST_APPROVAL_KEY", key)
        shop.ask(LOGIN, "sign_in")
    with closing(sqlite3.connect("toolhost.db")) as db:
        records = [json.loads(text) for (text,) in db.execute("SELECT record FROM toolhost_approvals")]
    assert len({record["call_digest"] for record in records}) == 2


def test_a_short_key_refuses_the_call(make_shop, monkeypatch, caplog):
    monkeypatch.setenv("TOOLHOST_APPROVAL_KEY", "short")
    assert make_shop(sign_in).alice.dispatch("sign_in", LOGIN).error.code == "not_approved"
    assert "at least 32 characters" in caplog.text


@pytest.mark.parametrize("edits", [{"pin": "something else"}, {"api_key": "abc"}, {"user": "db://app:abc123xyz@db"}])
def test_an_edit_cannot_hold_a_secret(make_shop, edits):
    with pytest.raises(ConfigError, match="holds a secret"):
        make_shop(sign_in).approved(LOGIN, "sign_in", edits)


def test_run_has_no_secret_to_run_with(make_shop):
    shop = make_shop(sign_in)
    with pytest.raises(ToolhostError, match="its caller must repeat it"):
        shop.queue.run(shop.approved(LOGIN, "sign_in"))


def test_a_secret_that_is_unset_is_no_secret(make_shop):
    @tool
    def connect(pin: SecretStr | None = None, api_key: str = ""):
        return [pin, api_key]

    shop = make_shop(connect)
    with pytest.raises(ToolValidationError) as refusal:
        shop.approved({}, "connect", {"pin": SECRET})
    assert refusal.value.errors[0].startswith("pin holds a secret")
    ticket = shop.approved({}, "connect")
    assert shop.queue.show(ticket).arguments == {"pin": None, "api_key": ""}
    assert shop.queue.run(ticket).value == [None, ""]


def test_a_secret_in_the_schema_is_not_stored(make_shop):
    fields = {"default": {"type": "integer"}, "api_key": {"type": "string", "default": SECRET, "examples": [SECRET]}}
    shop = make_shop(Tool("send", "Send.", lambda **_: "ok", {"type": "object", "properties": fields}))
    with pytest.raises(ConfigError, match="integer"):
        shop.approved({"default": 1}, "send", {"default": "many"})
    stored = b"".join(file.read_bytes() for file in Path().glob("toolhost.db*"))
    assert b"***" in stored
    assert SECRET.encode() not in stored


def test_a_keyed_call_that_nobody_looks_at_stores_no_more_than_the_log(make_shop):
    shop = make_shop(tool(lambda url, body: "sent", name="credit"))
    arguments = {"url": "https://example.com/?token=abc123xyz", "body": "word " * 1000 + "the end"}
    for _ in range(2):
        result = shop.alice.dispatch("credit", arguments, idempotency_key="k")
    assert "repeat_of" in result.meta
    assert shop.queue.history()[0].arguments == audit_lines(shop.host)[0]["arguments"]
    stored = b"".join(file.read_bytes() for file in Path().glob("toolhost.db*"))
    assert b"abc123xyz" not in stored
    assert b"the end" not in stored


@pytest.mark.parametrize(
    ("data", "name", "is_kept"),
    [(b"\xff" + SECRET.encode(), "a.bin", False), (b"", f"{SECRET}.bin", False), (b"\xff plain", "a.bin", True)],
)
def test_an_attachment_is_kept_only_if_it_holds_no_secret(make_shop, data, name, is_kept):
    @tool
    def credit(user: str, pin: SecretStr):
        return Attachment(data, "application/octet-stream", name)

    shop = make_shop(credit)
    first, repeat = (shop.alice.dispatch("credit", LOGIN, idempotency_key="k") for _ in range(2))
    assert first.ok
    assert [file.data for file in repeat.attachments] == ([data] if is_kept else [])
    assert is_kept or repeat.error.code == "already_ran"


def test_a_key_that_is_made_of_a_secret_is_masked_in_the_log(make_shop):
    shop = make_shop(sign_in)
    shop.ask(LOGIN, "sign_in", idempotency_key=f"a:{SECRET}")
    assert audit_lines(shop.host)[0]["idempotency_key"] == "a:***"
