"""A run that waits for a person. The approver here is a stand-in; the bundle's tests use the real queue."""

import asyncio
import json
import os
import re
import shlex
import time
from pathlib import Path

import pytest

from toolhost import Attachment, Call, ConfigError, Inject, Pending, tool
from toolhost_agent import Agent, AgentError, ApprovalPending, Model, connect, resume
from toolhost_agent.ask_command import ask as ask_command
from toolhost_agent.saving import table
from toolhost_agent.saving.key import cipher

APPROVER = """
from pathlib import Path
from toolhost import Pending, hookimpl

@hookimpl
def toolhost_approve(call):
    return Path("approved").exists() or Pending("t-1")
"""


class Scripted(Model):
    format, label, local = "openai", "scripted", True

    def __init__(self, *turns):
        self.turns = list(turns)

    def is_local(self):
        return self.local

    def complete(self, system, messages, tools):
        self.messages, turn = list(messages), self.turns.pop(0)
        if isinstance(turn, BaseException):
            raise turn
        if isinstance(turn, str):
            return {"role": "assistant", "content": turn}
        return {"role": "assistant", "tool_calls": [{"function": {"name": n, "arguments": a}} for n, a in turn]}


class Desk:
    """Payments over 100 wait for `decision`. Each `host()` stands for another process."""

    def __init__(self, make_host, **settings):
        self.make_host, self.decision, self.paid, self.keys = make_host, Pending("t-1"), [], []
        self.settings = settings

    def approve(self, call):
        self.keys.append(call.idempotency_key)
        return call.arguments["amount"] <= 100 or self.decision

    def host(self, caller="alice", private=False):
        @tool
        def pay(amount: int, call: Inject[Call], password: str = ""):
            """Pay."""
            self.paid.append((amount, password) if password else amount)
            return {"paid": amount}

        @tool(read_only=True, private=private)
        def receipt():
            """Draw a receipt."""
            return Attachment(b"PNG", "image/png")

        options = {"plugin": "agent", "settings": self.settings, "approver": lambda call: self.approve(call)}
        return self.make_host([pay, receipt], **options).scoped(caller=caller)

    def pause(self, *calls, **options):
        with pytest.raises(ApprovalPending) as caught:
            Agent(self.host(**options), Scripted(calls or [pay(150)])).ask("q")
        return caught.value.run

    def resume(self, run, *turns, **options):
        self.model = Scripted(*turns)
        return resume(run.id, self.model, host=self.host(**options))

    def refusal(self, run, *turns, **options):
        with pytest.raises(AgentError) as caught:
            self.resume(run, *turns, **options)
        return caught.value

    def saved(self, run):
        return Path("kept", f"{run.id}.run.json")


def pay(amount, **more):
    return "pay", {"amount": amount, **more}


@pytest.fixture(params=["sqlite", "postgres", "folder"])
def desk(request, make_host):
    if request.param == "postgres":
        return Desk(make_host, store=request.getfixturevalue("postgres"))
    return Desk(make_host, runs="kept") if request.param == "folder" else Desk(make_host)


in_a_folder = pytest.mark.parametrize("desk", ["folder"], indirect=True)
in_a_store = pytest.mark.parametrize("desk", ["sqlite", "postgres"], indirect=True)


@in_a_store
def test_a_run_that_was_saved_beside_the_log_moves_to_the_store(desk, make_host):
    earlier = Desk(make_host, runs=str(desk.host().log_path.with_name("agent_runs")))
    paused, desk.decision = earlier.pause(), True
    assert desk.resume(paused, "Done.") == desk.resume(paused)
    assert desk.paid == [150]
    assert earlier.refusal(paused).code == "no_such_run"


@in_a_store
def test_old_runs_leave_the_store(desk, monkeypatch):
    old = desk.pause()
    monkeypatch.setattr(table, "time", lambda: time.time() + 31 * 86_400)
    new = desk.pause()
    assert [desk.refusal(run).code for run in (old, new)] == ["no_such_run", "approval_pending"]


@in_a_store
def test_a_process_that_lost_its_lease_saves_nothing_more(desk, monkeypatch):
    paused, desk.decision = desk.pause(), True
    frozen = Agent(desk.host(), Scripted("Late.")).stream(resume=paused.id)
    next(frozen)
    monkeypatch.setattr("toolhost_store.lease.time", lambda: time.time() + 31)
    assert desk.resume(paused, "Done.").answer == "Done."
    with pytest.raises(AgentError, match="taken up elsewhere"):
        list(frozen)
    assert desk.resume(paused).answer == "Done."


