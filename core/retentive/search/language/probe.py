"""What kind of thing a sentence says, and which areas of life it concerns.

Two linear models vote: one reads the sentence's words, and one its vector. Both are fitted on the model-written and
model-labelled sentences in `examples/`. The weights for words and for the default embedder ship in `weights.npz`.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

STATEMENT_KINDS = ("identity", "health", "style", "taste", "fact", "deed", "todo", "change")
SENTENCE_KINDS = (*STATEMENT_KINDS, "none", "advice", "recall", "general")
"""After the statements come chat that tells nothing, and requests: for advice, about the user's past, and any other."""
TOPICS = (
    *(
        "food",
        "health",
        "fitness",
        "travel",
        "home",
        "family",
        "pets",
        "money",
        "work",
        "software",
        "learning",
        "books",
    ),
    *(
        "screen",
        "music",
        "games",
        "clothes",
        "beauty",
        "vehicles",
        "gadgets",
        "social",
        "hobbies",
        "schedule",
        "errands",
    ),
)
WEIGHTS_FILE = Path(__file__).with_name("weights.npz")

_KINDS = len(SENTENCE_KINDS)
_WORD = re.compile(r"[^\W\d_]+|\d+|[?？$£€]")
_WORDS_VOTE, _VECTOR_VOTE, _ONLY_VOTE = 0.6, 0.7, 1.7
_STEPS, _LEARNING_RATE, _MOMENTUM, _SHRINKAGE = 250, 30.0, 0.9, 4e-5


class Example(NamedTuple):
    kind: str
    topics: list[str]
    text: str


class Readings(NamedTuple):
    """Probabilities, with a row for each sentence."""

    kinds: Vectors
    """A column for each of `SENTENCE_KINDS`. A row adds up to 1."""
    topics: Vectors
    """A column for each of `TOPICS`."""

    def of(self, *kinds: str) -> Vectors:
        """Returns, for each sentence, how likely it is to be of one of these kinds."""
        total: Vectors = self.kinds[:, [SENTENCE_KINDS.index(kind) for kind in kinds]].sum(axis=1)
        return total


def read(
    texts: Sequence[str], vectors: Vectors | None = None, weights: Vectors | None = None, *, alone: bool = False
) -> Readings:
    """Classifies sentences by their words and, given `weights` that were fitted for their embedder, their vectors.

    `alone` says that no vector will follow, so that the words must be as decisive as both would be.
    """
    columns, word_weights, _ = _shipped()
    scores = np.tile(word_weights[-1], (len(texts), 1))
    for row, text in enumerate(texts):
        if known := [columns[feature] for feature in _features(text) if feature in columns]:
            scores[row] += word_weights[known].sum(axis=0) / np.sqrt(len(known))
    if vectors is not None and weights is not None:
        by_vector = vectors @ weights[:-1] + weights[-1]
        by_vector[:, :_KINDS] = _VECTOR_VOTE * by_vector[:, :_KINDS] + _WORDS_VOTE * scores[:, :_KINDS]
        scores = by_vector
    elif alone:
        scores[:, :_KINDS] *= _ONLY_VOTE
    return Readings(*np.split(_probabilities(scores), [_KINDS], axis=1))


def default_weights() -> Vectors:
    """Returns the weights for the default embedder's vectors."""
    return _shipped()[2]


def fit_vector_weights(embed: Callable[[Sequence[str]], Vectors]) -> Vectors:
    """Fits the weights for an embedder, which is given every example once."""
    vectors = embed([example.text for example in examples()])
    # Some embedders put all texts close together, so the fit is made on vectors of a standard spread.
    mean = vectors.mean(axis=0)
    spread = float(np.linalg.norm(vectors - mean, axis=1).mean()) or 1.0
    weights = _fit((vectors - mean) / spread)
    weights[:-1] /= spread
    weights[-1] -= mean @ weights[:-1]
    return weights


def fit_word_weights() -> tuple[list[str], Vectors]:
    """Returns the words and pairs of words that recur in the examples, and their weights."""
    features = [_features(example.text) for example in examples()]
    vocabulary = sorted(each for each, count in Counter(f for some in features for f in some).items() if count > 2)
    present = np.array([[each in some for each in vocabulary] for some in features], np.float32)
    return vocabulary, _fit(present / np.sqrt(np.maximum(present.sum(axis=1, keepdims=True), 1)))


def examples() -> list[Example]:
    files = sorted(Path(__file__).with_name("examples").glob("*.tsv"))
    lines = (line.split("\t") for file in files for line in file.read_text("utf-8").splitlines())
    return [Example(kind, topics.split(","), text) for kind, topics, text in lines]


def _features(text: str) -> set[str]:
    words = ["0" if word.isdigit() else word for word in _WORD.findall(re.sub("['’]", "", text.lower()))]
    return {*words, *map(" ".join, pairwise(["^", *words]))}


def _fit(features: Vectors) -> Vectors:
    """Fits a logistic regression by gradient descent. The last row of the result is the bias."""
    targets = np.array(
        [[*(kind == each.kind for kind in SENTENCE_KINDS), *(t in each.topics for t in TOPICS)] for each in examples()]
    )
    bias_scale = 0.2  # keeps the bias from setting the step size
    features = np.column_stack([features, np.full(len(features), bias_scale)]).astype(np.float32)
    weights = np.zeros((features.shape[1], targets.shape[1]), np.float32)
    velocity = np.zeros_like(weights)
    for _ in range(_STEPS):
        gradient = features.T @ (_probabilities(features @ weights) - targets) / len(features) + _SHRINKAGE * weights
        velocity = _MOMENTUM * velocity - _LEARNING_RATE * gradient
        weights += velocity
    weights[-1] *= bias_scale
    return weights


def _probabilities(scores: Vectors) -> Vectors:
    kinds = np.exp(scores[:, :_KINDS] - scores[:, :_KINDS].max(axis=1, keepdims=True))
    topics = 0.5 + 0.5 * np.tanh(scores[:, _KINDS:] / 2)
    return np.column_stack([kinds / kinds.sum(axis=1, keepdims=True), topics]).astype(np.float32)


@cache
def _shipped() -> tuple[dict[str, int], Vectors, Vectors]:
    with np.load(WEIGHTS_FILE) as saved:
        columns = {feature: column for column, feature in enumerate(saved["vocabulary"].tolist())}
        return columns, saved["words"].astype(np.float32), saved["vectors"].astype(np.float32)
