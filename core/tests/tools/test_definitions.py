"""Schemas from signatures, models and by hand, and the registry that checks them."""

from __future__ import annotations

import datetime as dt
import functools
import inspect
import itertools
import socket
import subprocess
import sys
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, NaiveDatetime, SecretStr, field_validator

from toolhost import Inject, Now, Tool, ToolRegistry, ToolValidationError, schema_from_function, tool
from toolhost._tools.tool import _Options


class Color(Enum):
    RED = "red"
    BLUE = "blue"


class Box(BaseModel):
    kg: float = Field(gt=0)


@dataclass
class Point:
    x: int
    y: int = 0


class Tree(BaseModel):
    label: str
    children: list[Tree] = []


def call(func, arguments, **options):
    registry = ToolRegistry()
    registry.register(Tool("f", "d", func, **options))
    return registry.call("f", arguments)


def errors(func, arguments, **options):
    with pytest.raises(ToolValidationError) as caught:
        call(func, arguments, **options)
    assert caught.value.tool_name == "f"
    return caught.value.errors


def anything(**arguments):
    return arguments


def one(node, **root):
    return {"schema": {"type": "object", "properties": {"v": node}, **root}}


@pytest.mark.parametrize(
    ("hint", "sent", "received", "refused"),
    [
        (Literal["a", "b"], "a", "a", "c"),
        (Color, "red", Color.RED, "green"),
        (int | None, None, None, "1"),
        (int | str, "1", "1", 1.5),
        (list[dt.date], ["2026-01-31"], [dt.date(2026, 1, 31)], ["2026-02-30"]),
        (dict[str, int], {"a": 1}, {"a": 1}, {"a": "x"}),
        (Box, {"kg": 2}, Box(kg=2), {"kg": 2, "kgg": 3}),
        (Point, {"x": 1}, Point(1, 0), {"y": 1}),
        (Tree, {"label": "a", "children": [{"label": "b"}]}, Tree(label="a", children=[Tree(label="b")]), {}),
        (Annotated[int, Field(ge=1, le=20)], 20, 20, 21),
        (tuple[int, str], [1, "a"], (1, "a"), [1, 2]),
        (set[int], [1, 2], {1, 2}, [1, 1]),
        (Decimal, "0.1", Decimal("0.1"), "x"),
        (dt.time, "09:30", dt.time(9, 30), "25:00"),
        (dt.timedelta, "P1D", dt.timedelta(1), "P"),
        (dt.datetime, "2026-01-01T00:00:00Z", dt.datetime(2026, 1, 1, tzinfo=dt.UTC), "2026-01-01"),
        (NaiveDatetime, "2026-01-01T00:00:00", dt.datetime(2026, 1, 1), "2026-01-01T00:00:00Z"),
        (int, 2.0, 2, True),
    ],
)
def test_a_function_receives_real_python_values(hint, sent, received, refused):
    def echo(v):
        return v

    echo.__annotations__ = {"v": hint}
    value = call(echo, {"v": sent})
    assert value == received
    assert type(value) is type(received)
    assert errors(echo, {"v": refused})


@pytest.mark.parametrize(
    "doc",
    [
        "Find a city\n    by name.\n\n    Args:\n        city: Its name.\n    ",
        "Find a city by name.\n\n    :param city: Its name.\n    ",
        "Find a city by name.\n\n    Parameters\n    ----------\n    city : str\n        Its name.\n    ",
    ],
)
def test_descriptions_come_from_the_docstring(doc):
    def find(city: str, size: int = 20): ...

    find.__doc__ = doc
    assert tool(find).description == "Find a city by name."
    assert schema_from_function(find) == {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "Its name."},
            "size": {"type": "integer", "default": 20},
        },
        "required": ["city"],
        "additionalProperties": False,
    }


