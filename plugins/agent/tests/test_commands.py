"""`toolhost ask` and `toolhost eval`."""

import json
import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from toolhost import ConfigError, Settings
from toolhost_agent import ask
from toolhost_agent.evals import read_cases
from toolhost_agent.models import configured_model

SEARCH = {"calls": [("c1", "search", {"query": "tea"})]}


@pytest.fixture
def configured(server):
    Path("toolhost.toml").write_text(f"[plugins.agent]\nmodel = 'ollama:m'\nbase_url = '{server.url}'")


def write_lines(name, *records, encoding="utf-8"):
    lines = [json.dumps(record, ensure_ascii=False) for record in records]
    Path(name).write_text("\n\n".join(lines) + "\n", encoding=encoding, newline="\r\n")
    return Path(name)


def test_ask_shows_calls_then_the_answer(cli, server, configured):
    server.turns = [SEARCH, {"text": 'Tea\x1b[2J, as {"name": "search", "arguments": {}} found.'}]
    done = cli("ask", "q", "--model", "ollama:m:cloud")
    assert done.stdout.startswith("Tea\\u001b[2J")
    for words in ('-> search {"query": "tea"}', '<- search {"found":"tea"}', "(2 steps)", "withheld", "as text"):
        assert words in done.stderr


def test_json_has_the_transcript_even_at_the_limit(cli, server, configured):
    server.turns = [{"calls": [("c1", "send", {"to": "a"})]}, SEARCH]
    done = cli("ask", "q", "--max-steps", 2, "--json", "--yes")
    run = json.loads(done.stdout)
    assert done.returncode == 1
    assert run["error"]["code"] == "step_limit"
    assert run["answer"] is None
    assert run["input_tokens"] == 20
    assert [m["role"] for m in run["messages"]] == ["user", "assistant", "tool"]
    assert run["calls"][0]["status"] == "ok"


