"""The quick way to encode a result gives just what the careful one does."""

import dataclasses
import datetime as dt
import enum
import json
import pickle
import uuid
from collections import OrderedDict
from decimal import Decimal
from typing import Annotated, Any

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, PlainSerializer, RootModel, computed_field

from toolhost import Attachment, Result
from toolhost._results.encoding import capped, compact_json, to_plain
from toolhost._results.ordinary import ordinary_json

NAN = float("nan")


class Colour(enum.Enum):
    RED = "red"
    UNKNOWN = NAN


class Size(enum.IntEnum):
    SMALL = 1


class Typed(BaseModel, ser_json_timedelta="float"):
    amount: float = Field(0, serialization_alias="Amount")
    hidden: Any = Field(None, exclude=True)
    held: Any = None


class Wider(Typed):
    more: int = 1


class Outer(BaseModel):
    inner: Typed | None


class Open(BaseModel, extra="allow"):
    pass


class Computed(BaseModel):
    held: Any

    @computed_field
    def ratio(self) -> Any:
        return NAN


class Serialized(BaseModel):
    held: Annotated[Any, PlainSerializer(lambda value: NAN)]


@dataclasses.dataclass(slots=True)
class Record:
    held: Any


@pydantic.dataclasses.dataclass
class CheckedRecord:
    held: Any


@dataclasses.dataclass
class Listed(list):
    held: Any


ORDINARY = [None, True, 0, -(10**30), 1.0, 1e22, "", 'é"\n', Decimal("1.10"), uuid.UUID(int=1), Colour.RED, Size.SMALL]
ORDINARY += [dt.date(2026, 1, 31), dt.datetime(2026, 1, 31, tzinfo=dt.UTC), dt.time(9), dt.timedelta(seconds=1.5)]
ODD = [NAN, -float("inf"), -(2**14_001), "\ud800", b"\xff", range(2), Colour.UNKNOWN, Attachment(b"", "a/b"), object()]
keys = st.sampled_from(["a", "b", "1", "é", 1, 2, True, None, (1, 2), Size.SMALL])
HOLDERS = [
    *(Record, CheckedRecord, Listed, RootModel[Any]),
    *(lambda held, model=model: model(held=held) for model in (Typed, Wider, Open, Computed, Serialized)),
    lambda held: Typed.model_construct(amount=held),
    lambda held: Outer(inner=Wider(held=held)),
    lambda held: OrderedDict(a=held),
    lambda held: {"a": held, "b": 1},
    lambda held: (held,),
    lambda held: [held],
]


def containers(inner):
    holders = st.sampled_from(HOLDERS)
    # A long column of one value with another among them is where a stand-in could overlook something.
    columns = st.builds(lambda usual, other, at: [usual] * at + [other] + [usual] * 8, inner, inner, st.integers(0, 2))
    return st.one_of(
        st.builds(lambda hold, held: hold(held), holders, inner),
        st.builds(lambda hold, column: list(map(hold, column)), holders, columns),
        columns,
        st.dictionaries(keys, inner, max_size=3),
    )


@settings(max_examples=300)
@given(containers(st.recursive(st.sampled_from(ORDINARY * 2 + ODD), containers, max_leaves=4)))
def test_an_ordinary_value_is_written_as_the_encoder_writes_it(value):
    if (text := ordinary_json(value)) is not None:
        plain = to_plain(value, [])
        assert text == compact_json(plain)
        assert repr(Result.success(value).value) == repr(plain)


@pytest.mark.parametrize("hold", HOLDERS, ids=range(len(HOLDERS)))
def test_one_odd_cell_in_a_table_is_noticed(hold):
    for usual, odd in [
        (1.5, NAN),
        (1, -(2**14_001)),
        ({"1": 0}, {"1": 0, 1: 0}),
        ({1: 0}, {1: NAN}),
        ([], [iter([])]),
        (None, b""),
        (None, NAN),
        (1, NAN),
        (0.5, 2**14_001),
        (Colour.RED, Colour.UNKNOWN),
    ]:
        assert ordinary_json([hold(usual)] * 9 + [hold(odd)]) is None


def test_a_serializer_is_the_users_own_in_a_module_named_like_pydantic():
    def ratio(value):
        return NAN

    ratio.__module__ = "pydantic_models"

    class Report(BaseModel):
        held: Annotated[Any, PlainSerializer(ratio)]

    assert Result.success(Report(held=1)).value == {"held": "NaN"}


@pytest.mark.parametrize("hold", [Record, CheckedRecord, Open])
def test_a_lone_surrogate_is_spelt_out_inside_a_record(hold):
    assert Result.success(hold(held="caf\udce9")).value == {"held": "caf\\udce9"}


def test_a_decimal_in_a_floats_field_keeps_its_digits_in_a_table():
    rows = [Typed.model_construct(amount=Decimal("0.12345678901234567890123"))] * 9
    assert Result.success(rows).text == compact_json(to_plain(rows, []))


def test_everyday_results_are_ordinary():
    assert ordinary_json({"rows": [Outer(inner=Typed(held=Record(value))) for value in ORDINARY]})


def test_a_table_shared_many_times_is_left_to_the_encoder():
    assert ordinary_json([[["a"] * 2000] * 200] * 200) is None


def test_a_value_is_that_of_the_moment_when_the_tool_returned():
    rows = [{"n": 1}]
    result = Result.success(rows)
    rows[0]["n"], result.text = 2, "cut"
    assert result.value == [{"n": 1}]
    assert result.value is result.value


@pytest.mark.parametrize("copy", [dataclasses.replace, lambda result: pickle.loads(pickle.dumps(result))])
def test_a_result_is_copied_with_a_value_that_was_never_read(copy):
    assert copy(Result.success([1])) == Result("[1]", [1])


@given(st.lists(st.text('a"\\\né', max_size=30), max_size=9), st.integers(1, 200))
def test_a_capped_text_is_within_the_limit_and_nearly_fills_it(value, limit):
    text = compact_json(value)
    if len(text) > limit:
        cut = capped(text, limit)
        preview = json.loads(cut)["preview"]
        assert text.startswith(preview)
        assert len(cut) <= limit or not preview
        assert len(cut) >= limit - 3
