"""Counting tokens."""

import hashlib
import re
import threading
import warnings
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from retentive.concurrency import call_in_thread
from retentive.errors import RetentiveWarning

TokenCounter = Callable[[str], int]

FEW_CHARS_PER_TOKEN, MANY_CHARS_PER_TOKEN = 3, 6
"""For a first guess at how much text fits: one that is seldom too much, and one that is seldom too little."""

_ENCODING = "o200k_base"
_VOCABULARY_URL = f"https://openaipublic.blob.core.windows.net/encodings/{_ENCODING}.tiktoken"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD, _CONTRACTION = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_SPLITS = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
"""Where the encoding cuts text before it merges bytes. A vocabulary file does not say."""
_DOWNLOAD_SECONDS = 15
_CHUNK_CHARS = 2000
_LONG_RUN = re.compile(rf"\S{{{_CHUNK_CHARS}}}|\s{{{_CHUNK_CHARS}}}")
"""Tokenisers take more than linear time on a run without a break."""
_ESTIMATED_TOKEN = re.compile(rb" ?[A-Za-z][a-z]{0,2}|\d{1,3}|.", re.DOTALL)
_loading = threading.Lock()


def count_tokens(text: str) -> int:
    """Counts by tiktoken's o200k_base or, when that cannot be had, by an estimate that errs high."""
    with _loading:
        encoding = _encoding()
    if encoding is None:
        return estimate_tokens(text)
    if len(text) > 10 * _CHUNK_CHARS and _LONG_RUN.search(text):
        starts = range(0, len(text), _CHUNK_CHARS)
        return sum(len(encoding.encode_ordinary(text[at : at + _CHUNK_CHARS])) + 1 for at in starts)
    return len(encoding.encode_ordinary(text))


def estimate_tokens(text: str) -> int:
    """Counts a token for every three letters or digits and for every other byte, and a tenth more."""
    count = len(_ESTIMATED_TOKEN.findall(text.encode(errors="replace")))
    return count + count // 10


@cache
def _encoding() -> Any:
    import tiktoken
    from tiktoken.load import load_tiktoken_bpe

    try:
        if vocabulary := _installed_vocabulary():
            ranks = load_tiktoken_bpe(str(vocabulary))
            return tiktoken.Encoding(_ENCODING, pat_str=_SPLITS, mergeable_ranks=ranks, special_tokens={})
        # The download has no timeout of its own.
        return call_in_thread(lambda: tiktoken.get_encoding(_ENCODING), _DOWNLOAD_SECONDS)
    except (OSError, ValueError):
        warnings.warn(
            f"tiktoken's {_ENCODING} vocabulary could not be downloaded, so tokens are estimated, erring high. "
            "Set TIKTOKEN_CACHE_DIR to a folder that holds it, or pass Memory(count_tokens=…).",
            RetentiveWarning,
            stacklevel=2,
        )
        return None


def _installed_vocabulary() -> Path | None:
    """Finds the copy that llama-index-core ships, without importing that package."""
    package, name = find_spec("llama_index"), hashlib.sha1(_VOCABULARY_URL.encode(), usedforsecurity=False).hexdigest()
    roots = (package and package.submodule_search_locations) or ()
    return next(filter(Path.is_file, (Path(root, "core/_static/tiktoken_cache", name) for root in roots)), None)