def test_hand_written_and_generated_schemas_judge_alike(make_host):
    def f(period: Literal["day", "week"], limit: Annotated[int, Field(ge=1, le=20)] = 10, on: dt.date | None = None):
        return [period, limit, on]

    written = {
        "type": "object",
        "properties": {
            "period": {"enum": ["day", "week"]},
            "limit": {"type": "integer", "minimum": 1, "maximum": 20, "default": 10},
            "on": {"type": ["string", "null"], "format": "date"},
        },
        "required": ["period"],
    }
    host = make_host([Tool("a", "", f, read_only=True), Tool("b", "", f, written, read_only=True)])
    values = {
        "period": [..., "day", "Week", "year", 1, None],
        "limit": [..., 1, 21, "5", 2.0, True, None],
        "on": [..., "2026-01-31", "2026-02-30", None, 5],
        "other": [..., 1],
    }
    verdicts = set()
    for row in itertools.product(*values.values()):
        arguments = {key: value for key, value in zip(values, row, strict=True) if value is not ...}
        a, b = host.dispatch("a", arguments), host.dispatch("b", arguments)
        assert (a.ok, a.value) == (b.ok, b.value), arguments
        verdicts.add(a.ok)
    assert verdicts == {True, False}


def test_no_parameter_name_is_reserved():
    def save(config: str, schema: str, title: str, type: str, model_config: int, _x: int, self: int):
        return [config, schema, title, type, model_config, _x, self]

    arguments = {"config": "a", "schema": "b", "title": "c", "type": "d", "model_config": 1, "_x": 2, "self": 3}
    assert call(save, arguments) == list(arguments.values())


def test_a_model_is_passed_whole_or_by_field_and_its_validators_run():
    class Args(BaseModel):
        n: int
        on: dt.date = dt.date(2026, 1, 1)

        @field_validator("n")
        @classmethod
        def even(cls, n):
            if n % 2:
                raise ValueError("it has to be even")
            return n

    def whole(args: Args):
        return args

    assert call(whole, {"n": 2}, args=Args) == Args(n=2)
    assert call(lambda n, on: (n, on), {"n": 2}, args=Args) == (2, dt.date(2026, 1, 1))
    assert errors(whole, {"n": 3}, args=Args) == ["n: it has to be even; got 3"]


def test_python_defaults_stay_python_objects():
    def f(key: SecretStr = SecretStr("real"), size: int = Field(5, le=9), name: str = None):  # noqa: B008, RUF013
        return key.get_secret_value(), size, name

    assert call(f, {}) == ("real", 5, None)


def test_defaults_are_filled_unless_their_schema_refuses_them():
    nested = {"type": "object", "properties": {"c": {"type": "array", "default": []}}}
    properties = {"a": {"type": "integer", "default": 1}, "b": {"type": "string", "default": None}, "n": nested}
    assert call(anything, {"n": {}}, schema={"properties": properties}) == {"a": 1, "n": {"c": []}}


def test_a_default_never_breaks_a_rule_across_fields():
    schema = {"properties": {"a": {"default": 1}, "b": {}, "c": {"default": 3}}, "not": {"required": ["a", "b"]}}
    assert call(anything, {"b": 2}, schema=schema) == {"b": 2, "c": 3}


def test_extra_arguments_need_the_schemas_leave():
    assert errors(anything, {"v": 1, "w": 2}, **one({}))
    assert call(anything, {"w": 2}, **one({}, additionalProperties={"type": "integer"})) == {"w": 2}
    assert call(anything, {"x_1": 2}, **one({}, patternProperties={"^x_": {}})) == {"x_1": 2}
    assert errors(anything, {"y": 2}, **one({}, patternProperties={"^x_": {}}))
    assert call(anything, {"w": 2}, **one({}, allOf=[{"properties": {"w": {}}}])) == {"w": 2}


