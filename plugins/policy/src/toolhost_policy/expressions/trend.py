"""Which way a condition can turn as its history grows, for a history that may lack some calls."""

from typing import Literal

from toolhost_policy.expressions.references import References
from toolhost_policy.expressions.syntax import Node, children, constant_of, is_filter

Trend = Literal["steady", "rises", "falls", "any"]
"""One that rises can only turn true, as `history.exists(...)` can. One that falls can only turn false."""

_OPPOSITE: dict[Trend, Trend] = {"steady": "steady", "rises": "falls", "falls": "rises", "any": "any"}
_OF_LOOPS: dict[str, Trend] = {"_||_": "rises", "_&&_": "falls"}  # These are the steps of `exists` and `all`.
_OF_SIZES: dict[str, Trend] = {"_>_": "rises", "_>=_": "rises", "_<_": "falls", "_<=_": "falls"}
_OF_ZERO_SIZES: dict[str, Trend] = {"_!=_": "rises", "_==_": "falls"}


def trend_of(node: Node) -> Trend:
    """Tell a condition's trend by its shape. Whatever is not recognised may turn any way."""
    function, operands = node.call.function, children(node)
    if _is_steady(node):
        return "steady"
    if function == "!_":
        return _OPPOSITE[trend_of(operands[0])]
    if function in ("_&&_", "_||_"):
        trends = set(map(trend_of, operands)) - {"steady"}
        return trends.pop() if len(trends) == 1 else "any"
    if (step := node.loop.step).call.function in _OF_LOOPS:
        if _is_steady(node.loop.range):
            return trend_of(step)
        return _OF_LOOPS[step.call.function] if _grows(node.loop.range) and _is_steady(step) else "any"
    if len(operands) == 2 and operands[0].call.function == "size" and _is_steady(operands[1]):
        by_function = _OF_SIZES | _OF_ZERO_SIZES if constant_of(operands[1]) == 0 else _OF_SIZES
        return by_function.get(function, "any") if _grows(children(operands[0])[0]) else "any"
    return "any"


def _is_steady(node: Node) -> bool:
    return not References(node).touches("history")


def _grows(node: Node) -> bool:
    """Say whether a list is the history, or those of its calls that pass a test."""
    if is_filter(node.loop):
        return _grows(node.loop.range) and _is_steady(node.loop.step)
    return bool(node.name.text == "history")
