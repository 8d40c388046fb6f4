"""The fields of the models, dataclasses and TypedDicts among a tool's parameters, from pydantic's core schema."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from toolhost._base.pydantic_nodes import nodes, nodes_in_unions

ABSENT: Any = type("Absent", (), {})()
"""Stands for a value that nobody sent, and for the default of a field that has none."""


@dataclass(frozen=True, slots=True)
class Field:
    """A field. `keys` are the names that it may be sent under, with the schema's own first."""

    name: str
    keys: tuple[str, ...]
    default: Any = ABSENT
    factory: Callable[[], Any] | None = None


@dataclass(frozen=True, slots=True)
class Member:
    """What one record holds in a field, the `key` that it goes by in JSON, and what was `sent` for it."""

    field: Field
    key: str
    value: Any
    sent: Any
    was_given: bool


class Records:
    """Takes apart the values that a function gets.

    Python gives the parameters their `own_defaults`, and the gate fills in those of a hand-written schema.
    """

    def __init__(self, core_schema: Any, own_defaults: Mapping[str, Any], schema_defaults: Mapping[str, Any]) -> None:
        records = [node for node in nodes(core_schema) if node["type"] in ("model", "dataclass", "typed-dict")]
        self._parameters = _fields_of(records.pop(0)) if records and records[0]["type"] == "typed-dict" else {}
        for name, default in {**own_defaults, **schema_defaults}.items():
            self._parameters[name] = replace(self._parameters.get(name) or Field(name, (name,)), default=default)
        self._own_defaults = own_defaults
        self._by_class = {node["cls"]: _fields_of(node) for node in records if node["type"] != "typed-dict"}
        self._rivals = {node.get("cls") for node in nodes_in_unions(core_schema)}
        # A free dict may look like one of these, so only their aliases are used, and never their defaults.
        self._typed_dicts = [
            {name: Field(name, field.keys) for name, field in fields.items()}
            for fields in (_fields_of(node) for node in records if node["type"] == "typed-dict")
            if any(field.keys != (name,) for name, field in fields.items())
        ]

    def parameters(self, value: Any, sent: dict[str, Any]) -> list[Member]:
        """List the arguments of a function, given its keywords or the model that stands for them."""
        if getattr(type(value), "__pydantic_root_model__", False):
            value = value.root
        if type(value) in self._by_class:
            return self.members(value, sent) or []
        left_to_python = {name: default for name, default in self._own_defaults.items() if name not in value}
        return list(_members(self._parameters, value | left_to_python, sent))

    def members(self, value: Any, sent: Any) -> list[Member] | None:
        """List a record's fields. Any other value gives None."""
        if type(value) is dict:
            fields = next((fields for fields in self._typed_dicts if _fits(fields, value, sent)), None)
            return None if fields is None else list(_members(fields, value, sent))
        fields = self._by_class.get(type(value))
        if fields is None:
            return None
        # They are read past any descriptor, since a deprecated field warns when it is read.
        held = getattr(value, "__dict__", None) or {name: getattr(value, name, ABSENT) for name in fields}
        values = {name: held.get(name, ABSENT) for name in fields} | (getattr(value, "__pydantic_extra__", None) or {})
        return list(_members(fields, values, sent, getattr(value, "__pydantic_fields_set__", None)))

    def has_rivals(self, value: Any) -> bool:
        """Say whether a record's class is one of a union's, so that equal fields may mean different things."""
        return type(value) in self._rivals


def _members(
    fields: dict[str, Field], values: dict[str, Any], sent: Any, given: set[str] | None = None
) -> Iterator[Member]:
    known = sent if isinstance(sent, dict) else {}
    for name, value in values.items():
        field = fields.get(name) or Field(name, (name,))
        key = next((key for key in field.keys if key in known), field.keys[0])
        was_given = name in given if given is not None else key in known or known is not sent
        value = known.get(key, ABSENT) if value is ABSENT else value  # An `InitVar` is not kept.
        if value is not ABSENT:
            yield Member(field, key, value, known.get(key, ABSENT), was_given)


def _fits(fields: dict[str, Field], value: dict[Any, Any], sent: Any) -> bool:
    """A TypedDict's value is a plain dict, so it is known by its keys, and by those that it was sent under."""
    if not (value and value.keys() <= fields.keys()):
        return False
    names = {field.keys[0] for field in fields.values()}
    return not isinstance(sent, dict) or sent.keys() <= names


def _fields_of(record: dict[str, Any]) -> dict[str, Field]:
    takes_aliases = record.get("config", {}).get("validate_by_alias", True)
    while "fields" not in record or record["type"] == "dataclass":
        if record.get("root_model") or "schema" not in record:
            return {}
        record = record["schema"]
    listed = record["fields"]
    declared = listed if isinstance(listed, dict) else {field["name"]: field for field in listed}
    aliases = {name: _aliases(field) if takes_aliases else [] for name, field in declared.items()}
    taken = {alias for names in aliases.values() for alias in names}
    fields = {}
    for name, field in declared.items():
        keys = (*aliases[name], name) if name not in taken or not aliases[name] else tuple(aliases[name])
        rule = field["schema"] if field["schema"]["type"] == "default" else {}
        factory = None if rule.get("default_factory_takes_data") else rule.get("default_factory")
        fields[name] = Field(name, keys, rule.get("default", ABSENT), factory)
    return fields


def _aliases(field: dict[str, Any]) -> list[str]:
    alias = field.get("validation_alias")
    if not isinstance(alias, list):
        return [alias] if alias else []
    paths = alias if isinstance(alias[0], list) else [alias]
    return [path[0] for path in paths if len(path) == 1]
