"""The templates, and how values are written in them. Whatever a template prints is text unless it is `Markup`."""

import json
import re
from datetime import datetime
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from toolhost.plumbing import read_time
from toolhost_console.hidden import marked, visible

_NUMERAL = re.compile(r"-?\d+(\.\d+)?")
_MAX_COLUMNS = 30
_TONES = {
    **dict.fromkeys(["ok", "done", "approved"], "good"),
    **dict.fromkeys(["approval_pending", "pending", "running", "unknown", "unfinished"], "warn"),
    **dict.fromkeys(["expired", "not_run", "cancelled"], "plain"),
}


def link(path: str, *steps: object, **query: object) -> str:
    """Make an address. Empty values are left out of its query."""
    given = urlencode({name: value for name, value in query.items() if value}, errors="replace")
    path += "".join(f"/{quote(str(step), safe='', errors='replace')}" for step in steps)
    return f"{path}?{given}" if given else path


def as_json(value: object, indent: int | None = None) -> str:
    """Write JSON that is safe to show, and reads back as the same value."""
    return visible(json.dumps(value, ensure_ascii=False, indent=indent), multiline=True)


def _time(moment: datetime | str, style: str = "full") -> Markup:
    """The script rewrites it in the viewer's zone."""
    moment = read_time(str(moment))
    element = Markup('<time datetime="{}" data-style="{}">{}</time>')
    return element.format(moment.isoformat(timespec="milliseconds"), style, f"{moment:%Y-%m-%d %H:%M:%S %Z}")


def _duration(milliseconds: float) -> str:
    value, unit = (milliseconds, "ms") if milliseconds < 999.5 else (milliseconds / 1000, "s")
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def _columns(value: Any) -> list[str]:
    """Give the columns of a list of records; none for any other value."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        return []
    names = list(dict.fromkeys(name for item in value for name in item))
    return names if len(names) <= _MAX_COLUMNS else []


def _is_numeric(value: object) -> bool:
    """Money comes as text, and lines up as other numbers do."""
    return type(value) in (int, float) or (isinstance(value, str) and _NUMERAL.fullmatch(value) is not None)


def _printed(value: object) -> object:
    return value if isinstance(value, Markup) else visible("" if value is None else str(value))


templates = Environment(
    loader=PackageLoader("toolhost_console"),
    autoescape=True,
    finalize=_printed,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals["link"] = link
templates.tests["numeric"] = _is_numeric
templates.filters |= {
    "marked": marked,
    "typed": lambda text: escape(visible(text, multiline=True)),
    "json": as_json,
    "time": _time,
    "duration": _duration,
    "columns": _columns,
    "number": "{:,}".format,
    "tone": lambda status: _TONES.get(status, "bad"),
}
