"""What a Google, NumPy or Sphinx docstring says about a tool and its parameters."""

import inspect
import re
import textwrap
from functools import lru_cache

from toolhost._tools.callables import Function, implementation, innermost

_PARAMETERS = "Args|Arguments|Parameters|Params|Keyword Args|Keyword Arguments|Other Parameters|Attributes"
_TITLES = rf"(?:(?P<parameters>{_PARAMETERS})|Returns?|Yields?|Receives|Raises|Except|Exceptions)"
_INDENTED = r"\n*[ \t]+\S.*\n"
_NO_TITLE = r"(?!.*\n-{3,}\n)"
# After a blank line, an entry is told from prose by its type, or by the indented text under it.
_NUMPY_ENTRY = rf"{_NO_TITLE}\S.*\n|\n+{_NO_TITLE}[\w*, ]+(?: : .*\n|\n(?= ))"

# Each matches a section about the parameters or the outcome. It ends where prose or another section starts.
_GOOGLE = re.compile(rf"^{_TITLES}:\n(?P<body>(?:\*{{0,2}}[a-z_]\w*(?: \(.*\))?: .*\n|{_INDENTED})+)", re.M)
_NUMPY = re.compile(rf"^{_TITLES}\n-{{3,}}\n(?P<body>(?:{_INDENTED}|{_NUMPY_ENTRY})*)", re.M)
_SPHINX = re.compile(
    r"^(?P<body>[:@](?:(?P<parameters>param|parameter|arg|argument|key|keyword)"
    rf"|type|returns?|rtype|yields?|ytype|raises?|except|exception|[ic]?var|meta)\b.*:.*\n(?:{_INDENTED}|[^\s:@.].*\n)*)",
    re.M,
)
_NOTE_TITLES = "Notes?|NOTE|Warnings?|WARNING|Important|IMPORTANT|Caution|Tip|Examples?|Returns?|Raises"
_GOOGLE_ENTRY = re.compile(
    rf"(?:[-*] +)?(?!(?:{_NOTE_TITLES}):)(?P<entry>\*{{0,2}}\w[\w.-]*(?:, *\w+)* *(?:\([^\n]*\))? *:.*)", re.S
)


def read_docstring(func: Function) -> tuple[str, dict[str, str]]:
    """Give the description, and each parameter's. Of a class or an object, its method's docstring counts too."""
    inner, method = innermost(func), implementation(func)
    description, parameters = _split(inner.__doc__)
    if method is inner or not inspect.isfunction(method):
        return description, parameters
    method_description, method_parameters = _split(method.__doc__)
    return description or method_description, parameters | method_parameters


def _split(docstring: object) -> tuple[str, dict[str, str]]:
    return _split_text(docstring) if isinstance(docstring, str) else ("", {})


@lru_cache(maxsize=4096)  # A tool reads it for its description, and again for its schema.
def _split_text(docstring: str) -> tuple[str, dict[str, str]]:
    lines = inspect.cleandoc(docstring).splitlines()
    text = "".join(f"{line.rstrip()}\n" for line in lines)
    parameters: dict[str, str] = {}

    def take_out(section: re.Match[str]) -> str:
        if not section["parameters"]:
            return ""
        if section.re is not _GOOGLE:
            heading = "Parameters\n----------\n" if section.re is _NUMPY else ""
            parameters.update(_parameters(heading + section["body"], "AUTO"))
            return ""
        entries, prose = _entries_and_prose(section["body"])
        described = _parameters("Args:\n" + textwrap.indent(entries, "    "), "GOOGLE")
        parameters.update(described)
        # Prose under such a title belongs to no parameter, so it stays in the description.
        return prose if described else section[0]

    for style in (_GOOGLE, _NUMPY, _SPHINX):
        text = style.sub(take_out, text)
    text = re.sub(r"^(.+)\n-{3,}$", r"\1:", text, flags=re.M)
    text = re.sub(r"^\.\. (\w+)::", lambda directive: f"{directive[1].capitalize()}:", text, flags=re.M)
    return _unwrapped(text), parameters


def _entries_and_prose(body: str) -> tuple[str, str]:
    """Part a Google section's entries, each with its indented lines, from the notes that stand among them."""
    entries, prose = "", ""
    first_line = body.lstrip("\n").partition("\n")[0]
    indent = first_line.removesuffix(first_line.lstrip())
    for block in re.split(rf"^(?=(?:{indent})?\S)", body, flags=re.M):
        if block.startswith(indent) and (entry := _GOOGLE_ENTRY.match(textwrap.dedent(block))):
            entries += entry["entry"]
        else:
            prose += block
    return entries, prose


def _parameters(section: str, style: str) -> dict[str, str]:
    from docstring_parser import DocstringStyle, ParseError, parse

    try:
        entries = parse(f"\n{section}", DocstringStyle[style]).params
    except ParseError:
        return {}
    return {
        name.strip(): _unwrapped(entry.description)
        for entry in entries
        for name in entry.arg_name.split(",")
        if entry.description
    }


def _unwrapped(text: str) -> str:
    """Join wrapped lines, since a model pays for each break. List items keep theirs."""
    return re.sub(r"[ \t]*\n\s*(?![\s*-]|\d+\.)", " ", text.strip())
