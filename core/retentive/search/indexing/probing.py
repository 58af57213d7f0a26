"""Giving sentences their vectors and the probe's reading, with whichever embedder a store has."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from retentive.errors import EmbedderError, EmbedderUnavailableError
from retentive.search.indexing.embedders import DEFAULT_MODEL, Vectors
from retentive.search.indexing.indexer import Indexer
from retentive.search.language import probe
from retentive.search.language.probe import Readings
from retentive.storage.entry import Entry
from retentive.storage.ids import derived_id
from retentive.storage.lifecycle import BOOKKEEPING
from retentive.storage.store import SETTINGS, Store

_FITTED: dict[str, Vectors] = {}
"""By embedder, since two embedders with one name give the same vectors."""


@dataclass(frozen=True, kw_only=True)
class ProbeWeights(Entry, type="probe", lifecycle=BOOKKEEPING):
    """Marks the row whose blob holds the weights that were fitted for an embedder other than the default."""

    model: str

    def index_columns(self) -> dict[str, Any]:
        return {"id": derived_id(self.TYPE, self.model)}


def read_sentences(store: Store, indexer: Indexer, texts: Sequence[str], vectors: Vectors | None) -> Readings:
    """Classifies sentences, by their words alone if they have no vectors."""
    if vectors is not None:
        with suppress(EmbedderError):  # the indexer has reported it
            return probe.read(texts, vectors, _weights(store, indexer, vectors.shape[1]))
    return probe.read(texts, alone=True)


def _weights(store: Store, indexer: Indexer, dimension: int) -> Vectors:
    if indexer.embedder and indexer.embedder.name == DEFAULT_MODEL and len(probe.default_weights()) == dimension + 1:
        return probe.default_weights()
    entry = ProbeWeights(model=indexer.mark(dimension))
    with store.read(SETTINGS) as settings:
        row = settings.get(entry.index_columns()["id"])
    if row:
        return np.frombuffer(row.blob, np.float32).reshape(dimension + 1, -1)
    if entry.model not in _FITTED:
        _FITTED[entry.model] = probe.fit_vector_weights(partial(_required_vectors, indexer))
    weights = _FITTED[entry.model]
    store.write(SETTINGS, lambda batch: batch.put(entry, blob=weights.tobytes()))
    return weights


def _required_vectors(indexer: Indexer, texts: Sequence[str]) -> Vectors:
    if (vectors := indexer.vectors(texts)) is None:
        raise indexer.unavailable or EmbedderUnavailableError("The embedder gave no vectors. Try again later.")
    return vectors