def test_the_store_has_no_secret_of_a_run(make_host):
    paused = Desk(make_host, store="runs.db").pause(pay(150, password="hunter2-hunter2"))
    stored = b"".join(file.read_bytes() for file in Path().glob("runs.db*"))
    assert paused.id.encode() in stored
    assert b"hunter2" not in stored


def test_runs_cannot_have_two_places(make_host):
    with pytest.raises(ConfigError, match="remove one"):
        Desk(make_host, store="runs.db", runs="kept").host()


def test_only_the_call_that_waited_is_repeated_and_with_its_key(desk):
    paused = desk.pause(pay(10), pay(150), pay(20))
    assert paused.tickets == ["t-1"]
    assert desk.paid == [10, 20]
    desk.decision = True
    run = desk.resume(paused, "Done.")
    assert desk.paid == [10, 20, 150]
    assert desk.keys[3:] == [desk.keys[1]]
    assert [message["content"] for message in desk.model.messages[2:]] == [f'{{"paid":{n}}}' for n in (10, 150, 20)]
    assert (run.id, run.answer, run.steps, run.tickets) == (paused.id, "Done.", 2, [])


def test_the_second_of_two_equal_calls_keeps_its_own_key(desk):
    answers, keys = [True, Pending("t-2"), True], []
    desk.approve = lambda call: keys.append(call.idempotency_key) or answers.pop(0)
    desk.resume(desk.pause(pay(150), pay(150)), "Done.")
    assert keys[2] == keys[1] != keys[0]


def test_a_denial_reaches_the_model(desk):
    paused = desk.pause()
    desk.decision = False
    desk.resume(paused, "Refused.")
    assert "not_approved" in desk.model.messages[-1]["content"]
    assert desk.paid == []


def test_a_run_that_is_still_pending_waits_on_and_asks_no_model(desk):
    paused = desk.pause()
    assert desk.refusal(paused).run.tickets == ["t-1"]
    desk.decision = True
    assert desk.resume(paused, "Done.").answer == "Done."


def test_a_finished_run_gives_its_answer_again(desk):
    paused, desk.decision = desk.pause(), True
    assert desk.resume(paused, "Done.") == desk.resume(paused)
    assert desk.paid == [150]


def test_a_run_may_wait_again(desk):
    paused, answers = desk.pause(), [True, Pending("t-2"), True]
    desk.approve = lambda call: answers.pop(0)
    assert desk.refusal(paused, [pay(200)]).run.tickets == ["t-2"]
    assert desk.resume(paused, "Done.").steps == 3
    assert desk.paid == [150, 200]


def test_a_models_failure_loses_nothing_and_repeats_nothing(desk):
    paused, desk.decision = desk.pause(), True
    desk.refusal(paused, [pay(5)], AgentError("down"))
    assert desk.resume(paused, "Done.").answer == "Done."
    assert desk.paid == [150, 5]


def test_a_later_call_that_was_interrupted_is_not_made_again(desk):
    def approve(call):
        if call.arguments["amount"] == 5:
            raise KeyboardInterrupt
        return True

    paused, desk.approve = desk.pause(), approve
    with pytest.raises(KeyboardInterrupt):
        desk.resume(paused, [pay(5)])
    desk.resume(paused, "Done.")
    assert "may or may not have run" in desk.model.messages[-1]["content"]


def test_only_one_goes_on_at_a_time(desk):
    paused, desk.decision = desk.pause(), True
    first = Agent(desk.host(), Scripted("Done.")).stream(resume=paused.id)
    next(first)
    assert desk.refusal(paused).code == "run_busy"
    assert list(first)[-1].run.answer == "Done."
    assert desk.paid == [150]


@pytest.mark.parametrize("caller", ["bob", None])
def test_another_caller_finds_no_such_run(desk, caller):
    paused, desk.decision = desk.pause(), True
    error = desk.refusal(paused, caller=caller)
    assert error.code == "no_such_run"
    assert error.run is None
    assert desk.paid == []


