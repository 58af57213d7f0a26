"""Gives rows their keywords and vectors, and keeps a store to one embedder."""

import re
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from retentive.concurrency import result_of
from retentive.errors import (
    EmbedderError,
    EmbedderMismatchError,
    EmbedderUnavailableError,
    RetentiveError,
    RetentiveWarning,
)
from retentive.search.indexing.embedders import Embedder, Vectors
from retentive.search.indexing.passages import passages, passages_by_section
from retentive.search.indexing.traits import traits
from retentive.search.language.terms import term_lines
from retentive.storage.backends.protocol import Backend
from retentive.storage.batch import Batch
from retentive.storage.entry import Document, Entry
from retentive.storage.ids import derived_id
from retentive.storage.lifecycle import BOOKKEEPING
from retentive.storage.owners import SETTINGS
from retentive.storage.store import Store

Progress = Callable[[int, int], None]
"""Called with how much is done, and of how much."""

_TEXTS_PER_CALL = 96
"""Unless the embedder has a `max_texts`. Hosted ones refuse long lists."""
_RETRY_SECONDS = 300
_SLOW_SECONDS, _PAUSE_PER_SECOND = 0.1, 10
"""An embedder that is slow to fail is left alone for a while, or every step of a run would wait for it."""
_QUERY_CHARS, _HEADING_CHARS = 2000, 60
_AFTER_AN_ESCAPE = re.compile(r"\\[nrt](\w[\w.@/-]*)")
_JSON_PUNCTUATION = re.compile(r'[\[\]{}",:_]+')


@dataclass(frozen=True, kw_only=True)
class EmbedderIdentity(Entry, type="embedder", lifecycle=BOOKKEEPING):
    """The stored name and dimension of the store's embedder."""

    name: str
    dimension: int

    def index_columns(self) -> dict[str, Any]:
        return {"id": self.TYPE}

    @property
    def mark(self) -> str:
        """Returns the value of `model` in the rows that this embedder gave vectors."""
        return f"{derived_id(self.name)}/{self.dimension}"

    def __str__(self) -> str:
        return f"{self.name!r} ({self.dimension} dimensions)"


