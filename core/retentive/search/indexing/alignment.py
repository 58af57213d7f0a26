"""Mapping any embedder's vectors into the reader's space, so that one fitted reader serves them all."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from retentive.errors import EmbedderError, EmbedderUnavailableError
from retentive.search.columns import row_products
from retentive.search.indexing.embedders import DEFAULT_MODEL, Vectors
from retentive.search.indexing.indexer import Indexer
from retentive.search.language.reader import Meanings, shipped_reader
from retentive.storage.entry import Entry
from retentive.storage.ids import derived_id
from retentive.storage.lifecycle import BOOKKEEPING
from retentive.storage.owners import SETTINGS
from retentive.storage.store import Store

_SHRINKAGE = 0.3
_EXPLAINS_ENOUGH = 0.45
"""How much of the anchors' meanings a map must account for, on anchors that it was not fitted on."""
_HELD_OUT = 5


class Alignment(NamedTuple):
    """A linear map from an embedder's vectors to meanings."""

    weights: Vectors
    """Its last row is the bias. There are no rows if the vectors tell the reader too little to be of use."""
    multilingual: bool


@dataclass(frozen=True, kw_only=True)
class StoredAlignment(Entry, type="probe", lifecycle=BOOKKEEPING):
    """The row whose blob holds the map for an embedder other than the default."""

    model: str
    """The embedder's mark, and the reader's version."""
    multilingual: bool = False

    def index_columns(self) -> dict[str, Any]:
        return {"id": derived_id(self.TYPE, self.model)}


_FITTED: dict[str, Alignment] = {}
"""By model, since two embedders with one name give the same vectors."""


def meanings_of(store: Store, indexer: Indexer, vectors: Vectors | None) -> Meanings | None:
    """Maps vectors for the reader. It returns None if the reader has to go by words alone."""
    if vectors is not None:
        with suppress(EmbedderError):  # the indexer has reported it
            weights, multilingual = _alignment(store, indexer, vectors.shape[1])
            if len(weights):
                return Meanings(_mapped(vectors, weights), multilingual)
    return None


def fit_map(vectors: Vectors, targets: Vectors) -> Vectors:
    """Fits a ridge regression from vectors to targets. The last row of the result is the bias."""
    mean, target_mean = vectors.mean(axis=0), targets.mean(axis=0)
    centred = (vectors - mean).astype(np.float64)
    spread = centred.T @ centred
    # In step with the spread, since some embedders put all texts close together.
    penalty = _SHRINKAGE * np.trace(spread) / len(vectors) + 1e-9
    weights = np.linalg.solve(spread + penalty * np.eye(len(spread)), centred.T @ (targets - target_mean))
    return np.vstack([weights, target_mean - mean @ weights]).astype(np.float32)


def _alignment(store: Store, indexer: Indexer, dimension: int) -> Alignment:
    reader = shipped_reader()
    default = reader.weights["meaning"]
    if indexer.embedder and indexer.embedder.name == DEFAULT_MODEL and len(default) == dimension + 1:
        return Alignment(default, multilingual=False)
    model = f"{indexer.mark(dimension)} {reader.version}"
    with store.read(SETTINGS) as settings:
        row = settings.get(StoredAlignment(model=model).index_columns()["id"])
    if row:
        weights = np.frombuffer(row.blob, np.float32).reshape(-1, default.shape[1])
        return Alignment(weights, StoredAlignment.of(row).multilingual)
    if model not in _FITTED:
        if (vectors := indexer.vectors(reader.anchors)) is None:
            raise indexer.unavailable or EmbedderUnavailableError("The embedder gave no vectors. Try again later.")
        _FITTED[model] = _fitted(vectors, reader.weights["anchor_meanings"], reader.english_anchors)
    fitted = _FITTED[model]
    entry = StoredAlignment(model=model, multilingual=fitted.multilingual)
    store.write(SETTINGS, lambda batch: batch.put(entry, blob=fitted.weights.tobytes()))
    return fitted


def _fitted(vectors: Vectors, meanings: Vectors, english: int) -> Alignment:
    """Fits the map on the English anchors, and tries it on others to learn what the embedder can read."""
    tried = np.arange(english) % _HELD_OUT == 0
    trial = fit_map(vectors[:english][~tried], meanings[:english][~tried])

    def explains(rows: Any) -> bool:
        error = np.square(_mapped(vectors[rows], trial) - meanings[rows]).sum()
        return bool(1 - error / np.square(meanings[rows] - meanings[rows].mean(axis=0)).sum() >= _EXPLAINS_ENOUGH)

    if not explains(np.flatnonzero(tried)):
        return Alignment(trial[:0], multilingual=False)
    return Alignment(fit_map(vectors[:english], meanings[:english]), explains(slice(english, None)))


def _mapped(vectors: Vectors, weights: Vectors) -> Vectors:
    mapped: Vectors = row_products(vectors, weights[:-1]) + weights[-1]
    return mapped