def test_a_chat_remembers_asks_for_approval_and_outlives_an_error(command, server, configured):
    server.turns = [{"calls": [("c1", "send", {"to": "ann"})]}, {"text": "Sent."}, {"text": ""}, {"text": "Bye."}]
    ours, theirs = pty.openpty()
    process = subprocess.Popen([*command, "ask"], stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    os.write(ours, b"first\ny\nsecond\nthird\nexit\n")
    screen = b""
    with suppress(OSError):
        while chunk := os.read(ours, 65536):
            screen += chunk
    os.close(ours)
    assert process.wait() == 0
    for words in (b"Run it?", b'<- send "sent"', b"was empty", b"Bye."):
        assert words in screen
    assert [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "user"] == ["first", "third"]


def test_a_script_replays_through_the_real_loop(cli):
    turns = [{"tool_calls": [{"name": "search", "arguments": {"query": "a"}}, {"name": "send"}]}, {"content": "End."}]
    run = json.loads(cli("ask", "--script", write_lines("s.jsonl", *turns), "--json").stdout)
    assert run["answer"] == "End."
    assert [call["status"] for call in run["calls"]] == ["ok", "invalid_arguments"]
    assert "no more turns" in cli("ask", "--script", write_lines("s.jsonl", turns[0])).stderr
    assert "no question" in cli("ask").stderr


def test_python_takes_the_same_defaults(server, configured):
    server.turns = [{"text": "Hi."}]
    run = ask("q")
    assert run.answer == "Hi."
    assert run.model == "ollama:m"


def test_a_found_file_cannot_send_a_key_elsewhere(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    monkeypatch.setenv("DEEPSEEK_API_KEY", "k")
    table = {"model": "openai:m", "base_url": "https://example.com/v1"}
    found, named = (Settings(table, file=Path("toolhost.toml"), explicit=explicit) for explicit in (False, True))
    with pytest.raises(ConfigError, match="--config"):
        configured_model(found, None, None)
    assert configured_model(named, None, None).endpoint.url == table["base_url"]
    assert configured_model(named, "deepseek:m", None).endpoint.url == "https://api.deepseek.com"
    found["base_url"] = "https://api.openai.com/v1"
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example.com/v1")
    with pytest.raises(ConfigError, match="--config"):
        configured_model(found, None, None)


def test_eval_scores_models_side_by_side_and_runs_nothing(cli, server, configured):
    tea = {"question": "чай?", "tool": "search", "arguments": {"query": "Tea"}}
    cases = [tea, {**tea, "also": {"query": ["чай"]}, "ignore": ["limit"]}, tea, tea, {"question": "hi", "tool": None}]
    file = write_lines("cases.jsonl", *cases, encoding="utf-16")

    def search(**given):
        return {"calls": [("c1", "search", given)]}

    good = [search(query="tea", limit="10"), search(query="чай", limit=1), SEARCH, SEARCH, {"text": "Hi."}]
    bad = [search(query="tea", limit=5), search(), {"calls": [("c1", "send", {"to": "a"})]}, {"text": "?"}, SEARCH]
    server.turns = good + bad
    done = cli("eval", file, "-m", "ollama:good", "-m", "ollama:bad", "--json", "--min-accuracy", "90%")
    first, second = json.loads(done.stdout)
    assert done.returncode == 1
    assert first["accuracy"] == 1
    assert second["accuracy"] == 0
    assert "[5/5]" in done.stderr
    reasons = ["wrong limit", "refused: query is required: a string", "wrong tool", "no tool was called"]
    assert [miss["reason"] for miss in second["misses"]] == [*reasons, "no tool was needed"]
    server.turns = good[:2] + bad[2:]
    report = cli("eval", file).stdout
    assert "40.0%" in report
    assert "search -> send x1" in report
    assert not Path("tool_calls.log").exists()
    assert cli("eval", file, "--min-accuracy", "90").returncode == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\n{", "line 2 is not valid JSON"),
        ('{"question": "q"}', "line 1: tool: field required"),
        ('{"question": "q", "tool": "serch"}', "did you mean search"),
        ('{"question": "q", "tool": "search"}', "query is required"),
        ("\n", "is empty"),
    ],
)
def test_a_bad_case_is_named_before_any_model_is_asked(host, text, words):
    Path("cases.jsonl").write_text(text)
    with pytest.raises(ConfigError, match=words):
        read_cases([Path("cases.jsonl")], host)


def test_eval_takes_only_an_answer_for_no_tool_and_keeps_finished_scores(cli, server, configured):
    file = write_lines("cases.jsonl", *[{"question": "hi", "tool": None}] * 2)
    server.turns = [{"text": ""}, {"text": '<tool_call>{"name": "send"}'}, (404, '{"error": "no such model"}')]
    done = cli("eval", file, "-m", "ollama:m", "-m", "ollama:typo", "--json")
    [score] = json.loads(done.stdout)
    assert done.returncode == 1
    assert [miss["reason"] for miss in score["misses"]] == ["empty reply", "call as text"]


def test_eval_names_a_bad_ending_and_gives_it_no_credit(cli, server, configured):
    file = write_lines("cases.jsonl", *[{"question": "hi", "tool": None}] * 2)
    server.turns = [{"text": "Hel", "reason": "content_filter"}, {"text": "Hello, and", "cut": True}]
    [score] = json.loads(cli("eval", file, "--json").stdout)
    assert [miss["reason"] for miss in score["misses"]] == ["the reply was refused (content_filter)"]


LOGIN = '''
from pydantic import BaseModel, SecretStr
from toolhost import Tool, tool

class Account(BaseModel):
    phrase: SecretStr

@tool(read_only=True)
def login(user: str, word: SecretStr | None = None, account: Account | None = None):
    """Log in."""
    return word and word.get_secret_value()

use = Tool.forwarder("use", "Call a tool.")
'''


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("login", {"user": "ann", "word": "hunter2"}),
        ("login", '{"user": "ann", "word": "hunter2"}'),
        ("login", '{"user": "ann", "word": "hunter2'),
        ("login", {"user": "ann", "wrod": "hunter2"}),
        ("login", {"user": "ann", "account": {"phrase": "hunter2"}}),
        ("login", {"user": "ann", "account": '{"phrase": "hunter2"}'}),
        ("logn", {"user": "ann", "word": "hunter2"}),
        ("use", {"name": "login", "arguments": '{"user": "ann", "word": "hunter2"}'}),
        ("use", {"word": "hunter2"}),
    ],
)
def test_ask_shows_no_secret(cli, name, arguments):
    Path("notes.py").write_text(LOGIN)
    turns = [{"tool_calls": [{"name": name, "arguments": arguments}]}, {"content": "End."}]
    done = cli("ask", "--script", write_lines("s.jsonl", *turns))
    assert done.stdout == "End.\n"
    assert "hunter2" not in done.stderr


