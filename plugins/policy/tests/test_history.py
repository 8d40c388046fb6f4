import sqlite3
from pathlib import Path

import pytest

from toolhost import ConfigError, tool
from toolhost.plumbing import GUESSED_SESSION, UNKNOWN_SESSION
from toolhost.testing import audit_lines

LOOKED_UP = "!history.exists(c, c.tool == 'echo' && c.arguments.value == arguments.order)"


def rule(when=LOOKED_UP, remember=("echo",), **more):
    return {"tools": ["refund"], "when": when, "then": "deny", "reason": "it fired", "remember": list(remember), **more}


def refund(host, order="A-1"):
    result = host.dispatch("refund", {"amount": 1, "order": order})
    return result.ok or result.error.message


def test_only_a_successful_call_is_remembered(guarded, store, send):
    host = guarded(rules=[rule()], store=store)
    send(host, "echo", {"value": "A-1"})
    send(host, "echo", {"value": "B-2", "fail": True})
    assert [refund(host, order) for order in ("A-1", "B-2")] == [True, "it fired"]


def test_a_history_is_one_callers_in_one_session(guarded, store):
    host = guarded(rules=[rule()], store=store)
    views = [
        host.scoped(caller=caller, session=session, attributes=attributes)
        for caller, session, attributes in [
            *(("ann", "1", {}), ("ann", "2", {}), ("ann", None, {}), ("bob", "1", {}), (None, None, {})),
            ("ann", "1", {"iss": "another"}),
        ]
    ]
    for number, view in enumerate(views):
        view.dispatch("echo", {"value": f"A-{number}"})
    for own, view in enumerate(views):
        assert [number for number in range(6) if refund(view, f"A-{number}") is True] == [own]


def test_a_rule_never_judges_by_the_history_of_an_unknown_conversation(guarded):
    view = guarded(rules=[rule()]).scoped(session=f"{UNKNOWN_SESSION}1")
    assert view.dispatch("echo", {"value": "A-1"}).ok
    assert "scoped(session=...)" in refund(view)


def guesses(host, caller="ann"):
    return [host.scoped(caller=caller, session=f"{GUESSED_SESSION}{n}") for n in range(3)]


def test_a_call_of_another_guessed_session_allows_nothing(guarded, store):
    one, other, _ = guesses(guarded(rules=[rule()], store=store))
    one.dispatch("echo", {"value": "A-1"})
    assert [refund(one), refund(other)] == [True, "it fired"]


def test_a_call_of_another_guessed_session_still_forbids(guarded, store):
    host = guarded(rules=[rule("size(history) > 0")], store=store)
    one, other, _ = guesses(host)
    assert refund(other) is True
    one.dispatch("echo", {"value": "A-1"})
    assert refund(one) == "it fired"
    assert "scoped(session=...)" in refund(other)
    assert refund(guesses(host, "bob")[0]) is refund(host.scoped(caller="ann", session="named")) is True


READ = "c, c.arguments.value == 'read'"


@pytest.mark.parametrize(
    "when",
    [
        f"history.exists({READ}) && !history.exists(c, c.arguments.value == 'scan')",
        "history.exists_one(c, true)",
        "size(history) in [1]",
        "size(history) == 1",
        "size(history) > 9 || size(.history) == 1",
        "history.exists(c, size(history) == 1)",
    ],
)
def test_no_guessed_session_excuses_another(guarded, when):
    reader, scanner, later = guesses(guarded(rules=[rule(when)]))
    reader.dispatch("echo", {"value": "read"})
    scanner.dispatch("echo", {"value": "scan"})
    assert "scoped(session=...)" in refund(later)


@pytest.mark.parametrize(
    "when",
    [
        f"history.exists({READ}) || history.exists(c, c.arguments.value == 'history')",
        f"arguments.amount > 0 && size(history.filter({READ})) >= 1",
        f"!history.all({READ}) && arguments.amount > 5",
        "history.size() != 0 && arguments.amount > 5",
        "['read', 'write'].exists(word, history.exists(c, c.arguments.value == word))",
    ],
)
def test_guessed_sessions_whose_calls_could_change_nothing_stop_nothing(guarded, when):
    one, other, _ = guesses(guarded(rules=[rule(when)]))
    one.dispatch("echo", {"value": "scan"})
    assert refund(other) is True


def test_a_look_up_by_history_is_in_doubt_beside_another_guessed_session(guarded):
    lookups = {"it": {"tool": "echo", "arguments": {"value": "size(history)"}}}
    one, other, _ = guesses(guarded(rules=[rule("lookups.it != 0", lookups=lookups)]))
    assert refund(other) is True
    one.dispatch("echo", {"value": "read"})
    assert "scoped(session=...)" in refund(other)


