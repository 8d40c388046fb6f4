"""Editing `toolhost.toml`, with its comments and line endings kept."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from toolhost._base.errors import ConfigError
from toolhost._base.files import replacing
from toolhost._base.text import read_text
from toolhost._config.loading import parse_toml


def set_disabled(file: Path, name: str, disabled: bool) -> bool:
    """Add `name` to the file's `disable` list or take it out. Say whether that changed anything."""
    import tomlkit

    text, data = _read(file)
    listed = data.get("disable", [])
    if not isinstance(listed, list):
        raise ConfigError(f"{file}: disable must be a list of plugin names")
    if (name in listed) == disabled:
        return False
    document = tomlkit.parse(text)
    names = document.setdefault("disable", tomlkit.array())
    if disabled:
        names.append(name)
    while not disabled and name in names:
        names.remove(name)
    _write(file, tomlkit.dumps(document))
    return True


def save_tables(file: Path, parent: Sequence[str], tables: Mapping[str, Mapping[str, Any]]) -> None:
    """Set keys in the tables below `parent`, all in one step or not at all."""
    text, expected = _read(file)
    for name, values in tables.items():
        heading = [*parent, name]
        table = expected
        for key in heading:
            table = table.setdefault(key, {})
            if not isinstance(table, dict):
                raise ConfigError(f"{file}: {key} must be a table, to hold [{'.'.join(heading)}]")
        table.update(values)
        text = _with_table(text, heading, values)
        if not _reads_as(text, expected, file):  # tomlkit can misplace a key among dotted ones.
            raise ConfigError(f"can't edit {file} safely; write [{'.'.join(heading)}] there yourself")
    _write(file, text)


def _with_table(text: str, heading: list[str], values: Mapping[str, Any]) -> str:
    """A new table goes at the end, where it parts no comment from its subject. An inline one can only grow inside."""
    import tomlkit

    document = tomlkit.parse(text)
    table: Any = document
    missing = list(heading)
    while missing and missing[0] in table:
        table = table[missing.pop(0)]
    if missing and not isinstance(table, tomlkit.items.InlineTable):
        section = tomlkit.dumps(_nested(heading, values))
        return text.rstrip("\n") + "\n\n" + section if text.strip() else section
    table.update(_nested(missing, values))
    return tomlkit.dumps(document)


def _nested(keys: list[str], values: Mapping[str, Any]) -> Mapping[str, Any]:
    for key in reversed(keys):
        values = {key: values}
    return values


def _reads_as(text: str, expected: dict[str, Any], file: Path) -> bool:
    with suppress(ConfigError):
        return parse_toml(text, file) == expected
    return False


def _read(file: Path) -> tuple[str, dict[str, Any]]:
    text = read_text(file) if file.exists() else ""
    return text, parse_toml(text, file)


def _write(file: Path, text: str) -> None:
    try:
        newline = "\r\n" if file.exists() and b"\r" in file.read_bytes() else "\n"
        with replacing(file) as draft:
            draft.write_text(text, encoding="utf-8", newline=newline)
    except OSError as error:
        raise ConfigError(f"can't write {file}: {error.strerror}") from None
