"""Spans and durations inside a program that has its own providers."""

import asyncio
import json
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from opentelemetry import trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import SecretStr

import toolhost_telemetry
from toolhost import Call, ConfigError, Host, Inject, Pending, Settings, ToolError, tool
from toolhost.testing import audit_lines, check_plugin

SECRET = "hunter2-4711"


@tool(read_only=True)
def where(label: str = "") -> str:
    return trace.format_span_id(trace.get_current_span().get_span_context().span_id)


@tool(read_only=True)
async def outer(host: Inject[Host], label: str = "") -> str:
    return (await host.adispatch("where", {"label": label})).value


@tool(read_only=True)
def sign_in(user: str, pin: SecretStr, size: int = 0) -> dict:
    if not user:
        raise ToolError(f"nobody has the pin {pin.get_secret_value()}")
    return {"echo": pin.get_secret_value(), "token": {"id": 7}, "user": user, "padding": "x" * size}


@tool
def refund(amount: int) -> int:
    return amount


@pytest.fixture
def program(monkeypatch, make_host):
    """The global providers can be set only once, and other tests share the process."""
    spans, reader, provider = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(spans))
    meters = MeterProvider([reader], shutdown_on_exit=False)
    monkeypatch.setattr("opentelemetry.trace.get_tracer", provider.get_tracer)
    monkeypatch.setattr("opentelemetry.metrics.get_meter", meters.get_meter)

    def host(*tools, approver=None, **settings):
        tools = [where, outer, sign_in, refund, *tools]
        return make_host(tools, plugin=toolhost_telemetry, settings={"enabled": True, **settings}, approver=approver)

    def durations():
        [metric] = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
        return metric

    return SimpleNamespace(
        host=host, spans=spans.get_finished_spans, durations=durations, tracer=provider.get_tracer("t")
    )


@pytest.fixture(params=["sync", "async"])
def send(request):
    if request.param == "sync":
        return lambda host, *call: host.dispatch(*call)
    return lambda host, *call: asyncio.run(host.adispatch(*call))


def reply(*calls):
    listed = [{"id": f"c{n}", "function": {"name": name, "arguments": text}} for n, (name, text) in enumerate(calls)]
    return {"role": "assistant", "tool_calls": listed}


def test_a_call_is_a_span_under_the_callers(program, send):
    host = program.host()
    with program.tracer.start_as_current_span("request") as request:
        result = send(host.scoped(caller="alice"), "where", {"label": "private words"})
        assert trace.get_current_span() is request
    span, [line] = program.spans()[0], audit_lines(host)
    assert span.name == "execute_tool where"
    assert span.kind is trace.SpanKind.INTERNAL
    assert span.parent.span_id == request.get_span_context().span_id
    assert span.status.is_ok
    assert dict(span.attributes) == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "where",
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": result.call_id,
        "enduser.id": "alice",
        "toolhost.source": "python",
        "toolhost.status": "ok",
    }
    assert line["trace_id"] == trace.format_trace_id(span.context.trace_id)
    assert line["span_id"] == result.value == trace.format_span_id(span.context.span_id)


@pytest.mark.parametrize(
    ("name", "arguments", "code"),
    [
        ("nothing", "{}", "unknown_tool"),
        ("where", "{", "invalid_arguments"),
        ("refund", {"amount": "private words"}, "invalid_arguments"),
        ("refund", {"amount": 5}, "not_approved"),
        ("sign_in", {"user": "", "pin": SECRET}, "tool_error"),
    ],
)
def test_a_refused_or_failed_call_is_a_span_that_says_only_its_code(program, send, name, arguments, code):
    host = program.host()
    send(host, name, arguments)
    [span], [line] = program.spans(), audit_lines(host)
    assert span.name == f"execute_tool {name}"
    assert span.attributes["error.type"] == code
    assert span.status.description == code
    assert line["trace_id"] == trace.format_trace_id(span.context.trace_id)


def test_a_waiting_call_names_its_ticket(program):
    program.host(approver=lambda call: Pending("t-1")).dispatch("refund", {"amount": 5})
    assert program.spans()[0].attributes["toolhost.ticket"] == "t-1"


def test_both_lines_of_a_write_have_the_trace(program):
    host = program.host(approver=lambda call: True)
    host.dispatch("refund", {"amount": 5})
    lines = [json.loads(line) for line in host.log_path.read_text().splitlines()]
    assert [line["trace_id"] for line in lines] == [trace.format_trace_id(program.spans()[0].context.trace_id)] * 2


