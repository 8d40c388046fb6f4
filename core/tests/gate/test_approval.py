"""Who says yes, and what follows."""

import asyncio
import dataclasses
import json
import pickle
from copy import deepcopy

import pytest

from toolhost import Approved, Ask, ConfigError, Host, Pending, hookimpl, tool
from toolhost.testing import audit_lines


@tool(read_only=True)
def search(query: str = ""):
    return query


@tool
def delete(path: str, force: bool = False):
    return path


async def async_yes(call):
    return True


async def async_crash(call):
    raise RuntimeError


@pytest.mark.parametrize(
    ("approver", "status"),
    [
        (None, "not_approved"),
        (lambda call: True, "ok"),
        (async_yes, "ok"),
        (lambda call: async_yes(call), "ok"),
        (lambda call: False, "not_approved"),
        (lambda call: "no", "not_approved"),
        (lambda call: 1 / 0, "not_approved"),
        (async_crash, "not_approved"),
        (lambda call: "pending", "approval_pending"),
        (lambda call: Pending("t1"), "approval_pending"),
        (lambda call: Approved(), "ok"),
        (lambda call: Approved, "not_approved"),
        (lambda call: Ask("again"), "not_approved"),
    ],
)
def test_only_a_plain_yes_runs_a_tool_that_changes_things(make_host, send, approver, status):
    host = make_host([delete], approver=approver)
    send(host, "delete", {"path": "a"})
    events = [line.get("status", line["event"]) for line in audit_lines(host, None)]
    assert events == (["tool_started", "ok"] if status == "ok" else [status])


def test_approval_follows_validation_and_cannot_change_the_call(make_host, send):
    seen = []

    def approver(call):
        seen.append(call.arguments)
        call.arguments["path"] = "other"
        return True

    host = make_host([delete, search], approver=approver)
    assert not send(host, "delete", {"path": 1}).ok
    assert send(host, "search").ok
    assert send(host, "delete", {"path": "a", "force": None}).value == "a"
    assert seen == [{"path": "a", "force": False}]
    assert send(make_host([delete], auto_approve=["del*"]), "delete", {"path": "a"}).ok


def guard(answer, name="guard"):
    return type(name, (), {"toolhost_before_call": hookimpl(lambda self, call: answer(call.arguments))})()


def test_the_log_says_who_approved_or_that_nobody_did(make_host, send):
    host = make_host([delete, search, delete.replace(name="auto")], auto_approve="auto")
    send(host.scoped(approver=lambda call: Approved(by="lead")), "delete", {"path": "a"})
    send(host.scoped(approver=lambda call: True), "delete", {"path": "a"})
    send(host, "auto", {"path": "a"})
    for event in ("tool_started", "tool_call"):
        lines = audit_lines(host, event)
        assert [(line["approval"], line["approved_by"]) for line in lines] == [
            ("asked", "lead"),
            ("asked", None),
            ("auto", None),
        ]


def test_a_ticket_is_in_the_result_the_message_and_the_log(make_host, send):
    host = make_host([delete], approver=lambda call: Pending("T-17"))
    result = send(host, "delete", {"path": "a"})
    assert result.meta == {"approval": "T-17"}
    assert "T-17" in result.error.message
    assert audit_lines(host)[0]["ticket"] == "T-17"


@pytest.mark.parametrize("name", ["search", "delete"])
def test_an_ask_holds_for_any_tool(make_host, send, name):
    prompts = []
    arguments = {"path": "a"} if name == "delete" else {}
    host = make_host([search, delete], plugins=[guard(lambda arguments: Ask("over 100"))], auto_approve="*")
    refused = send(host, name, arguments)
    assert refused.error.code == "not_approved"
    assert "over 100" in refused.error.message
    assert send(host.scoped(approver=lambda call: not prompts.append(call.approval_prompt())), name, arguments).ok
    assert prompts[0].endswith("over 100")
    assert audit_lines(host)[1]["approval_reason"] == "over 100"


def test_a_refusal_beats_an_ask(make_host, send):
    plugins = [guard(lambda arguments: Ask("why"), "a"), guard(lambda arguments: "never", "b")]
    assert send(make_host([search], plugins=plugins, approver=lambda call: True), "search").error.message == "never"


@pytest.mark.parametrize(
    ("edit", "status"),
    [
        ({"path": "b"}, "ok"),
        ({"path": "ask"}, "ok"),
        ({"path": "/"}, "denied"),
        ({"path": 1}, "invalid_arguments"),
        ({}, "invalid_arguments"),
        ({"path": object()}, "invalid_arguments"),
    ],
)
def test_changed_arguments_are_admitted_again(make_host, send, edit, status):
    asked = []
    rules = guard(lambda arguments: {"/": "not the root", "ask": Ask("odd")}.get(arguments["path"]))
    host = make_host([delete], plugins=[rules], approver=lambda call: asked.append(1) or Approved("lead", edit))
    result = send(host, "delete", {"path": "a"})
    [line] = audit_lines(host)
    assert line["status"] == status
    assert line["original_arguments"] == {"path": "a"}
    assert result.value == (edit["path"] if status == "ok" else None)
    assert len(asked) == 1


