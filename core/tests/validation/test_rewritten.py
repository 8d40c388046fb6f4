"""A schema is rewritten in its own dialect."""

from toolhost.schema import rewritten

TITLED = {"title": "x"}


def untitled(node):
    node.pop("title", None)
    return node


def test_every_part_is_changed_in_any_draft():
    def schema(part):
        return {"items": [part], "additionalItems": part, "dependencies": {"a": part, "b": ["a"]}, "own": {"a": part}}

    assert rewritten(schema(TITLED), untitled) == schema({})
    assert TITLED == {"title": "x"}


def test_data_is_left_alone():
    schema = {"const": TITLED, "enum": [TITLED], "default": TITLED, "dependentRequired": {"title": ["a"]}}
    assert rewritten(schema, untitled) == schema


def test_a_field_may_have_a_keywords_name():
    schema = {"properties": {"title": TITLED, "default": TITLED}}
    assert rewritten(schema, untitled) == {"properties": {"title": {}, "default": {}}}
