"""The calls that a run has made, by which a repeat is known, and the writes that it has not managed to make."""

from collections import Counter
from dataclasses import dataclass, field

from toolhost import Result
from toolhost_agent.checked_call import CheckedCall
from toolhost_agent.models.base import Json

_INVALID = ("invalid_arguments", "unknown_tool")
_UNREADABLE = "a tool"


def is_invalid(result: Result) -> bool:
    """Say whether the gate refused a call for the way that it was written."""
    return result.error is not None and result.error.code in _INVALID


@dataclass
class MadeCalls:
    """Plain data, since it is saved with the run. That is encrypted, so no secret can be guessed from a fingerprint.

    Attributes:
        calls: The `fingerprint` of each call. One that is `final` is a write, and never runs again. Any other is
            `outdated` once a write has followed it, and may then run again.
        unmade: How many calls of each tool that changes things were written as text or invalid, and not made since.
    """

    calls: list[Json] = field(default_factory=list)
    unmade: dict[str, int] = field(default_factory=dict)

    def are_repeats(self, calls: list[CheckedCall]) -> bool:
        """Say whether making some calls could bring nothing new, or only make a write again beside its old reads."""
        found = [made for call in calls if (made := self._find(call))]
        if not calls or len(found) < len(calls):
            return False
        return any(made["final"] for made in found) or not any(made["outdated"] for made in found)

    def repeated_writes(self, calls: list[CheckedCall]) -> list[CheckedCall]:
        """Pick the calls that must not run again."""
        return [call for call in calls if (made := self._find(call)) and made["final"]]

    def add(self, calls: list[CheckedCall]) -> None:
        """Note calls before they run, since one that is interrupted may have run."""
        new = [{"fingerprint": call.fingerprint, "final": call.is_write, "outdated": False} for call in calls]
        self.calls += new
        if any(made["final"] for made in new):
            for made in self.calls:
                made["outdated"] = not made["final"]

    def note(self, call: CheckedCall, result: Result) -> None:
        """Take in how a call ended. One that never began is forgotten, and a write that failed may be mended."""
        code = result.error.code if result.error else None
        made = self._find(call) if code else None
        if made and (is_invalid(result) or code == "busy"):
            self.calls.remove(made)
        elif made and code == "tool_error" and not result.meta.get("outcome_unknown"):
            made["final"] = False
        if not is_invalid(result) and code != "approval_pending":
            tried = Counter([call.tool, _UNREADABLE])
            self.unmade = dict(Counter(self.unmade) - tried)

    def note_failed(self, calls: list[CheckedCall]) -> None:
        """Note calls that were written as text or invalid. An empty list stands for a text that could not be read."""
        writes = [call for call in calls if call.is_write and not self._find(call)]
        failed = Counter(call.tool for call in writes) if calls else Counter([_UNREADABLE])
        self.unmade = dict(Counter(self.unmade) | failed)

    def warnings(self) -> list[str]:
        """Warn of what an answer may claim, though it was never done."""
        return [f"the model tried to call {name}, and that call did not run" for name in self.unmade]

    def _find(self, call: CheckedCall) -> Json | None:
        return next((made for made in reversed(self.calls) if made["fingerprint"] == call.fingerprint), None)
