"""A request's body: JSON, a form, or a file. A file's content is always in the argument, and never read from disk."""

import base64
import re
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import unquote, unquote_to_bytes

from toolhost import ToolError
from toolhost.plumbing import compact_json
from toolhost_openapi.calling.styles import Escape, escape_for, pairs, text_of
from toolhost_openapi.reading.document import Json
from toolhost_openapi.reading.media_types import (
    FORM,
    MULTIPART,
    concrete_type,
    essence,
    is_form_type,
    is_json_type,
    is_multipart_type,
)
from toolhost_openapi.reading.operations import Body, Style
from toolhost_openapi.schemas.arguments import Arguments

_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+)?((?:;[\w-]+=[^;,]*)*)(;base64)?,", re.ASCII)
_XML_ENCODING = re.compile(r"""\A(<\?xml\s[^>]{0,100}?encoding\s*=\s*["'])(?!utf-8)[\w.:-]+""", re.IGNORECASE)
_BYTES = "application/octet-stream"
Part = tuple[str, tuple[str | None, bytes, str | None]]  # These are a field's name, file name, content and media type.


def encode_body(body: Body, layout: Arguments, given: Json, *, may_be_empty: bool) -> tuple[Json, Json]:
    """Give the headers, and httpx's `content`, for the arguments that are not parameters."""
    if layout.whole_body and layout.whole_body in given:
        value = given[layout.whole_body]
    elif given or (body.required and may_be_empty):
        value = {layout.fields.get(name, name): item for name, item in given.items()}
    else:
        return {}, {}
    media_type = body.media_type
    if layout.is_binary:
        _, content, own_type = _file("body", value)
        media_type = _file_type(own_type, body.file_types)
    elif is_multipart_type(media_type):
        parts = [part for field in value or () for part in _parts(field, value, body, layout)]
        media_type, content = _multipart(media_type, parts)
    elif media_type == FORM:
        written = [pair for field in value or () for pair in _pairs(field, value, body, layout)]
        content = "&".join(map("=".join, written)).encode()
    else:
        content = compact_json(value).encode() if is_json_type(media_type) else _encoded(value)
    return {"Content-Type": media_type}, {"content": content}


def _pairs(
    field: str, form: Json, body: Body, layout: Arguments, escape: Escape | None = None
) -> list[tuple[str, str]]:
    """An exploded object's keys become names of their own, and must not pass for another field."""
    style = _style(field, form[field], body)
    written = pairs(field, form[field], style, escape or escape_for(style, "form"))
    taken = {*layout.fields.values(), *form, "_method"} - {field}
    for key in (key if escape else unquote(key) for key, _ in written):
        if key != field and key.casefold() in map(str.casefold, taken):
            raise ToolError(f"{field} can't have the key {key}, which is the name of another field")
    return written


def _style(field: str, value: Any, body: Body) -> Style:
    """Where a form's field has no style, an object goes as JSON, and a list as one field for each item."""
    if field in body.styles:
        return body.styles[field]
    is_json = isinstance(value, dict) or is_json_type(body.part_types.get(field, ""))
    return Style("json") if is_json else Style("form", explode=True)


def _parts(field: str, form: Json, body: Body, layout: Arguments) -> list[Part]:
    listed = [item for item in (form[field] if isinstance(form[field], list) else [form[field]]) if item is not None]
    stated = layout.part_types.get(field, "")
    if any(_is_file(field, item, layout) for item in listed):
        return [_item_part(field, item, layout) for item in listed]
    part_type = concrete_type(stated.partition(",")[0]) if stated else None
    if field in body.styles:
        part_type = None
    elif any(isinstance(item, dict | list) for item in listed):
        part_type = part_type or "application/json"
    return [(name, (None, _encoded(text), part_type)) for name, text in _pairs(field, form, body, layout, str)]


def _item_part(field: str, item: Any, layout: Arguments) -> Part:
    if not _is_file(field, item, layout):
        return field, (None, _encoded(text_of(item)), "application/json" if isinstance(item, dict | list) else None)
    name, content, own_type = _file(field, item)
    return field, (name, content, _file_type(own_type, layout.part_types.get(field, "")))


def _is_file(field: str, item: Any, layout: Arguments) -> bool:
    """Where the document does not say what a field is, its value does."""
    return isinstance(item, str) and (
        field in layout.files or (field not in layout.texts and bool(_DATA_URL.match(item)))
    )


def _multipart(media_type: str, parts: list[Part]) -> tuple[str, bytes]:
    """Give the media type with its boundary, and the content. httpx writes parts only for a request of form data."""
    from httpx2 import Request

    if not parts:
        return f"{media_type}; boundary=empty", b"--empty--\r\n"
    request = Request("POST", "/", files=parts)
    return request.headers["content-type"].replace(MULTIPART, media_type), request.read()


def _file(field: str, text: str) -> tuple[str, bytes, str | None]:
    """Give a file's name, content and media type."""
    url = _DATA_URL.match(text)
    if not url:
        return field, _encoded(text), None
    data = unquote_to_bytes(text[url.end() :])
    try:
        data = base64.b64decode(b"".join(data.split()), validate=True) if url[3] else data
    except ValueError:
        raise ToolError(f"{field} is a data: URL whose content is not valid base64") from None
    named = re.search(";name=([^;]+)", url[2])
    return unquote(named[1]) if named else field, data, url[1]


def _file_type(own: str | None, stated: str) -> str:
    """Give a file's own media type if it is among those `stated`, and otherwise the first that is for a file."""
    choices = [each for each in stated.split(",") if "/" in each and not is_form_type(each)] or ["*/*"]
    if own and any(fnmatchcase(own.lower(), essence(each)) for each in choices):
        return own
    exact = [each for each in choices if "*" not in each]
    return concrete_type(min(exact, key=is_json_type)) if exact else _BYTES


def _encoded(text: str) -> bytes:
    """Text is always sent as UTF-8, so XML must not declare another encoding."""
    return _XML_ENCODING.sub(r"\1UTF-8", text).encode()
