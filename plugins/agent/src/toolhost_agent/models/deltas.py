"""Adding a stream's deltas up. Servers add fields of their own, so the rules go by shape more than by name."""

from typing import Any

from toolhost_agent.models.base import Json

# These grow even by a piece that equals the last. Any other text that never changes is a label, sent with each piece.
_TEXT_ENDINGS = ("text", "content", "reasoning", "thinking", "summary", "transcript", "refusal", "arguments", "json")
_PART_TEXTS = {"text", "thinking", "summary", "transcript"}
# These are always whole, and some servers make a new id for each piece.
_LABELS = {"role", "id", "type", "format", "model", "status", "stop_reason"}
# An object here is a call's own data, which comes whole and must reach the gate as it was written.
_ARGUMENTS = {"arguments", "input"}


class _Pieces(list[str]):
    """A text that is still growing. Adding to a string would copy it each time."""


def merge(whole: Json, piece: Json) -> None:
    """Add a piece: texts and lists grow, objects are merged, and any other value that is not null replaces the last."""
    for key, value in piece.items():
        known = whole.get(key)
        if value is None or value == "":
            whole[key] = value if known is None else known
        elif isinstance(value, str) and key not in _LABELS and type(known) is not list:
            whole[key] = known = _growing(known)
            known.append(value)
        elif isinstance(value, dict) and key in _ARGUMENTS and not isinstance(known, _Pieces):
            whole[key] = {**(known or {}), **value}
        elif isinstance(value, dict) and not isinstance(known, _Pieces):
            whole[key] = known = known if isinstance(known, dict) else {}
            merge(known, value)
        elif isinstance(value, list) or (isinstance(value, str) and type(known) is list):
            whole[key] = known = _as_parts(known)
            for place, part in enumerate(_as_parts(value)):
                _add_part(known, part, is_first=place == 0)
        elif isinstance(known, _Pieces):
            raise TypeError("a text goes on as something else")
        else:
            whole[key] = value


def joined(value: Any, key: str = "") -> Any:
    """Give what `merge` has gathered as plain JSON data."""
    if isinstance(value, _Pieces):
        is_label = not key.endswith(_TEXT_ENDINGS) and len(set(value)) == 1
        # A character may be split between two pieces, as the halves of a surrogate pair.
        return "".join(value[:1] if is_label else value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, dict):
        return {name: joined(item, name) for name, item in value.items()}
    return [joined(item) for item in value] if isinstance(value, list) else value


def _growing(known: Any) -> _Pieces:
    if isinstance(known, _Pieces):
        return known
    if known and not isinstance(known, str):
        raise TypeError("something else goes on as a text")
    return _Pieces([known] if known else [])


def _as_parts(value: Any) -> list[Any]:
    """Mistral sends thinking as a list of parts, and then the answer as plain text."""
    if type(value) is list:
        return value
    return [{"type": "text", "text": value}] if value else []


def _add_part(parts: list[Any], piece: Any, *, is_first: bool) -> None:
    """Two items of one list are two parts, unless their index says otherwise."""
    if not isinstance(piece, dict):
        parts.append(piece)
        return
    index = piece.get("index")
    part = _latest(parts, index) if is_first or index is not None else None
    if part is None or not _goes_on(part, piece):
        parts.append(part := {})
    merge(part, piece)


def _latest(parts: list[Any], index: Any) -> Json | None:
    # Only a few parts are ever open at once, and a search through all would take quadratic time.
    recent = parts[-1:] if index is None else reversed(parts[-16:])
    return next((part for part in recent if isinstance(part, dict) and part.get("index") == index), None)


def _goes_on(part: Json, piece: Json) -> bool:
    """Tell the next piece of a part from a new part. OpenRouter gives the index 0 to parts of every type."""
    if any(part.get(key) and piece.get(key) and part[key] != piece[key] for key in ("type", "id")):
        return False
    if part.get("data") and piece.get("data"):
        return False  # An encrypted part comes whole.
    has_text = any(piece.get(key) for key in _PART_TEXTS)
    if has_text and part.get("signature") and not piece.get("signature"):
        return False  # A signature ends its part.
    return piece.get("index") is not None or has_text or bool(piece.get("signature"))
