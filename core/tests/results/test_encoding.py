"""Tables, arrays and iterators in a result, and what its schema promises."""

import datetime as dt
import itertools
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum, IntFlag
from typing import Annotated, Any

import jsonschema
import numpy as np
import pandas as pd
import pydantic
import pytest
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, HttpUrl, PlainSerializer, field_serializer
from typing_extensions import TypedDict

from toolhost import Attachment, Tool, ToolError
from toolhost._results import allowance
from toolhost._results.result import encode


class Model(BaseModel, extra="allow", frozen=True):
    held: Any = None


@dataclass(slots=True)
class Record:
    held: Any


@pydantic.dataclasses.dataclass
class CheckedRecord:
    held: Any


# Each puts a value somewhere, and finds it again in the JSON.
PLACES = {
    "alone": (lambda value: value, lambda plain: plain),
    "dict": (lambda value: {"a": (value,)}, lambda plain: plain["a"][0]),
    "generator": (lambda value: iter([value]), lambda plain: plain[0]),
    "dataclass": (Record, lambda plain: plain["held"]),
    "pydantic dataclass": (CheckedRecord, lambda plain: plain["held"]),
    "model": (lambda value: Model(held=value), lambda plain: plain["held"]),
    "extra field": (lambda value: Model(other=value), lambda plain: plain["other"]),
    "deep in a model": (lambda value: Model(held={1: [Record(value)]}), lambda plain: plain["held"]["1"][0]["held"]),
}
SALES = pd.DataFrame({"city": ["Omsk", "Oslo", "Oslo"], "year": [2025, 2025, 2026], "n": [1, 2, 3]})
NOON = "2026-01-31T12:00:00"


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (pd.Series({"Omsk": 1, "Oslo": 2}), {"Omsk": 1, "Oslo": 2}),
        (pd.Series([1, 2]), [1, 2]),
        (pd.Series([1, 2], index=[2025, 2026]), {"2025": 1, "2026": 2}),
        (pd.Series([1], index=pd.to_datetime([NOON])), {NOON: 1}),
        (pd.Series([1], index=pd.PeriodIndex(["2026-01"], freq="M")), {"2026-01": 1}),
        (pd.Series([1, 2], index=["a", "a"]), [{"index": "a", "value": 1}, {"index": "a", "value": 2}]),
        (SALES.groupby(["city", "year"]).n.sum().head(1), [{"city": "Omsk", "year": 2025, "n": 1}]),
        (SALES.head(1), [{"city": "Omsk", "year": 2025, "n": 1}]),
        (SALES.head(0), []),
        (SALES.tail(1)[["n"]], [{"index": 2, "n": 3}]),
        (SALES.groupby("city")[["n"]].sum(), [{"city": "Omsk", "n": 1}, {"city": "Oslo", "n": 5}]),
        (SALES.groupby("city").agg({"n": ["max"]}).head(1), [{"city": "Omsk", "n,max": 1}]),
        (SALES.set_index("n", drop=False)[["n"]].head(1), [{"n_": 1, "n": 1}]),
        (pd.DataFrame({"at": pd.to_datetime([NOON, None])}).to_dict("records"), [{"at": NOON}, {"at": None}]),
        (pd.Series([1, None], dtype="Int64"), [1, None]),
        (pd.Categorical(["a"]), ["a"]),
        (pd.DataFrame({"n": [1], "kind": pd.Categorical(["a"])}).dtypes, {"n": "int64", "kind": "category"}),
        (pd.NaT, None),
        (pd.NA, None),
        (np.datetime64(NOON, "ns"), NOON),
        (np.array([[NOON, "NaT"]], dtype="datetime64[ns]"), [[NOON, None]]),
        (np.datetime64("2026-01-31"), "2026-01-31"),
        (np.datetime64("20000-01-31"), "20000-01-31"),
        (np.timedelta64(1_500_000_000, "ns"), "PT1.5S"),
        (np.array([(1, NOON)], dtype=[("n", "i4"), ("at", "M8[ns]")]), [{"n": 1, "at": NOON}]),
        (np.array([1.5, np.nan]), [1.5, "NaN"]),
        (np.float64("nan"), "NaN"),
        (np.longdouble(1.5), 1.5),
        ({np.int64(1): np.True_}, {"1": True}),
        ({pd.NaT}, [None]),
        ({"a": 1}.keys(), ["a"]),
        (range(2), [0, 1]),
    ],
    ids=itertools.count(),
)
def test_a_value_encodes_the_same_wherever_it_stands(place, value, expected):
    put, find = PLACES[place]
    assert find(encode(put(value)).value) == expected


def test_a_table_with_a_repeated_column_loses_none_silently():
    with pytest.raises(ValueError, match="same name"):
        encode(pd.DataFrame([[1, 2]], columns=["a", "a"]))


