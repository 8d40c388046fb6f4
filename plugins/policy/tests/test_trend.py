"""A condition's trend is held to what it really does as a history grows."""

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from toolhost_policy.expressions.expression import Expression

TESTS = st.sampled_from(["c.tool == 'a'", "c.tool != 'b'", "true", "size(history) == 2", "c.tool == history[0].tool"])
LISTS = st.just("history") | st.builds("history.filter(c, {})".format, TESTS)
COMPARISONS = st.sampled_from(["<", "<=", ">", ">=", "==", "!="])
SIMPLE = st.one_of(
    st.builds("{}.{}(c, {})".format, LISTS, st.sampled_from(["exists", "all", "exists_one"]), TESTS),
    st.builds("size({}) {} {}".format, LISTS, COMPARISONS, st.integers(0, 2)),
    st.builds("{} {} {}.size()".format, st.integers(0, 2), COMPARISONS, LISTS),
    st.just("1 < 2"),
)
SHAPES = ["!({})", "({}) && ({})", "({}) || ({})", "({}) == ({})", "[1, 2].all(n, {})", "[1].exists(n, {})"]
CONDITIONS = st.recursive(
    SIMPLE, lambda inner: st.builds(str.format, st.sampled_from(SHAPES), inner, inner), max_leaves=4
)


@given(CONDITIONS, st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 4)), min_size=4, max_size=4))
def test_a_condition_never_turns_against_its_trend(source, additions):
    condition, history = Expression(source, "it"), []
    answers = [condition.evaluate({"history": []})]
    for tool, place in additions:
        history.insert(place, {"tool": tool})
        answers.append(condition.evaluate({"history": history}))
    turns = {after - before for before, after in pairwise(answers)} - {0}
    assert turns <= {"steady": set(), "rises": {1}, "falls": {-1}, "any": {1, -1}}[condition.trend]