def test_the_draft_is_chosen_by_its_schema_keyword():
    pair = {"items": [{"type": "integer"}], "additionalItems": False}
    assert errors(anything, {"v": [1, 2]}, **one(pair, **{"$schema": "http://json-schema.org/draft-07/schema#"}))
    assert errors(anything, {"v": ["a"]}, **one({"prefixItems": [{"type": "integer"}]}))


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date", "2024-02-29", "20240229"),
        ("date-time", "2026-01-31T09:30:00.5+03:00", "2026-02-30T09:30:00Z"),
        ("time", "09:30:00Z", "24:00:00Z"),
        ("duration", "PT1H30M", "P1DT"),
        ("email", "иван@пример.рф", "a@b.co\nBcc: c@d.co"),
        ("email", "a.b+c@example.com", "@"),
        ("hostname", "a.example", "-a.example"),
        ("ipv4", "192.0.2.1", "192.0.2.256"),
        ("ipv6", "2001:db8::1", "::g"),
        ("uri", "https://example.com/a%20b?c#d", "example.com/a b"),
        ("uuid", "00000000-0000-4000-8000-000000000000", "0"),
        ("regex", "a+", "("),
    ],
)
def test_formats_are_enforced(name, good, bad):
    assert call(anything, {"v": good}, **one({"format": name})) == {"v": good}
    assert errors(anything, {"v": bad}, **one({"format": name}))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": "fs.read"}, "its name"),
        ({"name": "a" * 65}, "its name"),
        ({"name": "ok\n"}, "its name"),
        ({"timeout": 0}, "timeout"),
        ({"read_only": "no"}, "True or False"),
        ({"schema": {"type": "objekt"}}, "invalid at type"),
        ({"schema": {"type": "array"}}, "must describe an object"),
        ({"schema": {"$schema": "urn:other"}}, "2019-09 or 2020-12"),
        ({"schema": {"default": {1, 2}}}, "not JSON"),
        ({"schema": Box}, "args="),
        (one({"pattern": "("}), "not a regular expression"),
        (one({"$ref": "#/$defs/gone"}), "names no schema"),
        (one({"$ref": "#/$defs/a"}, **{"$defs": {"a": {"anyOf": [{"$ref": "#/$defs/a"}]}}}), "back to itself"),
        ({"func": lambda w=1: w, **one({})}, "no such parameter"),
        ({"func": lambda v: v, **one({"type": "string", "default": None})}, "the function needs v"),
        ({"func": lambda v=1: v, **one({}, additionalProperties=True)}, r"needs \*\*kwargs"),
        ({"func": lambda v, /: v}, "positional-only"),
    ],
)
def test_a_bad_definition_fails_at_registration(options, cause):
    made = Tool(**{"name": "f", "description": "d", "func": anything, **options})
    with pytest.raises(ValueError, match=cause):
        ToolRegistry().register(made)


def test_an_unusable_type_names_its_parameter():
    def unresolved(a: int, b: Missing): ...  # noqa: F821
    def no_json(a: int, conn: socket.socket): ...

    with pytest.raises(ValueError, match="parameter b can't be resolved"):
        schema_from_function(unresolved)
    with pytest.raises(ValueError, match="parameter conn has a type with no JSON form"):
        schema_from_function(no_json)


def test_no_reference_is_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        with pytest.raises(ValueError, match="never fetched"):
            call(anything, {"v": 1}, **one({"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/a.json"}))
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_registry_is_strict_and_raises():
    ran = []

    @tool
    def top(n: int, kind: str):
        ran.append(n)

    registry = ToolRegistry([top])
    assert registry.get("top") == top
    assert registry.list_tools() == [top]
    with pytest.raises(ValueError, match="already registered"):
        registry.register(top)
    with pytest.raises(ValueError, match="@tool"):
        registry.register(anything)
    with pytest.raises(KeyError, match="did you mean top"):
        registry.call("tops", {})
    with pytest.raises(ToolValidationError) as caught:
        registry.call("top", {"n": "10"})
    assert caught.value.errors == ['n must be an integer; got "10"', "kind is required: a string"]
    assert ran == []


def test_async_wrapped_and_partial_functions_run():
    async def double(n: int, times: int = 2):
        return n * times

    @functools.wraps(double)
    def wrapped(*args, **kwargs):
        return double(*args, **kwargs)

    async def from_a_loop():
        return call(double, {"n": 2})

    assert [call(f, {"n": 2}) for f in (double, wrapped, functools.partial(double, times=3))] == [4, 4, 6]
    assert __import__("asyncio").run(from_a_loop()) == 4


def test_injected_parameters_are_the_hosts_alone():
    def f(now: Inject[Now], **rest):
        return now

    assert "now" not in schema_from_function(f)["properties"]
    assert call(f, {}).tzinfo is dt.UTC
    assert errors(f, {"now": "x"}, schema={"additionalProperties": True})
    with pytest.raises(ValueError, match="now is injected"):
        call(f, {}, schema={"properties": {"now": {}}})


def test_a_set_default_is_shown_in_one_order():
    def f(tags: frozenset[str] = frozenset("hgfedcba")): ...

    assert tool(f).schema["properties"]["tags"]["default"] == list("abcdefgh")


def test_defining_a_tool_does_not_load_the_validator():
    program = "import sys, toolhost; toolhost.tool(lambda city: city); print('toolhost._validation' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "False\n"


def test_the_decorator_has_each_option_of_the_constructor():
    assert {"func", *_Options.__annotations__} == inspect.signature(Tool).parameters.keys()
