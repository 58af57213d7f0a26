"""Making the ids and hashes by which rows are found."""

import base64
import hashlib
import json
import os
from functools import lru_cache

_SHORT = 64


def hashed(*parts: object) -> str:
    """Returns a key that stands for `parts` without showing them."""
    if all(type(part) is int or (type(part) is str and len(part) <= _SHORT) for part in parts):
        return _hashed_lately(*parts)
    return _hashed(*parts)


def new_id() -> str:
    """Returns a random id of ten characters."""
    return _base32(os.urandom(10))[:10]


def derived_id(*parts: object) -> str:
    """Returns an id that is the same whenever `parts` are, so that a write can be repeated safely."""
    return hashed(*parts)[:10]


def _hashed(*parts: object) -> str:
    return _base32(hashlib.blake2b(json.dumps(parts).encode(), digest_size=15).digest())


_hashed_lately = lru_cache(2048)(_hashed)
"""A turn asks for the keys of its thread and its calls a hundred times."""


def _base32(data: bytes) -> str:
    return base64.b32encode(data).decode().lower()