def test_the_secrets_of_both_sets_of_arguments_are_masked(make_host, send):
    @tool
    def login(password: str, note: str):
        raise RuntimeError(password + " " + note)

    edit = {"password": "second-s3cr3t", "note": "was first-s3cr3t"}
    host = make_host([login], approver=lambda call: Approved(arguments=edit))
    send(host, "login", {"password": "first-s3cr3t", "note": "try second-s3cr3t"})
    assert "s3cr3t" not in host.log_path.read_text()


def test_unchanged_arguments_are_no_edit(make_host):
    host = make_host([delete], approver=lambda call: Approved(arguments=dict(reversed(call.arguments.items()))))
    assert host.dispatch("delete", {"path": "a"}).ok
    assert "original_arguments" not in audit_lines(host)[0]


class Desk:
    @hookimpl
    async def toolhost_approve(self, call):
        if call.arguments["path"] == "patient":
            call.deadline += 60
        await asyncio.sleep({"hang": 600, "patient": 0.6}.get(call.arguments["path"], 0))
        return Approved(by="desk")


def test_a_plugin_approves_only_if_it_is_named_and_only_in_time(make_host, send):
    assert send(make_host([delete], plugins=[Desk()]), "delete", {"path": "a"}).error.code == "not_approved"
    host = make_host([delete], plugins=[Desk()], approver="Desk", hook_timeout=0.3)
    assert host.approver_plugin == "Desk"
    assert send(host, "delete", {"path": "patient"}).ok
    assert send(host, "delete", {"path": "hang"}).error.code == "not_approved"
    assert send(host.scoped(approver=lambda call: False), "delete", {"path": "a"}).error.code == "not_approved"


@pytest.mark.parametrize(("name", "cause"), [("Dusk", "did you mean Desk?"), ("guard", "no toolhost_approve hook")])
def test_an_approver_that_cannot_be_asked_approves_nothing(make_host, caplog, name, cause):
    host = make_host([delete, search], plugins=[Desk(), guard(lambda arguments: None)], approver=name)
    assert cause in caplog.text
    assert cause in host.dispatch("delete", {"path": "a"}).error.message
    assert host.dispatch("search").ok


def test_the_configured_approver_is_asked_in_place_of_yes(install, write, cli):
    source = """
        @hookimpl
        def toolhost_register_tools():
            return [tool(lambda: 1, name="refund")]
        @hookimpl
        def toolhost_approve():
            return Pending("T-1")
        """
    install("desk", source)
    write("toolhost.toml", 'approver = "desk"')
    done = cli("call", "refund", "--yes")
    assert done.returncode == 3
    assert "T-1" in done.stderr
    assert "--yes has no effect" in done.stderr
    assert Host.from_plugins(approver=None).dispatch("refund").error.code == "approval_pending"
    assert Host.from_plugins(approver=lambda call: True).dispatch("refund").ok


def test_an_approver_can_store_the_call(make_host, send):
    def approver(call):
        assert json.loads(json.dumps(dataclasses.asdict(call)))["tool"] == "delete"
        for copy in (deepcopy(call), pickle.loads(pickle.dumps(call))):
            assert (copy.arguments, copy.started) == (call.arguments, call.started)
        return True

    assert send(make_host([delete], approver=approver), "delete", {"path": "a"}).ok


def test_what_could_never_be_asked_is_refused_at_once(make_host):
    with pytest.raises(ConfigError, match="approver must be a function"):
        make_host(approver=True)
    with pytest.raises(ConfigError, match="approver must be a function"):
        make_host().scoped(approver="Desk")


def test_an_edit_that_would_be_lost_refuses_the_call(make_host, send):
    def approver(call):
        call.arguments["path"] = "b"
        return Approved(arguments=call.arguments)

    assert "changed one copy" in send(make_host([delete], approver=approver), "delete", {"path": "a"}).error.message


@pytest.mark.parametrize(
    ("edit", "paid"),
    [
        ({"amount": 5}, [5, "DE0012345", "db://a:b@c"]),
        ({"iban": "FR0054321"}, [9, "FR0054321", "db://a:b@c"]),
        ({"note": "for ***"}, None),
    ],
)
def test_a_mask_that_an_approver_sends_back_never_reaches_the_tool(make_host, edit, paid):
    @tool
    def pay(amount: int, iban: str, note: str):
        return [amount, iban, note]

    host = make_host([pay], mask=["iban"], approver=lambda call: Approved(arguments={**call.masked_arguments, **edit}))
    assert host.dispatch("pay", {"amount": 9, "iban": "DE0012345", "note": "db://a:b@c"}).value == paid


def test_the_caller_is_told_what_the_approver_changed(make_host, send):
    host = make_host([delete], approver=lambda call: Approved(arguments={**call.arguments, "path": "b"}))
    result = send(host, "delete", {"path": "a"})
    assert result.value == "b"
    assert result.text == '{"arguments_changed_by_approver":{"path":"b"},"result":"b"}'
    assert result.meta == {"edits": {"path": "b"}}
