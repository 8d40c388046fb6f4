"""What several plugins need, written once. [Plumbing for plugins](plumbing.md) says when to use each."""

from typing import TYPE_CHECKING

from toolhost._audit.stats import CallStats
from toolhost._base.addresses import is_loopback, is_loopback_url, loopback_mounts
from toolhost._base.errors import ERROR_CODES
from toolhost._base.file_text import FILE_ENCODINGS, text_of_file
from toolhost._base.files import replacing
from toolhost._base.json_data import read_json_text, with_whole_numbers
from toolhost._base.listening import listen
from toolhost._base.login import login_name
from toolhost._base.optional import install_command
from toolhost._base.text import clip, suggestion, warn
from toolhost._base.times import read_time
from toolhost._base.tokens import NamedTokens
from toolhost._base.tool_patterns import tool_matches
from toolhost._base.variables import VARIABLE, expand_variables
from toolhost._results.encoding import compact_json
from toolhost._secrets.known import mask_known
from toolhost._secrets.names import is_secret_setting
from toolhost._tools.masking import mask_secrets
from toolhost._validation.fitting import schema_check

if TYPE_CHECKING:
    from toolhost._execution.background import BackgroundLoop

__all__ = [
    "ERROR_CODES",
    "FILE_ENCODINGS",
    "GUESSED_SESSION",
    "UNKNOWN_SESSION",
    "VARIABLE",
    "BackgroundLoop",
    "CallStats",
    "NamedTokens",
    "clip",
    "compact_json",
    "expand_variables",
    "install_command",
    "is_loopback",
    "is_loopback_url",
    "is_secret_setting",
    "listen",
    "login_name",
    "loopback_mounts",
    "mask_known",
    "mask_secrets",
    "read_json_text",
    "read_time",
    "replacing",
    "schema_check",
    "suggestion",
    "text_of_file",
    "tool_matches",
    "warn",
    "with_whole_numbers",
]

GUESSED_SESSION = "guessed:"
"""How a session's name begins if its conversation may also have had others of its caller's guessed sessions."""

UNKNOWN_SESSION = "unknown:"
"""How a session's name begins if its conversation may have begun under another name, so that no history is whole."""


def __getattr__(name: str) -> object:
    # Plugins import this module as they load, and asyncio would slow every command.
    if name == "BackgroundLoop":
        from toolhost._execution.background import BackgroundLoop

        return BackgroundLoop
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
