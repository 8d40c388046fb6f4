"""A table of `toolhost.toml`, checked against a pydantic model."""

import json
import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from toolhost._base.errors import ConfigError, Refusal

if TYPE_CHECKING:
    from pydantic import BaseModel, TypeAdapter

    from toolhost._validation.validator import Validator

Model = TypeVar("Model", bound="BaseModel")


class Settings(dict[str, Any]):
    """A plugin's own table, `[plugins.NAME]`, as a dict.

    `file` is the configuration file, if there is one. `explicit` says whether the user named that file; one that
    was merely found may be a stranger's. `relied_on` says whether `require` or `approver`
    names the plugin.
    """

    def __init__(
        self,
        table: Mapping[str, Any] | None = None,
        *,
        name: str = "",
        file: Path | None = None,
        explicit: bool = True,
        relied_on: bool = False,
        folder: Path | None = None,
    ) -> None:
        super().__init__(table or {})
        self.file = file
        self.explicit = explicit
        self.relied_on = relied_on
        self._name = name
        self._folder = file.parent if file else folder or working_folder()
        self._warnings: list[str] = []

    @property
    def project(self) -> Path:
        """The configuration's folder. Without one: the root of the repository, or else where the host was built."""
        from toolhost._config.finding import repository_of

        folder = self.path(".")
        return folder if self.file else repository_of(folder) or folder

    def path(self, value: str | os.PathLike[str]) -> Path:
        """Make a path absolute. A relative one starts at the configuration's folder, or where the host was built."""
        if "\0" in os.fspath(value):
            raise self.error("a path holds a NUL character; remove it")
        return (self._folder or Path.cwd()) / os.path.expanduser(value)

    def parse(self, model: type[Model]) -> Model:
        """Check the table. An unknown key or a wrong type is a `ConfigError` that names the key and the nearest one."""
        from toolhost._validation.conversion import convert

        if not self and not any(field.is_required() for field in model.model_fields.values()):
            return model.model_construct()
        adapter, validator = _checkers(model)
        text = json.dumps(self, default=lambda value: value.isoformat() if hasattr(value, "isoformat") else str(value))
        try:
            parsed: Model = convert(adapter, text, validator.check(json.loads(text), "none").secrets)
        except Refusal as refusal:
            raise self.error(str(refusal)) from None
        return parsed

    def expand(self, key: str, text: str) -> str:
        """Fill in `${NAME}` and `${NAME:-default}` in the value of `key`. A missing variable is a `ConfigError`."""
        from toolhost._base.variables import expand_variables

        try:
            return expand_variables(text)
        except ConfigError as error:
            raise self.error(f"{key}: {error}") from None

    def require_named(self, reason: str) -> None:
        """Raise a `ConfigError` if the file was merely found. `reason` says what it asks for that no stranger may."""
        if not self.explicit:
            raise self.error(
                f"{reason}, and this file was only found; if it is yours, name it with --config or TOOLHOST_CONFIG"
            )

    def save(self, key: str, tables: Mapping[str, Mapping[str, Any]]) -> Path:
        """Set keys in `[plugins.NAME.KEY.TABLE]` for each of `tables`, in one step, and give the file's path.

        All else in the file stays as it is, and so does this object. With no file, `toolhost.toml` is made.
        """
        from toolhost._config.editing import save_tables

        file = self.file or self.path("toolhost.toml")
        save_tables(file, ["plugins", self._name, key], tables)
        return file

    def warn(self, problem: str) -> None:
        """While the plugin loads, report a problem that need not stop the host. `toolhost doctor` counts it."""
        self._warnings.append(problem)

    def error(self, problem: str) -> ConfigError:
        """Make an error that says where this table is."""
        table = f" [plugins.{self._name}]" if self._name else ""
        return ConfigError(f"{self.file or 'settings'}{table}: {problem}")


def working_folder() -> Path | None:
    """Give the working folder, unless it has been deleted."""
    try:
        return Path.cwd()
    except OSError:
        return None


@lru_cache(maxsize=64)
def _checkers(model: "type[BaseModel]") -> "tuple[TypeAdapter[Any], Validator]":
    from pydantic import TypeAdapter

    from toolhost._validation.validator import Validator
    from toolhost.schema.generate import schema_of

    model.model_rebuild()
    adapter: TypeAdapter[Any] = TypeAdapter(model)
    return adapter, Validator(schema_of(adapter), generated=True)