class Indexer:
    """The link between a store and its embedder, which gives rows and queries their vectors."""

    def __init__(self, store: Store, embedder: Embedder | None) -> None:
        """Sets up the indexer.

        With no embedder, search runs on keywords and the store's own embedder is not checked.
        """
        self.embedder = embedder
        self.unavailable: EmbedderError | None = None
        """Why the embedder last failed, until it works again."""
        self.vectors_missing = False
        """Whether this process has stored or met rows that upkeep should embed."""
        self._dimension = 0
        self._store = store
        self._retry_at = 0.0

    def mark(self, dimension: int) -> str:
        """Returns the `model` value for this embedder's vectors, or "" if there is no embedder."""
        return EmbedderIdentity(name=self.embedder.name, dimension=dimension).mark if self.embedder else ""

    def current_mark(self) -> str:
        """Returns this embedder's `model` value at the store's dimension, or "" if none is recorded."""
        recorded = self.recorded()
        return self.mark(recorded.dimension) if recorded else ""

    def unrelated_cosine(self, model: str) -> float:
        return float(getattr(self.embedder, "unrelated_cosine", 0.0)) if model and not self.unavailable else 0.0

    def recorded(self) -> EmbedderIdentity | None:
        """Returns the embedder that the store has recorded, or None."""
        with self._store.read(SETTINGS) as settings:
            row = settings.get(EmbedderIdentity.TYPE)
        return EmbedderIdentity.of(row) if row else None

    def verify(self, dimension: int | None = None) -> None:
        """Refuses a store that another embedder indexed. It loads no built-in model."""
        if self.embedder and (recorded := self.recorded()):
            if recorded.name != self.embedder.name:
                raise self._mismatch(recorded, repr(self.embedder.name))
            if (dimension := dimension or getattr(self.embedder, "dimension", None)) not in (None, recorded.dimension):
                raise self._mismatch(recorded, f"{self.embedder.name!r} ({dimension} dimensions)")

    def adopt(self) -> str:
        """Makes this the store's embedder. Vectors made by any other are ignored from now on."""
        assert self.embedder
        identity = EmbedderIdentity(name=self.embedder.name, dimension=self._embed(["probe"], query=False).shape[1])
        self.unavailable = None
        self._store.write(SETTINGS, lambda batch: batch.put(identity))
        return self.mark(identity.dimension)

    def query_vector(self, text: str) -> Vectors | None:
        """Embeds a query, or returns None if no model is available."""
        if len(text) > _QUERY_CHARS:  # a long request usually says what it wants first or last
            text = f"{text[: _QUERY_CHARS // 4]} {text[-_QUERY_CHARS // 4 :]}"
        vectors = self._vectors([text], query=True, survive=True)
        # Rounded as a stored one is, so that a request recalls the same whether or not it has been stored.
        return None if vectors is None else unpacked([_packed(vectors[0])])[0]

    def embed(self, texts: Sequence[str], progress: Progress | None, survive: bool | None = None) -> dict[str, bytes]:
        """Returns the packed vector of each text, or nothing if no model is available.

        `survive` says whether to do without vectors if the embedder fails. By default that is done only if it has
        worked on this store before, since one that never has is more likely the caller's mistake.
        """
        embedded: dict[str, bytes] = {}
        most = getattr(self.embedder, "max_texts", None) or _TEXTS_PER_CALL
        for start in range(0, len(texts), most):
            part = texts[start : start + most]
            if (vectors := self._vectors(part, query=False, survive=survive)) is None:
                return {}
            embedded.update(zip(part, map(_packed, vectors), strict=True))
            if progress:
                progress(len(embedded), len(texts))
        return embedded

    def vectors(self, texts: Sequence[str]) -> Vectors | None:
        """Returns a unit vector for each text, or None when no model can be had."""
        packed = self.embed(list(dict.fromkeys(texts)), None, survive=True)
        return unpacked([packed[text] for text in texts]) if packed else None

    def word_states(self, words: Sequence[str]) -> Vectors | None:
        """Returns the default embedder's inner state for each word. It is None with any other, or after a fault."""
        states = getattr(self.embedder, "word_states", None)
        if states is None or self.unavailable:
            return None
        try:
            return np.asarray(states(words), np.float32)
        except EmbedderUnavailableError as error:
            self.failed(error, _RETRY_SECONDS)
            return None

    def fits(self, heading: str, passage: str) -> bool:
        """Tells whether the embedder reads all of a passage. One that cannot say is taken to."""
        fits = getattr(self.embedder, "fits", None)
        if fits is None or (self.unavailable and time.monotonic() < self._retry_at):
            return True
        try:
            # No passage is short enough to make up for a very long heading.
            return bool(fits(_readable(f"{heading[:_HEADING_CHARS]}: {passage}" if heading else passage)))
        except EmbedderUnavailableError as error:
            self.failed(error, _RETRY_SECONDS)
            return True

    def try_again(self) -> None:
        """Ends the pause that follows a failure."""
        self._retry_at = 0.0

    def claim(self, dimension: int) -> str:
        """Records the embedder before its first vector is stored, and checks it before every later one."""
        assert self.embedder
        mine = EmbedderIdentity(name=self.embedder.name, dimension=dimension)

        def plan(batch: Batch) -> EmbedderIdentity:
            row = batch.partition.get(mine.TYPE)
            return EmbedderIdentity.of(row) if row else batch.put(mine)

        if (recorded := self._store.write(SETTINGS, plan)) != mine:
            raise self._mismatch(recorded, str(mine))
        return self.mark(dimension)

    def failed(self, error: EmbedderError, pause: float) -> None:
        """Notes a fault of the embedder, which is not called again for `pause` seconds."""
        first, self.unavailable, self._retry_at = not self.unavailable, error, time.monotonic() + pause
        if first:
            self._store.report("Embedding", error)
            warnings.warn(
                f"{error} Search runs on keywords alone until it works, and the vectors are filled in then.",
                RetentiveWarning,
                stacklevel=2,
            )

    def _vectors(self, texts: Sequence[str], *, query: bool, survive: bool | None) -> Vectors | None:
        started = time.monotonic()
        if self.embedder is None or (self.unavailable and started < self._retry_at):
            return None
        try:
            vectors = self._embed(texts, query=query)
        except EmbedderUnavailableError as error:
            self.failed(error, _RETRY_SECONDS)
            return None
        except EmbedderError as error:
            if not (self.recorded() if survive is None else survive):
                raise
            took = time.monotonic() - started
            self.failed(error, min(_PAUSE_PER_SECOND * took, _RETRY_SECONDS) if took > _SLOW_SECONDS else 0)
            return None
        self.unavailable = None
        return vectors

    def _embed(self, texts: Sequence[str], *, query: bool) -> Vectors:
        assert self.embedder
        embed_query = getattr(self.embedder, "embed_query", None) if query else None
        try:
            answer = result_of(embed_query(texts[0]) if embed_query else self.embedder.embed(texts), "embedder")
            vectors = np.asarray([answer] if embed_query else answer, np.float32)
        except RetentiveError:
            raise
        except Exception as error:
            raise EmbedderError(f"The embedder {self.embedder.name!r} failed: {error!r}.") from error
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            raise EmbedderError(
                f"The embedder {self.embedder.name!r} must return one finite vector for each of {len(texts)} texts, "
                f"and returned an array of shape {vectors.shape}."
            )
        if self._dimension not in (0, vectors.shape[1]):
            raise EmbedderError(
                f"The embedder {self.embedder.name!r} gave {vectors.shape[1]} dimensions, after {self._dimension}."
            )
        self._dimension = vectors.shape[1]
        lengths = np.maximum(np.sqrt((vectors * vectors).sum(axis=1, keepdims=True)), 1e-12)
        return np.asarray(vectors / lengths, np.float32)

    def _mismatch(self, recorded: EmbedderIdentity, given: str) -> EmbedderMismatchError:
        return EmbedderMismatchError(
            f"{self._store.location} was indexed with {recorded} but opened with {given}, so scores would be "
            "meaningless. Pass the original embedder, or rebuild the vectors with `retentive reindex --embedder NAME` "
            "or Memory(..., reindex=True)."
        )


