"""An approver's changes to a call's arguments."""

import json
from collections.abc import Mapping
from typing import Any

from toolhost._base.errors import Refusal
from toolhost._secrets.secrets import MASK
from toolhost._tools.call import Call


def edited_arguments(given: Mapping[str, Any] | None, call: Call, handed_out: list[dict[str, Any]]) -> object | None:
    """Give the arguments that the approver meant, or None if it changed nothing.

    `handed_out` are the copies that it took from `call.arguments`.
    """
    if given is None:
        return None
    original = call.arguments
    meant: object = _unmasked(given, call.masked_arguments, original)
    if not _same_json(meant, original):
        return meant
    if not all(_same_json(copy, original) for copy in handed_out):
        raise Refusal(
            "not_approved",
            f"{call.tool} did not run: the approver changed one copy of call.arguments, and approved another; "
            "it must answer Approved(arguments={**call.arguments, ...})",
        )
    return None


def without_defaults(edited: Any, shown: Any, sent: Any) -> Any:
    """Leave out each default that the approver was shown and left as it was, since nobody sent it."""
    if isinstance(edited, Mapping) and isinstance(shown, dict) and isinstance(sent, dict):
        untouched = {key for key in shown.keys() - sent.keys() if key in edited and _same_json(edited[key], shown[key])}
        return {
            key: without_defaults(item, shown.get(key), sent.get(key))
            for key, item in edited.items()
            if key not in untouched
        }
    if isinstance(edited, list) and isinstance(shown, list) and isinstance(sent, list) and len(edited) == len(sent):
        return [without_defaults(*items) for items in zip(edited, shown, sent, strict=True)]
    return edited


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
    """Compare as text, since to Python `1`, `1.0` and `True` are equal."""
    try:
        return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)
    except (TypeError, ValueError, RecursionError):
        return False
