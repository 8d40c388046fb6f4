"""`${NAME}` and `${NAME:-default}` in a setting."""

import os
import re

from toolhost._base.errors import ConfigError

VARIABLE = re.compile(r"\$\{(\w+)(?::-([^{}]*))?}")
"""The pattern of `${NAME}` and `${NAME:-default}`. Its groups are the name and the default."""


def expand_variables(text: str) -> str:
    """Put the environment's values into a text. Line breaks around a value are dropped, as a secret's file has one.

    A variable that is unset or blank takes its default. If it has none, or a `${` begins no variable, this raises a
    `ConfigError` that quotes no value.
    """
    if "${" in VARIABLE.sub("", text):
        raise ConfigError("write a variable as ${NAME} or ${NAME:-default}, with only letters, digits and _ in NAME")
    return VARIABLE.sub(_value, text)


def _value(reference: re.Match[str]) -> str:
    name, default = reference[1], reference[2]
    value = os.environ.get(name, "")
    if value.strip():
        return value.strip("\r\n")
    if default is None:
        raise ConfigError(f"the environment variable {name} is not set, or is empty; set it")
    return default
