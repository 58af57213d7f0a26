"""Making the ids and hashes by which rows are found."""

import base64
import hashlib
import json
import os


def hashed(*parts: object) -> str:
    """Returns a key that stands for `parts` without showing them."""
    return _base32(hashlib.blake2b(json.dumps(parts).encode(), digest_size=15).digest())


def new_id() -> str:
    """Returns a random id of ten characters."""
    return _base32(os.urandom(10))[:10]


def derived_id(*parts: object) -> str:
    """Returns an id that is the same whenever `parts` are, so that a write can be repeated safely."""
    return hashed(*parts)[:10]


def _base32(data: bytes) -> str:
    return base64.b32encode(data).decode().lower()
