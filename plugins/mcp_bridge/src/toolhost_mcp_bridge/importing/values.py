"""One value of a client's entry, rewritten with `${VARIABLE}` for each of its variables and secrets."""

import os
import re
from itertools import groupby
from pathlib import Path

from toolhost.plumbing import VARIABLE
from toolhost_mcp_bridge.importing.client_file import ClientFile
from toolhost_mcp_bridge.importing.secrets import secret_positions

_ANY_REFERENCE = re.compile(r"\$\{([^{}]*)}")
_MAX_VALUE_CHARS = 20_000
_MIN_REPEATED_CHARS = 8


class CannotImport(Exception):
    """A server is left out, for the reason given."""


class Values:
    """Rewrites the values of one file. `to_set` says what each new variable must hold; `taken` are names in use."""

    def __init__(self, source: ClientFile, taken: set[str]) -> None:
        self.to_set: dict[str, str] = {}
        self._source, self._taken = source, taken
        self._variables: dict[str, str] = {}
        project = str(source.project)
        self._predefined = {
            **dict.fromkeys(("workspaceFolder", "workspaceRoot", "cwd", "CLAUDE_PROJECT_DIR"), project),
            **dict.fromkeys(("pathSeparator", "/"), os.sep),
            "workspaceFolderBasename": source.project.name,
            "userHome": str(Path.home()),
        }

    def rewrite(self, text: str, *, server: str, place: str, name: str = "", is_variable: bool = False) -> str:
        """Rewrite the value at `place`. `name` is its flag or header or, if it `is_variable`, its own name."""
        if len(text) > _MAX_VALUE_CHARS or re.search("[\0\ud800-\udfff]", text):
            raise CannotImport(f"{place} is over {_MAX_VALUE_CHARS:,} characters, or is not text")
        literal = _ANY_REFERENCE.sub(lambda reference: "\0" * len(reference[0]), text)
        if "${" in literal:
            raise CannotImport(f"{place} has a variable inside another, or one that is not closed")
        hidden = secret_positions(name, literal) | self._repeated_secrets(literal)
        if hidden and is_variable and literal == text:
            hidden = set(range(len(text)))
        pieces = []
        for is_secret, positions in groupby(range(len(text)), hidden.__contains__):
            piece = "".join(text[position] for position in positions)
            if is_secret:
                label = name.lstrip("-")
                own = name if is_variable else f"{server}_{label if len(label) > 1 else 'secret'}"
                meaning = f"the value of {place} of {server}"
                if piece != text:
                    # Where a secret may hold a space, there is no telling where it ends.
                    part = "the secret and the words after it" if " " in piece else "only the secret"
                    meaning = f"{part} within {place} of {server}; toolhost.toml shows the rest"
                pieces.append(f"${{{self._variable_for(piece, own, server, meaning)}}}")
            else:
                pieces.append(_ANY_REFERENCE.sub(lambda found: self._translate(found[1], name, place), piece))
        return "".join(pieces)

    def _repeated_secrets(self, text: str) -> set[int]:
        """Find secrets that another value gave away, where nothing marks them here."""
        known = [secret for secret in self._variables if len(secret) >= _MIN_REPEATED_CHARS and secret in text]
        found = [match for secret in known for match in re.finditer(re.escape(secret), text)]
        return {position for match in found for position in range(*match.span())}

    def _variable_for(self, secret: str, wanted: str, server: str, meaning: str) -> str:
        if len(secret) >= _MIN_REPEATED_CHARS and secret in self._variables:
            return self._variables[secret]
        variable = _variable_name(wanted)
        if variable in self._taken and not wanted.startswith(server):
            variable = _variable_name(f"{server}_{wanted}")
        while variable in self._taken:
            variable += "_2"
        self._taken.add(variable)
        self._variables[secret] = variable
        self.to_set[variable] = meaning
        return variable

    def _translate(self, inside: str, name: str, place: str) -> str:
        """Turn what a client has between `${` and `}` into our own form."""
        if inside in self._predefined:
            return self._predefined[inside]
        if inside.startswith("input:"):
            inside = self._for_input(inside.removeprefix("input:"))
        reference = VARIABLE.fullmatch(f"${{{inside.removeprefix('env:')}}}")
        if not reference:
            raise CannotImport(f"{place} uses ${{{re.split('[^A-Za-z]', inside)[0]}...}}, which only its client knows")
        variable, default = reference.groups()
        if default and any(secret_positions(label, default) for label in (variable, name)):
            self.to_set[variable] = f"your own value, or the default that it had in {place}"
            return f"${{{variable}}}"
        return reference[0]

    def _for_input(self, id: str) -> str:
        variable, asked = _variable_name(id), self._source.inputs.get(id, {})
        default = asked.get("default")
        if isinstance(default, str) and not asked.get("password") and not re.search("[{}]", default):
            return f"{variable}:-{default}"
        self.to_set[variable] = f"what VS Code asked for as {id}"
        return variable


def _variable_name(text: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_").upper()
    # A variable that begins with TOOLHOST_ would be read as a setting of ours.
    return name if re.match(r"(?!TOOLHOST_)[A-Z]", name) else f"MCP_{name}"
