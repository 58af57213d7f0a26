"""Reading a request as people make it: above a long paste, as a bare "yes please", or with several asks in one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retentive.data.searching import query_for
from retentive.data.space import Space
from retentive.search.indexing.embedders import Vectors
from retentive.search.indexing.probing import read_sentences
from retentive.search.indexing.terms import words
from retentive.search.language.own_words import own_sentences
from retentive.search.language.probe import Readings
from retentive.search.language.sentences import sentences
from retentive.search.query import Query
from retentive.types import Message
from retentive.types.limits import QUERY_CHARS, checked_text
from retentive.types.times import When

_MOST_ASKS = 4
_ABOUT_THE_PAST = 0.3
_FOLLOW_UP_WORDS, _EXCHANGE_CHARS = 2, 400
_LEAST_PASTE_CHARS = 120
_STARTS_AN_ASK = re.compile(
    r"\W*(?:(?:and|also|then|plus|oh|please|pls)\W+)*(?:what|whats|where|when|whens|who|whos|which|why|how|can|could"
    r"|would|should|do|does|did|is|are|any|remind|tell|find|book|suggest|recommend|give|list|plan|write|send|check)\b",
    re.IGNORECASE,
)
_NEXT_ASK = re.compile(r"(?:,? and also|,? and|,? also|,? plus|[:,;]) +", re.IGNORECASE)
_ABOUT_THE_USER = re.compile(
    r"\b(?:(?:know|remember|learn(?:ed|t)|recall|got|have|stored|saved|tell me)(?: \w+){0,2} (?:about|of|on)"
    r" (?:me|myself)|who am i|describe me|my profile)\W*(?:so far|then|now|exactly|please|pls)?\W*?(?:$|\?.{0,30}$)",
    re.IGNORECASE,
)
_RESUMES = re.compile(
    r"\b(?:where (?:were we|was i|did we (?:leave|get|stop|end))|where we (?:left|stopped|were)"
    r"|what (?:were we|was i) (?:just )?(?:doing|talking|discussing|working|saying|up to)"
    r"|(?:last time|(?:our|the) (?:last|previous) (?:chat|conversation|session|talk))\W*$)",
    re.IGNORECASE,
)
_GATHERS = re.compile(
    r"\b(?:totals?|altogether|in all|so far|how (?:many|much|often)|all (?:of )?(?:my|the|our)|every(?:thing)?|list"
    r"|remain\w*|outstanding|upcoming|budget|goals?|the most|to-?dos?"
    r"|(?:which|what) \w+s (?:have|did|do|am|are) (?:i|we))\b",
    re.IGNORECASE,
)
_ABOUT_THE_ASSISTANT = re.compile(
    r"\b(?:(?:you|u)(?:'ve|'d| had| have| just| once| earlier)* (?:said|told|gave|given|suggested|recommended|mentioned"
    r"|wrote|written|sent|showed|listed|explained|proposed|found|made|came up|drafted|advised)|did (?:you|u) \w+"
    r"|your (?:\w+ )?(?:answer|suggestion|recommendation|advice|recipe|list|plan|draft|idea)s?"
    r"|we (?:discussed|talked))\b",
    re.IGNORECASE,
)
_REFERS_BACK = re.compile(
    r"^\W*(?:yes|yeah|yep|yup|sure|ok|okay|no|nope|go (?:on|ahead)|do it|please|and|what about|how about)\b"
    r"|\b(?:it|that|those|them|one|ones|there|again|another|else|instead)\b",
    re.IGNORECASE,
)
_THANKS = re.compile(r"\b(?:thanks?|thx|ty|cheers|bye|goodbye)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Request:
    asks: list[Query]
    """What to search for: the request as a whole, then any of its parts. There are none for small talk."""
    readings: Readings
    """The probe's reading of each ask."""
    pasted: Query | None = None
    """The request with what was pasted into it, which may hold a code or an error that was met before."""
    about_the_user: bool = False
    """As in "what do you know about me?"."""
    resumes: bool = False
    """As in "where were we?"."""
    gathers: bool = False
    """Whether it asks for a list or a total."""
    about_the_assistant: bool = False
    """As in "what was the recipe that you gave me?"."""

    @property
    def looks_back(self) -> bool:
        """Tells whether it asks about the past, and not for advice or for something to be done."""
        asked = self.readings.of("recall").max(initial=0) >= _ABOUT_THE_PAST
        return bool(asked or self.about_the_assistant or any(ask.only_time for ask in self.asks))

    @property
    def wants_one_answer(self) -> bool:
        """Tells whether it is a plain question about the past, such as "what's my locker number?"."""
        return self.looks_back and not self.gathers

    def reading_of(self, ask: int) -> Readings:
        return Readings(self.readings.kinds[ask : ask + 1], self.readings.topics[ask : ask + 1])


