"""Counting tokens."""

import base64
import hashlib
import os
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from retentive.errors import RetentiveWarning
from retentive.locks import loaded_once

TokenCounter = Callable[[str], int]

FEW_CHARS_PER_TOKEN, MANY_CHARS_PER_TOKEN = 3, 6
"""For a first guess at how much text fits: one that is seldom too much, and one that is seldom too little."""

_ENCODING = "o200k_base"
_VOCABULARY_URL = f"https://openaipublic.blob.core.windows.net/encodings/{_ENCODING}.tiktoken"
_VOCABULARY_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD, _CONTRACTION = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_SPLITS = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
"""Where the encoding cuts text before it merges bytes. A vocabulary file does not say."""
_SILENCE_SECONDS = 10
_CHUNK_CHARS, _REMEMBERED_CHARS = 2000, 8000
_LONG_RUN = re.compile(rf"\S{{{_CHUNK_CHARS}}}|\s{{{_CHUNK_CHARS}}}")
"""Tokenisers take more than linear time on a run without a break."""
_ESTIMATED_TOKEN = re.compile(rb" ?[A-Za-z][a-z]{0,2}|\d{1,3}|.", re.DOTALL)


def count_tokens(text: str) -> int:
    """Counts by tiktoken's o200k_base or, when that cannot be had, by an estimate that errs high."""
    if (encoding := _encoding()) is None:
        return estimate_tokens(text)
    if len(text) > 10 * _CHUNK_CHARS and _LONG_RUN.search(text):
        starts = range(0, len(text), _CHUNK_CHARS)
        return sum(len(encoding.encode_ordinary(text[at : at + _CHUNK_CHARS])) + 1 for at in starts)
    return _count(text) if len(text) > _REMEMBERED_CHARS else _count_again(text)


def _count(text: str) -> int:
    return len(_encoding().encode_ordinary(text))


_count_again = lru_cache(256)(_count)
"""A block is counted when it is packed and again in the window, and a profile's lines at every turn."""


def estimate_tokens(text: str) -> int:
    """Counts a token for every three letters or digits and for every other byte, and a tenth more."""
    count = len(_ESTIMATED_TOKEN.findall(text.encode(errors="replace")))
    return count + count // 10


@loaded_once
def _encoding() -> Any:
    from http.client import HTTPException

    import tiktoken

    try:
        lines = (line.split() for line in _vocabulary().splitlines())
    except (OSError, HTTPException) as error:
        warnings.warn(
            f"tiktoken's {_ENCODING} vocabulary could not be downloaded ({error}), so tokens are estimated, erring "
            "high. Set TIKTOKEN_CACHE_DIR to a folder in which tiktoken has cached it, or pass Memory(count_tokens=…).",
            RetentiveWarning,
            stacklevel=2,
        )
        return None
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    return tiktoken.Encoding(_ENCODING, pat_str=_SPLITS, mergeable_ranks=ranks, special_tokens={})


def _vocabulary() -> bytes:
    """Returns the vocabulary from the cache, or downloads it. tiktoken's own download has no timeout."""
    from urllib.request import urlopen

    from platformdirs import user_cache_dir

    folder = Path(os.environ.get("TIKTOKEN_CACHE_DIR") or user_cache_dir("retentive", appauthor=False))
    file = folder / hashlib.sha1(_VOCABULARY_URL.encode(), usedforsecurity=False).hexdigest()  # as tiktoken names it
    if file.is_file() and _is_intact(cached := file.read_bytes()):
        return cached
    with urlopen(_VOCABULARY_URL, timeout=_SILENCE_SECONDS) as response:
        downloaded: bytes = response.read()
    if not _is_intact(downloaded):
        raise OSError("its checksum is wrong")
    with suppress(OSError):  # a cache that cannot be written costs only the next download
        folder.mkdir(parents=True, exist_ok=True)
        file.write_bytes(downloaded)
    return downloaded


def _is_intact(vocabulary: bytes) -> bool:
    return hashlib.sha256(vocabulary).hexdigest() == _VOCABULARY_SHA256
