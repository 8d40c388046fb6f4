"""What an agent's runs share: the messages so far, and the name that rules and the log know them by."""

from toolhost.plumbing import UNKNOWN_SESSION
from toolhost_agent.models.base import Json
from toolhost_agent.run import Run
from toolhost_agent.saving.record import Progress


class Session:
    """A conversation is one session, since the model still has what its earlier runs have read.

    Its `id` is that of its first run. Once `messages` is emptied, the next run begins another. If they come from
    elsewhere, so may calls that this session lacks, and its `id` says so.
    """

    def __init__(self) -> None:
        self.messages: list[Json] = []
        self.id: str | None = None
        self._first_run: Run | None = None
        self._own: list[Json] = []  # The messages as this session last had them.

    def begin(self, run: Run, question: str | None, *, may_overlap: bool) -> list[Json]:
        """Give a new run its messages. One that may overlap others has a copy, and adds its part when it ends."""
        first = self._first_run
        if self.messages and set(map(id, self._own)).isdisjoint(map(id, self.messages)):
            self._first_run, self.id = run, UNKNOWN_SESSION + run.id
        elif first is None or not (self.messages or (may_overlap and first.answer is None)):
            self._first_run, self.id = run, run.id
        messages = list(self.messages) if may_overlap else self.messages
        messages.append({"role": "user", "content": question})
        self._own = list(self.messages)
        return messages

    def adopt(self, saved: Progress) -> None:
        """Become the conversation of a saved run."""
        self._first_run, self.id = saved.run, saved.session or saved.run.id
        self.messages, self._own = list(saved.messages), list(saved.messages)

    def end(self, progress: Progress, known: int, *, overflowed: bool) -> None:
        """Keep what a run added after its first `known` messages, with a result for every call, however it ended."""
        run, messages = progress.run, progress.messages
        messages += progress.turn.messages() if progress.turn else []
        run.messages = list(messages)
        if overflowed or (not run.calls and run.answer is None):
            del messages[known:]  # A chat can then go on after a question or a result that was too long.
        if messages is not self.messages:
            self.messages += messages[known:]
        self._own = list(self.messages)
