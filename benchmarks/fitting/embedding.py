"""Embedding each text once for all the steps of a fit."""

import pickle
from pathlib import Path

import numpy as np

from retentive.search.indexing.embedders import resolve_embedder

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class CachedEmbedder:
    """One of the built-in embedders, with its vectors kept in a folder."""

    max_texts = 4096

    def __init__(self, name, folder):
        self._embedder = resolve_embedder(name)
        self.name, self.fits = self._embedder.name, self._embedder.fits
        Path(folder).mkdir(parents=True, exist_ok=True)
        self._file = Path(folder) / f"{Path(self.name).name}.pickle"
        self._known = pickle.loads(self._file.read_bytes()) if self._file.exists() else {}
        self._saved = len(self._known)
        if hasattr(self._embedder, "word_states"):
            self.word_states = self._word_states

    @property
    def unrelated_cosine(self):
        return getattr(self._embedder, "unrelated_cosine", 0.0)

    def embed(self, texts):
        if missing := [text for text in dict.fromkeys(texts) if text not in self._known]:
            vectors = self._embedder.embed(missing)
            self._known.update(zip(missing, vectors / np.linalg.norm(vectors, axis=1, keepdims=True), strict=True))
        return np.array([self._known[text] for text in texts], np.float32)

    def save(self):
        if len(self._known) > self._saved:
            self._file.write_bytes(pickle.dumps(self._known))
            self._saved = len(self._known)

    def _word_states(self, words):
        if (key := tuple(words)) not in self._known:
            self._known[key] = self._embedder.word_states(words).astype(np.float16)
        return self._known[key]
