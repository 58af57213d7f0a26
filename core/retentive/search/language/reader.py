"""The model that reads messages: what each sentence tells or asks, and which field it concerns.

It is a small convolutional network over a message's words. So "I am diabetic" reads one way after "fix my grammar:",
and another after "any snack ideas?". It sees each word's spelling, and whatever the embedder can add: the default one's
inner state for that word, or any other's vector for the sentence. `benchmarks/fit_recall.py` fits it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from retentive.search.columns import row_products
from retentive.search.language.passage import FEATURES_PER_WORD, Passage
from retentive.search.language.terms import words

Floats = NDArray[np.float32]

PROFILE_KINDS = ("health", "who", "style")
STATEMENT_KINDS = (*PROFILE_KINDS, "taste", "rule", "fact", "event", "plan")
SENTENCE_KINDS = (*STATEMENT_KINDS, "ask", "chat", "paste", "role")
REQUEST_KINDS = ("advice", "task", "recall", "list", "answer", "self", "resume", "followup", "pleasantry", "general")
FLAGS = ("change", "leans", "foreign")
"""Whether it changes something earlier, needs the sentence before it, and is in a language that cannot be read."""
OUTPUTS = (*SENTENCE_KINDS, *REQUEST_KINDS, *FLAGS)
FIELD_SIZE = 96
DILATIONS = (1, 2, 4)
WEIGHTS_FILE = Path(__file__).with_name("reader.npz")

_COLUMN = {name: column for column, name in enumerate(OUTPUTS)}
_UNREAD = np.zeros(len(OUTPUTS) + FIELD_SIZE, np.float32)
"""The reading of a sentence in an unknown language: it may tell something or ask something, and that is all."""
_UNREAD[[_COLUMN[name] for name in ("fact", "ask", "advice", "recall")]] = 0.5
_UNREAD[_COLUMN["foreign"]] = 1


@dataclass(frozen=True, slots=True)
class Readings:
    """What the reader made of some texts: a row for each, with a probability for each output and then its field."""

    values: Floats

    def of(self, *outputs: str) -> Floats:
        """Returns the sum of these probabilities for each row."""
        if len(outputs) == 1:
            return self.values[:, _COLUMN[outputs[0]]]
        total: Floats = self.values.take([_COLUMN[name] for name in outputs], axis=1).sum(axis=1)
        return total

    @property
    def fields(self) -> Floats:
        """Gives vectors that are close for texts of one field, such as a request and the convention that it needs."""
        return self.values[:, len(OUTPUTS) :]

    def __getitem__(self, rows: Any) -> "Readings":
        return Readings(self.values[rows])


@dataclass(frozen=True, slots=True)
class Meanings:
    """The vectors of some texts, mapped into the reader's own space. A row of zeros stands for no vector."""

    values: Floats
    multilingual: bool
    """Whether the embedder puts other languages beside English, so that the reader can read them too."""


