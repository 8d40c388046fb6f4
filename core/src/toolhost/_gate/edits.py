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
from toolhost._base.json_data import with_whole_numbers
from toolhost._gate.admit import validate
from toolhost._gate.record import Record
from toolhost._secrets.secrets import MASK
from toolhost._tools.arguments import Arguments
from toolhost._tools.call import Call
from toolhost._validation.validator import Verdict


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
    shown = arguments.as_json()
    record.given = _as_sent(edit, shown, arguments.own)
    record.original, record.received, record.call._arguments = record.received, None, None
    try:
        edited = record.context.run(validate, record)
    except Refusal as refusal:
        problems = "the approver changed the arguments, and they are refused", *refusal.problems
        raise Refusal(refusal.code, *problems) from None
    got = edited.as_json()
    # Tidying a value, as of "a/" to "a", is harmless. Turning 400 into 40000 is not, and would happen again.
    if not _agrees(edit, got, edited.sent) and not _is_kept(got, _as_sent(got, shown, arguments.sent), record):
        problem = "the tool would convert the changed value once more; deny the call instead"
        raise Refusal("not_approved", f"{record.call.tool} did not run with the approver's change, since {problem}")
    return edited


def _as_sent(edited: Any, shown: Any, sent: Any) -> Any:
    """Give an edit in the caller's terms. A part that can't be matched with one that was sent stays as it is."""
    if _same_json(edited, shown):
        return sent
    if isinstance(edited, Mapping) and isinstance(shown, dict) and isinstance(sent, dict):
        if not sent.keys() <= shown.keys():
            return edited
        defaults = {key for key in shown.keys() - sent.keys() if _same_json(edited.get(key), shown[key])}
        return {
            key: _as_sent(item, shown[key], sent[key]) if key in sent else item
            for key, item in edited.items()
            if key not in defaults
        }
    if isinstance(edited, list) and isinstance(shown, list) and isinstance(sent, list) and len(shown) == len(sent):
        if not shown or all(item in sent for item in shown):  # At most their order differs, as in a set.
            return edited
        places = [_most_alike(item, place, shown) for place, item in enumerate(edited)]
        return [_as_sent(item, shown[place], sent[place]) for item, place in zip(edited, places, strict=True)]
    return edited


def _most_alike(item: Any, place: int, shown: list[Any]) -> int:
    """Find the place of the item that an edited one was made from. Of two as good, the nearer wins."""
    if place < len(shown) and item == shown[place]:
        return place

    def likeness(other: int) -> tuple[bool, int, int]:
        old = shown[other]
        are_objects = isinstance(item, Mapping) and isinstance(old, dict)
        equal_fields = sum(old.get(key) == value for key, value in item.items()) if are_objects else 0
        return item == old, equal_fields, -abs(other - place)

    return max(range(len(shown)), key=likeness)


def _agrees(meant: Any, got: Any, given: Any) -> bool:
    """Say whether the function gets what was meant, in all the parts that were given."""
    if isinstance(meant, Mapping) and isinstance(got, dict) and isinstance(given, dict):
        return all(_agrees(meant[key], got.get(key), item) for key, item in given.items() if key in meant)
    if all(isinstance(each, list) for each in (meant, got, given)) and len(meant) == len(got) == len(given):
        return all(map(_agrees, meant, got, given))
    return _same_json(meant, got)


def _is_kept(meant: dict[str, Any], given: dict[str, Any], record: Record) -> bool:
    with suppress(Refusal):
        again = record.context.run(Arguments, record.call.tool, record.binding, Verdict(given, record.secrets))
        return _agrees(meant, again.as_json(), given)
    return False


def _unmasked(given: Any, masked: Any, real: Any) -> Any:
    """Put back the secrets that a review screen returned as it showed them, so that no tool is given the mask."""
    if masked == real or given == real:  # Nothing here was hidden, or the approver has the real value.
        return given
    if given == masked:
        return real
    if isinstance(given, Mapping) and isinstance(masked, dict) and isinstance(real, dict):
        return {key: _unmasked(item, masked.get(key), real.get(key)) for key, item in given.items()}
    if isinstance(given, list) and isinstance(masked, list):
        places = [_most_alike(item, place, masked) for place, item in enumerate(given)]
        # A changed item is surely the old one only if nothing has moved, and a moved one only if it has no twin.
        has_moved = places != list(range(len(masked)))
        if not has_moved or all(masked.count(item) == 1 for item in given if MASK in str(item)):
            return [_unmasked(item, masked[place], real[place]) for item, place in zip(given, places, strict=True)]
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
    return json.dumps(with_whole_numbers(data), sort_keys=True)