@pytest.mark.parametrize("run_id", ["", "../notes", "0" * 16, "a\0b"])
def test_an_unknown_id(desk, run_id):
    with pytest.raises(AgentError, match="no saved run"):
        Agent(desk.host(), Scripted()).resume(run_id)


@in_a_folder
def test_a_saved_run_is_private_and_a_secret_still_reaches_the_tool(desk):
    paused = desk.pause(pay(150, password="hunter2-hunter2"))
    file = desk.saved(paused)
    assert json.loads(file.read_text())["v"] == 2
    assert "hunter2" not in file.read_text()
    assert file.stat().st_mode & 0o777 == 0o600
    assert file.parent.stat().st_mode & 0o777 == 0o700
    desk.decision = True
    desk.resume(paused, "Done.")
    assert desk.paid == [(150, "hunter2-hunter2")]


@pytest.mark.parametrize(
    ("text", "words"), [('{"v": 3}', "version 3"), ('{"v": 1, "encr', "damaged"), ('{"v": 1, "encrypted": "x"}', "key")]
)
@in_a_folder
def test_a_file_that_cannot_be_read_says_why(desk, text, words):
    paused = desk.pause()
    desk.saved(paused).write_text(text)
    assert words in str(desk.refusal(paused))


MEANT = [{"tool": "pay", "arguments": {"amount": amount, "password": ""}} for amount in (10, 150)]


@in_a_folder
@pytest.mark.parametrize(
    ("made", "repeats"),
    [
        (None, [pay(150)]),
        ({"current": MEANT, "outdated": []}, [pay(10), pay(150)]),
        ({"calls": [{"meaning": each, "final": True, "outdated": False} for each in MEANT]}, [pay(10), pay(150)]),
    ],
)
def test_a_run_of_format_1_knows_its_earlier_calls(desk, made, repeats):
    paused, desk.decision = desk.pause(pay(10), pay(150)), True
    data = json.loads(cipher().decrypt(json.loads(desk.saved(paused).read_text())["encrypted"]))
    del data["made"]
    encrypted = cipher().encrypt(json.dumps(data | ({"made": made} if made else {})).encode()).decode()
    desk.saved(paused).write_text(json.dumps({"v": 1, "id": paused.id, "encrypted": encrypted}))
    assert desk.resume(paused, repeats, "Done.").answer == "Done."
    assert desk.paid == [10, 150]


@in_a_folder
def test_a_saved_run_shows_no_fingerprint(desk):
    call = pay(150, password="1234")
    assert desk.host().check(*call).meta["fingerprint"][:32] not in desk.saved(desk.pause(call)).read_text()


def test_the_key_may_come_from_the_environment(desk, monkeypatch):
    monkeypatch.setenv("TOOLHOST_RUN_KEY", "k" * 32)
    paused = desk.pause()
    monkeypatch.setenv("TOOLHOST_RUN_KEY", "short")
    assert "32 characters" in str(desk.refusal(paused))
    monkeypatch.delenv("TOOLHOST_RUN_KEY")
    assert "another key" in str(desk.refusal(paused))


@pytest.mark.parametrize("key", ["runs", "store"])
def test_a_run_that_cannot_be_saved_still_names_its_ticket(make_host, key):
    desk = Desk(make_host, **{key: "kept"})
    Path("kept").write_text("This is neither a folder nor a database. " * 20)
    with pytest.raises(AgentError, match=r"can't be saved.*ticket t-1"):
        desk.pause()


@in_a_folder
def test_old_runs_are_deleted_and_other_files_are_not(desk):
    old = desk.saved(desk.pause())
    other = old.with_name("notes.json")
    other.write_text("")
    for file in old.parent.iterdir():
        os.utime(file, (0, 0))
    assert desk.saved(desk.pause()).exists()
    assert not old.exists()
    assert other.exists()


@in_a_folder
def test_nothing_is_saved_unless_a_call_has_a_ticket(desk):
    desk.decision = "pending"
    run = Agent(desk.host(), Scripted([pay(150)], "It waits.")).ask("q")
    assert not desk.saved(run).parent.exists()


@pytest.mark.parametrize(
    ("change", "allow", "words"),
    [({"local": False}, None, "--allow-private"), ({"format": "gemini"}, None, "format"), ({}, [], "not offered")],
)
def test_a_run_is_kept_from_an_agent_that_does_not_fit(desk, change, allow, words):
    paused, desk.decision, model = desk.pause(private=True), True, Scripted()
    vars(model).update(change)
    with pytest.raises(AgentError, match=words):
        Agent(desk.host().scoped(allow=allow), model).resume(paused.id)
    assert desk.resume(paused, "Done.").answer == "Done."


