"""An export never offers what the gate refuses, but for the rules that the provider can get only in words."""

import dataclasses
import datetime as dt
import enum
import inspect
import json
from decimal import Decimal
from typing import Annotated, Any, Literal
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema
from pydantic import BaseModel, Field, create_model
from typing_extensions import TypeAliasType

from toolhost import Host, Tool
from toolhost.schema import map_children


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


@dataclasses.dataclass
class Point:
    x: int
    y: int = 0


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = 9


class Dog(BaseModel):
    kind: Literal["dog"]
    tricks: list[str] = []


class Folder(BaseModel):
    name: str
    folders: "list[Folder]"
    parent: "Folder | None" = None


Nested = TypeAliasType("Nested", "str | list[Nested]")

PLAIN = [str, int, float, bool, Any, Colour, Literal["a"], Literal[1, "b", None], Point, Folder, Nested, Cat | Dog]
PLAIN += [Annotated[Cat | Dog, Field(discriminator="kind")]]
# These are the types that have a rule, by the rule that some provider drops.
WITH_RULE = {
    "bounds": [Annotated[int, Field(gt=0, le=5)], Annotated[float, Field(ge=0, le=1)]],
    "exclusive": [Annotated[float, Field(gt=0, lt=1)]],
    "lengths": [Annotated[str, Field(min_length=2, max_length=4)], tuple[int, int]],
    "patterns": [Annotated[str, Field(pattern=r"^[A-Z]{2}-\d+$")], dt.time, Decimal],
    "times": [dt.date, dt.datetime, dt.timedelta],
    "uuids": [UUID],
    "order": [tuple[int, str]],
    "repeats": [set[int]],
    "values": [dict[str, int], dict[str, Nested]],
}
IN_WORDS = {
    ("mcp", False): set(),
    ("openai", False): set(),
    ("openai-responses", False): set(),
    ("deepseek", False): set(),
    ("anthropic", False): set(),
    ("gemini", False): {"exclusive", "times", "uuids"},
    ("ollama", False): set(WITH_RULE),
    ("openai", True): {"order", "repeats"},
    ("openai-responses", True): {"order", "repeats"},
    ("deepseek", True): {"order", "repeats", "lengths", "times"},
    ("anthropic", True): {"order", "repeats", "lengths", "bounds", "exclusive"},
}
EXTRA_FORMATS = {"uuid": st.uuids().map(str), "duration": st.sampled_from(["P1D", "PT1.5S", "P1Y2M3DT4H"])}
names = st.sampled_from(["a", "b", "type", "items", "город"])


def fields_of(hints):
    """Draw fields as name: (hint, default). Nothing checks a default, so any value makes a field optional."""
    fields = hints.flatmap(lambda hint: st.sampled_from([(hint, ...), (hint | None, None), (hint, 0)]))
    return st.dictionaries(names, fields, max_size=3)


def containers(hints):
    return st.one_of(
        hints.map(lambda hint: list[hint]),
        st.tuples(hints, hints).map(lambda pair: pair[0] | pair[1]),
        fields_of(hints).map(lambda fields: create_model("Part", **fields)),
    )


def tool_of(fields, as_model):
    def f(**given): ...

    if as_model:
        return Tool("f", "", f, args=create_model("Arguments", **fields), read_only=True)
    listed = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            annotation=hint,
            default=inspect.Parameter.empty if default is ... else default,
        )
        for name, (hint, default) in fields.items()
    ]
    f.__signature__ = inspect.Signature(listed)
    f.__annotations__ = {name: hint for name, (hint, _) in fields.items()}
    return Tool("f", "", f, read_only=True)


def drawable(node, root, close, depth=0):
    """Spell a schema in the Draft 7 that hypothesis-jsonschema reads, with its recursion unrolled."""
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        target = root["$defs"][node["$ref"].rpartition("/")[2]]
        return drawable(target, root, close, depth + 1) if depth < 2 else False
    node = {key: value for key, value in node.items() if key not in ("$defs", "description", "default")}
    node = map_children(node, lambda child: drawable(child, root, close, depth))
    if "prefixItems" in node:
        node["additionalItems"], node["items"] = node["items"], node.pop("prefixItems")
    if "pattern" in node:  # Python's `$` would let a line feed follow, and its `\d` is any script's digit.
        node["pattern"] = node["pattern"].replace("$", r"\Z").replace(r"\d", "[0-9]")
    if close and "properties" in node:
        node["additionalProperties"] = False
    return node


@pytest.mark.parametrize(("format", "strict"), IN_WORDS)
@settings(max_examples=7)
@given(data=st.data())
def test_arguments_drawn_from_an_export_pass_the_gate(tmp_path, parameters, reply_in, format, strict, data):
    kept = [hint for rule, hints in WITH_RULE.items() if rule not in IN_WORDS[format, strict] for hint in hints]
    hints = st.recursive(st.sampled_from(PLAIN + kept), containers, max_leaves=3)
    made = tool_of(data.draw(fields_of(hints).filter(bool)), data.draw(st.booleans()))
    schema = parameters(made, format, strict)
    # Ollama has no keyword that closes an object.
    offered = from_schema(drawable(schema, schema, close=format == "ollama"), custom_formats=EXTRA_FORMATS)
    results = []
    with Host([made], repair=False, log=tmp_path / "calls.log") as host:
        for arguments in data.draw(st.lists(offered, min_size=3, max_size=3)):
            call = {"name": "f", "arguments": arguments}
            reply = call if format == "mcp" else reply_in(format, [("1", "f", arguments)])
            host.respond(reply, format, on_result=lambda call, result: results.append(result.error))
    assert results == [None] * 3


@pytest.mark.parametrize(("format", "strict"), [mode for mode, rules in IN_WORDS.items() if rules])
def test_each_rule_that_a_provider_drops_is_said_in_words(parameters, format, strict):
    for rule in IN_WORDS[format, strict]:
        for hint in WITH_RULE[rule]:
            field = parameters(tool_of({"v": (hint, ...)}, as_model=False), format, strict)["properties"]["v"]
            assert "description" in json.dumps(field), hint
