"""Indexing the rows that a run stored without waiting for their keywords and vectors."""

from collections.abc import Collection
from functools import partial

from retentive.errors import StoreError
from retentive.search.indexing.indexer import BatchIndexer, Indexer
from retentive.storage.batch import Batch
from retentive.storage.outages import impatient
from retentive.storage.rows import Row
from retentive.storage.store import Store


def index_pending(store: Store, indexer: Indexer, owner: str) -> list[Row]:
    """Indexes a partition's pending rows, whichever process stored them. Call it with no partition held.

    Returns any that it could index and not store: because the store takes no writes, or because this process lacks
    the store's embedder and so leaves them to one that has it.
    """
    with store.read(owner) as partition:
        if not partition.pending():
            return []
    recorded = indexer.recorded()
    if indexer.embedder is None or (recorded and recorded.name != indexer.embedder.name):
        return _indexed_in_memory(store, owner, BatchIndexer(Indexer(store, None)))
    indexing = BatchIndexer(indexer, survive=True)
    try:
        with partition.indexing, impatient():
            with store.read(owner) as current:
                due = {(row.id, row.seq) for row in current.pending()}
            # A write that is planned again holds the partition, so it must find nothing new to embed.
            store.write(owner, partial(_rewrite, only=due), indexing)
    except StoreError as error:
        rows = _indexed_in_memory(store, owner, indexing)
        store.report("Indexing", error)
        return rows
    store.mended("Indexing")
    return []


def _indexed_in_memory(store: Store, owner: str, indexing: BatchIndexer) -> list[Row]:
    with store.read(owner) as partition:
        _rewrite(batch := Batch(partition, store.sanitizer))
    indexing(batch)
    return list(batch.rows.values())


def _rewrite(batch: Batch, only: Collection[tuple[str, int]] | None = None) -> None:
    batch.only_derives = True
    batch.index_again(row for row in batch.partition.pending() if only is None or (row.id, row.seq) in only)