def test_a_programs_own_model_must_be_given_again(desk):
    with pytest.raises(ConfigError, match="give a model"):
        resume(desk.pause().id, host=desk.host())


@pytest.mark.parametrize("provider", ["ollama", "openai", "anthropic"])
def test_the_model_gets_the_history_that_it_would_have_had(desk, server, provider):
    turns = [{"text": "Paying.", "calls": [("c1", "receipt", {}), ("c2", *pay(150))]}, {"text": "Done."}]
    server.turns = turns * 2
    agent = Agent(desk.host(), connect(f"{provider}:m", server.url), system="Be brief.", max_steps=2)
    with pytest.raises(ApprovalPending) as caught:
        asyncio.run(agent.aask("q"))
    desk.decision = True
    resume(caught.value.run.id, host=desk.host())
    Agent(desk.host(), agent.model, system="Be brief.").ask("q")
    assert server.requests[1] == server.requests[3]


@pytest.mark.parametrize(
    ("format", "replies"),
    [
        (
            "gemini",
            [{"parts": [{"functionCall": {"name": "pay", "args": {"amount": 150}}}]}, {"parts": [{"text": "Ok"}]}],
        ),
        (
            "openai-responses",
            [
                [
                    {"type": "reasoning"},
                    {"type": "function_call", "call_id": "c", "name": "pay", "arguments": '{"amount": 150}'},
                ],
                [{"type": "message", "content": [{"type": "output_text", "text": "Ok"}]}],
            ],
        ),
    ],
)
def test_a_model_of_any_format_can_be_resumed(desk, format, replies):
    model, turns = Scripted(), iter(replies * 2)
    model.format, model.complete = format, lambda *prompt: next(turns)
    with pytest.raises(ApprovalPending) as caught:
        Agent(desk.host(), model).ask("q")
    desk.decision = True
    resumed = asyncio.run(Agent(desk.host(), model).aresume(caught.value.run.id))
    assert resumed.messages == Agent(desk.host(), model).ask("q").messages


def test_from_the_shell(invoke):
    Path("queue_.py").write_text(APPROVER)
    Path("toolhost.toml").write_text("approver = 'queue_'\n[plugins.agent]\nruns = 'kept'")
    Path("s.jsonl").write_text('{"tool_calls": [{"name": "send", "arguments": {"to": "a"}}]}\n{"content": "Sent."}')

    def ask(*args):
        return invoke(ask_command, "--caller", "ann lee", *args, load=["notes.py", "queue_.py"])

    paused = ask("--script", "s.jsonl", "--json")
    run = json.loads(paused.out)
    assert paused.returncode == 3
    assert run["error"]["code"] == "approval_pending"
    assert run["tickets"] == ["t-1"]
    assert shlex.split(re.search("toolhost .*", paused.err)[0])[-5:] == [
        "ask",
        "--caller",
        "ann lee",
        "--resume",
        run["id"],
    ]
    assert ask("--resume", run["id"]).returncode == 3
    Path("approved").touch()
    assert ask("--resume", run["id"]).out == "Sent.\n"
    with pytest.raises(ConfigError, match="leave out"):
        ask("q", "--resume", run["id"])


def test_a_run_does_not_go_on_under_another_approver(invoke):
    Path("queue_.py").write_text(APPROVER)
    Path("toolhost.toml").write_text("approver = 'queue_'")
    Path("s.jsonl").write_text('{"tool_calls": [{"name": "send", "arguments": {"to": "a"}}]}')
    run = json.loads(invoke(ask_command, "--script", "s.jsonl", "--json", load=["notes.py", "queue_.py"]).out)
    Path("toolhost.toml").unlink()
    with pytest.raises(AgentError, match="approver queue_"):
        invoke(ask_command, "--resume", run["id"], "--yes")


@in_a_folder
def test_a_run_that_died_before_it_was_saved_again_pays_once(desk):
    paused, desk.decision = desk.pause(), True
    before = desk.saved(paused).read_text()
    desk.resume(paused, "Done.")
    desk.saved(paused).write_text(before)
    desk.resume(paused, "Done.")
    assert desk.paid == [150]
