"""A server's schema, made to say to the gate what the server means by it."""

from toolhost.schema import rewritten
from toolhost_mcp_bridge.mounting.offer import Json

_ABOUT_FIELDS = {
    *("properties", "patternProperties", "additionalProperties", "unevaluatedProperties"),
    *("$ref", "allOf", "anyOf", "oneOf"),
}
_NULL, _TEXT = {"type": "null"}, {"type": "string"}


def _fields(required: Json, **optional: Json) -> Json:
    properties = required | optional
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


NOTHING = _fields({})
ADDRESS = _fields({"uri": {"type": "string", "minLength": 1}})
_REFERENCES = [
    _fields({"type": {"const": "ref/prompt"}, "name": _TEXT}),
    _fields({"type": {"const": "ref/resource"}, "uri": _TEXT}),
]
COMPLETION = _fields(
    {"ref": {"anyOf": _REFERENCES}, "argument": _fields({"name": _TEXT, "value": _TEXT})},
    context=_fields({}, arguments={"type": "object", "additionalProperties": _TEXT}),
)


def prompt_schema(prompt: Json) -> Json:
    """Write a prompt's arguments, which are all text, as a schema."""
    arguments = prompt.get("arguments", [])
    required = list(dict.fromkeys(each["name"] for each in arguments if each.get("required")))
    return {**_fields({each["name"]: _TEXT for each in arguments}), "required": required}


def gate_schema(schema: Json) -> Json:
    """Copy a schema, so that one that says nothing of its fields takes any, and each `nullable` field takes null."""
    widened = rewritten(schema, _with_null)
    if widened.keys().isdisjoint(_ABOUT_FIELDS):
        widened["additionalProperties"] = True
    return widened


def _with_null(node: Json) -> Json:
    """The gate reads `nullable` only beside a plain `type`. Elsewhere it would take a null for a field left out."""
    if node.get("nullable") is not True:
        return node
    for keyword, null in (("enum", None), ("type", "null"), ("anyOf", _NULL), ("oneOf", _NULL)):
        if isinstance(node.get(keyword), list) and null not in node[keyword]:
            node[keyword] = [*node[keyword], null]
    if node.keys() & {"$ref", "allOf", "const"}:
        rules = {keyword: node.pop(keyword) for keyword in ("$ref", "allOf", "const", "anyOf") if keyword in node}
        node["anyOf"] = [rules, _NULL]
    return node
