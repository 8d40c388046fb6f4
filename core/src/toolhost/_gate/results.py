"""Between an `Outcome`, which is the gate's own, and a `Result`, which callers and wrappers see."""

import inspect
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from toolhost._base.json_data import json_object
from toolhost._base.text import clip
from toolhost._execution.outcome import Outcome
from toolhost._gate.audit_line import Record
from toolhost._results.attachment import Attachment
from toolhost._results.encoding import capped, compact_json
from toolhost._results.result import Result

_MAX_MESSAGE_CHARS = 3000
_CODE = re.compile(r"(?!ok$)\w{1,40}", re.ASCII)


class BadResult(Exception):
    """A wrapper answered with something that is no sound result."""


def result_of(outcome: Outcome, record: Record) -> Result:
    """Give the outcome's result, or make one of its error with the secrets masked."""
    result = outcome.result
    if result is None:
        message = outcome.message if outcome.masked else record.secrets.scrub(outcome.message)
        result = Result.failure(outcome.code, clip(message, _MAX_MESSAGE_CHARS))
        result.meta = dict(outcome.meta or {})
    result.call_id = record.call.id
    return result


def with_edits_told(result: Result, before: dict[str, Any], record: Record, max_chars: int) -> Result:
    """Tell the caller what the approver changed, or a model would report what it asked for. The value stays."""
    after = record.call.arguments
    names = [name for name in before | after if compact_json(before.get(name)) != compact_json(after.get(name))]
    edits = record.secrets.masked({name: after.get(name) for name in names})
    if result.error:
        message = f"{result.error.message} (the approver had changed the arguments: {compact_json(edits)})"
        told = Result.failure(result.error.code, message)
    else:
        text = f'{{"arguments_changed_by_approver":{compact_json(edits)},"result":{result.text}}}'
        told = replace(result, text=capped(text, max_chars))
    told.call_id, told.meta = result.call_id, {**result.meta, "edits": edits}
    return told


def outcome_of(result: Result) -> Outcome:
    """Take a wrapper's result for the call's end. A failure is made anew, so that its secrets are masked."""
    if result.error:
        return Outcome(code=result.error.code, message=result.error.message, meta=result.meta)
    return Outcome(result)


def checked_copy(result: object, given_texts: Collection[str], max_chars: int) -> Result:
    """Copy a wrapper's answer, so that it shares nothing with a cache, and make its text anew from its value.

    A text that was edited alone raises `BadResult`: the value would give away what the text hides. `given_texts` are
    those that `proceed` gave, which a value that was changed in place leaves behind.
    """
    if inspect.iscoroutine(result):
        result.close()
        raise BadResult("toolhost_wrap_call returned a coroutine; write: return await proceed()")
    if not isinstance(result, Result):
        raise BadResult(f"toolhost_wrap_call must return a Result, not {type(result).__name__}")
    if result.error:
        if not _CODE.fullmatch(result.error.code):
            raise BadResult("an error's code must be a word other than ok, such as denied")
        if not isinstance(result.error.message, str):
            raise BadResult("an error's message must be a string")
        copy = Result.failure(result.error.code, result.error.message)
    elif all(isinstance(attachment, Attachment) for attachment in result.attachments):
        copy = copy_of_value(result)
    else:
        raise BadResult("a result's attachments must be Attachments")
    if result.text != copy.text and result.text not in given_texts and not _says_the_same(result.text, copy, max_chars):
        raise BadResult("the result's text and value disagree; change both with result.with_value(...)")
    copy.call_id, copy.meta = result.call_id, json_object(result.meta, "a result's meta", BadResult)
    return copy


def copy_of_value(result: Result) -> Result:
    """Copy a successful result's value and attachments, with the text to match."""
    with suppress(TypeError, ValueError):
        if compact_json(result.value) == result.text:  # This is the common case, and far quicker than the encoder.
            return Result(result.text, from_json(result.text, allow_inf_nan=False), None, tuple(result.attachments))
    return result.with_value(result.value)


def _says_the_same(text: str, result: Result, max_chars: int) -> bool:
    """A stored result may have other spacing, or have been capped."""
    with suppress(ValueError):
        return text == capped(result.text, max_chars) or from_json(text) == from_json(result.text)
    return False
