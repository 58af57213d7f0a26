"""What a query asks for, read once before it is matched."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from retentive.search.dates import Period, read_periods
from retentive.search.indexing.embedders import Vectors
from retentive.search.indexing.traits import is_question
from retentive.search.language.terms import EXACT, identifiers, terms, words

MOST_KEYWORDS = 63
"""A row's keywords are held as the bits of one integer."""
_TIME_CHARS = 2000
_ABOUT_TALKING = (
    "discuss discussion talk say tell told ask chat speak spoke mention conversation happen cover go work decide "
    "remind recap summarise summarize summary show everything anything thing message please back earlier"
)
_WANTS_TIME = re.compile(r"\b(?:when|how long|(?:what|which) (?:year|month|week|day|date|time))\b", re.I)
_WANTS_NAME = re.compile(r"\b(?:where|which|who|names?|called)\b", re.I)
_WANTS_NUMBER = re.compile(r"\bhow (?:many|much|long|old|often|far)\b", re.I)
_CODE = re.compile(
    r"(?i:#|\b(?:error|code|status|http|order|ticket|issue|invoice|id|number) #?)(\d{3,4})\b"
    r"|\b([a-z]+(?:[A-Z][a-z]+)+)\b"
)
"""Identifiers that are stored as plain words: a short number that the query calls a code, and a name in camelCase."""
_ABOUT_ME = re.compile(r"\b(?:I|my|me)\b", re.I)


@dataclass(frozen=True, slots=True)
class Query:
    """An analysed query: its keywords, its vector, the periods it mentions and what it asks for."""

    text: str
    keywords: list[str]
    vector: Vectors | None
    periods: list[Period] = field(default_factory=list)
    exact: frozenset[str] = frozenset()
    """The keywords that are identifiers."""
    only_time: bool = False
    """As in "what did we discuss last Tuesday"."""
    asks: bool = False
    about_me: bool = False
    wants_time: bool = False
    wants_name: bool = False
    wants_number: bool = False

    @property
    def empty(self) -> bool:
        """Tells whether the query has nothing to search by."""
        return not self.keywords and self.vector is None and not self.only_time


def read_query(text: str, embed: Callable[[str], Vectors | None], now: datetime) -> Query:
    """Analyses and embeds a query, counting relative dates from `now`."""
    mention = read_periods(text, now) if len(text) <= _TIME_CHARS else None
    if mention and mention.periods:
        exact, topic = identifiers(text), words(mention.rest)
        if not exact and set(topic) <= set(words(_ABOUT_TALKING)):
            return Query(text, words(mention.literal), None, mention.periods, only_time=True)
        keywords = [*exact, *topic, *words(mention.literal)]
    else:
        keywords = terms(text)
        if len(keywords) > MOST_KEYWORDS:
            keywords = identifiers(text)[: MOST_KEYWORDS // 2] + keywords
    return Query(
        text,
        list(dict.fromkeys(keywords))[:MOST_KEYWORDS],
        embed(text) if any(map(str.isalnum, text)) else None,
        mention.periods if mention else [],
        exact=frozenset([*(word for word in keywords if word[0] == EXACT), *_codes(text)]),
        asks=is_question(text),
        about_me=bool(_ABOUT_ME.search(text)),
        wants_time=bool(_WANTS_TIME.search(text)),
        wants_name=bool(_WANTS_NAME.search(text)),
        wants_number=bool(_WANTS_NUMBER.search(text)),
    )


def _codes(text: str) -> list[str]:
    return [term for match in _CODE.finditer(text) for term in words((match[1] or match[2]).lower())]
