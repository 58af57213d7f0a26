"""What sort of statement a text is, judged once when it is stored. The word lists are English."""

import re

QUESTION, ENDS_IN_QUESTION, FIRST_PERSON, VERY_PERSONAL, TIME_WORD, NAME, NAMES, NUMBER = (1 << bit for bit in range(8))
NON_ANSWER = 1 << 10
"""Bits of `Row.traits`, which are part of the store format. Older rows may also have bits 8, 9 and 11."""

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
        NON_ANSWER: _NON_ANSWER.search(lowered, 0, 80),
    }
    return sum(bit for bit, present in found.items() if present)


def is_question(text: str) -> bool:
    """Tells whether a text has a question mark, or opens like a question."""
    return "?" in text or "？" in text or _OPENS_A_QUESTION.match(text) is not None
