"""A document's operations, in one shape for every version of the specification."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from toolhost_openapi.reading.document import BadOperation, Document, Json, as_dict, as_list, as_text, is_true
from toolhost_openapi.reading.media_types import FORM, MULTIPART, concrete_type, essence, is_json_type, preferred_type

PATH_VARIABLE = re.compile(r"\{([^{}]+)\}")
_METHODS = {"get", "head", "post", "put", "patch", "delete", "options", "trace", "query"}
# These are the styles that each place allows, the default first. Its order decides which parameter keeps a shared name.
_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form", "cookie"),
}
_COLLECTION_FORMATS = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}
_STYLE_KEYS = {"style", "explode", "allowReserved"}
_TEXT = {"type": "string"}


@dataclass(frozen=True)
class Style:
    """How a value is written. The style "json" stands for a parameter that has a media type instead."""

    name: str
    explode: bool = False
    allow_reserved: bool = False


@dataclass(frozen=True)
class Parameter:
    """A value for the path, the query, a header or a cookie."""

    name: str
    place: str
    required: bool
    schema: Any
    style: Style
    description: str = ""
    examples: list[Any] = field(default_factory=list)


@dataclass(frozen=True)
class Body:
    """A request's body, in the media type that was chosen. A file may have any of `file_types`.

    `styles` and `part_types` are by a form's field.
    """

    media_type: str
    schema: Any
    required: bool
    description: str = ""
    file_types: str = ""
    examples: list[Any] = field(default_factory=list)
    styles: dict[str, Style] = field(default_factory=dict)
    part_types: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Entry:
    """An operation as it is written. That is enough to name it and to leave it out, even if it is unusable."""

    method: str
    path: str
    written: Any
    shared_parameters: Any = None
    shared_servers: Any = None

    @property
    def id(self) -> str:
        """Its `operationId`, or nothing."""
        return as_text(as_dict(self.written).get("operationId"))

    @property
    def tags(self) -> list[str]:
        """The groups that it is listed under."""
        return [as_text(tag) for tag in as_list(as_dict(self.written).get("tags"))]


@dataclass(frozen=True)
class Operation:
    """A usable operation. `security` lists the sets of schemes that it takes, or is None if nothing is said.

    `accept` is the Accept header that it requires, unless a call gives another.
    """

    method: str
    path: str
    fixed_query: list[str]
    description: str
    parameters: list[Parameter]
    body: Body | None
    security: list[list[str]] | None
    accept: str
    servers: list[str]


def entries_of(document: Document) -> Iterator[Entry]:
    """List the operations. A path that can't be read is one entry, with "*" for a method, which is unusable."""
    try:
        paths = document.resolved(document.data.get("paths"))
    except BadOperation:
        paths = {"*": document.data["paths"]}
    for path, written in paths.items():
        if path.startswith("x-"):
            continue
        try:
            item = document.resolved(written)
        except BadOperation:
            yield Entry("*", path, written)
            continue
        for method, operation in item.items():
            if method.lower() in _METHODS and operation is not None:
                yield Entry(method.upper(), path, operation, item.get("parameters"), item.get("servers"))


def read_operation(entry: Entry, document: Document) -> Operation:
    """Read an entry, or raise `BadOperation`."""
    if not isinstance(entry.written, dict):
        raise BadOperation("it is not an object")
    written = document.resolved(entry.written)
    declared = _declared_parameters([entry.shared_parameters, written.get("parameters")], document)
    # Some documents tell operations apart by a fragment, and some write a query into the path.
    path, _, query = entry.path.partition("#")[0].partition("?")
    fixed_query = []
    for pair in filter(None, query.split("&")):
        name, _, value = pair.partition("=")
        if variable := PATH_VARIABLE.fullmatch(value):
            described = declared.pop(("path", variable[1]), {"required": True})
            declared.setdefault(("query", name), {**described, "name": name})
        elif "{" in pair:
            raise BadOperation("its path has a query that can't be filled in")
        else:
            fixed_query.append(pair)
            declared.pop(("query", name), None)
    if accept := _required_accept(declared.get(("header", "accept"), {}), document):
        declared["header", "accept"] = declared["header", "accept"] | {"required": False}
    parameters = [
        _parameter({**declared.get(("path", name), {}), "name": name, "required": True}, "path", document)
        for name in dict.fromkeys(PATH_VARIABLE.findall(path))
    ]
    for place in ("query", "header", "cookie"):
        parameters += [_parameter(each, place, document) for (where, _), each in declared.items() if where == place]
    body = _body(document.resolved(written.get("requestBody")), document) or _swagger_body(declared, written, document)
    document.check_references([body and body.schema, *(parameter.schema for parameter in parameters)])
    security = written.get("security", document.data.get("security"))
    return Operation(
        entry.method,
        path if path.startswith("/") else f"/{path}",
        fixed_query,
        _description(written) or f"{entry.method} {entry.path}",
        parameters,
        body,
        [list(as_dict(schemes)) for schemes in security] if isinstance(security, list) else None,
        accept,
        document.own_servers(written.get("servers") or entry.shared_servers),
    )


