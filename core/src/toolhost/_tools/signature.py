"""What a function's signature says about it."""

import inspect
import re
import sys
import typing
from collections.abc import Iterator, Mapping
from dataclasses import InitVar, dataclass, field, is_dataclass
from inspect import Parameter
from types import MethodType, SimpleNamespace
from typing import Annotated, Any, TypeAlias, TypeVar

from toolhost._base.errors import ToolDefinitionError
from toolhost._tools.callables import Function, implementation, innermost, layers, open_signature, own_annotations

T = TypeVar("T")
EMPTY = Parameter.empty
_INJECTED = "toolhost.inject"
_LEFT_OUT = object()  # This is the default of a keyword that may simply be absent.

Inject: TypeAlias = Annotated[T, _INJECTED]
"""Marks a parameter that the host supplies by type. It is not in the schema, and no caller can set it."""


@dataclass
class Signature:
    """A function's parameters, with resolved hints: the caller's, the host's, and those that are already bound.

    `takes_any` says that it has `**kwargs`, and `extra_hint` is their type. `returns` is not resolved.
    `left_out` has the cause for each optional part that no call can fill.
    """

    bound: dict[str, Any]
    returns: Any
    parameters: dict[str, Parameter] = field(default_factory=dict)
    injected: dict[str, Any] = field(default_factory=dict)
    takes_any: bool = False
    extra_hint: Any = Any
    left_out: list[str] = field(default_factory=list)


def read_signature(
    func: Function, local_names: Mapping[str, Any] | None = None, *, gives_schema: bool = False
) -> Signature:
    """Sort the parameters. Where the signature `gives_schema`, the hints of `*args` and `**kwargs` count too."""
    try:
        declared, bound = open_signature(func)
    except (TypeError, ValueError) as error:
        raise ToolDefinitionError(f"its function has no readable signature ({error})") from None
    inner = innermost(func)
    signature = Signature(bound, inner if isinstance(inner, type) else declared.return_annotation)
    for parameter in declared.parameters.values():
        signature.takes_any |= parameter.kind is Parameter.VAR_KEYWORD
        if parameter.kind is Parameter.POSITIONAL_ONLY:
            raise ToolDefinitionError(f"parameter {parameter.name} is positional-only, but arguments come by name")
        if parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
            _add(signature, _resolved(parameter, func, local_names))
        elif gives_schema:
            _add_variadic(signature, parameter, func, local_names)
    if gives_schema:
        _check_not_hidden(signature, list(declared.parameters.values()), inner)
    return signature


def _check_not_hidden(signature: Signature, declared: list[Parameter], inner: Any) -> None:
    """Refuse a function whose real parameters all stand behind `*args` or `**kwargs`."""
    is_empty = not signature.parameters and not signature.injected and signature.extra_hint is Any
    if is_empty and signature.left_out:
        raise ToolDefinitionError(signature.left_out[0])
    if not declared:
        return
    first, last = declared[0], declared[-1]
    is_object = not inspect.isroutine(inner) and not isinstance(inner, type)
    # A wrapper may have options of its own between the two, and another library's tool may take keywords alone.
    if first.kind is Parameter.VAR_POSITIONAL and last.kind is not Parameter.KEYWORD_ONLY:
        variadic = f"*{first.name}"
    elif first.kind is Parameter.VAR_KEYWORD and is_object and is_empty:
        variadic = f"**{first.name}"
    else:
        return
    raise ToolDefinitionError(
        f"its function takes {variadic}, which hides its parameters; pass the function that it wraps, "
        "use functools.wraps in the decorator, or give schema= or args="
    )


def _resolved(parameter: Parameter, func: Function, local_names: Mapping[str, Any] | None) -> Parameter:
    """Resolve one hint on its own, so that a failure names its parameter."""
    try:
        return parameter.replace(annotation=resolve_hint(parameter.annotation, func, local_names))
    except Exception as error:
        raise ToolDefinitionError(
            f"the type of parameter {parameter.name} can't be resolved ({error}); import it at module level"
        ) from None


def _add(signature: Signature, parameter: Parameter) -> None:
    hint = _without_alias(parameter.annotation)
    if _is_injected(hint):
        signature.injected[parameter.name] = hint.__origin__
    elif holds_injected(hint):
        raise ToolDefinitionError(f"parameter {parameter.name} must be Inject[T] alone, not a type that holds it")
    else:
        signature.parameters[parameter.name] = parameter


def _add_variadic(
    signature: Signature, parameter: Parameter, func: Function, local_names: Mapping[str, Any] | None
) -> None:
    try:
        hint = _resolved(parameter, func, local_names).annotation
    except ToolDefinitionError as error:
        signature.left_out.append(str(error))
        return
    if hint in (Any, object) or isinstance(hint, typing.ParamSpecArgs | typing.ParamSpecKwargs):
        return
    if parameter.kind is Parameter.VAR_POSITIONAL:
        signature.left_out.append(f"*{parameter.name} can't be filled, since arguments come by name; take a list")
    elif _special_form(hint) == "Unpack":
        for keyword in _keywords(typing.get_args(hint)[0], local_names):
            if keyword.name not in signature.bound:
                _add(signature, keyword)
    elif holds_injected(hint):
        raise ToolDefinitionError(f"**{parameter.name} can't be injected; give each service a parameter")
    else:
        from toolhost.schema.generate import has_schema

        if has_schema(hint):
            signature.extra_hint = hint
        else:
            signature.left_out.append(f"**{parameter.name} can't be filled, since {hint} has no JSON form")


