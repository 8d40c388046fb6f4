"""Variables in a server's settings."""

from collections.abc import Collection

from toolhost import ConfigError, ToolError
from toolhost.plumbing import VARIABLE, expand_variables


def variables_in(text: str) -> list[str]:
    """Name the variables that a text refers to."""
    return [reference[1] for reference in VARIABLE.finditer(text)]


def expanded(text: str, only: Collection[str] | None = None) -> str:
    """Fill in the variables, or `only` some. They are read as a server starts, so a failure is its call's."""
    try:
        if only is None:
            return expand_variables(text)
        return VARIABLE.sub(lambda found: expand_variables(found[0]) if found[1] in only else found[0], text)
    except ConfigError as error:
        raise ToolError(f"the server's settings can't be used: {error}") from None
