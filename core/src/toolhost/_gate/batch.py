"""The calls of one reply: read-only neighbours run side by side, and the others in order."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from toolhost._errors import Refusal
from toolhost._gate.passage import Passage
from toolhost._results import Result

if TYPE_CHECKING:
    from toolhost.formats import Reply, ToolCall

OnResult = Callable[["ToolCall", Result], object]


class Batch:
    """Leaving its `with` settles as cancelled the calls that an interruption left over."""

    def __init__(self, reply: "Reply", make: Callable[["ToolCall"], Passage], on_result: OnResult | None) -> None:
        self._calls = {make(call): call for call in reply.calls}
        self._cut_off = reply.cut_off
        self._on_result = on_result
        self._listener_error: Exception | None = None

    def __enter__(self) -> "Batch":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        left_over = [passage for passage in self._calls if not passage.logged]
        for passage in left_over:
            with passage:
                passage.refuse(Refusal("cancelled", f"{passage.call.tool} was cancelled before it ran"))
        for passage in left_over:
            self._report(passage)
        if self._listener_error and error is None:
            raise self._listener_error

    @property
    def results(self) -> list[Result]:
        """One result for each call, in the reply's order."""
        return [passage.result for passage in self._calls]

    def run(self) -> None:
        """Run every call, blocking."""
        for group in self._groups():
            running = []
            for passage in group:
                try:
                    passage.begin()
                    running.append(passage)
                except Exception as error:
                    passage.settle(error)
                    self._report(passage)
            for passage in sorted(running, key=lambda passage: passage.call.deadline):
                try:
                    with passage:
                        passage.wait()
                finally:
                    self._report(passage)

    async def arun(self) -> None:
        """Run every call, without blocking the loop."""
        import asyncio

        async def run_one(passage: Passage) -> None:
            try:
                with passage:
                    await passage.arun(asyncio.get_running_loop())
            finally:
                self._report(passage)

        for group in self._groups():
            async with asyncio.TaskGroup() as tasks:
                for passage in group:
                    tasks.create_task(run_one(passage))

    def _groups(self) -> Iterator[list[Passage]]:
        if self._cut_off:
            for passage in self._calls:
                with passage:
                    passage.refuse(Refusal("cut_off", "the reply was cut off, so this call did not run; send it again"))
                self._report(passage)
            return
        for together, neighbours in groupby(self._calls, _changes_nothing):
            group = list(neighbours)
            yield from [group] if together else ([passage] for passage in group)

    def _report(self, passage: Passage) -> None:
        try:
            if self._on_result:
                self._on_result(self._calls[passage], passage.result)
        except Exception as error:  # raised at the end, once every call has its result and its line
            self._listener_error = self._listener_error or error


def _changes_nothing(passage: Passage) -> bool:
    entry = passage.view.allowed.get(passage.call.tool)
    return entry is None or entry.tool.read_only
