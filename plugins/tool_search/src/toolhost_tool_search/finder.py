"""Picking a caller's best tools for a query."""

import heapq
import logging
import threading
from collections.abc import Callable, Mapping
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolhost import Host, Tool, ToolDefinitionError, ToolError
from toolhost_tool_search.settings import missing_libraries
from toolhost_tool_search.words.bm25 import TermCounts, WordIndex, count_terms

if TYPE_CHECKING:
    from toolhost_tool_search.embeddings.vectors import Vectors

AnyTool = Tool[..., Any]
Scorer = Callable[[str], Mapping[int, float]]
_MAX_RESULTS = 5
_MAX_INDEXES = 16


class Finder:
    """Searches by words and, given a `model`, by meaning too. Nothing is built before the first search.

    Each set of tools has an index of its own, so what a caller may not use has no effect on its results.
    """

    def __init__(self, model: str | Path | None) -> None:
        self._model = model
        self._terms_of = cache(_terms_if_usable)
        self._index = lru_cache(maxsize=_MAX_INDEXES)(self._build_index)
        self._building = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Finder, (self._model,)  # An isolated search builds its own index.

    def best(self, query: str, host: Host) -> list[AnyTool]:
        """Give the best matches, best first. A tool whose name is the query leads."""
        query = query.strip()
        if not query:
            raise ToolError("the query is blank; say what you need to do, in a few words")
        candidates = _searchable(host)
        with self._building:
            tools, score = self._index(candidates)
        scores = score(query)
        found = [tools[place] for place in heapq.nsmallest(_MAX_RESULTS, scores, key=lambda at: (-scores[at], at))]
        named = [tool for tool in tools if tool.name == query]
        return list(dict.fromkeys([*named, *found]))[:_MAX_RESULTS]

    def _build_index(self, candidates: tuple[AnyTool, ...]) -> tuple[list[AnyTool], Scorer]:
        documents = {tool: document for tool in candidates if (document := self._terms_of(tool))}
        tools, by_words = list(documents), WordIndex(list(documents.values()))
        if self._model is None or not tools:
            return tools, by_words.scores
        if problem := missing_libraries():
            raise ToolError(problem)
        from toolhost_tool_search.embeddings.blend import BlendedIndex

        return tools, BlendedIndex(tools, by_words, self._vectors).scores

    @cached_property
    def _vectors(self) -> "Vectors":
        from toolhost_tool_search.embeddings.model import Model
        from toolhost_tool_search.embeddings.vectors import Vectors

        assert self._model is not None
        return Vectors(Model(self._model))


def _terms_if_usable(tool: AnyTool) -> TermCounts | None:
    try:
        return count_terms(tool)
    except ToolDefinitionError as error:
        logging.getLogger("toolhost").warning("search leaves a tool out: %s", error)
        return None


def _searchable(host: Host) -> tuple[AnyTool, ...]:
    """Give the caller's deferred tools or, if there are none, all of its tools."""
    offered = host.offered_tools
    tools = [tool for tool in host.tools.values() if not tool.stands_for]
    return tuple([tool for tool in tools if tool.name not in offered] or tools)
