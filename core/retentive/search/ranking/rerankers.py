"""An optional second opinion on the best hits, from a model that reads the query and the text together."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from retentive.errors import EmbedderError
from retentive.locks import running_a_model
from retentive.search.indexing.embedders import load_transformer, require_sentence_transformers
from retentive.search.ranking.ranker import Ranked

Reranker = Callable[[str, Sequence[str]], ArrayLike]
"""Takes a query and texts, and scores each text; higher is better."""

RERANKED = 30


def cross_encoder(name: str) -> Reranker:
    """Returns a reranker that uses the sentence-transformers cross-encoder of this name."""
    require_sentence_transformers()

    def score(query: str, texts: Sequence[str]) -> ArrayLike:
        pairs = [(query, text) for text in texts]
        model = load_transformer("CrossEncoder", name)
        with running_a_model():
            return np.asarray(model.predict(pairs, show_progress_bar=False))

    return score


def rerank(ranked: list[Ranked], texts: Sequence[str], query: str, reranker: Reranker, weight: float) -> list[Ranked]:
    """Blends a reranker's scores into the ranking.

    It does not replace it: a reranker sees no neighbours, speakers or dates.
    """
    scores = np.asarray(reranker(query, texts), float)
    if scores.shape != (len(texts),) or not np.isfinite(scores).all():
        raise EmbedderError(f"The reranker must return one finite score for each of {len(texts)} texts.")
    scores = weight * (scores - scores.mean()) / (scores.std() or 1)
    best = [
        each._replace(why={**each.why, "reranker": float(score)}) for each, score in zip(ranked, scores, strict=False)
    ]
    best.sort(key=lambda each: -sum(each.why.values()))
    return [each._replace(score=old.score) for each, old in zip(best, ranked, strict=False)] + ranked[len(best) :]
