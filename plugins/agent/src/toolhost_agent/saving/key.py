"""The key that saved runs are encrypted with. It is kept apart from them, so a copy of their folder reveals nothing."""

import hashlib
from base64 import urlsafe_b64encode

from cryptography.fernet import Fernet

from toolhost_store import user_key

KEY_VARIABLE = "TOOLHOST_RUN_KEY"


def cipher() -> Fernet:
    """Make the cipher from the variable's key, or else from the user's own."""
    return Fernet(urlsafe_b64encode(hashlib.sha256(user_key("runs", KEY_VARIABLE)).digest()))
