"""An approver's changes to a call's arguments.

The approver edits what the function would get. What it left alone is put back as the caller sent it, so that the call
gains no default and no value is converted twice.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from toolhost._base.answers import Approved
from toolhost._base.errors import Refusal
from toolhost._gate.admit import validate
from toolhost._gate.record import Record
from toolhost._secrets.secrets import MASK
from toolhost._tools.arguments import Arguments
from toolhost._tools.call import Call
from toolhost._tools.tool import binding_of


def edit_in(approved: Approved, call: Call, copies_read: list[dict[str, Any]]) -> object | None:
    """Give the arguments that the approver meant, or None if it changed nothing.

    `copies_read` are those that it took from `call.arguments`.
    """
    if approved.arguments is None:
        return None
    shown = call.arguments
    meant: object = _unmasked(approved.arguments, call.masked_arguments, shown)
    if not _same_json(meant, shown):
        return meant
    if not all(_same_json(copy, shown) for copy in copies_read):
        raise Refusal(
            "not_approved",
            f"{call.tool} did not run: the approver changed one copy of call.arguments, and approved another; "
            "it must answer Approved(arguments={**call.arguments, ...})",
        )
    return None


def admit_edit(record: Record, arguments: Arguments, edit: object) -> Arguments:
    """Make an edit the call's arguments, or raise a `Refusal`."""
    edited, unedited = _as_sent(edit, arguments.as_json(), arguments.sent)
    if unedited != arguments.sent and not _means_the_same(unedited, arguments, record):
        problem = "the tool converts the rest of that argument, which would then be converted twice; deny it instead"
        raise Refusal("not_approved", f"{record.call.tool} did not run with the approver's change, since {problem}")
    record.original, record.received, record.given, record.call._arguments = record.received, None, edited, None
    try:
        return record.context.run(validate, record)
    except Refusal as refusal:
        problems = "the approver changed the arguments, and they are refused", *refusal.problems
        raise Refusal(refusal.code, *problems) from None


def _as_sent(edited: Any, shown: Any, sent: Any) -> tuple[Any, Any]:
    """Give the edit in the caller's terms, and what the same steps make of no edit at all."""
    if _same_json(edited, shown):
        return sent, sent
    if (
        isinstance(edited, Mapping)
        and isinstance(shown, dict)
        and isinstance(sent, dict)
        and sent.keys() <= shown.keys()
    ):
        changed, unchanged = {}, dict(sent)
        for key, item in edited.items():
            if key in sent:
                changed[key], unchanged[key] = _as_sent(item, shown[key], sent[key])
            elif key not in shown or not _same_json(item, shown[key]):
                changed[key] = item
        return changed, unchanged
    if isinstance(edited, list) and _only_gained_defaults(shown, sent) and isinstance(shown, list):
        if len(edited) == len(shown):
            pairs = [_as_sent(*items) for items in zip(edited, shown, sent, strict=True)]
            return [changed for changed, _ in pairs], [unchanged for _, unchanged in pairs]
        return [sent[shown.index(item)] if item in shown else item for item in edited], sent
    # Its parts can't be matched with those that were sent, so it goes as the approver gave it.
    return edited, shown if isinstance(shown, dict | list) else sent


def _only_gained_defaults(shown: Any, sent: Any) -> bool:
    if isinstance(shown, dict) and isinstance(sent, dict):
        return all(key in shown and _only_gained_defaults(shown[key], item) for key, item in sent.items())
    if isinstance(shown, list) and isinstance(sent, list):
        return len(shown) == len(sent) and all(map(_only_gained_defaults, shown, sent))
    return bool(shown == sent)


def _means_the_same(data: dict[str, Any], arguments: Arguments, record: Record) -> bool:
    with suppress(Refusal):
        again = record.context.run(Arguments, record.call.tool, binding_of(record.info.tool), data, record.secrets)
        return again.fingerprint() == arguments.fingerprint()
    return False


def _unmasked(given: Any, masked: Any, real: Any) -> Any:
    """Put back the secrets that a review screen returned as it showed them, so that no tool is given the mask."""
    if real in (masked, given):
        return given
    if given == masked and not isinstance(given, Mapping | list):
        return real
    if isinstance(given, Mapping) and isinstance(masked, dict) and isinstance(real, dict):
        return {key: _unmasked(item, masked.get(key), real.get(key)) for key, item in given.items()}
    if isinstance(given, list) and isinstance(masked, list) and len(given) == len(masked):
        return [_unmasked(*items) for items in zip(given, masked, real, strict=True)]
    if MASK in str(given):
        raise Refusal("not_approved", "the approver changed a value that has a masked part; it must give all of it")
    return given


def _same_json(one: object, other: object) -> bool:
    """Compare as text, since to Python `1` and `True` are equal. To JSON, `1` and `1.0` are."""
    try:
        return _spelt(one) == _spelt(other)
    except (TypeError, ValueError, RecursionError):
        return False


def _spelt(data: object) -> str:
    return json.dumps(json.loads(json.dumps(data), parse_float=_whole_as_int), sort_keys=True)


def _whole_as_int(literal: str) -> float:
    number = float(literal)
    return int(number) if number.is_integer() else number
