"""A request's body: JSON, a form, or a file. A file's content is always in the argument, and never read from disk."""

import base64
import re
from typing import Any
from urllib.parse import unquote

from toolhost import ToolError
from toolhost.plumbing import compact_json
from toolhost_openapi.calling.styles import Escape, pairs, percent_encoded
from toolhost_openapi.reading.document import Json
from toolhost_openapi.reading.operations import FORM, MULTIPART, Body, Style, is_json_type
from toolhost_openapi.schemas.arguments import Arguments

_MEDIA_TYPE = r"[\w.+-]+/[\w.+-]+"
_DATA_URL = re.compile(rf"data:({_MEDIA_TYPE})?((?:;[\w-]+=[^;,]*)*);base64,", re.ASCII)
Part = tuple[str, tuple[str | None, bytes, str | None]]  # These are a field's name, file name, content and media type.


def encode_body(body: Body, layout: Arguments, given: Json, *, may_be_empty: bool) -> tuple[Json, Json]:
    """Give the headers, and httpx's `content` or `files`, for the arguments that are not parameters."""
    if layout.whole_body and layout.whole_body in given:
        value = given[layout.whole_body]
    elif given or (body.required and may_be_empty):
        value = {layout.fields.get(name, name): item for name, item in given.items()}
    else:
        return {}, {}
    media_type = body.media_type
    if layout.is_binary:
        _, content, its_type = _file("body", value)
        if is_json_type(media_type):  # The document said only "*/*".
            media_type = its_type or "application/octet-stream"
    elif media_type == MULTIPART:
        return {}, {"files": [part for field in value or () for part in _parts(field, value, body, layout)]}
    elif media_type == FORM:
        written = [pair for field in value or () for pair in _pairs(field, value, body, layout, percent_encoded)]
        content = "&".join(map("=".join, written)).encode()
    else:
        content = (compact_json(value) if is_json_type(media_type) else value).encode()
    return {"Content-Type": media_type}, {"content": content}


def _pairs(field: str, form: Json, body: Body, layout: Arguments, escape: Escape) -> list[tuple[str, str]]:
    """An exploded object's keys become names of their own, and must not pass for another field."""
    written = pairs(field, form[field], _style(field, form[field], body), escape)
    taken = {escape(name): name for name in (*layout.fields.values(), *form, "_method") if name != field}
    for key, _ in written:
        if key in taken:
            raise ToolError(f"{field} can't have the key {taken[key]}, which is the name of another field")
    return written


def _style(field: str, value: Any, body: Body) -> Style:
    """Where a form's field has no style, an object goes as JSON, and a list as one field for each item."""
    if field in body.styles:
        return body.styles[field]
    is_json = isinstance(value, dict) or is_json_type(body.part_types.get(field, ""))
    return Style("json") if is_json else Style("form", explode=True)


def _parts(field: str, form: Json, body: Body, layout: Arguments) -> list[Part]:
    listed = form[field] if isinstance(form[field], list) else [form[field]]
    stated = body.part_types.get(field, "")
    part_type = stated if re.fullmatch(_MEDIA_TYPE, stated, re.ASCII) else None
    if field in layout.files and all(isinstance(item, str) for item in listed):
        files = [_file(field, item) for item in listed]
        return [(field, (name, data, kind or part_type or "application/octet-stream")) for name, data, kind in files]
    if field not in body.styles and any(isinstance(item, dict) for item in listed):
        part_type = part_type or "application/json"
    return [(name, (None, text.encode(), part_type)) for name, text in _pairs(field, form, body, layout, str)]


def _file(field: str, text: str) -> tuple[str, bytes, str | None]:
    """Give a file's name, content and media type."""
    url = _DATA_URL.match(text)
    if not url:
        return field, text.encode(), None
    try:
        data = base64.b64decode("".join(text[url.end() :].split()), validate=True)
    except ValueError:
        raise ToolError(f"{field} is a data: URL whose content is not valid base64") from None
    named = re.search(";name=([^;]+)", url[2])
    return unquote(named[1]) if named else field, data, url[1]
