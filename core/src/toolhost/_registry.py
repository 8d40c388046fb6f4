"""The programmer's layer: strict validation that raises, with no policy, deadline or log."""

import os
from collections.abc import Coroutine, Iterable, Mapping
from typing import Any

from toolhost._base.errors import Refusal, ToolDefinitionError, ToolValidationError
from toolhost._base.limits import Limits
from toolhost._base.text import suggestion
from toolhost._execution.invoke import ainvoke, invoke
from toolhost._execution.runner import Runner
from toolhost._tools.arguments import accept, check_schema, read
from toolhost._tools.call import Call
from toolhost._tools.callables import label_of
from toolhost._tools.services import Services, as_services
from toolhost._tools.tool import AnyTool, Tool, as_offered, binding_of, check_options


class ToolRegistry:
    """Tools by name. `services` gives the values of their `Inject[...]` parameters, by type."""

    def __init__(self, tools: Iterable[AnyTool] = (), *, services: Mapping[Any, Any] | None = None) -> None:
        self._tools: dict[str, AnyTool] = {}
        self._given_services = dict(services or {})
        self._services = Services(as_services(services))
        self._runner = Runner()
        for tool in tools:
            self.register(tool)

    def register(self, tool: AnyTool) -> AnyTool:
        """Add a tool, and return it. A duplicate name or an unusable definition is a `ValueError`."""
        if not isinstance(tool, Tool):
            raise ToolDefinitionError(f"{label_of(tool)} is not a Tool; decorate the function with @tool")
        check_options(tool)
        if tool.name in self._tools:
            raise ToolDefinitionError(f"a tool named {tool.name} is already registered; rename one of them")
        binding_of(as_offered(tool))  # Building it checks it. A huge schema waits for the first call.
        self._tools[tool.name] = tool
        return tool

    def get(self, name: str) -> AnyTool:
        """Give the tool of that name, or raise `KeyError`."""
        if name not in self._tools:
            raise KeyError(f"there is no tool named {name}; {suggestion(str(name), self._tools, 'tools')}")
        return self._tools[name]

    def list_tools(self) -> list[AnyTool]:
        """List the tools, in the order of registration."""
        return list(self._tools.values())

    def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> Any:
        """Validate, run, and return the function's own object. An async function is run to its end.

        Raises `KeyError` or `ToolValidationError` before the function runs, and whatever the function raises.
        """
        tool = self.get(name)
        binding, limits = binding_of(tool), Limits()
        try:
            received = read(arguments, binding, limits, "none")
            valid = accept(check_schema(received, binding, limits, "none"), name, binding)
        except Refusal as refusal:
            raise ToolValidationError(name, refusal.problems) from None
        self._runner.notice_fork()
        call = Call(os.urandom(8).hex(), name, read_only=tool.read_only, idempotent=tool.idempotent)
        call._arguments = valid
        run = (tool, valid.keywords(watched=bool(binding.injected)), call, self._services, self._runner, _unchanged)
        return _run_to_end(ainvoke(*run)) if binding.is_async else invoke(*run)


def _unchanged(value: object, call: Call) -> object:
    return value


def _run_to_end(work: Coroutine[Any, Any, Any]) -> Any:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from toolhost._execution.background import running_loop

    if running_loop() is None:
        return asyncio.run(work)
    with ThreadPoolExecutor(1) as thread:  # This thread's loop is taken, as in a notebook.
        return thread.submit(asyncio.run, work).result()