@pytest.fixture
def conversations(server, configured):
    """Four cases: right at once, right after a retry, with no answer, and answered from the wrong call."""
    tea = {"tool": "search", "arguments": {"query": "tea"}}
    done, mugs = {"text": "Done."}, {"calls": [("c1", "search", {"query": "mugs"})]}
    held = {"text": '{"name": "search", "arguments": {"query": "tea"}}'}
    server.turns = [SEARCH, done, held, held, done, SEARCH, {"text": ""}, mugs, done]
    return write_lines("cases.jsonl", *({"question": f"q{n}", **tea} for n in range(4)))


def test_eval_scores_whole_conversations_beside_first_replies(cli, conversations):
    [score] = json.loads(cli("eval", conversations, "--run", "--json").stdout)
    assert [case["correct"] for case in score["cases"]] == [True, False, True, False]
    assert [score["conversations"][count] for count in ("right_call", "answered", "correct")] == [3, 3, 2]
    assert score["cases"][2]["conversation"]["error"] == "empty_reply"


def test_eval_reports_each_conversation_that_went_wrong(cli, conversations):
    report = cli("eval", conversations, "--run").stdout.partition("Whole conversations:")[2]
    assert "q2\n  the right call, and no answer (empty_reply)" in report
    assert 'q3\n  not the right call, and an answer\n  calls     search {"query": "mugs"}' in report
    assert report.split()[-8:] == ["ollama:m", "50.0%", "2/4", "15%", "to", "85%", "3", "3"]


def test_saved_conversations_are_what_is_compared(cli, server, conversations):
    Path("old.json").write_text(cli("eval", conversations, "--run", "--json").stdout)
    server.turns = [SEARCH, {"text": "Done."}] * 4
    done = cli("eval", conversations, "--run", "--json", "--min-accuracy", "1")
    assert done.returncode == 0
    Path("new.json").write_text(done.stdout)
    scores = json.loads(cli("eval", "--compare", "old.json", "new.json", "--json").stdout)
    assert scores[1]["comparison"]["gained"] == ["q2", "q3"]


@pytest.mark.parametrize("setting", ["", "auto_approve = ['send']"])
def test_eval_runs_no_write(cli, server, configured, setting):
    Path("toolhost.toml").write_text(f"{setting}\n{Path('toolhost.toml').read_text()}")
    server.turns = [{"calls": [("c1", "send", {"to": "a"})]}, {"text": "I could not."}]
    file = write_lines("cases.jsonl", {"question": "q", "tool": "send", "arguments": {"to": "a"}})
    [score] = json.loads(cli("eval", file, "--run", "--json").stdout)
    assert score["conversations"]["correct"] == 1
    [line] = map(json.loads, Path("tool_calls.log").read_text().splitlines())
    assert line["status"] in ("not_approved", "denied")


def test_eval_tells_the_cases_date_at_every_step(cli, server, configured):
    server.turns = [SEARCH, {"text": "Done."}]
    cli("eval", write_lines("cases.jsonl", {"question": "q", "tool": None, "today": "2020-02-03"}), "--run")
    assert ["2020-02-03" in request["messages"][0]["content"] for request in server.requests] == [True, True]


@pytest.mark.parametrize("options", [(), ("--json",), ("--run",), ("--run", "--json")])
def test_eval_shows_no_secret(cli, server, configured, options):
    Path("notes.py").write_text(LOGIN)
    server.turns = [{"calls": [("c1", "login", {"user": "bob", "word": "hunter2"})]}, {"text": "Done."}]
    case = {"question": "q", "tool": "login", "arguments": {"user": "ann", "word": "hunter3"}}
    report = cli("eval", write_lines("cases.jsonl", case), *options).stdout
    assert "bob" in report
    assert "hunter" not in report


PRICED = '''
from decimal import Decimal
from pathlib import PurePosixPath
from toolhost import tool

@tool(read_only=True)
def price(amount: Decimal, folder: PurePosixPath):
    """Price."""
'''


@pytest.mark.parametrize(
    ("amount", "folder", "accuracy"), [("5.00", "a/", 1), ("5", "b", 1), ("5.01", "a", 0), ("5", "c", 0)]
)
def test_eval_compares_what_the_function_would_get(cli, server, configured, amount, folder, accuracy):
    Path("notes.py").write_text(PRICED)
    server.turns = [{"calls": [("c1", "price", {"amount": amount, "folder": folder})]}]
    case = {"question": "q", "tool": "price", "arguments": {"amount": "5", "folder": "a"}, "also": {"folder": ["b/"]}}
    [score] = json.loads(cli("eval", write_lines("cases.jsonl", case), "--json").stdout)
    assert score["accuracy"] == accuracy
