"""How a tool's value becomes a result."""

import datetime as dt
import json
from dataclasses import dataclass
from decimal import Decimal
from types import MappingProxyType
from typing import Any

import pytest
from pydantic import BaseModel, SecretStr

from toolhost import Attachment, Tool
from toolhost.testing import audit_lines


def returning(value):
    return Tool("f", "", lambda: value, read_only=True)


class Stats(BaseModel):
    avg: float
    extra: dict[str, Any] = {}
    key: SecretStr | None = None


@dataclass
class Row:
    on: dt.date
    price: Decimal


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"city": "東京"}, '{"city":"東京"}'),
        ([Row(dt.date(2026, 1, 2), Decimal("1.10"))], '[{"on":"2026-01-02","price":"1.10"}]'),
        ({"avg": float("nan"), 1: (float("-inf"),)}, '{"avg":"NaN","1":["-Infinity"]}'),
        (
            Stats(avg=float("inf"), extra={"a": {1: float("nan")}}),
            '{"avg":"Infinity","extra":{"a":{"1":"NaN"}},"key":null}',
        ),
        (Stats(avg=1, key="abc"), '{"avg":1.0,"extra":{},"key":"**********"}'),
        ("a\ud800", r'"a\\ud800"'),
        (None, "null"),
    ],
    ids=range(7),
)
def test_results_become_compact_json(make_host, value, text):
    result = make_host([returning(value)]).dispatch("f")
    assert result.text == text
    assert result.value == json.loads(text)


@pytest.mark.parametrize("value", [object(), {1: "a", "1": "b"}, 10**5000], ids=range(3))
def test_a_result_with_no_json_form_is_an_error(make_host, value):
    assert "has no JSON form" in make_host([returning(value)]).dispatch("f").error.message


def in_a_model(value):
    return Stats(avg=1, extra={"a": MappingProxyType({"b": value})})


@pytest.mark.parametrize("hold", [lambda x: x, lambda x: {"a": x}, lambda x: Row(x, 1), in_a_model], ids=range(4))
def test_a_result_that_holds_itself_is_refused_before_the_stack_ends(make_host, hold):
    loop = []
    loop.append(hold(loop))
    host = make_host([returning(loop)])
    assert "has no JSON form" in host.dispatch("f").error.message
    assert "a value holds itself" in json.dumps(audit_lines(host))


def test_a_result_may_be_nested_as_deeply_as_it_can_be_written(make_host):
    text = "[" * 255 + "]" * 255
    assert make_host([returning(json.loads(text))]).dispatch("f").text == text


@pytest.mark.parametrize("value", ["x" * 30_000, ['"\\'] * 9000], ids=["plain", "escapes"])
def test_long_text_is_capped_and_the_value_is_whole(make_host, value):
    result = make_host([returning(value)]).dispatch("f")
    data = json.loads(result.text)
    assert 19_000 < len(result.text) <= 20_000
    assert data["truncated"] is True
    assert data["full_size"] == len(json.dumps(value, separators=(",", ":")))
    assert result.value == value


def test_attachments_travel_outside_the_cap(make_host):
    host = make_host([returning({"chart": Attachment(b"x" * 50_000, "image/png")})], max_result_chars=100)
    result = host.dispatch("f")
    assert result.value == json.loads(result.text) == {"chart": {"attachment": "image/png", "bytes": 50_000}}
    assert len(result.attachments[0].data) == audit_lines(host)[0]["attachment_bytes"] == 50_000