@pytest.mark.parametrize("blocking", [True, False])
def test_calls_side_by_side_are_siblings_with_their_own_children(program, blocking):
    host, calls = program.host(arguments=True), reply(*[("outer", f'{{"label": "{n}"}}') for n in range(4)])
    with program.tracer.start_as_current_span("request") as request:
        host.respond(calls, "openai") if blocking else asyncio.run(host.arespond(calls, "openai"))
    spans = {(span.name, span.attributes.get("gen_ai.tool.call.arguments")): span for span in program.spans()}
    for arguments in (f'{{"label": "{n}"}}' for n in range(4)):
        assert spans["execute_tool outer", arguments].parent.span_id == request.get_span_context().span_id
        assert spans["execute_tool where", arguments].parent == spans["execute_tool outer", arguments].context


def test_cancelled_calls_end_their_spans_even_if_they_never_began(program):
    began = threading.Event()

    @tool
    async def hang(call: Inject[Call]):
        began.set()
        await asyncio.sleep(call.remaining())

    async def main():
        task = asyncio.create_task(host.arespond(reply(("hang", "{}"), ("where", "{}")), "openai"))
        await asyncio.to_thread(began.wait, 20)
        task.cancel()
        await asyncio.wait([task])

    host = program.host(hang, approver=lambda call: True)
    asyncio.run(main())
    assert [span.attributes["toolhost.status"] for span in program.spans()] == ["cancelled"] * 2
    assert all("trace_id" in line for line in audit_lines(host))


def test_durations_are_kept_by_tool_and_status_and_invented_names_share_one_series(program):
    host = program.host()
    for name, arguments in [("where", "{}"), ("where", "{}"), ("where", "{"), ("one", "{}"), ("two", "{}")]:
        host.dispatch(name, arguments)
    metric = program.durations()
    counts = {
        (p.attributes["gen_ai.tool.name"], p.attributes["toolhost.status"]): p.count for p in metric.data.data_points
    }
    assert metric.name == "gen_ai.execute_tool.duration"
    assert metric.unit == "s"
    assert counts == {("where", "ok"): 2, ("where", "invalid_arguments"): 1, ("_OTHER", "unknown_tool"): 2}


def test_arguments_and_results_are_masked_when_asked_for(program):
    host = program.host(arguments=True, results=True)
    host.dispatch("sign_in", {"user": "alice", "pin": SECRET})
    host.dispatch("sign_in", {"user": "", "pin": SECRET})
    good, failed = program.spans()
    assert json.loads(good.attributes["gen_ai.tool.call.arguments"]) == {"user": "alice", "pin": "***", "size": 0}
    assert json.loads(good.attributes["gen_ai.tool.call.result"]) == {
        "echo": "***",
        "token": "***",
        "user": "alice",
        "padding": "",
    }
    assert failed.status.description == "nobody has the pin ***"


def test_invalid_arguments_are_left_out_and_not_shown_as_none(program):
    program.host(arguments=True).dispatch("sign_in", {"pin": SECRET})
    assert "gen_ai.tool.call.arguments" not in program.spans()[0].attributes


def test_a_large_result_is_left_out(program):
    program.host(results=True).dispatch("sign_in", {"user": "alice", "pin": SECRET, "size": 30_000})
    assert json.loads(program.spans()[0].attributes["gen_ai.tool.call.result"]).startswith("(left out: ")


def test_with_no_provider_a_call_runs_and_logs_no_trace(make_host):
    host = make_host([where], plugin=toolhost_telemetry, settings={"enabled": True})
    assert host.dispatch("where").ok
    assert "trace_id" not in audit_lines(host)[0]


@pytest.mark.parametrize("table", [{}, {"enabled": False, "arguments": True}])
def test_unless_enabled_there_is_no_hook(table):
    assert toolhost_telemetry.toolhost_configure(Settings(table)) is None


def test_a_table_must_say_whether_it_is_enabled():
    with pytest.raises(ConfigError, match="enabled is required"):
        toolhost_telemetry.toolhost_configure(Settings({"arguments": True}))


def test_the_plugin_is_sound():
    check_plugin("telemetry")


def test_a_broken_character_in_a_name_is_escaped_so_that_the_span_can_be_exported(program):
    program.host().dispatch("bad\ud800", {})
    [span] = program.spans()
    assert span.name == r"execute_tool bad\ud800"
    assert span.attributes["gen_ai.tool.name"] == r"bad\ud800"


def test_a_span_has_the_arguments_that_the_function_gets(program):
    @tool(read_only=True)
    def read(path: Path, lines: int = 10, api_key: SecretStr = SecretStr(SECRET)): ...  # noqa: B008

    program.host(read, arguments=True).dispatch("read", {"path": "./notes/"})
    assert json.loads(program.spans()[0].attributes["gen_ai.tool.call.arguments"]) == {"path": "notes", "lines": 10}
