"""The keys of `[plugins.tool_search]`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from toolhost import Settings
from toolhost.plumbing import install_command

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_EMBEDDING_LIBRARIES = ("huggingface_hub", "numpy", "onnxruntime", "platformdirs", "tokenizers")
Word = Annotated[str, Field(min_length=1)]


class SearchSettings(BaseModel):
    """The whole table. `about` tells the model what the deferred tools are for."""

    defer: list[Word] = []
    about: str = Field("", max_length=500)
    embeddings: bool = False
    model: Word | None = None


def embedding_model(settings: Settings) -> str | Path | None:
    """Give the model's name on Hugging Face, or its folder; None if the search is by words alone."""
    table = settings.parse(SearchSettings)
    if table.model is None:
        return DEFAULT_MODEL if table.embeddings else None
    if not table.embeddings:
        raise settings.error("model has no effect by itself; add embeddings = true, or remove it")
    settings.require_named("model is run as code")
    folder = settings.path(table.model)
    return folder if folder.is_dir() or table.model.startswith((".", "/", "~")) else table.model


def missing_libraries() -> str | None:
    """Say how to install what embeddings need, if any of it is missing."""
    if all(map(find_spec, _EMBEDDING_LIBRARIES)):
        return None
    return f"embeddings need more packages; run: {install_command('tool_search[embeddings]')}"
