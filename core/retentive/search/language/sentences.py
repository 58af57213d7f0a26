"""Cutting text into sentences and clauses, however untidily it was typed."""

import re
from collections.abc import Collection, Iterator

Span = tuple[int, int]
"""Where a piece of a text starts and ends."""

LONGEST_SENTENCE = 300
"""In characters. A longer one has been typed without full stops, and is cut between clauses."""

_ABBREVIATION = r"(?<!\b[A-Z])(?<!\b[DMSJ]r)(?<!\b[Mm]s)(?<!\bMrs)(?<!\bSt)(?<!\bvs)(?<!\be\.g)(?<!\bi\.e)(?<!\bProf)"
_SENTENCE_END = re.compile(rf"(?:{_ABBREVIATION}\.+|[!?…]+)[\"'”’)*]*(?=\s)|[。！？।؟]|\n")
_CHANGE_OF_SUBJECT = re.compile(r"(?<=\S) (?=(?:oh and|oh also|anyway|also i|also my|also we|ps|fyi)\b)", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[,;，](?!\d)|\s[-–—]+\s|—|\s(?=(?:but|so|because|cos|although|though|and (?:i|my|we))\b)")
_EDGE = re.compile(r"[\s,;•–—]*(?:(?:[-*]|\d{1,2}[.)])\s+)?")


def sentences(text: str, within: Span | None = None) -> list[Span]:
    """Finds the sentences of a text, or of a part of it."""
    whole = _split(text, within or (0, len(text)), _SENTENCE_END)
    parts = (part for sentence in whole for part in _split(text, sentence, _CHANGE_OF_SUBJECT))
    return [piece for part in parts for piece in _shortened(text, part)]


def clauses(text: str, within: Span) -> list[Span]:
    """Finds the clauses of a sentence."""
    return list(_split(text, within, _CLAUSE_END))


def without_sentences(text: str, unwanted: Collection[str]) -> str:
    """Puts an ellipsis in the place of each sentence that is one of the `unwanted`, unless it is the whole text."""
    spans = sentences(text) if any(each in text for each in unwanted) else []
    for start, end in reversed(spans if len(spans) > 1 else []):
        if text[start:end] in unwanted:
            text = f"{text[:start]}…{text[end:]}"
    return text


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
