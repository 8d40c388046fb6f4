"""The calls of one reply: read-only neighbours run side by side, and the others in order."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import TYPE_CHECKING

from toolhost._execution.blocking import run_side_by_side
from toolhost._execution.runner import GRACE_SECONDS
from toolhost._gate.dispatch import Dispatch
from toolhost._results.result import Result

if TYPE_CHECKING:
    from toolhost.formats import Reply, ToolCall

OnResult = Callable[["ToolCall", Result], object]


class Batch:
    """However `run` ends, each call has a result and an audit line."""

    def __init__(
        self,
        reply: "Reply",
        make: Callable[["ToolCall"], Dispatch],
        on_result: OnResult | None,
    ) -> None:
        self._calls = {make(call): call for call in reply.calls}
        self._refusal = reply._refusal
        self._on_result = on_result
        self._listener_error: Exception | None = None

    async def run(self, *, blocking: bool) -> list[Result]:
        """Run every call, and give the results in the reply's order."""
        try:
            for group in self._groups():
                if len(group) == 1:
                    await self._run_one(group[0])
                elif blocking:
                    run_side_by_side([self._run_one(dispatch) for dispatch in group])
                else:
                    await self._run_as_tasks(group)
        except BaseException as interruption:
            await self._cancel_the_rest(tell_hooks=not isinstance(interruption, GeneratorExit))
            raise
        if self._listener_error:
            raise self._listener_error
        return [dispatch.result for dispatch in self._calls if dispatch.result]

    def _groups(self) -> Iterator[list[Dispatch]]:
        for together, neighbours in groupby(self._calls, _changes_nothing):
            if together and not self._refusal():
                yield list(neighbours)
            else:
                yield from ([dispatch] for dispatch in neighbours)

    async def _run_as_tasks(self, group: list[Dispatch]) -> None:
        import asyncio

        async with asyncio.TaskGroup() as tasks:
            for dispatch in group:
                tasks.create_task(self._run_one(dispatch))

    async def _run_one(self, dispatch: Dispatch) -> None:
        try:
            await dispatch.run(self._refusal(self._calls[dispatch]))
        finally:
            self._report(dispatch)

    async def _cancel_the_rest(self, *, tell_hooks: bool) -> None:
        left_over = [dispatch for dispatch in self._calls if dispatch.result is None]
        for dispatch in left_over:
            dispatch.cancel()
        for dispatch in left_over:
            self._report(dispatch)
        if not tell_hooks:
            return
        wait_until = time.monotonic() + GRACE_SECONDS
        for dispatch in left_over:
            with suppress(BaseException):  # The first interruption is about to be raised again.
                await dispatch.tell_hooks(wait_until)

    def _report(self, dispatch: Dispatch) -> None:
        try:
            if self._on_result and dispatch.result:
                self._on_result(self._calls[dispatch], dispatch.result)
        except Exception as error:  # It is raised at the end, once every call has its result and its line.
            self._listener_error = self._listener_error or error


def _changes_nothing(dispatch: Dispatch) -> bool:
    info = dispatch.gate.catalog.allowed.get(dispatch.call.tool)
    return info is None or info.tool.read_only
