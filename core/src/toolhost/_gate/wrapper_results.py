"""Checking what a wrapper answers."""

import inspect
import re
from collections.abc import Collection
from contextlib import suppress

from pydantic_core import from_json

from toolhost._base.json_data import json_object
from toolhost._results.attachment import Attachment
from toolhost._results.encoding import capped, compact_json
from toolhost._results.result import Result, result_from_text, unread_json

_CODE = re.compile(r"(?!ok$)\w{1,40}", re.ASCII)


class BadResult(Exception):
    """A wrapper answered with something that is no sound result."""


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
        copy = _copy_of_value(result)
    else:
        raise BadResult("a result's attachments must be Attachments")
    if result.text != copy.text and result.text not in given_texts and not _says_the_same(result.text, copy, max_chars):
        raise BadResult("the result's text and value disagree; change both with result.with_value(...)")
    copy.meta = {} if result.meta == {} else json_object(result.meta, "a result's meta", BadResult)
    return copy


def _copy_of_value(result: Result) -> Result:
    """Copy a successful result's value and attachments, with the text to match."""
    with suppress(TypeError, ValueError):
        # This is the common case, and far quicker than the encoder.
        if (unread_json(result) or _strict_json(result.value)) == result.text:
            return result_from_text(result.text, tuple(result.attachments))
    return result.with_value(result.value)


def _strict_json(value: object) -> str:
    text = compact_json(value)
    from_json(text, allow_inf_nan=False)
    return text


def _says_the_same(text: str, result: Result, max_chars: int) -> bool:
    """A stored result may have other spacing, or have been capped."""
    with suppress(ValueError):
        return text == capped(result.text, max_chars) or from_json(text) == from_json(result.text)
    return False
