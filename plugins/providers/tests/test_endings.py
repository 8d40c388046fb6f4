"""Only a reply that is known to have ended well runs its calls."""

import json
import pkgutil
import typing

import pytest

from toolhost import tool
from toolhost.formats import read_reply
from toolhost.testing import audit_lines

CALLS = [("1", "purge", {})]


@tool(read_only=True)
def purge(older_than_days: int = 0):
    return "purged"


def statuses(host, reply, format):
    before = len(audit_lines(host))
    host.respond(reply, format)
    return [line["status"] for line in audit_lines(host)[before:]]


@pytest.mark.parametrize(
    ("format", "reason", "ending"),
    [
        ("openai", "length", "length"),
        ("openai", "content_filter", "refused"),
        ("deepseek", "insufficient_system_resource", "unfinished"),
        ("ollama", "length", "length"),
        ("ollama", "unload", "unfinished"),
        ("openai-responses", "incomplete", "length"),
        ("openai-responses", "failed", "unfinished"),
        ("anthropic", "max_tokens", "length"),
        ("anthropic", "refusal", "refused"),
        ("anthropic", "pause_turn", "unfinished"),
        ("gemini", "MAX_TOKENS", "length"),
        ("gemini", "SAFETY", "refused"),
        ("gemini", "MALFORMED_FUNCTION_CALL", "unfinished"),
    ],
)
def test_a_bad_ending_is_kept_and_named_in_each_result(make_host, reply_in, format, reason, ending):
    reply = read_reply(reply_in(format, CALLS, reason), format)
    assert reply.cut_off
    assert reply.ending == ending
    assert reply.stop_reason == reason
    assert f"({reason}), so this call did not run" in json.dumps(make_host([purge]).respond(reply, format))


@pytest.mark.parametrize(("reason", "status"), [(None, "ok"), ("", "ok"), ("a_new_word", "cut_off"), (0, "cut_off")])
def test_no_ending_runs_calls_and_an_unknown_one_does_not(make_host, reply_in, chat_format, reason, status):
    assert statuses(make_host([purge]), reply_in(chat_format, CALLS, reason), chat_format) == [status]


@pytest.mark.parametrize(
    ("format", "sdk_type", "good"),
    [
        ("anthropic", "anthropic.types.beta:BetaStopReason", {"end_turn", "stop_sequence", "tool_use"}),
        ("openai-responses", "openai.types.responses:ResponseStatus", {"completed"}),
        ("gemini", "google.genai.types:FinishReason", {"STOP"}),
    ],
)
def test_of_the_endings_that_an_sdk_lists_only_the_good_ones_run(make_host, reply_in, format, sdk_type, good):
    pytest.importorskip(sdk_type.partition(":")[0])
    listed, host = pkgutil.resolve_name(sdk_type), make_host([purge])
    reasons = typing.get_args(listed) or list(listed)
    assert {reason for reason in reasons if statuses(host, reply_in(format, CALLS, reason), format) == ["ok"]} == good


@pytest.mark.parametrize(
    ("format", "place", "sign", "detail"),
    [
        ("openai", [], {"error": {"message": "Upstream died"}}, "Upstream died"),
        ("openai", ["choices", 0], {"error": {"message": "Upstream died"}}, "Upstream died"),
        ("openai", ["choices", 0, "message"], {"refusal": "I won't."}, "I won't."),
        ("ollama", [], {"done": False}, ""),
        ("ollama", [], {"error": "out of memory"}, "out of memory"),
        ("openai-responses", [], {"status": "failed", "error": {"message": "Try later"}}, "Try later"),
        ("openai-responses", [], {"incomplete_details": {"reason": "steered"}}, ""),
        ("openai-responses", ["output", 1], {"status": "in_progress"}, ""),
        ("anthropic", [], {"stop_reason": "refusal", "stop_details": {"explanation": "Unsafe"}}, "Unsafe"),
        ("gemini", ["candidates", 0], {"finishReason": "OTHER", "finishMessage": "Stopped"}, "Stopped"),
    ],
)
def test_a_sign_of_failure_counts_wherever_it_stands(make_host, reply_in, format, place, sign, detail):
    holder = reply = reply_in(format, CALLS)
    for step in place:
        holder = holder[step]
    holder.update(sign)
    assert statuses(make_host([purge]), reply, format) == ["cut_off"]
    assert read_reply(reply, format).stop_detail == detail


def test_the_failure_of_a_servers_own_tool_stops_nothing(make_host, reply_in):
    reply = reply_in("openai-responses", CALLS)
    reply["output"].insert(1, {"type": "web_search_call", "status": "failed"})
    assert statuses(make_host([purge]), reply, "openai-responses") == ["ok"]


@pytest.mark.parametrize("form", [lambda sdk: sdk, lambda sdk: sdk.model_dump(), lambda sdk: sdk.to_json_dict()])
def test_a_blocked_gemini_prompt_is_a_refusal_with_its_reason(form):
    types = pytest.importorskip("google.genai.types")
    blocked = types.GenerateContentResponse.model_validate({"promptFeedback": {"blockReason": "OTHER"}})
    reply = read_reply(form(blocked), "gemini")
    assert reply.ending == "refused"
    assert reply.stop_reason == "OTHER"
    assert reply.stop_detail == "the prompt was blocked"
    assert reply.messages == []
