"""The real SDKs, in every dialect, against a loopback server."""

import json
import re
import socket
from collections import Counter

import pytest

from toolhost import ConfigError, ToolRegistry
from toolhost.testing import audit_lines, check_plugin
from toolhost_agent import Agent, AgentError, ask, connect

SEARCH = {"calls": [("c1", "search", {"query": "tea"})]}
DONE = {"text": "Done."}


@pytest.fixture(params=["ollama", "openai", "deepseek", "anthropic"])
def model(request, server, monkeypatch):
    monkeypatch.setenv(f"{request.param.upper()}_API_KEY", "sk-very-secret")
    return connect(f"{request.param}:m", server.url, max_tokens=99)


def failure(model, host, question="q", **options):
    with pytest.raises(AgentError) as caught:
        ask(question, model, host=host, **options)
    assert "\n" not in str(caught.value)
    assert "very-secret" not in str(caught.value)
    return caught.value


def test_contract():
    check_plugin("agent")


def test_model_tools_results_model(model, server, host):
    server.turns = [{"calls": [("", "search", {"query": "чай"}), (None, "serch", {})]}, SEARCH, DONE]
    run = ask("q", model, host=host)
    assert run.answer == "Done."
    assert run.steps == 3
    assert run.input_tokens == 30
    assert run.output_tokens == 6
    history = json.dumps(server.requests[1]["messages"], ensure_ascii=False)
    assert "чай" in history
    assert "did you mean search?" in history
    assert history.count('"call_') == 4
    assert {(line["run_id"], line["source"]) for line in audit_lines(host)} == {(run.id, "agent")}
    assert "sk-very-secret" in server.keys[0]
    assert "very-secret" not in host.log_path.read_text(encoding="utf-8") + repr(run)


def test_the_step_limit_is_no_answer(model, server, host):
    server.turns = [SEARCH] * 9
    error = failure(model, host, max_steps=2)
    assert error.code == "step_limit"
    assert error.run.answer is None
    assert len(server.requests) == 2


def test_429_and_500_are_retried(model, server, host):
    server.turns = [(429, "{}"), (500, "oops"), DONE]
    assert ask("q", model, host=host).answer == "Done."


@pytest.mark.parametrize(
    ("turn", "words"),
    [
        ((429, '{"error": {"message": "slow down"}}'), "check your quota"),
        ((500, "<html>\nsk-very-secret</html>"), "try again later"),
        ((401, '{"error": "bad key sk-very-secret"}'), "_API_KEY"),
        ((401, '{"error": "the key has expired"}'), "the key has expired"),
        ((403, '{"error": {"message": "Country not supported"}}'), "answered 403 (Country not supported)"),
        ((403, '{"error": "no access to model m for sk-very-secret"}'), "no access to model m"),
        ((404, '{"error": "This model is for v1/responses only"}'), "v1/responses only"),
        ((404, '{"error": "model \'m\' not found"}'), "has no model m"),
        ((429, '{"error": "Too many tokens, please wait"}'), "check your quota"),
        ((404, "404 page not found"), "--base-url"),
        ((400, '{"error": "m does not support tools"}'), "choose a model that does"),
        ((400, '{"error": "the input length exceeds the context length"}'), "too large for the model's context"),
        ((200, '{"choices": [{"mess'), "not a JSON object"),
        ((200, '{"choices": []}'), "format"),
        ((200, '{"error": "out of memory"}'), "out of memory"),
        ({"text": "The ans", "cut": True}, "cut off"),
        ({"text": ""}, "empty"),
        ({"text": '<tool_call>{"name": "search", "arguments": {"query": "a"}}</tool_call>'}, "as text"),
    ],
)
def test_each_failure_is_one_line_that_says_what_to_do(model, server, host, turn, words):
    server.turns = [turn] * 4
    assert words in str(failure(model, host))
    assert audit_lines(host) == []


def test_a_cut_off_call_is_not_run(model, server, host):
    server.turns = [{**SEARCH, "cut": True}]
    assert failure(model, host).code == "cut_off"
    assert [line["status"] for line in audit_lines(host)] == ["cut_off"]


@pytest.mark.parametrize("calls", [[], SEARCH["calls"]])
@pytest.mark.parametrize(("reason", "code"), [("refusal", "refused"), ("server_timeout", "unfinished")])
def test_a_bad_ending_is_worded_and_its_fragment_is_no_answer(model, server, host, calls, reason, code):
    server.turns = [{"text": "The first step is", "calls": calls, "reason": reason}]
    error = failure(model, host)
    assert error.code == code
    assert reason in str(error)
    assert "max_tokens" not in str(error)
    assert error.run.answer is None
    assert [line["status"] for line in audit_lines(host)] == ["cut_off"] * len(calls)


def test_a_refusal_gives_the_models_own_words(server, host):
    server.turns = [{"extra": {"refusal": "I can't help\nwith that."}}]
    assert "I can't help with that." in str(failure(connect("openai:m", server.url), host))


def test_an_id_that_the_server_reuses_is_replaced_across_rounds_and_questions(model, server, host):
    server.turns = [SEARCH, SEARCH, DONE, SEARCH, DONE]
    agent = Agent(host, model)
    agent.ask("q")
    agent.ask("again")
    ids = re.findall(r'id": "(\w+)"', json.dumps(server.requests[-1]["messages"]))
    assert list(Counter(ids).values()) == [2, 2, 2]


def test_a_gateway_that_refuses_max_tokens_gets_the_newer_key(server, host):
    refusal = {"message": "Unsupported parameter", "param": "max_tokens", "code": "unsupported_parameter"}
    server.turns = [(400, json.dumps({"error": refusal})), SEARCH, DONE]
    assert ask("q", connect("openai:m", server.url, max_tokens=99), host=host).answer == "Done."
    assert [request.get("max_completion_tokens") for request in server.requests] == [None, 99, 99]


