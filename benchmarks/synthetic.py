"""Any amount of text that has topics, and an embedder for it that costs next to nothing."""

import zlib
from functools import cache
from itertools import product

import numpy as np

DIMENSION = 384
_TOPICS, _WORDS_PER_TOPIC, _WORDS_PER_FIELD, _FIELDS, _COMMON_WORDS = 2000, 40, 100, 50, 20_000
_WORDS = ["".join(parts) + "x" for parts in product(*["bdfgklmnprstvz", "aeiou"] * 3)]


class SumOfWords:
    """Each word has a random vector, and a text's is their sum. So texts on one topic lie close together."""

    name = "sum-of-words"

    def embed(self, texts):
        table = _word_vectors()
        return [table[[zlib.crc32(word.encode()) % len(table) for word in text.split()]].sum(axis=0) for text in texts]


@cache
def _word_vectors():
    return np.random.default_rng(0).standard_normal((16_384, DIMENSION), np.float32)


def sentences(count, seed):
    """Of 20 words: 9 from one of 2,000 topics, 4 from that topic's field, and 7 common ones by Zipf's law."""
    dice = np.random.default_rng(seed)
    topic = dice.integers(_TOPICS, size=(count, 1))
    fields = _COMMON_WORDS + _TOPICS * _WORDS_PER_TOPIC
    numbers = np.hstack(
        [
            _COMMON_WORDS + topic * _WORDS_PER_TOPIC + dice.integers(_WORDS_PER_TOPIC, size=(count, 9)),
            fields + topic % _FIELDS * _WORDS_PER_FIELD + dice.integers(_WORDS_PER_FIELD, size=(count, 4)),
            (_COMMON_WORDS ** dice.random((count, 7))).astype(int),
        ]
    )
    return [" ".join(_WORDS[number] for number in row) for row in dice.permuted(numbers, axis=1).tolist()]


def questions(texts, count, seed):
    """Eight words of a text: one row has them all, and many have some."""
    dice = np.random.default_rng(seed)
    return [" ".join(texts[index].split()[:8]) for index in dice.integers(len(texts), size=count)]
