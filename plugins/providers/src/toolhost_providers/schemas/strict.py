"""What strict mode demands of a schema: closed objects, typed values and, for some providers, no optional field."""

from toolhost import ToolDefinitionError
from toolhost.schema import Schema, own_types, walk
from toolhost_providers.schemas.dialects import Dialect


def close(node: Schema, path: tuple[str, ...], dialect: Dialect) -> None:
    """Change one schema to meet the demands, or raise `ToolDefinitionError` with the one that it can't meet."""
    field, types = ".".join(path) or "it", own_types(node)
    if "$ref" in node and not dialect.recursion:
        raise ToolDefinitionError(f"{field} contains itself, and strict mode takes no recursion")
    if dialect.max_depth and len(path) > dialect.max_depth:
        raise ToolDefinitionError(f"{field} is nested deeper than strict mode's {dialect.max_depth} levels")
    if any(isinstance(option, list | dict) for option in [*node.get("enum", ()), node.get("const")]):
        raise ToolDefinitionError(f"{field} chooses among lists or objects, which strict mode can't express")
    if "anyOf" in node:
        if "properties" in node:
            raise ToolDefinitionError(f"{field} has both fields and alternatives, which strict mode can't express")
        # Beside `anyOf`, strict mode takes no type, so each alternative gets it.
        shared = {key: node.pop(key) for key in ("type", "items", "required") if key in node}
        node["anyOf"] = [shared if branch is True else {**shared, **branch} for branch in node["anyOf"]]
        return
    if not types and "$ref" not in node:
        raise ToolDefinitionError(f"{field} has no type, and strict mode needs one")
    if "array" in types and not node.get("items"):
        raise ToolDefinitionError(f"{field} is a list of untyped items, and strict mode needs their type")
    if "object" in types:
        if not node.get("properties") and (
            node.get("additionalProperties") is not False or "patternProperties" in node
        ):
            raise ToolDefinitionError(f"{field} takes any keys, and strict mode needs each one named")
        node["additionalProperties"] = False
        node["properties"] = dict(node.get("properties", {}))
        for name in node.get("required", ()):
            node["properties"].setdefault(name, {})


def narrowing(node: Schema, path: tuple[str, ...], dialect: Dialect) -> list[str]:
    """Say what a caller could no longer send, once this schema meets the demands."""
    found = []
    if node.get("additionalProperties", False) is not False or node.get("patternProperties"):
        found.append(f"{'.'.join(path) or 'it'} takes further keys, and strict mode needs each one named")
    if not dialect.all_required:
        return found
    for name, child in node.get("properties", {}).items():
        # An update may read null as "clear it", and a field that is left out as "keep it".
        if name not in node.get("required", ()) and _takes_null(child) and "default" not in child:
            found.append(f"{'.'.join((*path, name))} may be null or left out, which strict mode can't tell apart")
    return found


def require_all(node: Schema) -> None:
    """Make every field required. Null then stands for leaving an optional one out."""
    for name, child in node["properties"].items():
        if name not in node.get("required", ()) and not _takes_null(child):
            described = {"description": child.pop("description")} if "description" in child else {}
            options = child["anyOf"] if child.keys() == {"anyOf"} else [child]
            node["properties"][name] = {**described, "anyOf": [*options, {"type": "null"}]}
    node["required"] = list(node["properties"])


def check_size(schema: Schema, dialect: Dialect) -> None:
    """Raise `ToolDefinitionError` if a whole schema has more choices than strict mode takes."""
    choices = sum(len(node.get("enum", ())) for node in walk(schema))
    if dialect.max_choices and choices > dialect.max_choices:
        raise ToolDefinitionError(f"it has {choices} choices in all, and strict mode takes {dialect.max_choices}")


def _takes_null(node: Schema) -> bool:
    return any("null" in own_types(part) for part in [node, *node.get("anyOf", ())] if isinstance(part, dict))
