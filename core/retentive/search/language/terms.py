"""Keywords: stemmed words, character pairs for unspaced scripts, and whole identifiers."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any

from retentive.locks import Level, Lock

EXACT = "="
"""Marks a term that is a whole identifier."""

STOP_WORDS = frozenset(
    """a about above after again all also am an and any are aren as at be because been before being below between
    both but by can could couldn d did didn do does doesn doing don down during each few for from further had hadn has
    hasn have haven having he her here hers herself him himself his how i if in into is isn it its itself just ll m me
    more most my myself no nor not now of off on once only or other our ours out over own re s same she should so some
    such t than that the their theirs them themselves then there these they this those through to too under until up
    us ve very was wasn we were weren what when where which while who whom whose why will with would wouldn you your
    yours yourself""".split()  # noqa: SIM905
)

_IRREGULAR = dict(
    pair.split(">")
    for pair in """ate>eat began>begin begun>begin bought>buy broke>break broken>break brought>bring built>build
    came>come caught>catch children>child chose>choose chosen>choose drank>drink drew>draw driven>drive drove>drive
    eaten>eat felt>feel flew>fly flown>fly forgot>forget found>find gave>give given>give gone>go got>get grew>grow
    heard>hear held>hold kept>keep knew>know lost>lose made>make met>meet paid>pay ran>run rode>ride said>say sang>sing
    saw>see seen>see sent>send slept>sleep sold>sell spent>spend spoke>speak swam>swim taken>take taught>teach
    thought>think told>tell took>take went>go wore>wear written>write wrote>write""".split()  # noqa: SIM905
)
"""Questions ask "what did she buy?" of turns that say "bought", and no stemmer joins the two."""

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_ACCENTS = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670]"
)
"""With the vowel marks of Hebrew and Arabic, which writers may or may not put in."""
_UNACCENTED = str.maketrans({"đ": "d", "ø": "o", "ł": "l", "ı": "i", "æ": "ae", "œ": "oe"})
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_TOKEN = re.compile(r"[A-Za-z\d][\w@./\\+-]*[A-Za-z\d]", re.ASCII)
_IDENTIFIER = re.compile(
    r"[A-Z]{5,}$"  # a code in capitals
    r"|\d{5,}$"
    r"|(?!\d+(?i:st|nd|rd|th|[ap]m|s|k|-[a-z-]+)$)(?=.*\d)(?=.*[A-Za-z]|.*\d-\d{3}).{3}"  # digits in a word
    r"|.*[_@]"
    r"|.*\w\w\.[a-z]\w*(?:/|$)|.*/.*/"  # a file name, host or path
)
_LONGEST_TERM = 200
_PATH_SUFFIXES = 4
_MOST_DISTINCT_TERMS = 200_000
"""For one text. Each costs the search index over a hundred bytes, and noise has a new one at every character."""
_stemming = Lock(Level.LAST)


def terms(text: str) -> list[str]:
    """Returns a text's keywords: its stemmed words and its identifiers."""
    found = words(text)
    for identifier in identifiers(text):
        found.append(identifier)
        if "/" in identifier:
            found += _within_path(identifier[1:])
    return found


def term_lines(passages: Iterable[str]) -> Iterator[str]:
    """Yields each passage's keywords as a line. Past very many different ones, only identifiers are added."""
    seen: set[str] = set()
    for passage in passages:
        if len(seen) < _MOST_DISTINCT_TERMS:
            seen.update(found := terms(passage))
        else:
            found = identifiers(passage)
        yield " ".join(found)


def words(text: str) -> list[str]:
    """Returns a text's stemmed words, or character pairs in unspaced scripts."""
    text = _CAMEL_HUMP.sub(" ", text) + " " + " ".join(_camel_words(text))
    if text.isascii():
        text = text.lower()
    else:
        decomposed = unicodedata.normalize("NFKD", text).casefold()
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", decomposed)).translate(_UNACCENTED)
    return [term for word in _WORD.findall(text) for term in _terms_of(word[: _LONGEST_TERM * 10])]


def identifiers(text: str) -> list[str]:
    """Finds order codes, addresses, paths and the like, which are only of use when they match whole."""
    return [_exact(token) for token in _TOKEN.findall(text) if is_identifier(token)]


def is_identifier(token: str) -> bool:
    """Tells whether a token is a code, an address or a path rather than a word."""
    if token.isalpha() and not token.isupper():
        return False
    return len(token) <= _LONGEST_TERM and _IDENTIFIER.match(token) is not None


def _exact(token: str) -> str:
    return EXACT + token.lower().replace("\\", "/")


def _camel_words(text: str) -> list[str]:
    """Returns words such as "PowerShell" as they stand, since people search for them unsplit too."""
    return [word for word in _WORD.findall(text) if _CAMEL_HUMP.search(word)] if _CAMEL_HUMP.search(text) else []


def _within_path(path: str) -> list[str]:
    """Returns the other terms that find a path: its tails, and any part that is an identifier itself."""
    parts = path.split("/")
    tails = ["/".join(parts[start:]) for start in range(max(1, len(parts) - _PATH_SUFFIXES), len(parts) - 1)]
    return [EXACT + part for part in tails + [part for part in parts if is_identifier(part)]]


def _terms_of(word: str) -> tuple[str, ...]:
    if _IS_UNSPACED(word):
        ideographs = [char for char in word if len(word) == 1 or "\u3400" <= char <= "\u9fff"]
        return (*ideographs, *(word[index : index + 2] for index in range(len(word) - 1)))
    return () if len(word) > _LONGEST_TERM else _stemmed(word)


@lru_cache(maxsize=100_000)
def _stemmed(word: str) -> tuple[str, ...]:
    if word in STOP_WORDS:
        return ()
    with _stemming:
        return (_stemmer().stemWord(_IRREGULAR.get(word, word)),)


@cache
def _stemmer() -> Any:
    import Stemmer

    return Stemmer.Stemmer("english", 0)
