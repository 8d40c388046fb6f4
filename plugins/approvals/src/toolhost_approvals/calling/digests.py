"""The digests by which a repeat is known."""

import hashlib
import hmac
import json
from typing import Any

from toolhost import Call, ConfigError, ToolInfo
from toolhost_approvals.calling.schemas import with_plain_decimals
from toolhost_store import StoreError, user_key

_KEY_VARIABLE = "TOOLHOST_APPROVAL_KEY"


def call_digest(call: Call, schema: dict[str, Any], *, has_secrets: bool) -> str:
    """Stand for the caller, the tool and the arguments.

    A short secret could be found by trying values against a plain digest, so this one then takes a key that the store
    does not have.
    """
    subject = [call.caller, call.tool, with_plain_decimals(call.arguments, [schema], schema)]
    if has_secrets:
        return hmac.new(_key(), _canonical(["toolhost approvals", subject]), "sha256").hexdigest()
    return _digest(subject)


def key_digest(call: Call) -> str | None:
    """Stand for the caller's idempotency key. A call that changes nothing may be repeated freely, so it has none."""
    if call.idempotency_key is None or call.read_only:
        return None
    return _digest([call.caller, call.idempotency_key])


def definition_digest(info: ToolInfo) -> str:
    """Stand for what the tool says that it is."""
    tool = info.tool
    return _digest([tool.name, tool.description, tool.schema, tool.read_only])


def _digest(data: object) -> str:
    return hashlib.sha256(_canonical(data)).hexdigest()


def _canonical(data: object) -> bytes:
    """Neither the order of keys nor 150 against 150.0 makes another call."""
    plain = json.loads(json.dumps(data, default=str), parse_float=_number)
    return json.dumps(plain, sort_keys=True).encode()


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


def _key() -> bytes:
    try:
        return user_key("approvals", _KEY_VARIABLE)
    except ConfigError as error:
        raise StoreError(str(error)) from None