def _declared_parameters(lists: list[Any], document: Document) -> dict[tuple[str, str], Json]:
    """Key the parameters by place and name, so that an operation's own replace those of its path."""
    declared = {}
    for listed in lists:
        if listed and not isinstance(listed, list):
            raise BadOperation("its parameters are not a list")
        for parameter in map(document.resolved, as_list(listed)):
            place, name = as_text(parameter.get("in")).lower(), as_text(parameter.get("name"))
            if place == "body":
                declared["body", ""] = parameter
            elif name and (place in _STYLES or place == "formdata"):
                declared[place, name.lower() if place == "header" else name] = parameter
            else:
                raise BadOperation(f"its parameter {name} has no known place" if name else "a parameter has no name")
    return declared


def _required_accept(written: Json, document: Document) -> str:
    """Give the default or the only choice of a required Accept parameter, which often selects the API's version."""
    schema = document.resolved(written.get("schema")) or written
    choices = as_list(schema.get("enum"))
    value = as_text(schema.get("default", schema.get("const", choices[0] if len(choices) == 1 else None)))
    return value if is_true(written.get("required")) and value.isprintable() else ""


def _parameter(written: Json, place: str, document: Document) -> Parameter:
    schema = written.get("schema") or (written if "type" in written else _TEXT)
    style = _swagger_style(written, place) if document.is_swagger else _style(written, place)
    if place != "query" and document.version < "3.2":
        style = replace(style, allow_reserved=False)
    examples = document.examples(written)
    for media_type, content in as_dict(written.get("content")).items():
        media = document.resolved(content)
        schema, examples = media.get("schema"), examples + document.examples(media)
        style = Style("json") if is_json_type(media_type) else style
    name, description = as_text(written["name"]), as_text(written.get("description"))
    return Parameter(name, place, is_true(written.get("required")), schema, style, description, examples)


def _style(written: Json, place: str) -> Style:
    name = written["style"] if written.get("style") in _STYLES[place] else _STYLES[place][0]
    explode = is_true(written.get("explode", name in ("form", "cookie")))
    return Style(name, explode, is_true(written.get("allowReserved")))


def _swagger_style(written: Json, place: str) -> Style:
    listing = as_text(written.get("collectionFormat"))
    return Style(_COLLECTION_FORMATS.get(listing, _STYLES[place][0]), explode=listing == "multi")


def _body(written: Json, document: Document) -> Body | None:
    content = as_dict(written.get("content"))
    if not content:
        return None
    chosen = preferred_type(content)
    media = document.resolved(content[chosen])
    encodings = {name: as_dict(encoding) for name, encoding in as_dict(media.get("encoding")).items()}
    return Body(
        concrete_type(chosen),
        media.get("schema"),
        is_true(written.get("required")),
        as_text(written.get("description")),
        ", ".join(content),
        document.examples(media),
        {name: _style(each, "query") for name, each in encodings.items() if each.keys() & _STYLE_KEYS},
        {name: as_text(each.get("contentType")) for name, each in encodings.items()},
    )


def _swagger_body(declared: dict[tuple[str, str], Json], written: Json, document: Document) -> Body | None:
    consumes = [as_text(each) for each in as_list(written.get("consumes") or document.data.get("consumes"))]
    if whole := declared.get(("body", "")):
        media_type = concrete_type(preferred_type(consumes))
        # Generators of Swagger commonly leave `required` out of a body that the server can't do without.
        required = is_true(whole.get("required", True))
        description, file_types = as_text(whole.get("description")), ", ".join(consumes)
        return Body(media_type, whole.get("schema"), required, description, file_types, document.examples(whole))
    fields = {name: each for (place, name), each in declared.items() if place == "formdata"}
    if not fields:
        return None
    kinds = set(map(essence, consumes))
    has_file = any("file" in (each.get("type"), as_dict(each.get("items")).get("type")) for each in fields.values())
    needed = [name for name, each in fields.items() if is_true(each.get("required"))]
    return Body(
        MULTIPART if has_file or (MULTIPART in kinds and FORM not in kinds) else FORM,
        {"type": "object", "properties": fields, "required": needed},
        bool(needed),
        styles={name: _swagger_style(each, "query") for name, each in fields.items()},
    )


def _description(written: Json) -> str:
    summary, details = as_text(written.get("summary")), as_text(written.get("description"))
    texts = [details] if details.startswith(summary) else [summary, details]
    return "\n\n".join(filter(None, ["Deprecated." if is_true(written.get("deprecated")) else "", *texts]))
