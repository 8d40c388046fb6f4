"""Redaction on a call's path. It stands both inside and outside the other plugins' wrappers."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar

from toolhost import Call, ConfigError, Result, hookimpl
from toolhost_policy.notes import UNMASKED
from toolhost_policy.redacting.masking import Masker
from toolhost_policy.redacting.patterns import Finder, finder
from toolhost_policy.settings import RedactSettings

_MAX_CHARS_ON_THE_LOOP = 10_000
_Contents = tuple[str | bytes, ...]
_CLEAN_TEXTS: ContextVar[set[_Contents]] = ContextVar("toolhost_policy_clean_texts")
"""The texts of this call's results that are already masked. Most pass from the inner wrapper to the outer unchanged."""


class Redaction:
    """All the redactions, and the hooks that apply them."""

    def __init__(self, entries: Sequence[RedactSettings]) -> None:
        self._entries = [(entry, _finders(entry)) for entry in entries]

    @hookimpl(specname="toolhost_wrap_call", tryfirst=True)
    async def outermost(self, call: Call, proceed: Callable[[], Awaitable[Result]]) -> Result:
        """Mask what other wrappers answer, such as a result that was cached before the redaction was set."""
        _CLEAN_TEXTS.set(set())
        return await self._masked(call, await proceed())

    @hookimpl(specname="toolhost_wrap_call", trylast=True)
    async def innermost(self, call: Call, proceed: Callable[[], Awaitable[Result]]) -> Result:
        """Mask the tool's own result, before other wrappers can store it."""
        result = await proceed()
        masked = await self._masked(call, result)
        if call.is_lookup and masked is not result and (unmasked := UNMASKED.get()) is not None:
            unmasked[call.id] = result
        return masked

    @hookimpl(specname="toolhost_mask_text")
    def progress_or_traceback(self, call: Call, text: str) -> str:
        """Mask a text that may quote what the tool has read."""
        masker = self._masker(call)
        return masker.text(text) if masker else text

    @hookimpl(specname="toolhost_screen_result")
    def stored_or_late(self, call: Call, result: Result) -> Result:
        """Mask a stored result, which may be older than the redaction, and a late one before it is stored."""
        masker = self._masker(call)
        if masker is None:
            return result
        result.meta["screened"] = True
        return _logged(call, result, masker.result(result))

    async def _masked(self, call: Call, result: Result) -> Result:
        masker, clean_texts = self._masker(call), _CLEAN_TEXTS.get(set())
        if masker is None:
            return result
        result.meta["screened"] = True  # Whoever has more of this result than its value must not pass that on.
        contents = _contents(result)
        if contents in clean_texts:
            return result
        if sum(map(len, contents)) > _MAX_CHARS_ON_THE_LOOP:
            masked = await asyncio.to_thread(masker.result, result)
        else:
            masked = masker.result(result)
        clean_texts.add(_contents(masked))
        return _logged(call, result, masked)

    def _masker(self, call: Call) -> Masker | None:
        covering = [(entry, finders) for entry, finders in self._entries if entry.covers(call.names, call.plugin)]
        if not covering:
            return None
        return Masker(
            [key for entry, _ in covering for key in entry.keys], [find for _, finders in covering for find in finders]
        )


def _contents(result: Result) -> _Contents:
    return result.text, *(file.data for file in result.attachments)


def _logged(call: Call, result: Result, masked: Result) -> Result:
    if _contents(masked) != _contents(result):
        call.add_log_fields(redacted=True)
    return masked


def _finders(entry: RedactSettings) -> list[Finder]:
    if not entry.keys and not entry.patterns:
        raise ConfigError(f"{entry.name} masks nothing; give it keys or patterns")
    try:
        return [finder(pattern) for pattern in entry.patterns]
    except ConfigError as error:
        raise ConfigError(f"{entry.name}: {error}") from None
