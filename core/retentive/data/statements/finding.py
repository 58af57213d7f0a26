"""Finding the spans of a text in which its writer may tell something of themselves."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from retentive.search.indexing.embedders import Vectors
from retentive.search.language import reader
from retentive.search.language.passage import Passage
from retentive.search.language.reader import OUTPUTS, STATEMENT_KINDS, Floats, Meanings, Readings
from retentive.search.language.sentences import Span, clauses
from retentive.types.recalled import without_recalled

_WORTH_KEEPING = 0.01
"""How likely a span must be a statement. It is low, since recall weighs that probability again."""
MANY_PARTS = 7
"""A message of this many parts keeps them all, since its passages' vectors blur what any one of them says."""
_MOST_PER_MESSAGE = 24
_LONGEST_SPAN = 450
_LEAST_WORDS = 3


class FoundStatement(NamedTuple):
    """A span that may be a statement."""

    span: Span
    gist: Span
    reading: Readings
    """It has one row."""
    vector: Vectors | None


class _Part(NamedTuple):
    """Some sentences that belong together."""

    span: Span
    sentences: slice
    words: slice


class Draft:
    """A text that has had a first reading, which says which parts of it are worth embedding."""

    def __init__(
        self,
        text: str,
        earlier: Sequence[str],
        word_states: Callable[[Sequence[str]], Floats | None],
        *,
        is_fact: bool = False,
        surely: bool = False,
    ) -> None:
        """`earlier` has the writer's previous messages, oldest first.

        A fact is one statement, however many sentences it has. `surely` says that it is known to tell of the user.
        """
        self._passage = passage = Passage(without_recalled(text), earlier)
        states = word_states(passage.words) if passage.sentences else None
        self._has_states = states is not None
        self._readings, by_word = reader.shipped_reader().read_message(passage, states=states)
        parts = _joined(passage, (self._readings.of("leans") + is_fact >= 0.5).tolist())
        # A sentence in another language is kept for its vector, whatever the reader makes of its words.
        told = np.maximum(self._readings.of(*STATEMENT_KINDS), self._readings.of("foreign"))
        chances = np.array([told[part.sentences].max() for part in parts])
        likeliest = sorted(np.argsort(-chances, kind="stable")[:_MOST_PER_MESSAGE].tolist())
        self._keeps_all = surely or len(parts) >= MANY_PARTS
        self._parts = [parts[at] for at in likeliest if self._keeps_all or chances[at] >= _WORTH_KEEPING]
        self._telling = [part.span if is_fact else _telling_span(passage, part, by_word) for part in self._parts]

    @property
    def texts_to_embed(self) -> list[str]:
        """Gives each span without the words that only lead in or ask, which would blur its vector."""
        return [self._passage.text[slice(*span)] for span in self._telling]

    def statements(
        self, vectors: Mapping[str, Vectors], meanings_of: Callable[[Vectors | None], Meanings | None]
    ) -> Iterator[FoundStatement]:
        """Completes the reading with the vectors of `texts_to_embed`, if there are any."""
        if not (texts := self.texts_to_embed):
            return
        embedded = np.array([vectors[text] for text in texts]) if vectors else None
        if (meanings := meanings_of(embedded)) and not self._has_states:
            by_word = np.zeros((len(self._passage.spans), meanings.values.shape[1]), np.float32)
            for part, meaning in zip(self._parts, meanings.values, strict=True):
                by_word[part.words] = meaning
            self._readings = reader.shipped_reader().read_message(self._passage, replace(meanings, values=by_word))[0]
        outputs = np.vstack([_combined(self._readings[part.sentences]) for part in self._parts])
        readings = reader.shipped_reader().with_fields(outputs, texts, meanings)
        for at, (part, told) in enumerate(zip(self._parts, readings.of(*STATEMENT_KINDS), strict=True)):
            if self._keeps_all or told >= _WORTH_KEEPING:
                gist = _whole_clauses(self._passage.text, part.span, self._telling[at])
                yield FoundStatement(part.span, gist, readings[[at]], None if embedded is None else embedded[at])


def _joined(passage: Passage, leans: Sequence[bool]) -> list[_Part]:
    """Groups the sentences, so that one which leans on the last stays with it."""
    parts: list[_Part] = []
    for at, ((start, end), words) in enumerate(passage.sentences):
        first_sentence, first_word = at, words.start
        if parts and leans[at] and end - parts[-1].span[0] <= _LONGEST_SPAN:
            last = parts.pop()
            start, first_sentence, first_word = last.span[0], last.sentences.start, last.words.start
        parts.append(_Part((start, end), slice(first_sentence, at + 1), slice(first_word, words.stop)))
    return parts


def _combined(sentences: Readings) -> Floats:
    """Returns one reading for sentences that belong together, in which those that tell something count the most."""
    weights = sentences.of(*STATEMENT_KINDS) + 1e-6
    values: Floats = weights @ sentences.values / weights.sum()
    values[OUTPUTS.index("change")] = sentences.of("change").max()
    values[OUTPUTS.index("leans")] = sentences.of("leans")[0]
    return values


def _telling_span(passage: Passage, part: _Part, by_word: Readings) -> Span:
    """Trims the words at either end that plainly tell nothing, if enough of the others plainly do."""
    told, spans = by_word[part.words].of(*STATEMENT_KINDS), passage.spans[part.words]
    if np.count_nonzero(told >= 0.5) < _LEAST_WORDS:
        return part.span
    first, last = np.flatnonzero(told >= 0.25)[[0, -1]]
    return spans[first][0], spans[last][1]


def _whole_clauses(text: str, span: Span, within: Span) -> Span:
    """Returns the clauses of `span` that overlap `within`."""
    parts = clauses(text, span)
    starts = [start for start, _ in parts[1:] if start <= within[0]]
    ends = [end for _, end in parts[:-1] if end >= within[1]]
    return max(starts, default=span[0]), min(ends, default=span[1])
