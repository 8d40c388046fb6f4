"""jsonschema, the authority on what is valid, with a bound on everything that input could make slow."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import islice
from typing import Any

import jsonschema
import referencing
from jsonschema import Draft202012Validator, ValidationError

from toolhost._base.errors import ToolDefinitionError
from toolhost._base.text import clip
from toolhost._validation.budget import check_budget
from toolhost._validation.keywords import KEYWORDS, MAX_ERRORS, unevaluated_properties
from toolhost._validation.shortcut import Check, Shortcuts
from toolhost._validation.string_formats import FORMATS
from toolhost.schema.document import Document, Schema

Keyword = Callable[[Any, Any, Any, Any], Any]


def check_schema(schema: Schema) -> None:
    """Raise `ToolDefinitionError` unless `schema` is a valid one of 2020-12."""
    try:
        Draft202012Validator.check_schema(schema, format_checker=jsonschema.FormatChecker(formats=()))
    except jsonschema.SchemaError as error:
        place = "/".join(map(str, error.absolute_path)) or "its root"
        raise ToolDefinitionError(f"its schema is invalid at {place}: {clip(error.message, 200)}") from None


class Engine:
    """Finds what one schema refuses in a value.

    The document must have no `$schema`, since at one jsonschema goes back to its stock class, which has no bounds.
    """

    def __init__(
        self, document: Document, formats: Mapping[str, Check] = FORMATS, shortcuts: Shortcuts = lambda node: None
    ) -> None:
        self._root, self._resolvers = document.root, document.resolvers
        unevaluated = {"unevaluatedProperties": partial(unevaluated_properties, document)}
        keywords = {**Draft202012Validator.VALIDATORS, **KEYWORDS, **unevaluated}
        timed = {name: _timed(keyword) for name, keyword in keywords.items()}
        bounded = jsonschema.validators.extend(Draft202012Validator, timed)  # type: ignore[no-untyped-call]
        bounded.descend = _skipping(bounded.descend, shortcuts)
        # With a registry of its own, jsonschema fetches nothing.
        registry = document.registry or referencing.Registry()
        self._validator = bounded(document.root, registry=registry, format_checker=_format_checker(formats))

    def errors(self, value: Any, part: Schema | None = None, most: int | None = None) -> list[ValidationError]:
        """List the first thousand faults of `value`, or at `most` so many, under the whole schema or a `part` of it."""
        part = self._root if part is None else part
        errors = self._validator.descend(value, part, resolver=self._resolvers.get(id(part)))
        return list(islice(errors, most or MAX_ERRORS))


def _format_checker(formats: Mapping[str, Check]) -> jsonschema.FormatChecker:
    checker = jsonschema.FormatChecker(formats=())
    for name, check in formats.items():
        checker.checks(name)(lambda value, check=check: not isinstance(value, str) or check(value))
    return checker


def _skipping(descend: Callable[..., Any], shortcuts: Shortcuts) -> Callable[..., Any]:
    """Pass over each part of a value that a shortcut accepts, so that one fault in a long list is soon found."""

    def skipping(validator: Any, instance: Any, schema: Any, *place: Any, **options: Any) -> Any:
        check_budget()
        accepts = shortcuts(schema)
        return iter(()) if accepts and accepts(instance) else descend(validator, instance, schema, *place, **options)

    return skipping


def _timed(keyword: Keyword) -> Keyword:
    def timed(validator: Any, value: Any, instance: Any, schema: Any) -> Any:
        check_budget()
        return keyword(validator, value, instance, schema)

    return timed