def test_neither_pandas_nor_numpy_is_imported():
    program = """
import array, sys
from toolhost._results.result import encode
print(encode(array.array("i", [1])).text, sys.modules.keys() & {"pandas", "numpy"})
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[1] set()\n"


def test_a_model_keeps_its_own_rules_and_is_not_changed():
    class Public(BaseModel):
        name: str

    class Private(Public):
        password: str

    class Page(BaseModel):
        users: Iterable[Public]
        at: dt.datetime
        card: str
        rest: Any = Field(exclude=True)

        @field_serializer("card", when_used="json")
        def last_digits(self, card):
            return card[-2:]

    page = Page(users=[Private(name="a", password="p")], at=pd.NaT, card="1234", rest=itertools.count())
    assert encode(page).value == {"users": [{"name": "a"}], "at": None, "card": "34"}
    assert page.at is pd.NaT
    assert next(page.rest) == 0


@pytest.mark.parametrize("place", PLACES)
def test_an_endless_generator_is_closed_at_the_deadline(place):
    drawn, closed = [], []

    def endless():
        try:
            while True:
                drawn.append(1)
                yield 1
        finally:
            closed.append(True)

    source = endless()
    with pytest.raises(TimeoutError):
        encode(PLACES[place][0](source), lambda: max(0, 5 - len(drawn)))
    assert len(drawn) == 5
    assert closed == [True]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    "item",
    [0, ["x" * 10**6], Model(held="x" * 10**6), Model(extra="x" * 10**6), Attachment(b"x" * 10**6, "image/png")],
    ids=range(5),
)
def test_an_endless_generator_stops_at_a_size(monkeypatch, place, item):
    monkeypatch.setattr(allowance, "_MAX_ITEMS", 1000)
    drawn = itertools.count()
    with pytest.raises(ToolError, match="ask for less"):
        encode(PLACES[place][0](item for _ in drawn))
    assert next(drawn) == (1001 if item == 0 else 64)


@pytest.mark.parametrize("is_async", [False, True])
def test_an_endless_generator_ends_as_a_timeout(make_host, send, is_async):
    def slow():
        while True:
            yield time.sleep(0.001)

    async def later():
        return slow()

    host = make_host([Tool("f", "", later if is_async else slow, read_only=True, timeout=0.1)])
    assert send(host, "f").error.message == "f timed out after 0.1 s"


def test_the_caller_hears_that_a_result_was_too_large(make_host):
    result = make_host([Tool("f", "", lambda: itertools.repeat("x" * 10**5), read_only=True)]).dispatch("f")
    assert result.error.message == "the tool ran, but its result passed 1,000,000 items or 64 MB; ask for less"


def test_a_list_shared_many_times_stops_at_the_deadline():
    bomb = [0]
    for _ in range(50):
        bomb = [bomb, bomb]
    with pytest.raises(TimeoutError):
        encode(bomb, lambda: 0)


class Level(IntEnum):
    LOW = 1


class Rights(IntFlag):
    READ = 1
    WRITE = 2


class Closed(BaseModel):
    model_config = ConfigDict(extra="forbid")
    at: dt.datetime = Field(serialization_alias="when")


class Wider(Closed):
    more: int = 1


class Aliased(TypedDict):
    n: Annotated[int, Field(alias="count")]


class Unset(BaseModel):
    count: int = None


def typed(hint, value):
    def f():
        return value

    f.__annotations__ = {"return": hint}
    return Tool("f", "", f, read_only=True)


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (dt.datetime, dt.datetime(2026, 1, 31)),
        (dict[str, list[dt.datetime | None]], {"a": [dt.datetime(2026, 1, 31), pd.NaT]}),
        (Closed, Wider(at=dt.datetime(2026, 1, 31))),
        (dt.time, dt.time(9, 30)),
        (dt.timedelta, dt.timedelta(seconds=-0.5)),
        (float, float("nan")),
        (Decimal, Decimal("1E-7")),
        (HttpUrl, HttpUrl("https://example.com/a|b")),
        (bytes, b"\xff"),
        (dict[Level, int], {Level.LOW: 1}),
        (Rights, Rights.READ | Rights.WRITE),
        (Unset, Unset()),
    ],
    ids=range(12),
)
def test_an_output_schema_promises_only_what_is_sent(hint, value):
    schema = typed(hint, value).output_schema
    jsonschema.validate(encode(value).value, schema)
    assert "'format'" not in str(schema)


def test_a_format_that_always_holds_is_promised():
    assert typed(AwareDatetime, None).output_schema == {"type": "string", "format": "date-time"}
    assert typed(dt.date, None).output_schema == {"type": "string", "format": "date"}


@pytest.mark.parametrize("hint", [list[Aliased], Annotated[dt.date, PlainSerializer(dt.date.toordinal, int)]])
def test_rules_that_a_bare_value_does_not_carry_give_no_output_schema(hint):
    assert typed(hint, None).output_schema is None
