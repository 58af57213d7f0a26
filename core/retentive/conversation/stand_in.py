"""A space on a copy of its store, for a run that cannot be saved yet or is not to be, and for a rehearsal."""

from dataclasses import replace

from retentive.data.space import Space, thread_key
from retentive.search.indexing.indexer import Indexer
from retentive.search.searcher import Searcher
from retentive.storage.stand_in import StandInStore


def stand_in_for(space: Space, *, embeds: bool = True) -> Space:
    """Returns the space on a copy of its store in memory, to which writes go and where they stay."""
    engine, store = space.engine, StandInStore(space.store, thread_key(space.thread))
    indexer = Indexer(store, engine.indexer.embedder if embeds else None)
    searcher = Searcher(store, indexer, engine.searcher.changed_weights, None)
    return replace(space, engine=replace(engine, store=store, indexer=indexer, searcher=searcher))
