"""How a tool's schema meets its function: where the schema comes from, and how JSON becomes keyword arguments."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from toolhost._base.errors import ToolDefinitionError
from toolhost._base.json_data import json_object
from toolhost._base.pydantic_nodes import converts_alike, has_node, nodes
from toolhost._base.text import warn
from toolhost._secrets.secrets import Secrets
from toolhost._tools.aliases import aliases_of
from toolhost._tools.callables import RECEIVER_NAMES, is_async, label_of, layers, receiver_name
from toolhost._tools.docstring import read_docstring
from toolhost._tools.everyday_hints import is_surely_usable
from toolhost._tools.plain_schema import plain_schema
from toolhost._tools.secret_fields import SecretFields
from toolhost._tools.signature import EMPTY, Signature, holds_injected, read_signature, resolve_hint
from toolhost._validation.conversion import convert
from toolhost._validation.validator import Validator
from toolhost.schema.document import Schema

if TYPE_CHECKING:
    from pydantic import BaseModel, TypeAdapter

    from toolhost._tools.records import Records
    from toolhost._tools.values import JsonValues


class Binding:
    """Built on a tool's first use. Building it proves that the function can take whatever the schema admits."""

    def __init__(
        self,
        func: Callable[..., Any],
        schema: Schema | None,
        model: "type[BaseModel] | None",
        local_names: Mapping[str, Any],
        *,
        fill_defaults: bool = True,
    ) -> None:
        self._func, self._model, self._local_names = func, model, local_names
        if receiver_name(func) in RECEIVER_NAMES and schema is None:
            raise ToolDefinitionError("it is a method with no object; take it from an instance, as in obj.method")
        if holds_injected(model):
            raise ToolDefinitionError("its args model holds an Inject[T]; make that a parameter of the function")
        self._signature = read_signature(func, local_names, gives_schema=schema is None and model is None)
        self.injected = self._signature.injected
        self.is_async = any(map(is_async, layers(func)))
        self.has_plain_decorator = self.is_async and not is_async(func)
        self.hand_written = schema is not None
        # Defaults that came from Python are left for Python to apply: their JSON form may have lost something.
        self.fills_defaults = self.hand_written and fill_defaults
        self._model_parameter = self._find_model_parameter()
        if schema is not None:
            self.schema = self._without_bound(_json_copy(schema))
        self._is_everyday = schema is None and model is None and is_surely_usable(self._signature)
        if not self._is_everyday:
            self.prepare()
        if schema is not None:
            known = self.validator.properties
            with_default = {name for name in known if fill_defaults and self.validator.has_usable_default(known[name])}
            self._check_fit(set(known), self.validator.required | with_default)
        elif model is not None and self._model_parameter is None:
            self._check_fit(set(model.model_fields), frozenset(model.model_fields))
        for cause in dict.fromkeys(self._signature.left_out):
            warn(f"the schema of {label_of(func)} leaves something out: {cause}")

    def prepare(self) -> None:
        """Make the types, the schema and the validator now. Where that can't fail, it waits for their first use."""
        _ = self._adapter, self.validator

    @cached_property
    def schema(self) -> Schema:
        """The schema of the arguments."""
        schema = (self._is_everyday and plain_schema(self._signature)) or self._generated_schema()
        properties = schema.get("properties", {})
        for name, description in read_docstring(self._func)[1].items():
            if name in properties:
                properties[name].setdefault("description", description)
        return schema

    @cached_property
    def validator(self) -> Validator:
        """The schema, ready to judge arguments."""
        return Validator(self.schema, generated=not self.hand_written, reserved=self._reserved_names())

    @cached_property
    def _adapter(self) -> "TypeAdapter[Any] | None":
        parameters = self._signature.parameters
        if self.hand_written and not self._model and all(p.annotation is Any for p in parameters.values()):
            return None
        from pydantic import TypeAdapter

        from toolhost.schema.generate import parameters_adapter

        with _blaming(self._signature):
            if not self._model:
                return parameters_adapter(parameters, self._signature.extra_hint, declares_schema=not self.hand_written)
            self._model.model_rebuild()
            return TypeAdapter(self._model)

    def _without_bound(self, schema: Schema) -> Schema:
        """Take the bound arguments out of a schema that was written for the whole function."""
        properties, required = schema.get("properties"), schema.get("required")
        for name in self._signature.bound:
            if isinstance(properties, dict) and name in properties:
                del properties[name]
                self._signature.left_out.append(f"{name} is already bound, so no call can set it")
                if isinstance(required, list) and name in required:
                    required.remove(name)
        return schema

    def _reserved_names(self) -> set[str]:
        """Name what a caller can't pass as an extra argument."""
        reserved = {*self.injected, *self._signature.bound}
        if not self.hand_written and self._model is None:  # Where a parameter has an alias, its name is no way round.
            reserved.update(self._signature.parameters)
        elif self._model:
            reserved.update(self._model.model_fields)
        return reserved

    @cached_property
    def secret_fields(self) -> SecretFields:
        """What finds a call's secrets."""
        hints = self._adapter if self.hand_written else None
        return SecretFields(self.validator.document, hints, self._signature.bound)

    @cached_property
    def has_aliases(self) -> bool:
        """Whether some field's name is exported as an alias."""
        return bool(aliases_of(self.validator.document))

    def keys_that_set(self, names: Iterable[str]) -> set[str]:
        """Give these arguments' names, and each other key from which pydantic would fill one of them."""
        keys = set(names)
        return keys.union(*(aliases for aliases in self._aliases if not keys.isdisjoint(aliases)))

    @cached_property
    def _aliases(self) -> list[set[str]]:
        """For each field that has several, the first key of each of its aliases."""
        found = [node.get("validation_alias") for node in nodes(self._adapter.core_schema)] if self._adapter else []
        return [
            {path[0] for path in paths} for paths in found if isinstance(paths, list) and isinstance(paths[0], list)
        ]

    @cached_property
    def takes_decimals(self) -> bool:
        """Whether some parameter holds a `Decimal`, which must get every digit that was sent."""
        return self._adapter is not None and has_node(self._adapter.core_schema, "decimal")

    @cached_property
    def converts_alike(self) -> bool:
        """Whether converting the same JSON again is as good as keeping the values."""
        return self._adapter is None or converts_alike(self._adapter.core_schema)

    @cached_property
    def is_lazy(self) -> bool:
        """Whether some parameter holds an `Iterable[T]`, whose value can be read only once."""
        return self._adapter is not None and has_node(self._adapter.core_schema, "generator")

    @cached_property
    def records(self) -> "Records":
        """The fields of the parameters, and of the records inside them."""
        from toolhost._tools.records import Records

        properties, parameters = self.validator.properties, self._signature.parameters
        defaults = {name: each.default for name, each in parameters.items() if _is_pythons_default(each.default)}
        if self.hand_written:  # A parameter that the schema does not name is no caller's concern.
            defaults = {name: default for name, default in defaults.items() if name in properties}
        filled = {
            name: self.validator.document.merged(node)["default"]
            for name, node in properties.items()
            if self.fills_defaults and self.validator.has_usable_default(node)
        }
        return Records(self._adapter.core_schema if self._adapter else {"type": "any"}, defaults, filled)

    @cached_property
    def json_values(self) -> "Callable[[], JsonValues]":
        """Makes a writer of one call's values as JSON data."""
        from toolhost._tools.values import JsonValues

        return partial(JsonValues, self.records, self.secret_fields.names)

    @cached_property
    def scalar_values(self) -> Callable[[Any, dict[str, Any]], dict[str, Any] | None]:
        """Writes values that are all plain scalars. That keeps no state, so all calls share one writer."""
        return self.json_values().of_scalars

    def convert(self, text: str, secrets: Secrets) -> Any:
        """Make the Python values: the function's keywords, or its `args` model. They share nothing with the caller."""
        return from_json(text) if self._adapter is None else convert(self._adapter, text, secrets)

    def as_keywords(self, converted: Any) -> dict[str, Any]:
        """Give what `convert` made in the form that the function takes."""
        if self._model_parameter:
            return {self._model_parameter: converted}
        return dict(converted) if self._model else converted

    def keywords(self, text: str, secrets: Secrets) -> dict[str, Any]:
        """Make a new set of the function's keyword arguments."""
        return self.as_keywords(self.convert(text, secrets))

    @cached_property
    def output_schema(self) -> Schema | None:
        """The schema of the return annotation, where it has a JSON form."""
        from toolhost.schema.generate import result_schema

        try:
            hint = resolve_hint(self._signature.returns, self._func, self._local_names)
            return result_schema(hint) or None
        except Exception:  # An output schema is a courtesy, and the tool works without one.
            return None

    def _find_model_parameter(self) -> str | None:
        """Tell a function that takes the whole model from one that takes its fields."""
        if self._model is None or len(self._signature.parameters) != 1:
            return None
        [(name, parameter)] = self._signature.parameters.items()
        unclaimed = parameter.annotation is Any and name not in self._model.model_fields
        return name if parameter.annotation is self._model or unclaimed else None

    def _generated_schema(self) -> Schema:
        from toolhost.schema.generate import schema_of

        assert self._adapter is not None
        with _blaming(self._signature):
            return schema_of(self._adapter, self._signature.left_out)

    def _check_fit(self, offered: set[str], always: frozenset[str]) -> None:
        """Prove that the function takes each `offered` name, and needs none but those that are `always` given."""
        if self._model_parameter:
            return
        parameters = self._signature.parameters
        if both := offered & self.injected.keys():
            raise ToolDefinitionError(f"{min(both)} is injected, so it must not be in the schema")
        if both := offered & self._signature.bound.keys():
            raise ToolDefinitionError(f"{min(both)} is already bound, so it must not be in the schema")
        if not self._signature.takes_any:
            if unknown := offered - parameters.keys():
                raise ToolDefinitionError(f"its schema has {min(unknown)}, but the function has no such parameter")
            if self.validator.takes_extra:
                raise ToolDefinitionError("its schema admits extra arguments, so the function needs **kwargs")
        if needed := {name for name, parameter in parameters.items() if parameter.default is EMPTY} - always:
            raise ToolDefinitionError(
                f"the function needs {min(needed)}, but the schema neither requires it nor gives a valid default"
            )


@contextmanager
def _blaming(signature: Signature) -> Iterator[None]:
    """Name the parameter whose type pydantic can't handle."""
    from pydantic import PydanticUserError

    from toolhost.schema.generate import blame

    try:
        yield
    except (PydanticUserError, NameError) as error:
        raise blame(signature.parameters, error) from None


def _is_pythons_default(default: Any) -> bool:
    """pydantic applies the default of a `Field` itself."""
    return default is not EMPTY and type(default).__name__ != "FieldInfo"


def _json_copy(schema: Any) -> Schema:
    if not isinstance(schema, Mapping):
        raise ToolDefinitionError(f"its schema must be a dict, not {type(schema).__name__}; pass a model as args=")
    return json_object(schema, "its schema", ToolDefinitionError)
