"""A saved run as text: its version, its id, and the rest encrypted."""

import json

from cryptography.fernet import InvalidToken

from toolhost import ConfigError, Host
from toolhost_agent.errors import AgentError
from toolhost_agent.saving.key import KEY_VARIABLE, cipher
from toolhost_agent.saving.record import Progress
from toolhost_agent.saving.version_1 import upgraded

_VERSION = 2


def seal(progress: Progress) -> str:
    """Write a run down."""
    try:
        encrypted = cipher().encrypt(json.dumps(progress.to_data()).encode()).decode()
    except (ValueError, TypeError, RecursionError) as error:
        raise AgentError(f"run {progress.run.id} can't be saved: {error}", "not_saved") from None
    return json.dumps({"v": _VERSION, "id": progress.run.id, "encrypted": encrypted})


def unseal(run_id: str, text: str, host: Host) -> Progress:
    """Read what `seal` wrote."""
    try:
        envelope = json.loads(text)
        if envelope["v"] not in (1, _VERSION):
            raise ConfigError(f"it has format version {envelope['v']}, which needs another toolhost; upgrade")
        data = json.loads(cipher().decrypt(envelope["encrypted"]))
        return Progress.from_data(upgraded(data, host) if envelope["v"] == 1 else data)
    except InvalidToken:
        cause = f"it was changed, or saved under another key; every process needs the same {KEY_VARIABLE}"
    except ConfigError as error:
        cause = str(error)
    except (ValueError, LookupError, TypeError, RecursionError):
        cause = "it is damaged; ask the question anew"
    raise unreadable(run_id, cause)


def unreadable(run_id: str, cause: object) -> AgentError:
    """Make the error for a run that may be there, but can't be had."""
    return AgentError(f"saved run {run_id} can't be read: {cause}", "unreadable_run")
