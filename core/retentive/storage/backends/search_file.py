"""A search table in a folder. It is a SQLite file, where a read takes a twentieth of the time that Lance needs."""

import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from retentive.errors import StoreError
from retentive.storage.backends.protocol import Blobs

_SUFFIX, _DRAFT_SUFFIX, _OLD_SUFFIX = ".sqlite", ".draft", ".lance"


class SearchFile:
    """A `SearchTable` that is written aside and then renamed, so that it is whole if it exists."""

    keeps_copies = True

    def __init__(self, folder: Path, name: str) -> None:
        self.name, self._path = name, folder.absolute() / f"{name}{_SUFFIX}"

    def open(self) -> bool:
        return self._path.exists()

    def build(self, parts: Iterable[Blobs]) -> None:
        draft = self._path.with_suffix(_DRAFT_SUFFIX)
        with self._errors("build"):
            draft.parent.mkdir(exist_ok=True)
            with closing(sqlite3.connect(draft)) as database:
                database.executescript("PRAGMA journal_mode = OFF; CREATE TABLE blobs (key, data)")
                for part in parts:
                    database.executemany("INSERT INTO blobs VALUES (?, ?)", part)
                database.execute("CREATE INDEX by_key ON blobs (key)")
                database.commit()
            draft.replace(self._path)

    def read(self, keys: Sequence[int]) -> Blobs:
        # A connection for each read holds no deleted file open, and none is inherited by a fork.
        with (
            self._errors("read"),
            closing(sqlite3.connect(f"{self._path.as_uri()}?immutable=1&mode=ro", uri=True)) as database,
        ):
            return database.execute(
                f"SELECT key, data FROM blobs WHERE key IN ({', '.join(map(str, keys))})"
            ).fetchall()

    def drop(self) -> None:
        with self._errors("drop"):
            for suffix in (_SUFFIX, _DRAFT_SUFFIX):
                self._path.with_suffix(suffix).unlink(missing_ok=True)
            if (older := self._path.with_suffix(_OLD_SUFFIX)).exists():  # as version 0.2 built them
                shutil.rmtree(older)

    @contextmanager
    def _errors(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise StoreError(
                f"Could not {verb} {self._path}: {error}. Check that the disk has free space. "
                "The file can be deleted, and is then built again."
            ) from error
