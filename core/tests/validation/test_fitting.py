"""Trying a result on a schema."""

import pytest

from toolhost.plumbing import schema_check

DRAFT7 = "http://json-schema.org/draft-07/schema#"
ORDER = {"type": "object", "properties": {"count": {"type": "integer", "default": 1}}, "required": ["count"]}
TREE = {"type": "object", "additionalProperties": {"$ref": "#"}}


@pytest.mark.parametrize(
    ("schema", "fitting", "unfit"),
    [
        (ORDER, {"count": 2}, {"count": "2"}),
        (ORDER, {"count": 2.0}, {"count": True}),
        (ORDER, {"count": 2, "more": 1}, {}),
        (TREE, {"a": {"b": {}}}, {"a": {"b": 1}}),
        ({"type": "string", "format": "date"}, "no date", None),
        ({"properties": {"a": {}}, "unevaluatedProperties": False}, {"a": 1}, {"b": 1}),
        ({"$schema": DRAFT7, "items": [{"type": "integer"}]}, [1, "a"], ["a"]),
    ],
)
def test_a_value_is_judged_as_it_is(schema, fitting, unfit):
    fits = schema_check(schema)
    assert [fits(fitting), fits(unfit), fits(fitting)] == [True, False, True]


def test_an_empty_schema_takes_anything():
    assert all(map(schema_check({}), [None, 1, "a", [], {}]))


def test_a_reference_that_leads_nowhere_gives_no_verdict():
    with pytest.raises(Exception, match="nowhere"):
        schema_check({"$ref": "#/$defs/nowhere"})(1)
