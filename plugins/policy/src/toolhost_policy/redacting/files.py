"""Masking the attachments that hold text."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle
from typing import Any

from toolhost import Attachment, Result
from toolhost.plumbing import compact_json, text_of_file


def with_files_masked(result: Result, mask: Callable[[str], str]) -> Result:
    """Mask each text file. Its summary in the value has its size, so that is written anew."""
    files = tuple(_masked(file, mask) for file in result.attachments)
    if files == result.attachments:
        return result
    renewed = defaultdict(list)
    for old, new in zip(result.attachments, files, strict=True):
        renewed[compact_json(old.summary())].append(new.summary())
    in_turn = {old: cycle(summaries) for old, summaries in renewed.items()}  # Two files may have one summary.

    def rewritten(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(rewritten, value))
        if not isinstance(value, dict):
            return value
        if "attachment" in value and (summaries := in_turn.get(compact_json(value))):
            return next(summaries)
        return {key: rewritten(item) for key, item in value.items()}

    return replace(result, attachments=files).with_value(rewritten(result.value))


def _masked(file: Attachment, mask: Callable[[str], str]) -> Attachment:
    text, encoding = text_of_file(file.data) or ("", "")
    if (masked := mask(text)) == text:
        return file
    # Masking rewrites JSON without its escapes, so a character that Latin-1 lacks gets one again.
    return Attachment(masked.encode(encoding, "backslashreplace"), file.media_type, file.name)