class Reader:
    """A fitted reader."""

    def __init__(self, weights: dict[str, Any]) -> None:
        self.version = str(weights["version"])
        self.anchors: list[str] = bytes(weights["anchors"]).decode().split("\n")
        """Sentences whose meanings are known, by which another embedder's vectors are mapped. English comes first."""
        self.english_anchors = int(weights["english_anchors"])
        self.weights = {name: each.astype(np.float32) for name, each in weights.items() if each.dtype.kind == "f"}
        self._features, self._stems = (
            {each: row for row, each in enumerate(bytes(weights[name]).decode().split("\n"))}
            for name in ("feature_names", "stem_names")
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as saved:
            return cls(dict(saved))

    def read_message(
        self, passage: Passage, meanings: Meanings | None = None, states: Floats | None = None
    ) -> tuple[Readings, Readings]:
        """Reads each of a message's sentences, without its field, and gives the kinds alone of each of its words.

        `meanings` and `states` have a row for each word.
        """
        encoded = self._encoded(passage, meanings, states)
        by_word = Readings(_softmax(self._layer("word_kinds", encoded)))
        log_odds = self._log_odds([encoded[words] for _, words in passage.sentences])
        if states is not None:
            log_odds = np.mean([log_odds, self._second_opinion(passage, states)], axis=0)
        return Readings(_probabilities(log_odds)), by_word

    def read_request(self, text: str, meanings: Meanings | None) -> Readings:
        """Reads a request as a whole. `meanings` has one row."""
        encoded = self._encoded(Passage(text if text.strip() else "?"), meanings, None)
        return self.with_fields(_probabilities(self._log_odds([encoded])), [text], meanings)

    def with_fields(self, outputs: Floats, texts: Sequence[str], meanings: Meanings | None) -> Readings:
        """Completes the readings of texts. What is in a language that cannot be read is not guessed at."""
        fields = np.zeros((len(texts), FIELD_SIZE), np.float32)
        for at, text in enumerate(texts):
            if known := sorted({self._stems[stem] for stem in words(text) if stem in self._stems}):
                fields[at] = self.weights["stems"][known].sum(axis=0) / len(known) ** 0.5
        if meanings:
            fields += meanings.values[:, -FIELD_SIZE:]
        values = np.hstack([outputs, fields / (np.linalg.norm(fields, axis=1, keepdims=True) + 1e-6)])
        foreign = Readings(values).of("foreign")[:, None] * (not (meanings and meanings.multilingual))
        values[:, _COLUMN["foreign"]] = 0
        return Readings((1 - foreign) * values + foreign * _UNREAD)

    def _encoded(self, passage: Passage, meanings: Meanings | None, states: Floats | None) -> Floats:
        """Returns what the network makes of each of the message's own words, in its context."""
        weights, own = self.weights, slice(passage.start, None)
        # Row 0 stands for any feature that is not known.
        rows = np.array([self._features.get(each, 0) for word in passage.features for each in word], np.intp)
        hidden: Floats = row_products(
            weights["features"][rows.reshape(-1, FEATURES_PER_WORD)].sum(axis=1), weights["spelling"]
        )
        if states is not None:
            hidden[own] += row_products(states, weights["states"])
        elif meanings:
            hidden[own] += meanings.values[:, :-FIELD_SIZE]
        for layer, reach in enumerate(DILATIONS):
            padded = np.zeros((len(hidden) + 2 * reach, hidden.shape[1]), np.float32)
            padded[reach:-reach] = hidden
            around = np.hstack([padded[: -2 * reach], hidden, padded[2 * reach :]])
            hidden = hidden + np.maximum(self._layer(f"around{layer}", around), 0)
        cues = np.maximum(self._layer("cues", hidden), 0)
        before, after = np.maximum.accumulate(cues), np.maximum.accumulate(cues[::-1])[::-1]
        encoded: Floats = np.maximum(self._layer("whole", np.hstack([hidden, before, after])[own]), 0)
        return encoded

    def _log_odds(self, texts: Sequence[Floats]) -> Floats:
        """Returns the outputs for each text, given its encoded words."""
        pooled = np.array([[each.max(axis=0), each.mean(axis=0), each[0]] for each in texts], np.float32)
        return self._layer("outputs", pooled.reshape(-1, len(self.weights["outputs"])))

    def _second_opinion(self, passage: Passage, states: Floats) -> Floats:
        """Judges each sentence by its states alone. It is less sharp, but is seldom wrong where the first is."""
        return self._layer("opinion", np.maximum(self._layer("pooled", pooled_states(passage, states)), 0))

    def _layer(self, name: str, inputs: Floats) -> Floats:
        outputs: Floats = row_products(inputs, self.weights[name]) + self.weights[f"{name}_bias"]
        return outputs


def pooled_states(passage: Passage, states: Floats) -> Floats:
    """Returns, for each sentence, the mean and the highest of its words' states, and the mean of the message's."""
    whole = states.mean(axis=0) / 2
    return np.array(
        [np.hstack([states[at].mean(axis=0), states[at].max(axis=0) / 2, whole]) for _, at in passage.sentences]
    )


@cache
def shipped_reader() -> Reader:
    """Returns the reader that comes with the package."""
    return Reader.load(WEIGHTS_FILE)


def sigmoid(log_odds: Floats) -> Floats:
    probabilities: Floats = (np.tanh(log_odds / 2) + np.float32(1)) / np.float32(2)
    return probabilities


def _probabilities(log_odds: Floats) -> Floats:
    kinds, requests, flags = np.split(log_odds, [len(SENTENCE_KINDS), -len(FLAGS)], axis=1)
    return np.hstack([_softmax(kinds), _softmax(requests), sigmoid(flags)])


def _softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares: Floats = odds / odds.sum(axis=1, keepdims=True)
    return shares
