"""Schema patterns, on engines that can't stall the host."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

from toolhost._base.errors import Refusal, ToolDefinitionError
from toolhost._base.text import clip
from toolhost._validation.budget import check_budget
from toolhost._validation.javascript import for_backtracking, portable
from toolhost.schema.document import Schema

_MAX_SECONDS = 0.25


def search(pattern: str, text: str) -> bool:
    """Say whether `pattern` matches somewhere in `text`."""
    return matcher(pattern)(text)


def declares(nodes: Iterable[Schema], name: str) -> bool:
    """Say whether one of the schemas has a field of this name, by `properties` or by `patternProperties`."""
    return any(
        name in node.get("properties", ()) or any(search(each, name) for each in node.get("patternProperties", ()))
        for node in nodes
    )


def rules_other_fields(node: Schema) -> bool:
    """Say whether a schema has a rule for the fields that it does not declare, which leaves none unevaluated."""
    return "additionalProperties" in node or "unevaluatedProperties" in node


def matcher(pattern: str) -> Callable[[str], bool]:
    """Compile `pattern`. Raises `ToolDefinitionError` if it is not a regular expression."""
    return linear_matcher(pattern) or _timed_matcher(pattern)


def is_pattern(text: str) -> bool:
    """Say whether a caller's text is a regular expression. `re` judges, since it compiles huge repeats cheaply."""
    without_properties = re.sub(r"\\[pP]\{[\w=]+\}", r"\\w", text)
    try:
        re.compile(portable(without_properties))
    except (re.error, ValueError, OverflowError, RecursionError):
        return False
    return True


@lru_cache(maxsize=1024)
def linear_matcher(pattern: str) -> Callable[[str], bool] | None:
    """Compile for pydantic-core's engine, which never backtracks. None if the pattern needs look-around."""
    try:
        schema = core_schema.str_schema(pattern=portable(pattern), regex_engine="rust-regex")
        return SchemaValidator(schema).isinstance_python
    except SchemaError:
        return None


@lru_cache(maxsize=1024)
def _timed_matcher(pattern: str) -> Callable[[str], bool]:
    import regex

    try:
        compiled = regex.compile(for_backtracking(pattern))
    except regex.error as error:
        raise ToolDefinitionError(f"pattern {pattern} is not a regular expression: {error}") from None

    def matches(text: str) -> bool:
        check_budget()
        try:
            return compiled.search(text, timeout=_MAX_SECONDS) is not None
        except TimeoutError:
            problem = f"a value takes too long to match against {clip(pattern, 100)}; send a shorter one"
            raise Refusal("invalid_arguments", problem) from None

    return matches
