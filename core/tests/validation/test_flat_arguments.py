"""The quick look at a small, flat dict agrees with the careful copy."""

from hypothesis import given
from hypothesis import strategies as st

from toolhost._base.errors import Refusal
from toolhost._base.limits import Limits
from toolhost._validation import parsing

text = st.text(st.characters(exclude_categories=()), max_size=8) | st.text("ab", max_size=60)
values = text | st.integers() | st.booleans() | st.none() | st.floats(allow_nan=False) | st.lists(text, max_size=1)


def outcome(read, *arguments):
    try:
        return read(*arguments)
    except Refusal as refusal:
        return refusal.code


@given(st.dictionaries(text | st.integers(), values, max_size=3), st.integers(1, 200), st.integers(0, 2))
def test_both_give_the_same(data, max_bytes, depth):
    limits = Limits(max_argument_bytes=max_bytes, max_argument_depth=2)
    assert outcome(parsing.plain_data, data, limits, depth) == outcome(parsing._copy_within, data, limits, depth)
