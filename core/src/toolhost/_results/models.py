"""Dumping a pydantic model by its own rules, so that what stands inside it encodes as it would outside."""

import copy
import json
import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from operator import is_
from typing import Any

from toolhost._base.pydantic_nodes import has_node
from toolhost._results.allowance import Allowance
from toolhost._results.arrays import is_missing
from toolhost._results.fields import held_by
from toolhost._results.model_bytes import Deferred, base64_serializer

_SCALARS = {str, int, float, bool, type(None)}


def dump(model: Any, allowance: Allowance, fallback: Callable[[Any], Any]) -> Any:
    """Give the model's JSON form. `fallback` gets whatever pydantic does not know."""
    preparer = _Preparer(allowance)
    prepared = preparer.prepared(model)
    return _dumped(prepared, fallback, as_base64=preparer.may_have_bytes or _declares_bytes(model.__class__))


def _dumped(prepared: Any, fallback: Callable[[Any], Any], *, as_base64: bool) -> Any:
    def unknown(value: Any) -> Any:
        return _dumped(value.value, fallback, as_base64=True) if isinstance(value, Deferred) else fallback(value)

    serializer = base64_serializer(prepared.__class__) if as_base64 else prepared.__pydantic_serializer__
    dumped = serializer.to_python(prepared, mode="json", by_alias=True, warnings=False, fallback=unknown)
    if "null" in json.dumps(dumped):  # pydantic's own writer would fail on a lone surrogate.
        with suppress(TypeError):  # A set of models has no Python dump.
            return _with_hidden_nan(dumped, serializer.to_python(prepared, by_alias=True, warnings=False))
    return dumped


@lru_cache(maxsize=1024)
def _declares_bytes(kind: Any) -> bool:
    return has_node(dict(kind.__pydantic_core_schema__), "bytes")


def _with_hidden_nan(dumped: Any, original: Any) -> Any:
    """Put back each NaN that a model wrote as null, which it does in untyped fields."""
    if dumped is None and isinstance(original, float) and not math.isfinite(original):
        return original
    if isinstance(dumped, dict) and isinstance(original, dict):
        # Keys that are not text were respelt, but stand in the same order.
        by_key = dict(zip(dumped, original.values(), strict=True)) if len(dumped) == len(original) else {}
        return {key: _with_hidden_nan(item, original.get(key, by_key.get(key))) for key, item in dumped.items()}
    if isinstance(dumped, list) and isinstance(original, list | tuple | deque) and len(dumped) == len(original):
        return list(map(_with_hidden_nan, dumped, original))
    return dumped


class _Preparer:
    """Replaces what pydantic would get wrong: it drains an iterator with no limit, and fails on pandas' `NaT`.

    Only the containers that hold such a thing are copied.
    """

    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self._open: set[int] = set()
        self.may_have_bytes = False

    def prepared(self, value: Any) -> Any:
        if type(value) in _SCALARS or id(value) in self._open:  # A field's own serializer may cut a cycle.
            return value
        if is_missing(value):
            return None
        if isinstance(value, bytes | bytearray | Iterator):
            self.may_have_bytes = True
        if isinstance(value, Iterator):
            return self._allowance.draw(value, self.prepared)
        self._allowance.step()
        self._open.add(id(value))
        try:
            return self._container(value)
        finally:
            self._open.remove(id(value))

    def _container(self, value: Any) -> Any:
        if isinstance(value, dict):
            self.may_have_bytes |= bytes in map(type, value)
            items = list(map(self.prepared, value.values()))
            return value if all(map(is_, items, value.values())) else dict(zip(value, items, strict=True))
        if isinstance(value, list | tuple | deque | set | frozenset):
            items = list(map(self.prepared, value))
            if all(map(is_, items, value)):
                return value
            return type(value)(items) if type(value) in (tuple, deque, set, frozenset) else items
        changed = value
        for name, given in held_by(value).items():
            prepared = self.prepared(given)
            if prepared is not given:
                changed = copy.copy(value) if changed is value else changed
                object.__setattr__(changed, name, prepared)
        return changed
