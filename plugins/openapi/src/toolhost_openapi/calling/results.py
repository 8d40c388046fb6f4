"""A response, as a tool's value or as an error that a model can act on."""

import codecs
import html
import json
import re
from collections.abc import Callable
from contextlib import suppress
from email.message import Message
from typing import Any

from toolhost import Attachment, ToolError
from toolhost.plumbing import clip
from toolhost_openapi.calling.sending import MAX_RESPONSE_BYTES, Response
from toolhost_openapi.reading.media_types import essence, is_json_type

Scrub = Callable[[Any], Any]
_PAGING = re.compile(
    r"content-range|(.*-)?(total(-?(count|pages|results|items|records))?|page(-?(count|size|number))?|per-?page"
    r"|(next|prev|previous)(-?(page|link|token|range))?|has-?more|cursor|page-?token|continuation(-?token)?)"
    r"|(x-)?(pagination|paging)(-.*)?"
)
_PAGING_LINK = re.compile(r"""rel=["']?(next|prev|first|last)""", re.IGNORECASE)
_OF_HEAD = ("content-type", "content-length", "last-modified", "etag")
_MESSAGE_KEYS = ("message", "error", "errors", "error_description", "detail", "title", "code")
_NOISE_KEYS = {"trace", "stack", "stacktrace", "stack_trace", "traceback", "backtrace"}
_MARKUP = re.compile(r"<(script|style)\b.*?(</\1>|\Z)|<[^<>]*>", re.IGNORECASE | re.DOTALL)
_MAX_ERROR_CHARS = 1000
# UTF-32's marks come first, since one of them starts with one of UTF-16's. XML may have none before its first "<".
_MARKS = {
    **dict.fromkeys([codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE], "utf-32"),
    **dict.fromkeys([codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE], "utf-16"),
    **{codecs.BOM_UTF8: "utf-8-sig", b"<\0?\0": "utf-16-le", b"\0<\0?": "utf-16-be"},
}
_DECLARED = re.compile(
    rb"""(?:\A\s*<\?xml\s[^>]*?encoding|<meta\s[^>]*?charset)\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE
)


def result_of(response: Response, method: str, scrub: Scrub, *, read_only: bool) -> Any:
    """Give the body, with the paging headers if there are any. Raises `ToolError` if the request failed."""
    status, headers = response.status, response.headers
    is_done = 200 <= status < 300 or status in (303, 304) or (status == 302 and read_only and "location" in headers)
    if not is_done:
        # A 302 leads to what was made, or to a sign-in page. A server, or a gateway before it, may fail after the work.
        may_have_acted = status == 302 or (status >= 500 and status != 501)
        raise ToolError(_error_text(response, scrub), outcome_unknown=may_have_acted and not read_only)
    if not response.whole:
        problem = f"the response is larger than {MAX_RESPONSE_BYTES // 2**20} MB"
        if read_only:
            raise ToolError(f"{problem}; ask for less")
        return {"status": status, "note": f"It succeeded, but {problem}, and is left out."}
    if response.body and status < 300:
        value = _content(response, scrub)
    else:
        shown = ("location", *_OF_HEAD) if method == "HEAD" else ("location",)
        value = scrub({"status": status, **{name: headers[name] for name in shown if name in headers}})
    paging = {name: text for name, text in headers.items() if _is_paging(name, text)}
    # The paging comes first, so that it is left when a long result is cut.
    return {"paging": scrub(paging), "body": value} if paging else value


def _is_paging(name: str, text: str) -> bool:
    return bool(_PAGING_LINK.search(text) if name == "link" else _PAGING.fullmatch(name))


def _content(response: Response, scrub: Scrub) -> Any:
    """Read the body as JSON, as text, or else as an attachment."""
    described = Message()
    for name in ("content-type", "content-disposition"):
        described[name] = response.headers.get(name, "")
    media_type = essence(response.headers.get("content-type", ""))
    text = _text(response.body, media_type, _charset(response.body, media_type, described.get_content_charset()))
    if text is None:
        if scrub(as_text := response.body.decode(errors="replace")) != as_text:  # A mask would corrupt the file.
            return {"status": response.status, "note": "The file holds a credential, and is left out."}
        return Attachment(
            bytes(response.body), media_type or "application/octet-stream", scrub(described.get_filename())
        )
    if is_json_type(media_type) or not media_type:
        with suppress(ValueError, RecursionError):
            return scrub(json.loads(text))
    return scrub(text)


def _charset(body: bytearray, media_type: str, in_header: str | None) -> str:
    """A byte order mark beats the header, which beats what XML or HTML declares of itself."""
    marked = next((name for mark, name in _MARKS.items() if body.startswith(mark)), None)
    declared = None if is_json_type(media_type) else _DECLARED.search(body[:1024])
    # A declaration that can be read as ASCII is mistaken if it says UTF-16.
    own = declared[1].decode() if declared and not declared[1].lower().startswith(b"utf") else None
    for name in filter(None, [marked, in_header, own]):
        with suppress(LookupError, ValueError):
            b"    ".decode(name, "replace")
            return name
    return "utf-8"


def _text(body: bytearray, media_type: str, charset: str) -> str | None:
    is_text = media_type.startswith("text/") or media_type.endswith("xml") or is_json_type(media_type)
    if not is_text and media_type.startswith(("image/", "audio/", "video/", "application/pdf")):
        return None
    try:
        text = body.decode(charset)
    except ValueError:
        return body.decode(charset, "replace") if is_text else None
    return text if is_text or "\0" not in text else None


def _error_text(response: Response, scrub: Scrub) -> str:
    headers = response.headers
    status = f"HTTP {response.status} {response.reason}".strip()
    if response.status < 400 and "location" in headers:
        return str(scrub(f"{status}: the API redirects to {headers['location']}, which is not followed"))
    if "retry-after" in headers:
        status += f" (Retry-After: {headers['retry-after']})"
    # The secrets are masked first, since the cut could leave half of one.
    useful = _useful_part(_content(response, scrub), essence(headers.get("content-type", "")))
    return str(scrub(f"{status}: {clip(useful, _MAX_ERROR_CHARS)}" if useful else status))


def _useful_part(content: Any, media_type: str) -> str:
    if isinstance(content, Attachment):
        return ""
    if isinstance(content, str):
        return " ".join((html.unescape(_MARKUP.sub(" ", content)) if "html" in media_type else content).split())
    if isinstance(content, dict):
        first = {key: value for key, value in content.items() if key.lower() in _MESSAGE_KEYS}
        content = first | {key: value for key, value in content.items() if key.lower() not in _NOISE_KEYS}
    return json.dumps(content, ensure_ascii=False, separators=(",", ":"))  # It may be too deep for `compact_json`.
