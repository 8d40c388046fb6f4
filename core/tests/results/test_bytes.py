"""Bytes are base64 wherever they stand, unless a model says otherwise."""

import dataclasses
from collections import deque
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

import pydantic
import pytest
from pydantic import (
    Base64Bytes,
    BaseModel,
    Field,
    RootModel,
    SecretBytes,
    SerializeAsAny,
    computed_field,
    create_model,
    field_serializer,
)
from typing_extensions import TypedDict

from toolhost import Result


class Blob(BaseModel):
    data: bytes


class Named(Blob):
    name: str = "a"


class Tree(BaseModel):
    data: bytes
    more: "list[Tree]" = []


class Row(TypedDict):
    data: bytes


@dataclasses.dataclass
class Plain:
    data: bytes


@pydantic.dataclasses.dataclass
class Checked:
    data: bytes


class Open(BaseModel, extra="allow"):
    pass


def value_of(returned):
    return Result.success(returned).value


@pytest.mark.parametrize(("data", "text"), [(b"\xff\x00", "_wA="), (b"tea", "dGVh"), (b"", "")])
@pytest.mark.parametrize("is_typed", [True, False])
def test_bytes_are_written_alike_at_any_depth(data, text, is_typed):
    record = {"data": text}
    for hint, held, expected in [
        (bytes, data, text),
        (int | bytes | None, data, text),
        (bytes | Blob, Blob(data=data), record),
        (Blob | Named, Named(data=data), record | {"name": "a"}),
        (Named | Blob, Blob(data=data), record),
        (list[Blob] | list[Named] | Blob, [Named(data=data)], [record | {"name": "a"}]),
        (Blob | int, Named(data=data), record if is_typed else record | {"name": "a"}),
        (SerializeAsAny[Blob], Named(data=data), record | {"name": "a"}),
        (list[tuple[bytes, int]], [(data, 1)], [[text, 1]]),
        (Sequence[bytes], [data], [text]),
        (deque[bytes], deque([data]), [text]),
        (Iterable[bytes], iter([data]), [text]),
        (set[bytes], {data}, [text]),
        (dict[bytes, int], {data: 1}, {text: 1}),
        (dict[str, list[Blob]], {"a": [Blob(data=data)]}, {"a": [record]}),
        (Tree, Tree(data=data, more=[Tree(data=data)]), record | {"more": [record | {"more": []}]}),
        (Row, {"data": data}, record),
        (Plain, Plain(data), record),
        (Checked, Checked(data), record),
        (RootModel[bytes], RootModel[bytes](data), text),
        (Open, Open(data=data, blob=Blob(data=data)), record | {"blob": record}),
    ]:
        holder = create_model("Holder", held=(hint if is_typed else Any, ...))
        assert value_of(holder(held=held)) == {"held": expected}, hint
        if not is_typed and hint != Iterable[bytes]:
            assert value_of(held) == expected, hint


def test_a_models_own_code_gets_the_real_bytes():
    class File(BaseModel):
        data: bytes = Field(serialization_alias="Data")
        digest: bytes

        @field_serializer("digest")
        def as_hex(self, digest):
            return digest.hex()

        @computed_field
        def size(self) -> int:
            return len(self.data)

        @computed_field
        def head(self) -> bytes:
            return self.data[:1]

    assert value_of(File(data=b"\xff\x00", digest=b"\xab")) == {
        "Data": "_wA=",
        "digest": "ab",
        "size": 2,
        "head": "_w==",
    }


def test_a_models_own_choices_hold():
    class Hex(BaseModel, ser_json_bytes="hex"):
        data: bytes

    class Text(BaseModel, ser_json_bytes="utf8"):
        data: bytes

    class All(BaseModel, ser_json_timedelta="float"):
        hex: Hex
        text: Text
        encoded: Base64Bytes = b"tea"
        secret: SecretBytes = SecretBytes(b"tea")
        other: Any = [timedelta(seconds=1), float("nan"), b"tea"]

    assert value_of(All(hex=Hex(data=b"\xff"), text=Text(data=b"tea"))) == {
        "hex": {"data": "ff"},
        "text": {"data": "tea"},
        "encoded": "dGVh",
        "secret": "**********",
        "other": [1.0, "NaN", "dGVh"],
    }
