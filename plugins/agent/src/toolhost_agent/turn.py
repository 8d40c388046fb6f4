"""One reply's calls, and what has come of each so far."""

from dataclasses import dataclass, field

from toolhost import Result
from toolhost.formats import Reply, ToolCall
from toolhost_agent.checked_call import CheckedCall
from toolhost_agent.models.base import Json

_INTERRUPTED = "the run was interrupted, so this call may or may not have run"
REPEAT = Result("This call was made before, so it did not run again. Its result is above.")


@dataclass
class Turn:
    """`keys` has the idempotency key of each call's batch, `results` how each ended, and `checked` what each means.

    They go by the call's id. `repeats` are the writes that were made before, and don't run.
    """

    reply: Reply
    keys: dict[str, str]
    results: dict[str, Result] = field(default_factory=dict)
    repeats: list[ToolCall] = field(default_factory=list)
    checked: dict[str, CheckedCall] = field(default_factory=dict)

    @classmethod
    def of(cls, reply: Reply, key: str, calls: list[CheckedCall], repeats: list[CheckedCall]) -> "Turn":
        """Give a new reply's calls their keys.

        The gate tells equal calls apart by counting them within a batch. If the second of two waited, and was repeated
        alone, it would be taken for the first. So a tool that changes things is called once in a batch.
        """
        keys, batch, called = {}, 1, set[str]()
        for each in calls:
            if each.is_write:
                if each.tool in called:
                    batch, called = batch + 1, set()
                called.add(each.tool)
            keys[each.call.id] = f"{key}:{batch}"
        return cls(reply, keys, repeats=[each.call for each in repeats], checked={each.call.id: each for each in calls})

    def batches(self) -> list[list[ToolCall]]:
        """Group the calls to make now: all of a new reply's, and of a resumed one's only those that waited."""
        if self.results:
            return [[call] for call in self.waiting]
        batches: dict[str, list[ToolCall]] = {}
        for call in self.reply.calls:
            if call not in self.repeats:
                batches.setdefault(self.keys[call.id], []).append(call)
        return list(batches.values())

    @property
    def waiting(self) -> list[ToolCall]:
        """The calls that wait for a person."""
        return [call for call in self.reply.calls if self.ticket(call)]

    def ticket(self, call: ToolCall) -> str | None:
        """Give the ticket that a call waits under, if it does."""
        result = self.results.get(call.id)
        is_pending = result and result.error and result.error.code == "approval_pending"
        return result.meta.get("approval") if result and is_pending else None

    @property
    def tickets(self) -> list[str]:
        """The tickets that are waited for. Equal calls may share one."""
        return list(dict.fromkeys(filter(None, map(self.ticket, self.reply.calls))))

    def result(self, call: ToolCall) -> Result:
        """Give a call's result. Even after Ctrl-C or a crash, each call in the history needs one."""
        if call in self.repeats:
            return REPEAT
        return self.results.get(call.id) or Result.failure("cancelled", _INTERRUPTED)

    def messages(self) -> list[Json]:
        """Write the reply and its results for the history."""
        return self.reply.with_results([self.result(call) for call in self.reply.calls])
