"""A tool's schema at its smallest: references inlined, and bookkeeping gone."""

import re
from typing import Any

from toolhost import Parameters, ToolDefinitionError
from toolhost.schema import Schema, children, combine, map_children, reachable

_BOOKKEEPING = {
    *("$schema", "$id", "$anchor", "$dynamicAnchor", "$comment", "$defs", "definitions", "$ref", "$dynamicRef"),
    *("components", "discriminator", "writeOnly", "readOnly"),
}
_ADDITIVE = {"properties", "required", "description", "title", "default"}
_CONDITION = {"if", "then", "else"}
_MAX_NODES = 5000


def inlined(parameters: Parameters) -> Schema:
    """Copy the schema. Only a part that contains itself stays a reference, into `$defs`."""
    return _Inliner(parameters).run()


class _Inliner:
    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self._document = parameters.document
        self._names: dict[int, str] = {}
        self._definitions: Schema = {}
        self._recursive: dict[int, bool] = {}
        self._nodes = 0

    def run(self) -> Schema:
        root = self._document.root
        schema = self._inline(root)
        if schema is False:
            raise ToolDefinitionError("its schema admits nothing")
        if schema.pop("$ref", None):  # The root must be an object in its own right.
            schema = combine(self._inline(self._document.target(root)), schema)
        return {**schema, **({"$defs": self._definitions} if self._definitions else {})}

    def _inline(self, node: Any) -> Any:
        if isinstance(node, bool):
            return node
        self._nodes += 1
        if self._nodes > _MAX_NODES:
            raise ToolDefinitionError(f"its schema has more than {_MAX_NODES} parts once references are inlined")
        rules = {keyword: value for keyword, value in node.items() if keyword not in _BOOKKEEPING}
        schema = map_children(rules, self._inline)
        if "default" in schema and not self._parameters.has_usable_default(node):
            del schema["default"]
        if schema.get("format") == "password":
            del schema["format"]
        if "properties" in schema:
            required = schema.get("required", ())
            schema["properties"] = {
                name: _tidy_property(name, child, name in required)
                for name, child in schema["properties"].items()
                if child is not False
            }
        target = self._document.target(node)
        if isinstance(target, dict) and self._contains_itself(target):
            return {"$ref": self._reference(node, target), **schema}
        if target is False:
            return False
        parts = [self._inline(target)] if isinstance(target, dict) else []
        parts += schema.pop("allOf", ())
        for part in parts:
            schema = _joined(schema, part)
        return schema

    def _contains_itself(self, target: Schema) -> bool:
        if id(target) not in self._recursive:
            inside = reachable(self._parts(target), self._parts)
            self._recursive[id(target)] = any(part is target for part in inside)
        return self._recursive[id(target)]

    def _parts(self, node: Schema) -> list[Any]:
        written = [child for keyword, child in children(node) if keyword not in _BOOKKEEPING]
        return [*written, self._document.target(node)]

    def _reference(self, node: Schema, target: Schema) -> str:
        if id(target) not in self._names:
            name = re.sub(r"\W", "", str(node.get("$ref", "")).rpartition("/")[2], flags=re.ASCII) or "Arguments"
            while name in self._names.values():
                name += "_"
            self._names[id(target)] = name
            self._definitions[name] = self._inline(target)
        return f"#/$defs/{self._names[id(target)]}"


def _joined(schema: Schema, part: Any) -> Schema:
    """Fold `part` into `schema`, unless they have different things to say with one keyword."""
    if part is True:
        return schema
    if part is False or "$ref" in part or _clash(schema, part):
        return {**schema, "allOf": [*schema.get("allOf", ()), part]}
    return combine(part, schema)


def _clash(one: Schema, other: Schema) -> bool:
    if one.keys() & _CONDITION and other.keys() & _CONDITION:
        return True
    return any(one[keyword] != other[keyword] for keyword in (one.keys() & other.keys()) - _ADDITIVE)


def _tidy_property(name: str, schema: Any, required: bool) -> Schema:
    if schema is True:
        return {}
    tidy: Schema = dict(schema)
    if "title" in tidy and str(tidy["title"]).lower().replace(" ", "_") == name.lower():
        del tidy["title"]
    # Where the default is null, leaving the field out says the same as null does.
    if not required and tidy.get("default", ...) is None:
        del tidy["default"]
        if isinstance(tidy.get("type"), list) and tidy["type"] != ["null"]:
            types = [kind for kind in tidy["type"] if kind != "null"]
            tidy["type"] = types[0] if len(types) == 1 else types
        if tidy.get("enum", [None]) != [None]:
            tidy["enum"] = [option for option in tidy["enum"] if option is not None]
        others = [branch for branch in tidy.get("anyOf", ()) if branch != {"type": "null"}]
        if len(others) == 1 and isinstance(others[0], dict):
            del tidy["anyOf"]
            tidy = {**others[0], **tidy}
        elif others:
            tidy["anyOf"] = others
    return tidy
