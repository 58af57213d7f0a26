"""What sort of statement a text is, judged once when it is stored. The word lists are English."""

import re

QUESTION, ENDS_IN_QUESTION, FIRST_PERSON, VERY_PERSONAL, TIME_WORD, NAME, NAMES, NUMBER, CHANGE, REQUEST, NON_ANSWER = (
    1 << bit for bit in range(11)
)
CORRECTS = 1 << 11
"""Bits of `Row.traits`, so their order is part of the store format."""

_READ_CHARS = 1500
_OPENS_A_QUESTION = re.compile(
    r"\W*(?:what|where|when|who|whose|which|why|how|(?:do|does|did|can|could|is|are|am) (?:i|you|we|my|there))\b", re.I
)
_LAST_SENTENCE_ASKS = re.compile(r"[?？]\s*(?:[\[(][^\])]*[\])]\s*)?$")
_FIRST_PERSON = re.compile(r"\b(?:i|my|me|we|our)\b")
_TIME_WORD = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|lately|since|other day|(?:19|20)\d\d"
    r"|(?:last|next|this|past) (?:night|week|month|year|summer|winter|spring|fall|autumn|mon|tue|wed|thu|fri|sat)\w*"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|for \w+ (?:years|months|weeks))\b"
)
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]+|\"[^\"]{1,80}\"")
_NUMBER = re.compile(r"\d|\b(?:two|three|four|five|six|seven|eight|nine|ten|twice|second|third)\b")
_CHANGE = re.compile(
    r"\b(?:instead|no longer|any ?more|from now on|these days|nowadays|correction|scratch that|i meant|turns out"
    r"|moved|relocated|switched|changed|swapped|replaced|renamed|rescheduled|postponed|cancell?ed|quit|stopped"
    r"|gave up|given up|sold|upgraded|migrated|promoted|broke up|split up|(?:pulled|dropped) out|called off|withdrew)\b"
)
_HINT_OF_CHANGE = re.compile(
    r"\b(?:actually|after all|update|sorry|make (?:it|that)|now|new|pushed|left|raised|lowered|became|started|joined)\b"
)
_CORRECTS = re.compile(
    r"^\W*(?:(?:oh|ah|no|hmm|ok|um)\W+)*(?:sorry|oops|whoops|wait|no wait|hang on|actually no"
    r"|actually,? (?:that|it|make)|correction|typo|my (?:bad|mistake)|ignore|forget|never ?mind|nvm"
    r"|(?:just )?(?:kidding|joking)|jk|not true)\b"
    r"|\b(?:i meant|(?:scratch|scrap|strike|cancel) that|make that|take (?:that|it) back|not (?:me|mine)|i misspoke"
    r"|i was (?:wrong|mistaken|joking|kidding))\b"
)
_TERSE_CHARS = 100
"""In a longer text, "new" or "now" is just talk."""
_REQUEST = re.compile(r"\b(?:please|(?:can|could|would) you|i(?: need| want|'d like| would like) (?:to|some|help))\b")
_NON_ANSWER = re.compile(
    r"\bi(?: (?:don.t|do not|can.t|cannot|couldn.t|could not) (?:know|have|find|see|recall|access|help)|.m not sure"
    r"|(?:.m| am| was) (?:unable|not able|having trouble)| wasn.t able)|\bsomething went wrong|\btry again\b"
    r"|\b(?:an|internal|server|unexpected) error\b|\btimed out\b|\bno (?:record|information)\b"
)


def traits(text: str) -> int:
    """Returns a text's traits, as a bit set."""
    text = text[:_READ_CHARS]
    lowered = text.lower()
    personal, names = len(_FIRST_PERSON.findall(lowered)), len(_NAME.findall(text))
    found = {
        QUESTION: is_question(text),
        ENDS_IN_QUESTION: _LAST_SENTENCE_ASKS.search(text),
        FIRST_PERSON: personal >= 1,
        VERY_PERSONAL: personal >= 3,
        TIME_WORD: _TIME_WORD.search(lowered),
        NAME: names >= 1,
        NAMES: names >= 2,
        NUMBER: _NUMBER.search(lowered),
        CHANGE: _CHANGE.search(lowered) or (len(text) <= _TERSE_CHARS and _HINT_OF_CHANGE.search(lowered)),
        NON_ANSWER: _NON_ANSWER.search(lowered, 0, 80),
        CORRECTS: _CORRECTS.search(lowered),
        REQUEST: _REQUEST.search(lowered),
    }
    return sum(bit for bit, present in found.items() if present)


def is_question(text: str) -> bool:
    """Tells whether a text has a question mark, or opens like a question."""
    return "?" in text or "？" in text or _OPENS_A_QUESTION.match(text) is not None
