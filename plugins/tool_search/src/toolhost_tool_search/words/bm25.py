"""BM25F: a tool's name, description and parameters are fields, each with its own weight and its own usual length."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from toolhost import Tool, ToolDefinitionError
from toolhost.schema import walk
from toolhost_tool_search.words.terms import terms

_K1, _B = 1.2, 0.75  # These are the usual values.
_WEIGHTS = (2.0, 1.0, 0.3)  # Many tools share their parameters, so those say least about one.


class TermCounts(NamedTuple):
    """How often each term occurs in each field of one tool."""

    name: Counter[str]
    description: Counter[str]
    parameters: Counter[str]


def count_terms(tool: Tool[..., Any]) -> TermCounts:
    """Count a tool's terms. It raises `ToolDefinitionError` if the tool is unusable."""
    try:
        parameters = " ".join(_texts(tool.offered_schema))
    except (AttributeError, TypeError) as error:  # A plugin's offered schema has not been checked yet.
        raise ToolDefinitionError(f"tool {tool.name!r} is unusable: its offered schema is invalid ({error})") from None
    return TermCounts(*(Counter(terms(text)) for text in (tool.name, tool.description, parameters)))


def _texts(schema: dict[str, Any]) -> Iterator[str]:
    """Yield the names, descriptions and choices of the parameters, at any depth."""
    for node in walk(schema):
        for keyword in ("properties", "$defs", "definitions"):
            if not isinstance(node.get(keyword, {}), dict):
                raise TypeError(f"{keyword} must be an object")
        yield from node.get("properties", ())
        yield from (text for text in [node.get("description"), *node.get("enum", ())] if isinstance(text, str))


class WordIndex:
    """Each term's score in each tool is worked out once, so a search only adds up those of the query's terms."""

    def __init__(self, documents: list[TermCounts]) -> None:
        frequencies: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for weight, fields in zip(_WEIGHTS, zip(*documents, strict=True), strict=False):
            lengths = {place: field.total() for place, field in enumerate(fields) if field}
            usual = sum(lengths.values()) / max(len(lengths), 1)
            for place, length in lengths.items():
                share = weight / (1 - _B + _B * length / usual)
                for term, count in fields[place].items():
                    frequencies[term][place] += share * count
        self._postings: dict[str, list[tuple[int, float]]] = {}
        for term, found in frequencies.items():
            rarity = math.log(1 + (len(documents) - len(found) + 0.5) / (len(found) + 0.5))
            self._postings[term] = [(place, rarity * count / (_K1 + count)) for place, count in found.items()]

    def scores(self, query: str) -> dict[int, float]:
        """Score the tools that share a term with the query, by their places in the list."""
        scores: dict[int, float] = defaultdict(float)
        for term in dict.fromkeys(terms(query)):
            for place, score in self._postings.get(term, ()):
                scores[place] += score
        return scores
