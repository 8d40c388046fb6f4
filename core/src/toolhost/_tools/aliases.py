"""Plain stand-ins for the names of fields. Anthropic refuses a whole request over a name such as `filter[id]`."""

import re
import unicodedata
import zlib
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

from toolhost._base.errors import Refusal
from toolhost.schema.document import Document, Schema, children

_PLAIN = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_OF_ITEMS = {"items", "prefixItems", "unevaluatedItems"}
_OF_FREE_KEYS = {"additionalProperties", "patternProperties", "unevaluatedProperties"}
_known: WeakKeyDictionary[Document, dict[str, str]] = WeakKeyDictionary()


def aliases_of(document: Document) -> Mapping[str, str]:
    """Give an alias for each name in the schema that is not plain. Every process chooses the same ones."""
    if document not in _known:
        names = {name for node in document.nodes for name in _declared(node)}
        aliases: dict[str, str] = {}
        for name in sorted(name for name in names if not _PLAIN.fullmatch(name)):
            aliases[name] = _alias(name, names)
            names.add(aliases[name])
        _known[document] = aliases
    return _known[document]


def with_real_names(arguments: dict[str, Any], document: Document) -> dict[str, Any]:
    """Copy arguments, with the field's own name in place of each alias. The keys of a free mapping stay as they are."""
    aliases = aliases_of(document)
    if not aliases:
        return arguments
    real_names = {alias: name for name, alias in aliases.items()}

    def restore(value: Any, nodes: list[Any]) -> Any:
        if not isinstance(value, dict | list):
            return value
        facets = list({id(facet): facet for node in nodes for facet in document.facets(node)}.values())
        if isinstance(value, list):
            of_items = _under(facets, _OF_ITEMS)
            return [restore(item, of_items) for item in value]
        declared = {name for facet in facets for name in _declared(facet)}
        restored = {}
        for key, item in value.items():
            name = real_names[key] if real_names.get(key) in declared else key
            if name in restored:
                raise Refusal("invalid_arguments", f"{name} and {aliases[name]} are the same field; give only one")
            of_field = [facet["properties"][name] for facet in facets if name in facet.get("properties", ())]
            restored[name] = restore(item, of_field or _under(facets, _OF_FREE_KEYS))
        return restored

    return dict(restore(arguments, [document.root]))


def _alias(name: str, taken: set[str]) -> str:
    """Keep what is readable. The checksum tells similar names apart, and keeps a misspelling from being an alias."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    stem = "_".join(re.findall("[A-Za-z0-9]+", letters))[:56] or "field"
    checksum = zlib.crc32(name.encode(errors="replace"))
    while f"{stem}_{checksum % 16**6:06x}" in taken:
        checksum += 1
    return f"{stem}_{checksum % 16**6:06x}"


def _declared(node: Schema) -> list[str]:
    return [*node.get("properties", ()), *node.get("required", ())]


def _under(facets: list[Schema], keywords: set[str]) -> list[Schema]:
    return [child for facet in facets for keyword, child in children(facet) if keyword in keywords]