class BatchIndexer:
    """An indexer for the batches of one write, which embeds no text twice if the write is planned again."""

    def __init__(
        self, indexer: Indexer, progress: Progress | None = None, *, survive: bool | None = None, defer: bool = False
    ) -> None:
        """With `defer`, rows are left pending wherever that gets the write acknowledged sooner."""
        self._indexer, self._progress, self._survive = indexer, progress, survive
        self._defers = defer and indexer.embedder is not None
        self._vectors: dict[str, bytes] = {}
        self._mark = ""

    def query_vector(self, text: str) -> Vectors | None:
        """Returns the vector that this write gave `text`, if it serves as a query's too."""
        packed = None if hasattr(self._indexer.embedder, "embed_query") else self._vectors.get(text)
        return unpacked([packed])[0] if packed else None

    def defers_on(self, backend: Backend) -> bool:
        """Tells whether rows are left pending. That takes a second commit, so it pays only where commits are quick."""
        return self._defers and backend.commits_quickly

    def _cuts(self, document: Document) -> list[tuple[int, int]]:
        fits = partial(self._indexer.fits, document.heading)
        if document.has_sections:
            return passages_by_section(document.text, fits)
        return passages(document.text, fits, document.embedded_passages)

    def __call__(self, batch: Batch) -> None:
        if self.defers_on(batch.partition.backend):
            batch.leave_pending()
        cuts = {id: self._cuts(document) for id, document in batch.documents.items()}
        texts = {id: _passage_texts(document, cuts[id]) for id, document in batch.documents.items()}
        inputs = {
            id: [_readable(text)[: document.embedded_chars] for text in texts[id][: document.embedded_passages]]
            for id, document in batch.documents.items()
        }
        wanted = dict.fromkeys(text for each in inputs.values() for text in each if text not in self._vectors)
        self._vectors.update(self._indexer.embed(list(wanted), self._progress, self._survive))
        if inputs and self._vectors and not self._mark:
            self._claim()
        # A row of which nothing is to be embedded has the mark all the same, or it would seem to lack its vectors.
        mark = self._mark or (self._indexer.current_mark() if not all(inputs.values()) else "")
        for id, each in inputs.items():
            complete = all(text in self._vectors for text in each)
            self._indexer.vectors_missing |= not complete and self._indexer.embedder is not None
            batch.rows[id] = batch.rows[id]._replace(
                terms="\n".join(term_lines(map(_with_escaped_words, texts[id]))),
                traits=traits(batch.documents[id].text),
                cuts=np.array(cuts[id], np.int32).tobytes(),
                vectors=b"".join(self._vectors[text] for text in each) if complete else b"",
                model=mark if complete else "",
            )

    def _claim(self) -> None:
        try:
            self._mark = self._indexer.claim(len(next(iter(self._vectors.values()))) // 2)
        except EmbedderMismatchError as error:
            if not self._survive:
                raise
            self._vectors.clear()
            self._indexer.failed(error, _RETRY_SECONDS)


def unpacked(vectors: Sequence[bytes]) -> Vectors:
    """Returns stored vectors as the rows of an array."""
    return np.frombuffer(b"".join(vectors), np.float16).astype(np.float32).reshape(len(vectors), -1)


def _packed(vector: Vectors) -> bytes:
    return vector.astype(np.float16).tobytes()


def _passage_texts(document: Document, cuts: list[tuple[int, int]]) -> list[str]:
    heading = f"{document.heading}: " if document.heading else ""
    return [heading + document.text[start:end] for start, end in cuts]


def _with_escaped_words(text: str) -> str:
    """Adds each word that follows one of JSON's escapes, such as a line break's, which would be read as part of it."""
    return " ".join((text, *_AFTER_AN_ESCAPE.findall(text))) if "\\" in text else text


def _readable(text: str) -> str:
    """Strips JSON's punctuation, which is half of its tokens and none of its meaning."""
    return _JSON_PUNCTUATION.sub(" ", text) if text.count('":') > 2 else text
