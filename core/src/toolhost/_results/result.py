"""What a call gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from toolhost._base.json_data import copied
from toolhost._results.attachment import Attachment
from toolhost._results.encoding import compact_json, to_plain
from toolhost._results.ordinary import ordinary_json

_SCALARS = frozenset({str, int, float, bool, type(None)})


@dataclass(frozen=True, slots=True)
class CallError:
    """Why a call failed: a stable `code`, and a `message` written for the model."""

    code: str
    message: str


class _ValueOnDemand:
    """Reads a result's `value` from its JSON at the first use, since many callers need only its `text`."""

    __slots__ = ("_json",)
    _json: str

    if not TYPE_CHECKING:  # A type checker would take any name for an attribute.

        def __getattr__(self, name):
            if name == "value":
                self.value = from_json(self._json)
            return object.__getattribute__(self, name)


@dataclass(slots=True)
class Result(_ValueOnDemand):
    """The end of a call. `text` is what a model is sent; `value` is the whole result as plain JSON data.

    `meta` is JSON data for plugins and programs. A model never sees it.
    """

    text: str
    value: Any = None
    error: CallError | None = None
    attachments: tuple[Attachment, ...] = ()
    call_id: str = ""
    meta: dict[str, Any] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        """Whether the call has a value, and no error."""
        return self.error is None

    def with_value(self, value: object) -> "Result":
        """Copy the result with another value, and the text to match. A failure has no value, and stays as it is.

        An attachment stays only while the value still holds its summary.
        """
        if self.error:
            return replace(self, meta=dict(self.meta))
        new = encode(value)
        kept = [old for old in self.attachments if old not in new.attachments]
        kept = [old for old in kept if compact_json(old.summary()) in new.text]
        return Result(new.text, new.value, None, (*kept, *new.attachments), self.call_id, dict(self.meta))

    @classmethod
    def success(cls, value: object) -> "Result":
        """Make the result of a tool that returned `value`."""
        return encode(value)

    @classmethod
    def failure(cls, code: str, message: str) -> "Result":
        """Make the result of a call that failed."""
        message = to_plain(message, [])
        return cls(compact_json({"error": {"code": code, "message": message}}), error=CallError(code, message))


def encode(value: object, remaining: Callable[[], float] | None = None) -> Result:
    """Turn what a tool returned into a result. Raises if some part of it has no JSON form.

    `remaining` gives the seconds that the call has left.
    """
    if type(value) not in _SCALARS and (text := ordinary_json(value)):
        return result_from_text(text)
    attachments: list[Attachment] = []
    plain = to_plain(value, attachments, remaining)
    return Result(compact_json(plain), plain, None, tuple(attachments))


def result_from_text(text: str, attachments: tuple[Attachment, ...] = ()) -> Result:
    """Make a success whose value is read from its JSON text at the first use."""
    result = Result(text, None, None, attachments)
    result._json = text  # type: ignore[misc]  # mypy overlooks the base's slot.
    del result.value
    return result


def unread_json(result: Result) -> str | None:
    """Give the JSON of a result's value, if nothing has read or set that value yet."""
    try:
        object.__getattribute__(result, "value")
    except AttributeError:
        return result._json
    return None


def copy_of_result(result: Result) -> Result:
    """Copy a result, so that nothing that is done to the copy changes it."""
    if text := unread_json(result):
        copy = result_from_text(text, result.attachments)
        copy.text = result.text
    else:
        copy = Result(result.text, copied(result.value), result.error, result.attachments)
    copy.call_id, copy.meta = result.call_id, copied(result.meta)
    return copy
