"""The quick look at a flat dict agrees with the careful copy."""

from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from toolhost._base.errors import Refusal
from toolhost._base.limits import Limits
from toolhost._validation import parsing

text = st.text(st.characters(exclude_categories=()), max_size=8) | st.text("ab", max_size=60)
values = text | st.integers() | st.booleans() | st.none() | st.floats() | st.lists(text, max_size=1)


def outcome(read, *arguments):
    try:
        return read(*arguments)
    except Refusal as refusal:
        return refusal.code


rows = st.dictionaries(text | st.integers(), values, max_size=3)


@given(rows | st.lists(rows, max_size=2), st.integers(1, 200), st.integers(0, 2))
def test_both_give_the_same(data, max_bytes, depth):
    limits = Limits(max_argument_bytes=max_bytes, max_argument_depth=2)
    quick = outcome(parsing.plain_data, data, limits, depth)
    with mock.patch.object(parsing, "_size_if_flat", return_value=None):
        assert quick == outcome(parsing.plain_data, data, limits, depth)


def test_both_draw_the_limit_at_the_same_byte():
    row = {"text": "tea", "count": 1000, "price": 0.5, "paid": True, "note": None}

    def outcomes():
        return [outcome(parsing.plain_data, row, Limits(max_argument_bytes=size)) for size in range(1, 99)]

    quick = outcomes()
    with mock.patch.object(parsing, "_size_if_flat", return_value=None):
        assert quick == outcomes()
