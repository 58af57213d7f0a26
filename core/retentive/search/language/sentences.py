"""Cutting text into sentences and clauses, however untidily it was typed."""

import re
from collections.abc import Iterator

Span = tuple[int, int]
"""Where a piece of a text starts and ends."""

LONGEST_SENTENCE = 300
"""In characters. A longer one has been typed without full stops, and is cut between clauses."""

_ABBREVIATION = r"(?<!\b[A-Z])(?<!\b[DMSJ]r)(?<!\b[Mm]s)(?<!\bMrs)(?<!\bSt)(?<!\bvs)(?<!\be\.g)(?<!\bi\.e)(?<!\bProf)"
_SENTENCE_END = re.compile(rf"(?:{_ABBREVIATION}\.+|[!?…]+)[\"'”’)*]*(?=\s)|[。！？]|\n")
_CHANGE_OF_SUBJECT = re.compile(r"(?<=\S) (?=(?:oh and|oh also|anyway|also i|also my|also we|ps|fyi)\b)", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[,;，](?!\d)|\s[-–—]+\s|—|\s(?=(?:but|so|because|cos|although|though|and (?:i|my|we))\b)")
_LEAD_IN = re.compile(
    r"(?:(?:yes|yeah|oh|well|anyway|so|by the way|btw|you know|that reminds me"
    r"|(?:and )?(?:speaking|talking) of [^,]{1,60})"
    r", +)+(?=(?:i|my|we)\b)",
    re.IGNORECASE,
)
_EDGE = re.compile(r"[\s,;•–—]*(?:(?:[-*]|\d{1,2}[.)])\s+)?")


def sentences(text: str, within: Span | None = None) -> list[Span]:
    """Finds the sentences of a text, or of a part of it."""
    whole = _split(text, within or (0, len(text)), _SENTENCE_END)
    parts = (part for sentence in whole for part in _split(text, sentence, _CHANGE_OF_SUBJECT))
    return [piece for part in parts for piece in _shortened(text, part)]


def clauses(text: str, within: Span) -> list[Span]:
    """Finds the clauses of a sentence."""
    return list(_split(text, within, _CLAUSE_END))


def without_lead_in(text: str, within: Span) -> Span:
    """Skips the words that only introduce what a sentence tells, such as "By the way,"."""
    lead_in = _LEAD_IN.match(text, *within)
    return lead_in.end() if lead_in else within[0], within[1]


def _split(text: str, within: Span, boundary: re.Pattern[str]) -> Iterator[Span]:
    start, end = within
    for stop in (*(match.end() for match in boundary.finditer(text, start, end)), end):
        edge = _EDGE.match(text, start, stop)
        first, start = edge.end() if edge else start, stop
        piece = text[first:stop].rstrip(" \t\r\n,;-–—，")
        if any(map(str.isalnum, piece)):
            yield first, first + len(piece)


def _shortened(text: str, sentence: Span) -> list[Span]:
    if sentence[1] - sentence[0] <= LONGEST_SENTENCE:
        return [sentence]
    pieces: list[Span] = []
    for start, end in clauses(text, sentence):
        if pieces and end - pieces[-1][0] <= LONGEST_SENTENCE * 2 // 3:
            start = pieces.pop()[0]
        pieces.append((start, end))
    return pieces
