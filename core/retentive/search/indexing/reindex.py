"""Giving every searchable row a vector from the current embedder."""

from collections.abc import Callable
from functools import partial

from retentive.errors import EmbedderUnavailableError
from retentive.search.indexing.indexer import BatchIndexer, Indexer, Progress
from retentive.storage.batch import Batch
from retentive.storage.rows import Where, pages
from retentive.storage.store import Store

_ROWS_PER_FILL = 200


def reindex(store: Store, indexer: Indexer, progress: Progress | None = None) -> int:
    """Gives every searchable row a current vector.

    Returns how many rows it changed. If it is cut short, the store still works and a second call finishes it.
    """
    if indexer.embedder is None:
        raise EmbedderUnavailableError("This memory was opened with embedder=False. Open it with an embedder.")
    stale = store.backend.keys(Where(not_embedded_by=indexer.adopt()))
    done, total = 0, sum(map(len, stale.values()))
    for owner, ids in stale.items():
        for part in pages(ids):
            store.write(owner, partial(_rewrite, part), BatchIndexer(indexer, survive=False))
            done += len(part)
            if progress:
                progress(done, total)
    store.mended("Embedding")
    return done


def fill_missing_vectors(store: Store, indexer: Indexer, stop: Callable[[], bool] = bool) -> bool:
    """Embeds what was stored while the embedder failed. Tells whether it got to the end."""
    if indexer.embedder is None:
        return True
    indexer.vectors_missing = False
    for owner, ids in store.backend.keys(Where(not_embedded_by=indexer.current_mark() or "none")).items():
        parts = list(pages(ids, _ROWS_PER_FILL))
        while parts:
            if stop() or indexer.query_vector("ready?") is None:
                indexer.vectors_missing = True
                return False
            indexer.verify()
            store.write(owner, partial(_rewrite, part := parts.pop()), BatchIndexer(indexer, survive=True))
            if indexer.unavailable and len(part) > 1:  # one text that it always refuses must not hold up the others
                parts += pages(part, (len(part) + 1) // 2)
    indexer.vectors_missing = False
    return True


def _rewrite(ids: list[str], batch: Batch) -> None:
    batch.index_again(batch.partition.get_many(ids))
