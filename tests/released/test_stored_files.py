"""What a release stored still opens, whole. Each folder here holds files that a release wrote, or was given and took.

SQLite files are kept as dumps, and the folder in a trust record is made up.
"""

import asyncio
import hashlib
import json
import os
import runpy
import secrets
import shutil
import socket
import sqlite3
import sys
import threading
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pytest
import uvicorn
from starlette.responses import Response

from toolhost import Host, read_log
from toolhost_agent.evals import read_cases
from toolhost_approvals import Approvals

HERE = Path(__file__).parent
FIRST, RELEASE = HERE / "3340ea8", HERE / "aa76094"
AGENTS = runpy.run_path(str(HERE / "paused_runs.py"))
PORT = 28761  # A login is filed under its server's address, so this can't be any free port.
MAIL = {"to": "a@example.com", "subject": "Hi", "body": "Text"}


def restore(dump, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database:
        database.executescript((RELEASE / dump).read_text(encoding="utf-8"))


def data_folder():
    return Path(os.environ["XDG_DATA_HOME"], "toolhost")


def trust(name, record):
    """A record is filed under the folder of the configuration that it belongs to."""
    digest = hashlib.sha256(str(Path.cwd().resolve()).encode()).hexdigest()[:16]
    (data_folder() / "trusted").mkdir(parents=True, exist_ok=True)
    shutil.copy(record, data_folder() / "trusted" / f"{name}-{digest}.json")


def refunds():
    ledger = Path("refunds.txt")
    return [float(amount) for amount in ledger.read_text().split()] if ledger.exists() else []


@pytest.fixture(autouse=True)
def our_python(monkeypatch, start_in_forks):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize("release", [FIRST, RELEASE], ids=lambda release: release.name)
def test_a_log_is_read_whole_after_a_new_line(cli, release):
    shutil.copy(release / "calls.jsonl", "tool_calls.log")
    written = [json.loads(line) for line in Path("tool_calls.log").read_text(encoding="utf-8").splitlines()]
    assert cli("call", "calculate", "expression=1").returncode == 0
    assert list(read_log("tool_calls.log", event=None))[:-1] == written
    done = cli("log", "--json")
    *old, new = map(json.loads, done.stdout.splitlines())
    assert old == [line for line in written if line["event"] == "tool_call"]
    assert (new["v"], new["tool"], done.stderr) == (1, "calculate", "")


def test_the_first_configuration_applies_with_its_trust_record(caplog):
    shutil.copytree(FIRST, ".", dirs_exist_ok=True)
    trust("notes", "trusted.json")
    with Host.from_plugins() as host:
        assert "the note a" in host.dispatch("notes_read", {"name": "a"}).text
        assert host.dispatch("get_weather", {"city": "Perm"}).error.code == "not_allowed"
        assert host.dispatch("send_email", MAIL).ok
        assert host.log_path == Path("calls.jsonl").absolute()
    assert caplog.text == ""


@pytest.fixture
def project(monkeypatch):
    """The folder of the configuration that has every key."""
    shutil.copytree(RELEASE, ".", dirs_exist_ok=True)
    monkeypatch.setenv("SAMPLE_SECRET", "sample-secret")
    monkeypatch.setenv("TOOLHOST_CONFIG", "toolhost.toml")
    restore("shop.sql", "shop.db")
    restore("analytics.sql", "analytics.db")
    trust("notes", "trusted.json")
    trust("remote", "trusted_remote.json")


def test_every_key_is_known(project, cli):
    assert cli("doctor").stdout.endswith("No problems.\n")


def test_the_keys_apply(project):
    with Host.from_plugins() as host:
        assert host.dispatch("get_weather", {"city": "Perm"}).error.code == "not_allowed"
        assert host.dispatch("send_email", MAIL | {"to": "a@example.org"}).error.code == "denied"
        sent = host.dispatch("send_email", MAIL).value
        assert (sent["to"], sent["subject"]) == ("***", "***")
        assert host.dispatch("pets_clear").error.code == "unknown_tool"
        assert (host.tools["pets_search"].read_only, host.tools["pets_feed"].read_only) == (True, False)
        assert "lookup_order" not in host.tools
        assert "pets_list" in host.tools.keys() - host.offered_tools.keys()
        assert host.masked({"iban": "DE02"}) == {"iban": "***"}
        assert (host.log_path.name, host.max_result_chars, host.approver_plugin) == ("calls.jsonl", 5000, "approvals")


def test_a_shop_of_ones_own_is_read_through_its_views(project):
    with Host.from_plugins() as host:
        sales = host.dispatch("get_sales", {"period": "week"}).value
        interest = host.dispatch("get_product_interest", {"product": "Mug", "period": "week"}).value
    assert (sales["revenue"], sales["profit"], sales["orders"], sales["currency"]) == (145, 78, 1, "EUR")
    assert interest["views"] == 40


def test_a_trust_record_still_holds(project):
    with Host.from_plugins() as host:
        assert host.dispatch("notes_read", {"name": "a"}).value == {"result": "the note a"}


@pytest.fixture
def remote():
    """Serve the notes to whoever has the stored token."""
    notes = runpy.run_path(str(RELEASE / "server.py"))["server"].streamable_http_app(stateless_http=True)

    async def app(scope, receive, send):
        is_known = scope["type"] != "http" or (b"authorization", b"Bearer sample-access-token") in scope["headers"]
        await (notes if is_known else Response(status_code=401))(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    thread = threading.Thread(target=server.run, args=([socket.create_server(("127.0.0.1", PORT))],), daemon=True)
    thread.start()
    yield f"http://127.0.0.1:{PORT}/mcp"
    server.should_exit = True
    thread.join(30)


def test_a_login_still_signs_in(project, remote):
    digest = hashlib.sha256(remote.encode()).hexdigest()[:32]
    restore("login.sql", data_folder() / "logins" / f"v1-{digest}" / "oauth.sqlite3")
    with Host.from_plugins() as host:
        assert host.dispatch("remote_read", {"name": "a"}).value == {"result": "the note a"}


@pytest.fixture
def postgres():
    """Copy the store to PostgreSQL, where the release made the same tables."""
    url = os.environ.get("TOOLHOST_TEST_POSTGRES") or pytest.skip("TOOLHOST_TEST_POSTGRES is not set; see .ci/servers")
    import psycopg

    restore("approvals.sql", "approvals.db")
    schema = f"released_{secrets.token_hex(4)}"
    with psycopg.connect(url, autocommit=True) as admin, closing(sqlite3.connect("approvals.db")) as stored:
        admin.execute(f"CREATE SCHEMA {schema}; SET search_path = {schema}")
        for kind, name, statement in stored.execute("SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL"):
            admin.execute(statement)
            for row in stored.execute(f"SELECT * FROM {name}") if kind == "table" else ():
                admin.execute(f"INSERT INTO {name} VALUES ({', '.join(['%s'] * len(row))})", row)
        yield f"{url}{'&' if '?' in url else '?'}options={quote(f'-csearch_path={schema}')}"
        admin.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture
def sqlite():
    restore("approvals.sql", "approvals.db")
    return str(Path("approvals.db").absolute())


@pytest.fixture(params=["sqlite", "postgres"])
def desk(request, monkeypatch):
    """A host on the stored requests. Each is alice's, and has an amount of its own."""
    monkeypatch.setenv("APPROVALS_STORE", request.getfixturevalue(request.param))
    monkeypatch.setenv("TOOLHOST_APPROVAL_KEY", "a-key-for-the-released-sample-store-only")
    monkeypatch.setenv("TOOLHOST_CONFIG", str(shutil.copy(RELEASE / "approvals.toml", "toolhost.toml")))
    with Host.from_plugins(load=[RELEASE / "shop.py"]) as host:
        yield host


def as_alice(host, tool, arguments, key=None):
    return host.scoped(caller="alice", attributes={"team": "desk"}).dispatch(tool, arguments, idempotency_key=key)


def listed_by_the_release():
    return json.loads((RELEASE / "approvals.json").read_text(encoding="utf-8"))


def test_every_request_shows_as_it_did(desk, cli):
    for before in listed_by_the_release():
        shown = cli("--load", RELEASE / "shop.py", "approvals", "show", before["id"], "--json")
        assert before.items() <= json.loads(shown.stdout).items()


def test_a_pending_request_keeps_its_ticket_until_it_runs(desk):
    ticket = listed_by_the_release()[0]["id"]
    assert as_alice(desk, "refund", {"amount": "1.5"}).meta["approval"] == ticket
    Approvals(desk).approve(ticket, by="bob")
    assert Approvals(desk).run(ticket).ok
    assert refunds() == [1.5]


def test_an_approved_request_runs_once(desk):
    assert as_alice(desk, "refund", {"amount": 2}).ok
    assert not as_alice(desk, "refund", {"amount": 2}).ok
    assert refunds() == [2]


def test_an_approved_request_whose_secret_was_never_stored_is_asked_anew(desk):
    arguments = {"amount": 6, "pin": "s3cret-pin"}
    ticket = as_alice(desk, "refund", arguments).meta["approval"]
    assert ticket in Approvals(desk).show(listed_by_the_release()[5]["id"]).note
    Approvals(desk).approve(ticket, by="bob")
    assert as_alice(desk, "refund", arguments).ok
    assert not as_alice(desk, "refund", arguments).ok
    assert refunds() == [6]


def test_a_denied_request_stays_denied(desk):
    assert "Уже возвращено" in as_alice(desk, "refund", {"amount": 3}).error.message
    assert refunds() == []


@pytest.mark.parametrize(
    ("tool", "amount", "value"), [("refund", 4, "Refunded 4 to alice"), ("credit", 5, "Credited 5")]
)
def test_a_key_gets_its_stored_result(desk, tool, amount, value):
    assert as_alice(desk, tool, {"amount": amount}, f"k{amount}").value == value
    assert refunds() == []


@pytest.mark.parametrize("key", ["k7", None])
def test_an_unknown_outcome_still_holds_its_call(desk, key):
    assert as_alice(desk, "refund", {"amount": 7, "order": "lost"}, key).error.code == "outcome_unknown"
    assert refunds() == []


@pytest.mark.parametrize(("release", "count"), [(FIRST, 6), (RELEASE, 3)], ids=["3340ea8", "aa76094"])
def test_eval_cases_open(release, count):
    with Host.from_plugins() as host:
        assert len(read_cases([release / "evals.jsonl"], host)) == count


@pytest.mark.parametrize("release", [FIRST, RELEASE], ids=lambda release: release.name)
def test_a_script_plays_to_its_answer(cli, release):
    *_, last = (release / "script.jsonl").read_text(encoding="utf-8").splitlines()
    assert cli("ask", "--script", release / "script.jsonl").stdout.strip() == json.loads(last)["content"]


def test_saved_scores_compare_as_they_did(cli):
    saved = json.loads((RELEASE / "scores.json").read_text(encoding="utf-8"))
    compared = json.loads(cli("eval", "--compare", RELEASE / "scores.json", "--json").stdout)
    for before, now in zip(saved, compared, strict=True):
        assert now["model"].startswith(before["model"])
        assert [case["correct"] for case in now["cases"]] == [case["correct"] for case in before["cases"]]
        assert (now["accuracy"], now["interval"]) == (before["accuracy"], before["interval"])
        assert now["confusions"] == before["confusions"]
    assert compared[1]["comparison"]["gained"] == ["What is 2 + 2?"]


def test_a_released_run_resumes_without_repeating_its_write(cli, monkeypatch):
    monkeypatch.setenv("TOOLHOST_RUN_KEY", "a-key-for-the-released-sample-run-only")
    shutil.copytree(RELEASE / "runs", "agent_runs")
    [saved] = Path("agent_runs").iterdir()
    saved.touch()  # An old file would be pruned.
    Path("toolhost.toml").write_text("require = ['approvals']\napprover = 'approvals'\nauto_approve = ['send_email']")
    send = {"name": "send_email", "arguments": {"to": "ann@example.com", "subject": "Hi", "body": "Hello"}}
    turns = [{"tool_calls": [send]}, {"tool_calls": [send]}, {"content": "Sent."}]
    Path("again.jsonl").write_text("\n".join(map(json.dumps, turns)))
    run = json.loads(cli("ask", "--resume", saved.name.partition(".")[0], "--script", "again.jsonl", "--json").stdout)
    assert run["answer"] == "Sent."
    assert [call["status"] for call in run["calls"]] == ["approval_pending", "ok"]


@pytest.fixture
def shop(make_host):
    return make_host([runpy.run_path(str(RELEASE / "shop.py"))["refund"]])


def test_a_paused_pydantic_ai_run_resumes_only_for_its_caller(shop):
    pydantic_ai = pytest.importorskip("pydantic_ai")

    def resume(caller):
        history = pydantic_ai.ModelMessagesTypeAdapter.validate_json((RELEASE / "pydantic_ai.json").read_bytes())
        answers = pydantic_ai.DeferredToolResults(approvals={"1": True})
        agent = AGENTS["pydantic_ai_agent"](shop)
        return asyncio.run(agent.run(message_history=history, deferred_tool_results=answers, deps=caller))

    with pytest.raises(Exception, match="alice"):
        resume("bob")
    assert resume("alice").output == "Done"
    assert refunds() == [5]


def test_a_paused_langgraph_run_resumes_only_for_its_caller(shop):
    pytest.importorskip("langchain")
    from langgraph.types import Command

    restore("langgraph.sql", "graph.db")
    with closing(sqlite3.connect("graph.db", check_same_thread=False)) as connection:
        agent, thread = AGENTS["langgraph_agent"](shop, connection, ["Done"]), {"configurable": {"thread_id": "1"}}
        [again] = agent.invoke(Command(resume=True), thread, context={"user": "bob"})["__interrupt__"]
        assert "alice" in again.value["problem"]
        done = agent.invoke(Command(resume=True), thread, context={"user": "alice"})
    assert "Refunded 5 to alice" in done["messages"][-2].text
    assert refunds() == [5]


def test_a_paused_openai_agents_run_resumes_with_its_notes(shop):
    agents = pytest.importorskip("agents")
    from agents.testing import assistant_message

    from toolhost_frameworks.openai_agents import approve, pause

    agent = AGENTS["openai_agent"](shop, [[assistant_message("Done")]])
    state = asyncio.run(agents.RunState.from_string(agent, (RELEASE / "openai_agents.json").read_text()))
    [interruption] = state.get_interruptions()
    assert pause(state, interruption)["caller"] == "alice"
    approve(state, interruption, by="bob")
    assert asyncio.run(agents.Runner.run(agent, state)).final_output == "Done"
    assert refunds() == [5]