def test_an_interrupted_run_leaves_a_whole_history(model, server, host):
    def interrupt(call):
        raise KeyboardInterrupt

    server.turns = [{"calls": [("c1", "send", {"to": "a"}), ("c2", "search", {"query": "a"})]}, DONE]
    agent = Agent(host.scoped(approver=interrupt), model)
    with pytest.raises(KeyboardInterrupt):
        agent.ask("q")
    agent.ask("again")
    history = json.dumps(server.requests[1]["messages"])
    assert history.count('"c1"') == 2
    assert history.count('"c2"') == 2


def test_deepseeks_reasoning_goes_back(server, host):
    server.turns = [{**SEARCH, "extra": {"reasoning_content": "hm"}}, SEARCH, DONE]
    ask("q", connect("deepseek:m", server.url), host=host)
    assert [m["reasoning_content"] for m in server.requests[2]["messages"] if m["role"] == "assistant"] == ["hm", ""]


def test_no_server(host):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model = connect("ollama:m", f"127.0.0.1:{closed.getsockname()[1]}", retries=0)
        assert "ollama serve" in str(failure(model, host))


@pytest.mark.parametrize(
    ("model", "url", "words"),
    [
        ("openai:m", None, "set OPENAI_API_KEY"),
        ("anthropic:m", None, "set ANTHROPIC_API_KEY"),
        ("deepseek:m", None, "set DEEPSEEK_API_KEY"),
        ("llama3", None, "PROVIDER:NAME"),
        (None, None, "--model"),
        ("openai:m", "localhost:1", "not an address"),
    ],
)
def test_a_wrong_choice_is_explained_before_any_request(model, url, words):
    with pytest.raises(ConfigError, match=words):
        connect(model, url)


def test_ollama_gets_a_context_size_and_may_not_drop_the_question(server, host):
    model = connect("ollama:m", server.url, context_size=512)
    assert failure(model, host, "word " * 2000).code == "context_overflow"
    assert server.requests == []
    server.turns = [DONE]
    ask("q", model, host=host)
    assert server.requests[0]["options"] == {"num_ctx": 512}
    assert server.requests[0]["truncate"] is False


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_ollama_is_recognised_behind_another_route(server, host, provider):
    server.turns, server.models = [DONE], [{"name": "m:latest", "context_length": 2048}]
    assert failure(connect(f"{provider}:m", server.url), host, "word " * 2000).code == "context_overflow"
    assert "Default: 10." in json.dumps(server.requests[0]["tools"])


@pytest.mark.parametrize(
    ("name", "allow_private", "offered"),
    [
        ("m", False, True),
        ("m:cloud", False, False),
        ("m:9b-cloud", False, False),
        ("alias", False, False),
        ("m:cloud", True, True),
    ],
)
def test_a_private_tool_is_for_local_models(server, host, name, allow_private, offered):
    server.turns, server.models = [{"calls": [("c1", "revenue", {})]}, DONE], [{"name": "alias", "remote_host": "x"}]
    run = ask("q", connect(f"ollama:{name}", server.url), host=host, allow_private=allow_private)
    assert ("revenue" in json.dumps(server.requests[0])) == offered
    assert ("7470" in json.dumps(server.requests[1])) == offered
    assert run.withheld == ([] if offered else ["revenue"])


@pytest.mark.parametrize("url", ["https://example.com", "http://127.0.0.1.example.com", "http://localhost@example.com"])
def test_only_loopback_is_local(host, url):
    assert Agent(host, connect("ollama:m", url)).withheld == ["revenue"]  # building an agent sends nothing


@pytest.mark.parametrize(("status", "withheld"), [(401, ["revenue"]), (503, ["revenue"]), (404, []), (501, [])])
def test_a_server_that_will_not_say_where_its_model_runs_is_not_local(server, host, status, withheld):
    server.list_status = status
    assert Agent(host, connect("ollama:m", server.url)).withheld == withheld


@pytest.mark.parametrize("provider", ["openai", "ollama", "deepseek"])
def test_openais_headers_go_to_no_other_provider(server, host, monkeypatch, provider):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: Bearer OPENAIS\nX-Gateway: OPENAIS")
    monkeypatch.setenv("OPENAI_ORG_ID", "OPENAIS")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "OPENAIS")
    server.turns = [DONE]
    ask("q", connect(f"{provider}:m", server.url), host=host)
    assert ("OPENAIS" in server.headers) == (provider == "openai")


def test_a_chat_goes_on_after_a_result_that_overflowed(server, host):
    server.turns = [{"calls": [("c1", "search", {"query": "word " * 2000})]}, DONE]
    agent = Agent(host, connect("ollama:m", server.url, context_size=1024))
    with pytest.raises(AgentError, match="too large"):
        agent.ask("q")
    assert agent.ask("hi").answer == "Done."


def test_an_agent_follows_a_reload_and_still_withholds_private_tools(server, host, make_host):
    registry = ToolRegistry([host.tools["send"]])
    changing = make_host(registry)

    class Reloading(Agent):
        def on_call(self, call):
            if call.name == "revenue":
                registry.register(host.tools["search"])
                registry.register(host.tools["revenue"])
                changing.reload()

    server.turns = [{"calls": [("c0", "revenue", {})]}, SEARCH, DONE]
    run = Reloading(changing, connect("ollama:m:cloud", server.url)).ask("q")
    offered = [[entry["function"]["name"] for entry in request["tools"]] for request in server.requests]
    assert offered == [["send"], ["send", "search"], ["send", "search"]]
    assert [call["status"] for call in run.calls] == ["not_allowed", "ok"]
