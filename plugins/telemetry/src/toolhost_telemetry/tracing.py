"""The span and the duration of each call, by the GenAI semantic conventions."""

import time
from contextvars import ContextVar
from typing import NamedTuple

from opentelemetry import context, metrics, trace
from opentelemetry.trace import Span, SpanKind, StatusCode

from toolhost import Call, Host, Result, Settings, hookimpl, nonblocking
from toolhost_telemetry.command_line import export_if_on_the_command_line
from toolhost_telemetry.content import arguments_text, encodable, result_text
from toolhost_telemetry.settings import TelemetrySettings

# The conventions' buckets double from 10 ms. Many tools are quicker than that, so three lower ones are added.
_BUCKETS = [0.01 * 2.0**power for power in range(-3, 14)]
_UNKNOWN_TOOL = "_OTHER"


class _Begun(NamedTuple):
    """A call's span. One that is `borrowed` is the MCP SDK's, which ends it."""

    call_id: str
    span: Span
    borrowed: bool
    at: float


_BEGUN: ContextVar[_Begun | None] = ContextVar("toolhost_telemetry_begun", default=None)


class Tracing:
    """One host's hooks. They use the global providers, whenever those are set."""

    def __init__(self, table: TelemetrySettings) -> None:
        self._table = table
        self._tracer = trace.get_tracer("toolhost")
        self._durations = metrics.get_meter("toolhost").create_histogram(
            "gen_ai.execute_tool.duration",
            unit="s",
            description="The time from a call's arrival to its result.",
            explicit_bucket_boundaries_advisory=_BUCKETS,
        )

    @hookimpl
    def toolhost_check_setup(self, settings: Settings) -> list[str]:
        """Start the exporters, where there is no program to do it."""
        return export_if_on_the_command_line(settings)

    @hookimpl(tryfirst=True)
    def toolhost_call_arrived(self, call: Call) -> None:
        """Make the call's span the current one. The context is this call's alone, so it is never detached."""
        borrowed = call.source == "mcp" and call.parent_id is None and _is_mcp_request(trace.get_current_span())
        if borrowed:
            span = trace.get_current_span()
        else:
            # A sampler sees only the attributes that a span starts with.
            name = encodable(call.tool)
            attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
            span = self._tracer.start_span(f"execute_tool {name}", attributes=attributes)
            context.attach(trace.set_span_in_context(span))
        _BEGUN.set(_Begun(call.id, span, borrowed, time.monotonic()))
        ids = span.get_span_context()
        if ids.is_valid:
            call.add_log_fields(trace_id=trace.format_trace_id(ids.trace_id), span_id=trace.format_span_id(ids.span_id))

    @hookimpl(tryfirst=True)
    @nonblocking
    def toolhost_after_call(self, call: Call, result: Result, host: Host) -> None:
        """Record how the call ended."""
        begun = _BEGUN.get()
        if begun is None or begun.call_id != call.id:
            return
        outcome = {"gen_ai.tool.name": _known_name(call, result, host), "gen_ai.tool.type": "function"}
        outcome["toolhost.status"] = result.error.code if result.error else "ok"
        if result.error:
            outcome["error.type"] = result.error.code
        try:
            self._durations.record(time.monotonic() - begun.at, outcome)
            if begun.span.is_recording():
                self._describe(begun.span, outcome, call, result, host)
        finally:
            if not begun.borrowed:
                begun.span.end()

    def _describe(self, span: Span, outcome: dict[str, str], call: Call, result: Result, host: Host) -> None:
        span.update_name(f"execute_tool {encodable(call.tool)}")
        facts = {
            "gen_ai.tool.name": call.tool,
            "gen_ai.tool.call.id": call.id,
            "enduser.id": call.caller,
            "toolhost.plugin": call.plugin,
            "toolhost.source": call.source,
            "toolhost.ticket": result.meta.get("approval"),
        }
        if self._table.arguments and (result.ok or call.arguments):  # A call that was not valid has none.
            facts["gen_ai.tool.call.arguments"] = arguments_text(call)
        if self._table.results and result.ok:
            facts["gen_ai.tool.call.result"] = result_text(call, result, host)
        span.set_attributes(outcome | {name: encodable(str(fact)) for name, fact in facts.items() if fact is not None})
        if result.error:
            # A message may quote the arguments, and is what the caller gets in place of a result.
            with_message = self._table.arguments and self._table.results
            span.set_status(StatusCode.ERROR, encodable(result.error.message if with_message else result.error.code))


def _is_mcp_request(span: Span) -> bool:
    """Say whether this is the span that the MCP SDK's server began for a `tools/call`."""
    attributes = getattr(span, "attributes", None) or {}  # Only a span that is being recorded has them.
    return attributes.get("mcp.method.name") == "tools/call" and getattr(span, "kind", None) is SpanKind.SERVER


def _known_name(call: Call, result: Result, host: Host) -> str:
    """A model can invent any number of names, and each would be a time series."""
    if call.plugin or (result.error and result.error.code == "not_allowed"):
        return call.tool
    try:
        return host.tool_info(call.tool).tool.name
    except KeyError:
        return _UNKNOWN_TOOL
