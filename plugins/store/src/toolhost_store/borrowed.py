"""Variables and addresses in settings."""

import ipaddress
import os
import re

from toolhost import Settings


def expanded(settings: Settings, key: str, text: str) -> str:
    """Put in the environment's variables. A missing one is an error, or each replica would use its own store."""

    def value(match: re.Match[str]) -> str:
        if found := os.environ.get(match[1], "").strip():
            return found
        raise settings.error(f"{key} needs the environment variable {match[1]}; set it")

    if re.search(r"\$\{(?!\w+\})", text):
        raise settings.error(f"{key} takes a variable only as ${{NAME}}, with no default; write it so")
    return re.sub(r"\$\{(\w+)\}", value, text).strip()


def is_loopback(host: str) -> bool:
    """Say whether a name or an address is this machine's own. No name is looked up."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def refuse_if_only_found(settings: Settings, key: str) -> None:
    """Refuse an address beyond loopback in a file that may be a stranger's."""
    if not settings.explicit:
        raise settings.error(
            f"{key} is not on this machine, and this file was only found in the working folder; "
            "if it is yours, name it with --config or TOOLHOST_CONFIG"
        )
