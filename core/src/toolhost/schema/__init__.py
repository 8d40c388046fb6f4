"""Reading a JSON Schema: following its references, walking it, and putting it into words.

`document_of` reads any dialect as 2020-12, which is the only one that the other names know, but for `rewritten`.
"""

from toolhost.schema.describe import describe_limits, describe_required, describe_value
from toolhost.schema.dialects import document_of, rewritten
from toolhost.schema.document import (
    Document,
    Schema,
    branches,
    children,
    choices,
    combine,
    map_children,
    own_types,
    reachable,
    walk,
)

__all__ = [
    "Document",
    "Schema",
    "branches",
    "children",
    "choices",
    "combine",
    "describe_limits",
    "describe_required",
    "describe_value",
    "document_of",
    "map_children",
    "own_types",
    "reachable",
    "rewritten",
    "walk",
]
