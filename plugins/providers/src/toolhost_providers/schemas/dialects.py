"""The part of JSON Schema that each provider takes."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from toolhost_providers.schemas.patterns import MAX_REPEATS, portable_pattern

_SHAPE = {"type", "description", "enum", "anyOf", "items", "properties", "required"}
_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_LENGTHS = {"minLength", "maxLength", "minItems", "maxItems"}
_CLOSED = {*_SHAPE, "additionalProperties", "$ref", "$defs", "pattern", "format"}
_ADDRESSES = {"email", "hostname", "ipv4", "ipv6", "uuid"}
_TIMES = {"date-time", "date", "time", "duration"}


@dataclass(frozen=True)
class Dialect:
    """What one provider takes, in one mode.

    Attributes:
        keywords: The keywords that it takes. None means all but those in `without`.
        formats: The string formats that it takes. None means all.
        grammar: Some server of it makes a grammar of the schema, which bounds its patterns and lengths.
        plain_names: A field's name must be plain, so any other gets an alias.
        strict: Objects are closed, and values are typed.
        free_objects: Unless it is strict, a model can be relied on to fill in an object whose keys are not named.
        all_required: It has no optional fields.
        recursion: It follows references.
        max_depth: How deep objects may nest.
        max_choices: How many values all of a schema's enums may have.
    """

    keywords: Collection[str] | None = None
    without: Collection[str] = ()
    formats: Collection[str] | None = None
    grammar: bool = False
    plain_names: bool = False
    strict: bool = False
    free_objects: bool = True
    all_required: bool = False
    recursion: bool = True
    max_depth: int | None = None
    max_choices: int | None = None

    def has(self, keyword: str) -> bool:
        """Say whether the provider knows this keyword."""
        return keyword not in self.without and (self.keywords is None or keyword in self.keywords)

    def takes(self, keyword: str, value: Any) -> bool:
        """Say whether the provider passes this keyword, with this value, on to the model."""
        if not self.has(keyword):
            return False
        if keyword == "format":
            return self.formats is None or value in self.formats
        if keyword == "pattern":
            return not self.grammar or portable_pattern(value) == value
        if keyword == "minItems" and not self.has("maxItems"):
            return value in (0, 1)
        if keyword in _LENGTHS:
            return not self.grammar or value <= MAX_REPEATS
        return True


MCP = Dialect()
OPENAI = Dialect(grammar=True)
ANTHROPIC = replace(OPENAI, plain_names=True)
OLLAMA = Dialect(_SHAPE, recursion=False)
GEMINI = Dialect(
    without={"title", "examples", "format", "exclusiveMinimum", "exclusiveMaximum", "const"}, free_objects=False
)
OPENAI_STRICT = replace(
    OPENAI,
    keywords={*_CLOSED, *_BOUNDS, *_LENGTHS, "const"},
    formats=_ADDRESSES | _TIMES,
    strict=True,
    all_required=True,
    max_depth=10,
    max_choices=1000,
)
DEEPSEEK_STRICT = replace(OPENAI, keywords=_CLOSED | _BOUNDS, formats=_ADDRESSES, strict=True, all_required=True)
ANTHROPIC_STRICT = replace(
    ANTHROPIC,
    keywords={*_CLOSED, "const", "default", "minItems"},
    formats={*_ADDRESSES, *_TIMES, "uri"},
    strict=True,
    recursion=False,
)
