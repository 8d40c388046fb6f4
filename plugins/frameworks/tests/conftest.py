"""A small shop, and each framework with its own fake model behind one interface."""

import asyncio
import base64
import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count
from types import SimpleNamespace

import pytest
from pydantic import SecretStr

from toolhost import Ask, Attachment, Call, Host, Inject, Tool, ToolError, hookimpl, tool

ORDERS = {"alice": ["tea"], "bob": ["jam"]}


@pytest.fixture(autouse=True)
def no_tracing(monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("LANGCHAIN_TRACING_V2", "false")
    monkeypatch.setenv("FASTMCP_CHECK_FOR_UPDATES", "off")


def need(module):
    return pytest.importorskip(module, reason=f"needs {module}: uv sync --group frameworks")


class Rules:
    checked = 0

    @hookimpl
    def toolhost_before_call(self, call):
        self.checked += 1
        amount = call.arguments.get("amount", 0)
        if amount > 1000:
            return "nothing over 1000"
        if amount == 777:
            details = {"score": "risky", "api_key": "k-12345678", "seen": call.arguments.get("pin")}
            return Ask("lucky", details=details, approvers=["group:finance"])
        return Ask("over 100") if amount > 100 else None


@pytest.fixture
def shop(make_host, tmp_path):
    """`open` starts the shop anew. Its hosts share a log, a store and the list of what `ran`."""
    ran, keys, rules = [], [], Rules()

    @tool(read_only=True)
    def my_orders(call: Inject[Call], limit: int = 5) -> list[str]:
        """List the caller's orders."""
        return ORDERS.get(call.caller, [])[:limit]

    @tool
    def refund(amount: int, call: Inject[Call], pin: SecretStr | None = None) -> dict:
        """Refund an amount."""
        ran.append((amount, pin.get_secret_value()) if pin else amount)
        keys.append(call.idempotency_key)
        return {"refunded": amount}

    @tool
    async def tip(amount: int, call: Inject[Call]) -> int:
        """Give a tip."""
        await asyncio.sleep(0.02)
        ran.append(amount)
        keys.append(call.idempotency_key)
        return amount

    @tool(read_only=True)
    def quote(amount: int) -> int:
        """Quote a price."""
        if amount < 0:
            raise ToolError("no such price")
        return amount

    @tool(read_only=True)
    def chart() -> Attachment:
        """Draw the sales."""
        return Attachment(b"picture", "image/png")

    @tool(read_only=True, schema={"type": "object", "additionalProperties": True})
    def echo(**arguments) -> dict:
        """Give back the arguments."""
        return arguments

    @tool
    def tip_then_refund(host: Inject[Host]) -> str:
        """Call two other tools."""
        host.dispatch("tip", {"amount": 1})
        return host.dispatch("refund", {"amount": 2}).text

    def open(*, queue=None, rules_on=True, defer=None, **options):
        if queue:
            options |= {"plugin": "approvals", "approver": "approvals"}
        tools = [my_orders, refund, tip, quote, chart, echo, tip_then_refund]
        tools += [Tool.forwarder("call_tool", "Call a tool.", stands_for=defer)] if defer else []
        options = {"auto_approve": ["tip*"], "plugins": [rules] if rules_on else [], **options}
        return make_host(tools, log=tmp_path / "tool_calls.log", **options)

    return SimpleNamespace(open=open, ran=ran, keys=keys, rules=rules)


@dataclass
class Run:
    """How a run ended. `told` is what the model last read of each call, and `saved` is text from which to resume."""

    told: list
    pauses: list
    saved: str
    offered: list = field(default_factory=list)


@dataclass
class Told:
    text: str
    failed: bool
    images: list = field(default_factory=list)


class Framework:
    """Every reply's calls have the ids call_0, call_1 and so on, as some providers' have."""

    def __init__(self, *, sync, folder):
        self.sync, self.folder = sync, folder

    def wait(self, sync_form, async_form, *args, **kwargs):
        if not self.sync:
            return asyncio.run(async_form(*args, **kwargs))
        with asyncio.Runner():  # The sync forms would leave a loop open.
            return sync_form(*args, **kwargs)


class PydanticAI(Framework):
    name = "pydantic-ai"

    def __init__(self, **options):
        need("pydantic_ai")
        super().__init__(**options)

    def start(self, host, *calls, user="alice", wrap=lambda toolset: toolset):
        return self._run(host, calls, user, wrap, user_prompt="Hello")

    def resume(
        self, host, run, answer=True, *, by=None, groups=(), edit=None, user="alice", wrap=lambda toolset: toolset
    ):
        from pydantic_ai import DeferredToolResults, ToolApproved
        from pydantic_ai.messages import ModelMessagesTypeAdapter

        history, ids = json.loads(run.saved)
        answer = ToolApproved(override_args=edit) if edit else answer
        metadata = {id: {"by": by, "groups": groups} for id in ids}
        results = DeferredToolResults(approvals=dict.fromkeys(ids, answer), metadata=metadata)
        history = ModelMessagesTypeAdapter.validate_json(history)
        return self._run(host, (), user, wrap, message_history=history, deferred_tool_results=results)

    def _run(self, host, calls, user, wrap, **options):
        from pydantic_ai import Agent, DeferredToolRequests
        from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
        from pydantic_ai.models.function import FunctionModel

        from toolhost_frameworks.pydantic_ai import toolset

        told, offered = [], []

        def model(messages, info):
            offered[:] = [definition.name for definition in info.function_tools]
            if len(messages) == 1:
                return ModelResponse([ToolCallPart(*call, f"call_{n}") for n, call in enumerate(calls)])
            for part in (part for message in messages for part in message.parts if isinstance(part, ToolReturnPart)):
                text = part.content[0] if part.files else str(part.content)
                told.append(Told(text, part.outcome != "success", [file.data for file in part.files]))
            return ModelResponse([TextPart("Done")])

        tools = wrap(toolset(lambda ctx: host.scoped(caller=ctx.deps)))
        agent = Agent(FunctionModel(model), toolsets=[tools], output_type=[str, DeferredToolRequests])
        result = self.wait(agent.run_sync, agent.run, deps=user, **options)
        ids = [call.tool_call_id for call in getattr(result.output, "approvals", ())]
        saved = json.dumps([result.all_messages_json().decode(), ids])
        return Run(told, [result.output.metadata.get(id) for id in ids], saved, offered)


class LangGraph(Framework):
    """`create_agent`, which gives each call a task, or a graph whose one `ToolNode` takes them all."""

    name = "langgraph"

    def __init__(self, *, by_hand=False, **options):
        need("langchain")
        super().__init__(**options)
        self.by_hand, self.threads = by_hand, count()

    def start(self, host, *calls, user="alice"):
        return self.run(host, {"messages": [("user", "Hello")]}, f"thread-{next(self.threads)}", calls, user)

    def resume(self, host, run, answer=True, *, by=None, groups=(), edit=None, user="alice"):
        from langgraph.types import Command

        if by or edit:
            answer = {"type": "approve" if answer else "reject", "by": by, "groups": list(groups)}
            answer |= {"type": "edit", "edited_action": {"args": edit}} if edit else {}
        thread, ids = json.loads(run.saved)
        return self.run(host, Command(resume=dict.fromkeys(ids, answer) if len(ids) > 1 else answer), thread, (), user)

    def graph(self, host, calls, checkpointer):
        from langchain.agents import create_agent
        from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
        from langchain_core.messages import AIMessage
        from langgraph.graph import START, MessagesState, StateGraph
        from langgraph.prebuilt import ToolNode, tools_condition

        from toolhost_frameworks.langchain import tools

        class Model(GenericFakeChatModel):
            def bind_tools(self, tools, **options):
                return self

        asked = [{"name": name, "args": args, "id": f"call_{n}"} for n, (name, args) in enumerate(calls)]
        model = Model(messages=iter([AIMessage("", tool_calls=asked), "Done"] if calls else ["Done"]))
        ours = tools(lambda runtime: host.scoped(caller=runtime.context["user"]), host=host)
        if not self.by_hand:
            return create_agent(model, ours, checkpointer=checkpointer)
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
        graph.add_node("tools", ToolNode(ours))
        graph.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges("model", tools_condition)
        return graph.compile(checkpointer=checkpointer)

    def run(self, host, given, thread, calls=(), user="alice", **address):
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        config, context = {"configurable": {"thread_id": thread, **address}}, {"user": user}

        def run():
            saver = self.saver()
            with closing(saver.conn):
                return self.graph(host, calls, saver).invoke(given, config, context=context)

        async def arun():
            async with AsyncSqliteSaver.from_conn_string(str(self.folder / "graph.db")) as saver:
                await saver.conn.execute("PRAGMA synchronous = OFF")
                return await self.graph(host, calls, saver).ainvoke(given, config, context=context)

        state = run() if self.sync else asyncio.run(arun())
        interrupts = state.get("__interrupt__", [])
        told = [self._told(message) for message in state["messages"] if message.type == "tool" and not interrupts]
        return Run(told, [each.value for each in interrupts], json.dumps([thread, [each.id for each in interrupts]]))

    def saver(self):
        from langgraph.checkpoint.sqlite import SqliteSaver

        connection = sqlite3.connect(self.folder / "graph.db", check_same_thread=False)
        connection.execute("PRAGMA synchronous = OFF")
        return SqliteSaver(connection)

    def _told(self, message):
        images = [base64.b64decode(block["base64"]) for block in message.content_blocks if block["type"] == "image"]
        return Told(message.text, message.status == "error", images)


class OpenAIAgents(Framework):
    name = "openai-agents"

    def __init__(self, **options):
        need("agents").set_trace_processors([])
        super().__init__(**options)

    def start(self, host, *calls, user="alice", change=None, **config):
        return self._run(self._agent(host, calls, change), "Hello", config, context={"user": user})

    def resume(self, host, run, answer=True, *, by=None, groups=(), user=None, then=(), **decision):
        from agents import RunState

        from toolhost_frameworks.openai_agents import approve

        agent = self._agent(host, then, None, ids="later")
        state = asyncio.run(RunState.from_string(agent, run.saved, context_override={"user": user} if user else None))
        for interruption in state.get_interruptions() if answer is not None else ():
            if by:
                approve(state, interruption, by=by, groups=groups)
            else:
                (state.approve if answer else state.reject)(interruption, **decision)
        return self._run(agent, state, {})

    def _agent(self, host, calls, change, ids="call"):
        from agents import Agent
        from agents.testing import ScriptedModel, assistant_message, function_call

        from toolhost_frameworks.openai_agents import tools

        asked = [function_call(name, arguments, call_id=f"{ids}_{n}") for n, (name, arguments) in enumerate(calls)]
        model = ScriptedModel([asked, [assistant_message("Done")]] if calls else [[assistant_message("Done")]])
        ours = tools(lambda run: host.scoped(caller=run.context["user"]), host=host)
        return Agent(name="shop", model=model, tools=[change(each) for each in ours] if change else ours)

    def _run(self, agent, given, config, **options):
        from agents import RunConfig, Runner

        from toolhost_frameworks.openai_agents import pause

        config = RunConfig(tracing_disabled=True, **config)
        result = self.wait(Runner.run_sync, Runner.run, agent, given, run_config=config, **options)
        sent = agent.model.calls[-1].input if agent.model.calls else []
        told = [self._told(item["output"]) for item in sent if item.get("type") == "function_call_output"]
        offered = [each.name for call in agent.model.calls[-1:] for each in call.tools]
        return Run(told, [pause(result, each) for each in result.interruptions], result.to_state().to_string(), offered)

    def _told(self, output):
        if isinstance(output, list):
            images = [base64.b64decode(part["image_url"].removeprefix("data:image/png;base64,")) for part in output[1:]]
            return Told(output[0]["text"], False, images)
        return Told(output, output.startswith('{"error"') or "not approved" in output)


FRAMEWORKS = {
    "pydantic_ai-sync": (PydanticAI, {"sync": True}),
    "pydantic_ai-async": (PydanticAI, {"sync": False}),
    "create_agent-sync": (LangGraph, {"sync": True}),
    "create_agent-async": (LangGraph, {"sync": False}),
    "tool_node-sync": (LangGraph, {"sync": True, "by_hand": True}),
    "tool_node-async": (LangGraph, {"sync": False, "by_hand": True}),
    "openai_agents-sync": (OpenAIAgents, {"sync": True}),
    "openai_agents-async": (OpenAIAgents, {"sync": False}),
}


def _make(request, tmp_path):
    kind, options = FRAMEWORKS[request.param]
    return kind(folder=tmp_path, **options)


@pytest.fixture(params=FRAMEWORKS)
def every_form(request, tmp_path):
    return _make(request, tmp_path)


@pytest.fixture(params=["pydantic_ai-async", "create_agent-sync", "tool_node-async", "openai_agents-async"])
def framework(request, tmp_path):
    return _make(request, tmp_path)
