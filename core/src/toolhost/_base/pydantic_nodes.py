"""Questions about a type that only pydantic's own description of it, the core schema, can answer."""

from collections.abc import Iterator
from typing import Any

# These hold the user's data or pydantic's notes, never a schema.
DATA_KEYS = ("default", "expected", "members", "metadata", "config", "definitions")


def has_node(core_schema: Any, kind: str) -> bool:
    """Say whether the type has a part of some kind anywhere, such as "decimal"."""
    return any(node["type"] == kind for node in nodes(core_schema))


def outermost_class(core_schema: Any) -> type:
    """Give the first model or dataclass in the type, or else `object`."""
    return next((node["cls"] for node in nodes(core_schema) if node["type"] in ("model", "dataclass")), object)


def has_loose_serializer(core_schema: Any) -> bool:
    """Say whether the type has an alias or a serializer outside any model. A bare value doesn't carry those along."""
    return any(
        node.get("serialization_alias") or node.get("serialization_exclude") or _runs_own_code(node)
        for node in nodes(core_schema, enter_models=False)
    )


def has_own_serializer(core_schema: Any) -> bool:
    """Say whether the type has a serializer or a computed field anywhere, whose output nobody can foresee."""
    return any(map(_runs_own_code, nodes(core_schema)))


def _runs_own_code(node: dict[str, Any]) -> bool:
    function = node.get("serialization", {}).get("function")
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    return bool((function and package != "pydantic") or node.get("computed_fields"))


def without_float_steps(part: Any) -> Any:
    """Copy a core schema without `multiple_of` on its floats. A model keeps its own validator, and so its steps."""
    if isinstance(part, list):
        return [without_float_steps(item) for item in part]
    if not isinstance(part, dict):
        return part
    kind = part.get("type")
    if kind == "float":
        return {key: held for key, held in part.items() if key != "multiple_of"}
    data = set(DATA_KEYS) - {"definitions"} if isinstance(kind, str) else ()
    return {key: held if key in data else without_float_steps(held) for key, held in part.items()}


def converts_alike(core_schema: Any) -> bool:
    """Say whether the same JSON surely gives equal values each time. Even pydantic's validators look at files."""
    return not any(
        has_own_validator(node)
        or node.get("function")
        or node.get("now_op")
        or node.get("default_factory") not in (None, list, dict, set)
        for node in nodes(core_schema)
    )


def has_own_validator(node: dict[str, Any]) -> bool:
    """Say whether one node runs code that is not pydantic's."""
    if node.get("post_init") or node.get("custom_init") or node.get("missing"):
        return True
    function = node["function"].get("function") if isinstance(node.get("function"), dict) else None
    return function is not None and str(getattr(function, "__module__", "")).partition(".")[0] != "pydantic"


def nodes_in_unions(core_schema: Any) -> Iterator[dict[str, Any]]:
    """Walk all that stands inside any union."""
    unions = [node for node in nodes(core_schema) if node["type"] in ("union", "tagged-union")]
    return nodes({"type": "unions", "schema": unions, "definitions": core_schema.get("definitions", ())})


def nodes(core_schema: Any, *, enter_models: bool = True) -> Iterator[dict[str, Any]]:
    """Walk a core schema, each node before its parts."""
    definitions = {node["ref"]: node for node in core_schema.get("definitions", ())}
    pending = [core_schema]
    while pending:
        part = pending.pop()
        if isinstance(part, list | tuple):
            pending += part
        elif not isinstance(part, dict):
            continue
        elif not isinstance(part.get("type"), str):  # It maps names to fields, or tags to choices.
            pending += part.values()
        elif enter_models or not hasattr(part.get("cls"), "__pydantic_serializer__"):
            yield part
            pending += [held for key, held in part.items() if key not in DATA_KEYS]
            pending.append(definitions.pop(part.get("schema_ref"), None))
