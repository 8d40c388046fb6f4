"""What a model or a dataclass holds."""

from dataclasses import fields, is_dataclass
from typing import Any


def is_model(kind: type) -> bool:
    """Say whether a class is a pydantic model or a pydantic dataclass."""
    return hasattr(kind, "__pydantic_fields__")


def held_by(record: Any) -> dict[str, Any]:
    """Give the attributes that a model or a dataclass is written from. Any other value has none."""
    if not is_model(type(record)):
        return {field.name: getattr(record, field.name) for field in fields(record)} if is_dataclass(record) else {}
    names = [name for name, field in type(record).__pydantic_fields__.items() if not field.exclude]
    stored = getattr(record, "__dict__", {})  # A deprecated field would warn if it were read as an attribute.
    return {
        name: stored[name] if name in stored else getattr(record, name, None) for name in [*names, "__pydantic_extra__"]
    }
