"""A message as the reader sees it: a row of words, each with a few features of its spelling and its place."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache

from retentive.search.language.sentences import Span, sentences

FEATURES_PER_WORD = 5
_OPENING_CHARS, _CLOSING_CHARS = 4000, 1000
"""The middle of a longer message is a paste. It is left to search."""
_EARLIER_CHARS = 200
_WORD = re.compile(r"[^\W\d_]{1,30}(?:['’][^\W\d_]{1,10})?|\d{1,30}|\n\s*|(\S)\1*")
_AFFIX_CHARS = 3


class Passage:
    """The words of a message, after the opening words of the user's earlier ones."""

    def __init__(self, text: str, earlier: Sequence[str] = ()) -> None:
        self.text = text
        self.features = [each for message in earlier for each in _earlier_features(message[:_EARLIER_CHARS])]
        """For each word. Punctuation marks and line breaks count as words."""
        self.start = len(self.features)
        """Where the message's own words begin."""
        self.spans: list[Span] = []
        """For each of its own words."""
        self.sentences: list[tuple[Span, slice]] = []
        """Each sentence, and which of the message's own words it has."""
        fenced = quoted = False
        for (start, end), is_sentence in _parts(text):
            first, cited = len(self.spans), text.startswith(">", text.rfind("\n", 0, start) + 1)
            for word in _WORD.finditer(text, start, end):
                fenced, quoted = fenced ^ (word[0] == "```"), quoted ^ (word[0] in '"“”')
                opens = is_sentence and len(self.spans) == first
                place = "".join(
                    mark for mark, holds in zip('^`>"', (opens, fenced, cited, quoted), strict=True) if holds
                )
                self.features.append((*_spelling(word[0]), f"<place {place}>"))
                self.spans.append(word.span())
            if is_sentence:
                self.sentences.append(((start, end), slice(first, len(self.spans))))

    @property
    def words(self) -> list[str]:
        """Gives the message's own words."""
        return [self.text[start:end] for start, end in self.spans]

    def words_within(self, span: Span) -> slice:
        """Returns which of the message's own words lie in a span of it."""
        return slice(bisect_left(self.spans, (span[0], 0)), bisect_left(self.spans, (span[1], 0)))


def _parts(text: str) -> Iterator[tuple[Span, bool]]:
    """Yields the sentences that are read and what lies between them, each with whether it is a sentence."""
    regions = [(0, len(text))]
    if len(text) > _OPENING_CHARS + _CLOSING_CHARS:
        regions = [(0, _OPENING_CHARS), (len(text) - _CLOSING_CHARS, len(text))]
    for position, end in regions:
        # The first sentence of the close may be the end of a longer one.
        for sentence in sentences(text, (position, end))[bool(position) :]:
            yield (position, sentence[0]), False
            yield sentence, True
            position = sentence[1]
        yield (position, end), False


def _earlier_features(text: str) -> list[tuple[str, ...]]:
    return [(*_spelling(word[0]), "<earlier>") for word in _WORD.finditer(f"{text}¶")]


@lru_cache(20_000)
def _spelling(word: str) -> tuple[str, ...]:
    """Returns the word, its start and its end, which stand in for a word that is not known, and its shape."""
    plain = "0" if word.isdigit() else word.lower().replace("'", "").replace("’", "") or word
    plain = plain[:_AFFIX_CHARS] if not plain[0].isalpha() else plain
    if word[0] == "\n":
        plain = "<paragraph>" if word.count("\n") > 1 else "<line>"
    shape = (
        "other" if not word.isascii() else "capitals" if word.isupper() else "title" if word[0].isupper() else "plain"
    )
    return plain, f"{plain[:_AFFIX_CHARS]}~", f"~{plain[-_AFFIX_CHARS:]}", f"<{shape}>"
