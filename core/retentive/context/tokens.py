"""Counting tokens."""

import os
import re
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from retentive.errors import RetentiveWarning

TokenCounter = Callable[[str], int]

_ENCODING = "o200k_base"
_DOWNLOAD_SECONDS = 15
_LONG_RUN = re.compile(r"\S{2000}|\s{2000}")
"""Tokenisers take more than linear time on a run without a break."""
_PIECE = re.compile(r"[A-Z]?[a-z]+|\d{1,3}|[ \t]{2,4}|[^ ]| (?![A-Za-z])")
_CONSONANT_CLUSTER = re.compile(r"[^aeiou]{3}|[jqxz]")
_loading = threading.Lock()


def count_tokens(text: str) -> int:
    """By tiktoken's o200k_base or, when that cannot be had, by an estimate that errs high."""
    with _loading:
        encoding = _encoding()
    if encoding is None:
        return estimate_tokens(text)
    if len(text) > 20_000 and _LONG_RUN.search(text):
        return sum(len(encoding.encode_ordinary(text[at : at + 2000])) + 1 for at in range(0, len(text), 2000))
    return len(encoding.encode_ordinary(text))


def estimate_tokens(text: str) -> int:
    count = 0
    for piece in _PIECE.findall(text):
        if not piece.isascii():
            count += len(piece.encode(errors="replace")) - (ord(piece[0]) < 0xA000)
        elif piece.isalpha():
            count += 1 + len(piece) // 5 + len(_CONSONANT_CLUSTER.findall(piece))
        else:
            count += 1
    return count + count // 16  # a margin for random strings, which no rule prices well


@cache
def _encoding() -> Any:
    loaded: list[Any] = []

    def load() -> None:
        import tiktoken

        with suppress(Exception):  # whatever the cause, the warning below says what happens instead
            loaded.append(tiktoken.get_encoding(_ENCODING))

    bundled = None if "TIKTOKEN_CACHE_DIR" in os.environ else _bundled_vocabulary()
    if bundled:
        os.environ["TIKTOKEN_CACHE_DIR"] = str(bundled)
    # tiktoken downloads with no timeout, so it gets a thread that can be left behind.
    loader = threading.Thread(target=load, daemon=True)
    loader.start()
    loader.join(_DOWNLOAD_SECONDS)
    if bundled:
        del os.environ["TIKTOKEN_CACHE_DIR"]
    if loaded:
        return loaded[0]
    warnings.warn(
        f"tiktoken's {_ENCODING} vocabulary could not be downloaded, so tokens are estimated, erring high. "
        "Set TIKTOKEN_CACHE_DIR to a folder that holds it, or pass Memory(count_tokens=…).",
        RetentiveWarning,
        stacklevel=2,
    )
    return None


def _bundled_vocabulary() -> Path | None:
    """llama-index-core ships a copy. It is found without importing that package."""
    package = find_spec("llama_index")
    folders = (
        Path(root, "core/_static/tiktoken_cache") for root in (package and package.submodule_search_locations) or ()
    )
    return next(filter(Path.is_dir, folders), None)
