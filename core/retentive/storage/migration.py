"""Bringing a store that an earlier Retentive wrote up to the current format."""

from functools import partial

from retentive.storage.batch import Batch
from retentive.storage.rows import TABLES, Where, pages
from retentive.storage.store import Store
from retentive.storage.versions import changes_rows, current_format, upgraded


def migrate(store: Store) -> None:
    """Upgrades the store one format at a time, recording each only once every row has it."""
    while (version := store.housekeeping.format) < current_format():
        for table in TABLES if changes_rows(version) else ():
            for owner, ids in store.backend.keys(Where(table=table)).items():
                for page in pages(ids):
                    store.write(owner, partial(_rewrite, page, version))
        store.housekeeping.set_format(version + 1)


def _rewrite(ids: list[str], version: int, batch: Batch) -> None:
    for row in batch.partition.get_many(ids):
        if (new := upgraded(row, version, until=version + 1)) != row:
            batch.put_verbatim(new)
