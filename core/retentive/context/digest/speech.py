"""Taking what someone said apart into sentences, each with what it is worth."""

import re

from retentive.context.digest.episodes import Detail, Episode, best_of, values_in
from retentive.search.language.terms import words
from retentive.types import Message
from retentive.types.text import clip

_SENTENCE_BREAK = re.compile(r"(?<=[^\W\d]{2}[.!?])\s+|(?<=[\w)]{3}[.!?])\s+|(?<=[。！？])|\n+")
_MARKUP = re.compile(r"\*\*|^\s*(?:[-*#>]+|\d+\.)\s+")
_COURTESY = frozenset(
    words("hi hello hey thanks thank please let know else anything help assist welcome great free feel")
)
_DECISION = re.compile(
    r"\b(?:ha(?:s|ve) been|i(?:'ve|'ll| have| will)|we(?:'ll| will| should)|successfully|decided|agreed|let's"
    r"|cannot|can't|unable|unfortunately|not (?:possible|allowed|eligible)|total|because"
    r"|the (?:cause|fix|problem|plan) )",
    re.IGNORECASE,
)
_WISH = re.compile(r"\b(?:want|need|like|prefer|must|never|always|don't|do not|only|instead|my|i'm|i am|use)\b", re.I)
_CHANGE = re.compile(
    r"\b(?:instead|no longer|any ?more|from now on|these days|nowadays|correction|scratch that|i meant|turns out"
    r"|moved|relocated|switched|changed|swapped|replaced|renamed|rescheduled|postponed|cancell?ed|quit|stopped"
    r"|gave up|given up|sold|upgraded|migrated|promoted|broke up|split up|(?:pulled|dropped) out|called off|withdrew)\b"
)
_HINT_OF_CHANGE = re.compile(
    r"\b(?:actually|after all|update|sorry|make (?:it|that)|now|new|pushed|left|raised|lowered|became|started|joined)\b"
)
_TERSE_CHARS = 100
"""In a longer text, "new" or "now" is just talk."""
_SENTENCE_CHARS, _MOST_SENTENCES, _READ_CHARS = 220, 12, 20_000


def speech_episode(message: Message, first_request: bool) -> Episode:
    """Builds the episode for what a message says.

    The user's words are worth more than the assistant's, which mostly restate tool results.
    """
    sentences = [
        clip(_MARKUP.sub("", part), _SENTENCE_CHARS) for part in _SENTENCE_BREAK.split(message.text[:_READ_CHARS])
    ]
    details = []
    for sentence in filter(None, dict.fromkeys(sentences)):
        substance = min(len(set(words(sentence)) - _COURTESY), 10)
        if message.role == "user":
            worth = substance * (2.5 if first_request else 1.3 if _WISH.search(sentence) else 0.8)
            worth += 12 * _tells_of_a_change(sentence)  # a correction must outlast the statement that it corrects
        else:
            worth = substance * (0.8 if _DECISION.search(sentence) else 0.05 if sentence.endswith("?") else 0.15)
        values = {value: price * (1 if message.role == "user" else 0.4) for value, price in values_in(sentence).items()}
        if substance:
            ending = "" if sentence[-1] in ".!?:…。！？" else ";"
            details.append(Detail([sentence + ending], values, worth))
    episode = Episode(clip(message.name or message.role, 40), best_of(details, _MOST_SENTENCES))
    if first_request or (message.role == "user" and _tells_of_a_change(message.text)):
        episode.half_life *= 20 if first_request else 4
    return episode


def _tells_of_a_change(text: str) -> bool:
    lowered = text[:1500].lower()
    return bool(_CHANGE.search(lowered) or (len(text) <= _TERSE_CHARS and _HINT_OF_CHANGE.search(lowered)))