def test_a_guessed_session_is_told_nothing_of_another(guarded):
    one, other, _ = guesses(guarded(rules=[rule("history.exists(c, {'a': false}[c.arguments.value])")]))
    one.dispatch("echo", {"value": "private"})
    assert refund(other).endswith("scoped(session=...))")


def test_any_number_of_guessed_sessions_may_each_look_an_order_up(guarded):
    for view in guesses(guarded(rules=[rule()], table={"history_calls": 1})):
        view.dispatch("echo", {"value": "A-1"})
        assert refund(view) is True


def test_a_limit_counts_a_callers_guessed_sessions_as_one(guarded):
    host = guarded(limits=[{"tools": ["refund"], "rate": "1/day", "key": "session"}])
    views = [*guesses(host)[:2], guesses(host, "bob")[0]]
    assert [refund(view) is True for view in views] == [True, False, True]


def test_replicas_share_a_history_as_it_grows(guarded, store):
    one, other = (guarded(rules=[rule()], store=store) for _ in range(2))
    for order in ("A-1", "B-2"):
        assert refund(other, order) == "it fired"
        one.dispatch("echo", {"value": order})
        assert refund(other, order) is True


def test_a_rule_sees_just_the_tools_that_it_remembers(guarded):
    host = guarded(rules=[rule("size(history) != 1"), rule("size(history) > 9", ["quote"])])
    host.dispatch("echo")
    host.dispatch("quote", {"lines": []})
    assert refund(host) is True


def test_an_earlier_call_has_its_numbers_and_its_time(guarded, clock):
    recent = "history.filter(c, c.arguments.amount > 99.5 && now - c.time < duration('1h')).size() >= 2"
    host = guarded(rules=[rule(recent, ["refund"])])
    assert [host.dispatch("refund", {"amount": "99.90"}).ok for _ in range(3)] == [True, True, False]
    clock[0] += 3601
    assert refund(host) is True


@pytest.mark.parametrize("calls", ["history", "history.map(c, c)", "(history + [])", "history.filter(c, has(c.time))"])
def test_a_time_is_one_however_it_is_reached(guarded, calls):
    host = guarded(rules=[rule(f"{calls}.exists(c, c['time'] <= now) && {calls}[0].time.getFullYear() > 2020")])
    host.dispatch("echo")
    assert refund(host) == "it fired"


def test_an_id_is_the_same_as_a_number_or_as_text(guarded):
    twice = rule("history.exists(c, c.arguments.code == arguments.code)", ["quote"], tools=["quote"])
    host = guarded(rules=[twice])
    assert [host.dispatch("quote", {"lines": [], "code": code}).ok for code in (1, "1", "2", 2)] == [1, 0, 1, 0]


def test_the_store_has_no_secret_and_no_other_tool(guarded, tmp_path):
    host = guarded(rules=[rule("size(history) > 5", ["refund"])], store=str(tmp_path / "policy.db"))
    host.dispatch("echo", {"value": "not remembered"})
    host.dispatch("refund", {"amount": 1, "password": "hunter2", "note": "kept"})
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("policy.db*"))
    assert [word in stored for word in (b"kept", b"hunter2", b"not remembered")] == [True, False, False]


def test_a_lookup_is_not_remembered(guarded):
    looking = rule(lookups={"seen": {"tool": "echo", "arguments": {"value": "arguments.order"}}})
    host = guarded(rules=[looking])
    assert [refund(host), refund(host)] == ["it fired"] * 2


def test_a_cut_history_denies_for_the_rules_that_remember_that_tool(guarded, store):
    rules = [rule("size(history) < 0"), rule("size(history) < 0", ["quote"], tools=["quote"])]
    host = guarded(rules=rules, store=store, table={"history_calls": 2})
    answers = [host.dispatch("echo").ok and refund(host) for _ in range(3)]
    assert answers[:2] == [True, True]
    assert "more calls of echo than its history keeps" in answers[2]
    assert host.dispatch("quote", {"lines": []}).ok
    assert refund(host.scoped(session="new")) is True


@pytest.mark.parametrize("value", ["x" * 5000, "a\0b"])
def test_an_argument_that_was_not_kept_denies_only_for_who_reads_it(guarded, value):
    rules = [
        rule("history.exists(c, c.arguments.value == 'A')"),
        rule("history.exists(c, c.arguments.fail)", tools=["quote"]),
    ]
    host = guarded(rules=rules)
    host.dispatch("echo", {"value": value})
    assert "could not be kept" in refund(host)
    assert host.dispatch("quote", {"lines": []}).ok


def test_an_idle_session_is_pruned_but_not_one_in_use(guarded, clock, tmp_path):
    host = guarded(rules=[rule()], store=str(tmp_path / "policy.db"))
    idle, used = host.scoped(session="idle"), host.scoped(session="used")
    for view in (idle, used):
        view.dispatch("echo", {"value": "A-1"})
    for _ in range(2):
        clock[0] += 20 * 86400
        assert refund(used) is True
    used.dispatch("echo")
    assert sqlite3.connect(tmp_path / "policy.db").execute("SELECT count(*) FROM toolhost_policy_calls").fetchone() == (
        2,
    )
    assert refund(idle) == "it fired"


