"""Audit events, rendered by structlog as JSON lines."""

from datetime import UTC, datetime
from typing import Any

from toolhost._audit.file import LogFile
from toolhost._base.text import safe_text
from toolhost._results.encoding import compact_json

FORMAT_VERSION = 1


class AuditLog:
    """One host's log. It leaves structlog's global configuration alone, and is not affected by it."""

    def __init__(self, file: LogFile) -> None:
        self.file = file
        self._logger: Any = None  # Before Python 3.12, a cached_property would hold a lock that a fork can inherit.

    def prepare(self) -> None:
        """Import structlog now, so that no slow step lies between a tool's end and its line."""
        if self._logger is None:
            import structlog

            self._logger = structlog.BoundLoggerBase(self.file, processors=[_render], context={})

    def write(self, event: str, fields: dict[str, Any]) -> bool:
        """Write one line, and say whether it reached the log."""
        if self._logger is None:
            self.prepare()
        line = {"v": FORMAT_VERSION, "timestamp": datetime.now(UTC), "event": event, **fields}
        (text,), _ = self._logger._process_event("msg", None, {"line": line})
        return self.file.msg(text)


def _render(logger: Any, method: str, entry: Any) -> str:
    """This is the one processor. structlog's own are slower, and escape no invisible text or else all but ASCII."""
    text = compact_json(entry["line"])
    # JSON has escaped every control character of ASCII but one.
    return text if text.isascii() and "\x7f" not in text else safe_text(text)
