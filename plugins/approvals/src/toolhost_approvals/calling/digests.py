"""The digests by which a repeat is known."""

import hmac
import json

from toolhost import ConfigError
from toolhost_approvals.store.columns import digest
from toolhost_store import StoreError, user_key

_KEY_VARIABLE = "TOOLHOST_APPROVAL_KEY"


def call_digest(caller: str | None, fingerprint: str | None, *, has_secrets: bool) -> str:
    """Stand for one caller's call.

    A short secret could be found by trying values against a plain digest, so this one then takes a key that the store
    does not have.
    """
    if has_secrets:
        return hmac.new(_key(), json.dumps(["toolhost approvals", caller, fingerprint]).encode(), "sha256").hexdigest()
    return digest([caller, fingerprint])


def key_digest(caller: str | None, key: str) -> str:
    """Stand for one caller's idempotency key."""
    return digest([caller, key])


def _key() -> bytes:
    try:
        return user_key("approvals", _KEY_VARIABLE)
    except ConfigError as error:
        raise StoreError(str(error)) from None
