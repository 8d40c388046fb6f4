"""JSON Lines files that people write by hand."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from toolhost import ConfigError, read_text

Record = TypeVar("Record", bound=BaseModel)


def read_records(path: Path, model: type[Record]) -> list[tuple[str, Record]]:
    """Read each line that is not blank, with its place for messages. A fault names the line."""
    records = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        place = f"{path}, line {number}"
        try:
            if line.strip():
                records.append((place, model.model_validate(json.loads(line.strip()), strict=True)))
        except ValidationError as error:
            fault = error.errors()[0]
            field = ".".join(map(str, fault["loc"][:3])) or "the line"
            keys = ", ".join(model.model_fields)
            raise ConfigError(f"{place}: {field}: {fault['msg'].lower()}; a line is an object of {keys}") from None
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too large")
            raise ConfigError(f"{place} is not valid JSON ({cause}); write one object on each line") from None
    if not records:
        raise ConfigError(f"{path} is empty; write one JSON object on each line")
    return records