def read_request(
    space: Space, text: str, earlier: Sequence[Message] = (), now: When | None = None, vector: Vectors | None = None
) -> Request:
    """Works out what to recall for. `earlier` is the exchange before the request, and `vector` that of its text."""
    text = checked_text(text, "The query", QUERY_CHARS)
    own = " ".join(text[start:end] for start, end in own_sentences(text))
    has_paste = bool(own) and len(text) - len(own) >= _LEAST_PASTE_CHARS
    said = own if has_paste else text
    whole = query_for(space, text, now, vector)
    asks = [query_for(space, own, now) if has_paste else whole]
    asks = [ask for ask in asks if not ask.small_talk]
    asks += (query_for(space, part, now) for part in (*_separate_asks(said), *_followed_up(said, earlier)))
    vectors = [ask.vector for ask in asks if ask.vector is not None]
    stacked = np.stack(vectors) if vectors and len(vectors) == len(asks) else None
    return Request(
        asks,
        read_sentences(space.store, space.engine.indexer, [ask.text for ask in asks], stacked),
        pasted=whole if has_paste else None,
        about_the_user=bool(_ABOUT_THE_USER.search(said)),
        resumes=bool(_RESUMES.search(said)),
        gathers=bool(_GATHERS.search(said)),
        about_the_assistant=bool(_ABOUT_THE_ASSISTANT.search(said)),
    )


def _separate_asks(text: str) -> list[str]:
    """Returns each thing that a request asks, if it asks more than one."""
    parts = []
    for start, end in sentences(text):
        cuts = [cut for cut in _NEXT_ASK.finditer(text, start, end) if _STARTS_AN_ASK.match(text, cut.end(), end)]
        bounds = zip([start, *(cut.end() for cut in cuts)], [*(cut.start() for cut in cuts), end], strict=True)
        parts += [text[first:last] for first, last in bounds]
    asked = [part for part in parts if (part.endswith("?") or _STARTS_AN_ASK.match(part)) and words(part)]
    return asked[-_MOST_ASKS:] if len(asked) > 1 else []


def _followed_up(text: str, earlier: Sequence[Message]) -> list[str]:
    """Returns what a short reply leaves unsaid: the assistant's question or offer, and the request before that."""
    brief = len(words(text)) <= (3 * _FOLLOW_UP_WORDS if _REFERS_BACK.search(text) else _FOLLOW_UP_WORDS)
    answer = next((each.text for each in reversed(earlier) if each.role == "assistant" and each.text.strip()), "")
    ending = answer[-_EXCHANGE_CHARS:]
    questions = [ending[start:end] for start, end in sentences(ending) if ending[start:end].endswith(("?", "？"))]
    if (
        not brief
        or not answer
        or not (questions or _REFERS_BACK.search(text))
        or (_THANKS.search(text) and not questions)
    ):
        return []
    request = next((each.text[:_EXCHANGE_CHARS] for each in reversed(earlier) if each.role == "user"), "")
    offer = " ".join(questions) or ending
    return [f"{part} {text}" for part in (offer, request) if part.strip()]
