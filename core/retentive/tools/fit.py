"""How well each of an agent's tools fits a request. Nothing is stored, so the tools need not be in the toolbox."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from cachetools import LRUCache

from retentive.data.stored_tools import searched_text, spaced
from retentive.locks import Level, Lock
from retentive.search.indexing.embedders import Vectors
from retentive.search.indexing.indexer import Indexer
from retentive.search.language.terms import words
from retentive.storage.ids import hashed
from retentive.tools.tool import Tool

MOST_RANKED = 20
_K1, _B = 1.2, 0.75
"""BM25's usual constants."""
_KEYWORD_SHARE = 0.5
_KEYWORDS_ALONE = 0.7
"""A shared word that no vector confirms says less, so the same score asks for more of them."""
_REQUEST_CHARS = 4000
_caching = Lock(Level.LAST)


class ToolIndex:
    """An index of a set of tools, by keywords and by meaning."""

    def __init__(self, tools: Sequence[Tool], indexer: Indexer, embedded: LRUCache[str, Vectors]) -> None:
        """`embedded` has the vectors of tools' texts, so that a set which changes a little costs little."""
        self.tools = {tool.name: tool for tool in sorted(tools, key=lambda tool: tool.name)}
        self._indexer, self._embedded = indexer, embedded
        self._texts = [
            f"{spaced(name)}: {searched_text(tool.description, tool.parameters)}" for name, tool in self.tools.items()
        ]
        self._weights = _keyword_weights(self._texts)
        self._vectors: Vectors | None = None
        self._ranked = LRUCache[str, list[tuple[str, float]]](4096)

    def ranked(self, request: str) -> list[tuple[str, float]]:
        """Returns the best tools' names, each with a score from 0 to 1. Without an embedder it goes by keywords.

        The answer is kept, so that a thread's tools do not change when the embedder fails or recovers.
        """
        if len(request) > _REQUEST_CHARS:  # a long request usually says what it wants first or last
            request = f"{request[: _REQUEST_CHARS // 2]} {request[-_REQUEST_CHARS // 2 :]}"
        key = hashed("request", request)
        with _caching:
            if key in self._ranked:
                return self._ranked[key]
        scores, names = self._keyword_scores(request), list(self.tools)
        if (nearness := self._nearness(request)) is not None:
            scores = _KEYWORD_SHARE * scores + (1 - _KEYWORD_SHARE) * nearness
        else:
            scores = _KEYWORDS_ALONE * scores
        best = np.argsort(-scores, kind="stable")[:MOST_RANKED]
        with _caching:
            return self._ranked.setdefault(key, [(names[at], float(scores[at])) for at in best if scores[at] > 0])

    def _keyword_scores(self, request: str) -> Vectors:
        scores = np.zeros(len(self._texts), np.float32)
        for word in sorted(set(words(request))):
            for at, weight in self._weights.get(word, ()):
                scores[at] += weight
        # The best tool scores about a half if it has two words that no other has.
        scaled: Vectors = scores / (scores.max(initial=0) + 2 * _rarity(1, len(self._texts)))
        return scaled

    def _nearness(self, request: str) -> Vectors | None:
        if self._vectors is None:
            with _caching:
                known = {text: self._embedded[text] for text in self._texts if text in self._embedded}
            if missing := [text for text in self._texts if text not in known]:
                if (vectors := self._indexer.vectors(missing)) is None:
                    return None
                known.update(zip(missing, vectors, strict=True))
                with _caching:
                    self._embedded.update(known)
            self._vectors = np.array([known[text] for text in self._texts])
        if (vector := self._indexer.query_vector(request)) is None:
            return None
        unrelated = self._indexer.unrelated_cosine(self._indexer.current_mark())
        nearness: Vectors = np.clip((self._vectors @ vector - unrelated) / (1 - unrelated), 0, 1)
        return nearness


def _keyword_weights(texts: Sequence[str]) -> dict[str, list[tuple[int, float]]]:
    """Returns, for each word, the texts that have it and its BM25 weight in each."""
    counts = [Counter(words(text)) for text in texts]
    spread = Counter(word for each in counts for word in each)
    average = max(sum(each.total() for each in counts) / len(counts), 1)
    weights: dict[str, list[tuple[int, float]]] = {}
    for at, each in enumerate(counts):
        damping = _K1 * (1 - _B + _B * each.total() / average)
        for word, count in each.items():
            weight = _rarity(spread[word], len(texts)) * count * (_K1 + 1) / (count + damping)
            weights.setdefault(word, []).append((at, weight))
    return weights


def _rarity(having: int, total: int) -> float:
    return math.log(1 + (total - having + 0.5) / (having + 0.5))