def test_what_guessed_sessions_share_stays_in_use_though_another_tools_calls_are_cut(guarded, clock):
    rules = [rule("size(history) > 0", ["quote"]), rule("size(history) > 9", then="log")]
    one, *later = guesses(guarded(rules=rules, table={"history_calls": 1}))
    assert all(one.dispatch(*call).ok for call in [("echo", {}), ("echo", {}), ("quote", {"lines": []})])
    for view in later:
        clock[0] += 20 * 86400
        assert "scoped(session=...)" in refund(view)


def test_without_its_store_nothing_is_read_or_done_unnoted(guarded, write):
    broken = str(write("policy.db", "This is no database, but it is not empty."))
    host = guarded(rules=[rule("size(history) < 0", ["echo", "refund"], tools=["quote"])], store=broken)
    assert "the result of echo is withheld" in host.dispatch("echo", {"value": "outside mail"}).text
    assert "refund did not run" in refund(host)
    assert host.dispatch("quote", {"lines": []}).error.code == "denied"


def test_a_repeat_is_remembered_once_in_each_session_that_gets_it(guarded):
    host = guarded(rules=[rule("size(history) != 1", ["refund"], tools=["echo"])])
    for session in "aab":
        view = host.scoped(session=session)
        view.dispatch("refund", {"amount": 1}, idempotency_key="k")
        assert view.dispatch("echo").ok
    assert sum("repeat_of" in line for line in audit_lines(host)) == 2


@pytest.mark.parametrize("key", ["k", None])
def test_a_late_success_is_remembered(guarded, release, eventually, key):
    @tool(timeout=0.1)
    def slow():
        release.wait(30)

    @tool(read_only=True)
    def after(): ...

    host = guarded(tools=[slow, after], rules=[rule("size(history) > 0", ["slow"], tools=["after"])])
    assert host.dispatch("slow", idempotency_key=key).error.code == "timeout"
    release.set()
    eventually(lambda: not host.dispatch("after").ok)


def test_a_history_can_be_forgotten(cli, write):
    config = """
        require = ["policy"]
        [[plugins.policy.rules]]
        tools = ["calculate"]
        remember = ["calculate"]
        when = "size(history) > 0"
        then = "deny"
    """
    write("toolhost.toml", config)
    call, forget = ["call", "calculate", "expression=1"], ["policy", "forget"]
    steps = [call, call, forget, forget, call]
    assert [cli(*step, "--session", "s").returncode == 0 for step in steps] == [True, False, True, False, True]
    assert Path("toolhost.db").exists()
    assert cli(*call, "--session", "guessed:1").returncode == 0
    assert "--session guessed: forgets those" in cli(*forget, "--session", "guessed:1").stdout
    steps = [(call, "guessed:2"), (forget, "guessed:"), (call, "guessed:2")]
    assert [cli(*step, "--session", name).returncode == 0 for step, name in steps] == [False, True, True]
    assert cli("policy", "replay").stdout.count("scoped(session=...)") == 2  # The log has forgotten nothing.


@pytest.mark.parametrize(
    ("wrong", "problem"),
    [
        (rule(remember=[]), "list the tools to keep"),
        (rule("true"), "never reads history"),
        (rule("history.exists(c, c.tool == 'quote')"), "does not remember it"),
        (rule("history.exists(c, c.name == 'echo')"), "has only tool, arguments, time"),
        (rule("history.filter(c, true).exists(c, c.arguments.vlaue == 1)"), "did you mean value"),
    ],
)
def test_a_wrong_memory_is_an_error_at_start(guarded, wrong, problem):
    with pytest.raises(ConfigError, match=problem):
        guarded(rules=[wrong])


def test_a_rule_that_reads_a_secret_of_an_earlier_call_denies(guarded):
    host = guarded(rules=[rule("history.exists(c, c.arguments.password == arguments.password)", ["refund"])])
    first, second = (host.dispatch("refund", {"amount": 1, "password": "hunter2"}) for _ in range(2))
    assert first.ok
    assert "which is a secret" in second.error.message


def test_a_secret_does_not_matter_to_a_rule_that_reads_the_rest(guarded):
    host = guarded(rules=[rule("size(history) > 0 && history[size(history) - 1].arguments.amount == 1", ["refund"])])
    host.dispatch("refund", {"amount": 1, "password": "hunter2"})
    assert refund(host) == "it fired"


def test_a_logging_rule_needs_no_store(guarded, write):
    host = guarded(
        rules=[rule(remember=["echo", "refund"], then="log")], store=str(write("policy.db", "No database." * 9))
    )
    assert host.dispatch("echo").ok
    assert refund(host) is True