def _keywords(typed_dict: Any, local_names: Mapping[str, Any] | None) -> Iterator[Parameter]:
    """Read the TypedDict of `**kwargs: Unpack[...]`."""
    hints = typing.get_type_hints(typed_dict, None, dict(local_names or {}), include_extras=True)
    for name, hint in hints.items():
        # The class does not see these marks where its hints are strings.
        is_required = name in typed_dict.__required_keys__
        while _special_form(hint) in ("Required", "NotRequired", "ReadOnly"):
            is_required = {"Required": True, "NotRequired": False}.get(_special_form(hint), is_required)
            [hint] = typing.get_args(hint)
        yield Parameter(name, Parameter.KEYWORD_ONLY, annotation=hint, default=EMPTY if is_required else _LEFT_OUT)


def _special_form(hint: Any) -> str:
    """Name a form such as `Unpack[...]`, of which `typing` and `typing_extensions` may each have their own."""
    return str(getattr(typing.get_origin(hint), "__name__", ""))


def _without_alias(hint: Any) -> Any:
    """Look through `type Name = ...`."""
    while type(hint).__name__ == "TypeAliasType":
        hint = hint.__value__
    return hint


def _is_injected(hint: Any) -> bool:
    return any(isinstance(mark, str) and mark == _INJECTED for mark in getattr(hint, "__metadata__", ()))


def holds_injected(hint: Any, seen: dict[int, Any] | None = None) -> bool:
    """Say whether `Inject` stands anywhere inside a type, where a caller would be the one to fill it."""
    seen = {} if seen is None else seen
    hint = _without_alias(hint)
    if hint is None or id(hint) in seen:
        return False
    seen[id(hint)] = hint  # It is kept, so that no other hint gets its id.
    if _is_injected(hint):
        return True
    parts = [typing.get_origin(hint), *typing.get_args(hint)]
    if isinstance(hint, type):
        parts += _field_hints(hint)
    return any(holds_injected(part, seen) for part in parts)


def _field_hints(cls: type) -> list[Any]:
    """List the hints of a model, a dataclass or a TypedDict."""
    if hasattr(cls, "__pydantic_fields__"):
        return [info.rebuild_annotation() for info in cls.__pydantic_fields__.values()]
    if not is_dataclass(cls) and not hasattr(cls, "__required_keys__"):
        return []
    try:
        return list(typing.get_type_hints(cls, include_extras=True).values())
    except (NameError, TypeError):  # pydantic names the hint that it can't resolve.
        return []


def resolve_hint(hint: Any, func: Function, local_names: Mapping[str, Any] | None) -> Any:
    """Evaluate a hint that may be a string, among the names that `func` was written with."""
    if hint is EMPTY:
        return Any
    if type(hint) is type:  # Most hints are plain classes, with nothing in them to evaluate.
        return hint
    inner, method = innermost(func), implementation(func)
    scope = getattr(method, "__globals__", {})
    if isinstance(inner, type):  # Its `__init__` may have been generated elsewhere.
        scope = {**getattr(sys.modules.get(inner.__module__), "__dict__", {}), **scope}
    names = _nested_classes(func) if isinstance(hint, str) else {}
    names |= {variable.__name__: variable for variable in getattr(method, "__type_params__", ())}
    holder = SimpleNamespace(__annotations__={"hint": hint})
    resolved = typing.get_type_hints(holder, scope, names | dict(local_names or {}), include_extras=True)["hint"]
    return resolved.type if isinstance(resolved, InitVar) else resolved


def _nested_classes(func: Function) -> dict[str, Any]:
    """Find the classes that a method's own class defines."""
    owners = [layer.__self__ for layer in layers(func) if isinstance(layer, MethodType)]
    if not inspect.isroutine(innermost(func)):
        owners.append(innermost(func))
    classes = [owner if isinstance(owner, type) else type(owner) for owner in owners]
    return {name: member for owner in classes for name, member in inspect.getmembers_static(owner, inspect.isclass)}


def names_in_scope(func: Function) -> dict[str, Any]:
    """Keep the local names that a nested function's string hints use, while their scope is still on the stack."""
    method = implementation(func)
    if not inspect.isfunction(method):
        return {}
    outer, nested, _ = method.__qualname__.rpartition(".<locals>.")
    frame = inspect.currentframe() if nested else None
    while frame and frame.f_code.co_qualname != outer:
        frame = frame.f_back
    if frame is None:
        return {}
    hints = " ".join(hint for hint in own_annotations(method).values() if isinstance(hint, str))
    return {name: frame.f_locals[name] for name in re.findall(r"\w+", hints) if name in frame.f_locals}
