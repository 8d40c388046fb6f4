"""One run of code that is not the gate's: a hook, an approver, the wrappers, or the tool."""

from collections.abc import Callable, Generator
from contextvars import Context
from typing import TYPE_CHECKING, Any, Literal

from toolhost._tools.call import Call

if TYPE_CHECKING:
    from toolhost._execution.quota import Quota

Place = Literal["caller", "thread", "task"]


class NoAnswer(Exception):
    """A job gave no answer. The message says why, in words that a model may read."""

    error: BaseException | None = None


class Crashed(NoAnswer):
    """The job raised `error`."""

    error: BaseException

    def __init__(self, error: BaseException) -> None:
        super().__init__("the log has the details")
        self.error = error


class Overdue(NoAnswer):
    """Its deadline passed."""


class Cancelled(NoAnswer):
    """Something other than its deadline stopped it, as the end of its event loop does."""


class Busy(NoAnswer):
    """It never started, for want of a thread."""


class Job:
    """Awaiting it has the supervisor do `work()` in its `place`, and gives the answer or raises `NoAnswer`.

    The deadline is that of `call`, so the work can move it. `on_start` runs just before the work, and may raise.
    While the work can be interrupted, `stop` does that. A job that only `watches` a call goes on until its deadline
    even if the caller gives up.
    """

    __slots__ = ("began", "call", "context", "on_start", "place", "quota", "stop", "watches", "work")

    def __init__(self, place: Place, work: Callable[[], Any], call: Call, context: Context, quota: "Quota") -> None:
        self.place = place
        self.work = work
        self.call = call
        self.context = context
        self.quota = quota
        self.on_start: Callable[[], object] | None = None
        self.stop: Callable[[], object] | None = None
        self.watches = False
        self.began: float | None = None

    def __await__(self) -> Generator["Job", Any, Any]:
        return (yield self)

    @property
    def deadline(self) -> float:
        """When its time is up, on the monotonic clock."""
        return 0 if self.call.cancelled else self.call.deadline

    def give_up(self) -> bool:
        """From any thread: see to it that the work never starts, or interrupt it. Say whether it was interrupted."""
        self.call.cancelled = True
        self.quota.abandon(self)
        stop = self.stop
        if stop:
            stop()
        return stop is not None
