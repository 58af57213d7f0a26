"""A large partition's passages in a table of their own, with a keyword index and an inverted-file vector index.

With pgvector installed, the vector index is its IVFFlat. On a plain server it is kept by hand: each passage has the
number of its nearest centre, and a search scores the passages of the centres that are nearest to the query.
"""

import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentive.errors import needs_extra
from retentive.locks import cached_property
from retentive.storage.backends.postgres.connections import Connections, fetch
from retentive.storage.backends.protocol import Found
from retentive.storage.filters import Filter
from retentive.storage.rows import Row, dimension_of

_PASSAGES_PER_CLUSTER, _PROBES = 400, 16
_TRAINING_PASSAGES, _TRAINING_ROUNDS = 30_000, 8
_PGVECTOR_DIMENSIONS = 2000
_KEYWORD_CANDIDATES = 3000
"""Passages are scored if they have one of the query's rarest terms, which together have about this many."""
_COUNTED_TERMS, _LONGEST_TERM = 300_000, 200
_COLUMNS = {"id": "text", "terms": "text[]", "labels": "text[]", "thread": "text", "at": "float8", "discovered": "int8"}


class PostgresSearchTable:
    """A `SearchTable` in PostgreSQL. It is built in one transaction, and dropping it deletes its files."""

    def __init__(self, connections: Connections, name: str) -> None:
        self.name, self._connections = name, connections
        self._table, self._catalogue = f'{connections.schema}."search {name}"', f"{connections.schema}.search_tables"

    def open(self) -> bool:
        # One that a role with more rights built on pgvector is of no use to this one, which builds another.
        uses_pgvector = self._about("coalesce(length(centres) = 0, false)")
        return uses_pgvector is not None and (not uses_pgvector or self._pgvector is not None)

    def build(self, pages: Iterable[Sequence[Row]], model: str) -> None:
        entries, vectors = _passages(pages, model)
        embedded = np.flatnonzero(vectors.any(axis=1))
        pgvector = self._pgvector if len(embedded) and vectors.shape[1] <= _PGVECTOR_DIMENSIONS else None
        clusters = max(len(embedded) // _PASSAGES_PER_CLUSTER, 1)
        centres = b"" if pgvector or not len(embedded) else _centres(vectors[embedded], clusters).tobytes()
        cluster = np.full(len(entries), -1)
        cluster[embedded] = _nearest_centre(vectors[embedded], centres) if centres else 0
        counts = Counter(term for entry in entries for term in entry[1])
        columns = ", ".join(f"{name} {kind}" for name, kind in _COLUMNS.items())
        vector_type = f"{pgvector}.vector({vectors.shape[1]})" if pgvector else "bytea"
        with self._connections.transaction() as connection:
            fetch(connection, f"CREATE TABLE {self._table} ({columns}, cluster int4, vector {vector_type})")
            with connection.cursor().copy(f"COPY {self._table} FROM STDIN (FORMAT binary)", ()) as copy:
                copy.set_types([*_COLUMNS.values(), "int4", "bytea"])
                for at in np.argsort(cluster, kind="stable").tolist():  # so that a cluster's passages lie together
                    packed = None if cluster[at] < 0 else (_for_pgvector if pgvector else _quantised)(vectors[at])
                    copy.write_row([*entries[at], int(cluster[at]), packed])
            by_vector = f"USING ivfflat (vector {pgvector}.vector_ip_ops) WITH (lists = {clusters})"
            fetch(connection, "SET LOCAL maintenance_work_mem = '512MB'")
            for index in ("USING gin (terms)", "(thread)", "(at)", by_vector if pgvector else "(cluster)"):
                fetch(connection, f"CREATE INDEX ON {self._table} {index}")
            fetch(connection, f"ANALYZE {self._table}")
            about = (
                self.name,
                len(entries),
                centres if len(embedded) else None,
                json.dumps(dict(counts.most_common(_COUNTED_TERMS))).encode(),
            )
            fetch(connection, f"INSERT INTO {self._catalogue} VALUES (%s, %s, %s, %s)", *about)

    def drop(self) -> None:
        with self._connections.transaction() as connection:
            fetch(connection, f"DROP TABLE IF EXISTS {self._table}")
            fetch(connection, f"DELETE FROM {self._catalogue} WHERE name = %s", self.name)

    def size(self) -> int:
        return self._size

    def frequencies(self) -> dict[str, int]:
        return self._frequencies

    def sample(self, count: int) -> Found:
        percent = min(100 * count / max(self._size, 1), 100)
        return self._found(f"SELECT id FROM {self._table} TABLESAMPLE BERNOULLI ({percent:f}) REPEATABLE (0)")

    def nearest(self, vector: NDArray[np.float32], count: int, wanted: Filter | None, share: float) -> Found:
        (test, values), probes = _condition(wanted), math.ceil(_PROBES / share)
        if self._centres is None:
            return {}
        if not self._centres:
            return self._nearest_by_pgvector(vector, count, test, values, probes)
        centres = np.frombuffer(self._centres, np.float32).reshape(-1, len(vector))
        near = np.argsort(-np.vecdot(centres, vector))[:probes].tolist()
        query = f"SELECT string_agg(id, ' '), string_agg(vector, '') FROM {self._table} WHERE cluster = ANY(%s::int4[])"
        [(ids, packed)] = self._connections.rows(f"{query} AND {test}", near, *values)
        if not ids:
            return {}
        vectors = np.frombuffer(packed, np.int8).reshape(-1, len(vector)).astype(np.float32)
        scores, ids = np.vecdot(vectors, vector) / np.sqrt(np.vecdot(vectors, vectors)), ids.split()
        return dict.fromkeys(ids[at] for at in np.argsort(-scores)[:count])

    def matching(self, terms: Sequence[str], count: int, wanted: Filter | None) -> Found:
        held = {term: self._frequencies.get(term, 1) for term in terms}
        rarest = sorted(held, key=held.__getitem__)
        totals = np.cumsum([held[term] for term in rarest])
        rarest = rarest[: max(int(np.searchsorted(totals, _KEYWORD_CANDIDATES)), 1)]
        score = " + ".join(f"{math.log(1 + self._size / each):f} * (%s = ANY(terms))::int" for each in held.values())
        test, values = _condition(wanted)
        some = f"SELECT * FROM {self._table} WHERE terms && %s::text[] AND {test} LIMIT {2 * _KEYWORD_CANDIDATES}"
        query = f"SELECT id FROM ({some}) AS candidates ORDER BY {score} DESC, cardinality(terms) LIMIT {count}"
        return self._found(query, rarest, *values, *held)

    def first(self, count: int, wanted: Filter) -> Found:
        test, values = _condition(wanted)
        return self._found(f"SELECT id FROM {self._table} WHERE {test} LIMIT {count}", *values)

    @cached_property
    def _size(self) -> int:
        return int(self._about("size") or 0)

    @cached_property
    def _centres(self) -> bytes | None:
        """Gives the centres: none if pgvector keeps them, and None if no passage has a vector."""
        centres: bytes | None = self._about("centres")
        return centres

    @cached_property
    def _frequencies(self) -> dict[str, int]:
        return dict(json.loads(self._about("frequencies") or "{}"))

    @cached_property
    def _pgvector(self) -> str | None:
        """Gives the quoted schema that pgvector is installed in, if the role may use it."""
        found = self._connections.rows(
            "SELECT extnamespace::regnamespace::text FROM pg_extension "
            "WHERE extname = 'vector' AND has_schema_privilege(extnamespace, 'USAGE')"
        )
        return found[0][0].replace("%", "%%") if found else None

    def _nearest_by_pgvector(
        self, vector: NDArray[Any], count: int, test: str, values: list[Any], probes: int
    ) -> Found:
        schema = self._pgvector
        distance = f"vector OPERATOR({schema}.<#>) %s::{schema}.vector"
        query = f"SELECT id FROM {self._table} WHERE vector IS NOT NULL AND {test} ORDER BY {distance} LIMIT {count}"

        def search(connection: Any, repeat: bool) -> list[Any]:
            with connection.transaction():
                fetch(connection, f"SET LOCAL ivfflat.probes = {min(probes, 32_768)}")
                return fetch(connection, query, *values, json.dumps(vector.tolist()))

        return dict.fromkeys(id for (id,) in self._connections.retried(search))

    def _about(self, column: str) -> Any:
        found = self._connections.rows(f"SELECT {column} FROM {self._catalogue} WHERE name = %s", self.name)
        return found[0][0] if found else None

    def _found(self, query: str, *values: object) -> Found:
        return dict.fromkeys(id for (id,) in self._connections.rows(query, *values))


def _condition(wanted: Filter | None) -> tuple[str, list[Any]]:
    if wanted is None:
        return "true", []
    tests = [*["labels && %s::text[]"] * len(wanted.required_labels), "NOT labels && %s::text[]"]
    values: list[Any] = [*map(list, wanted.required_labels), list(wanted.excluded_labels)]
    if wanted.thread is not None:
        tests.append("thread = %s")
        values.append(wanted.thread)
    return " AND ".join([*tests, *(bound.sql() for bound in wanted.bounds)]), values


def _passages(pages: Iterable[Sequence[Row]], model: str) -> tuple[list[tuple[Any, ...]], NDArray[np.float16]]:
    """Returns each passage's columns, and its vector, which is zero if it has none."""
    entries, vectors, size = [], bytearray(), 2 * (dimension_of(model) or 1)
    for row in (row for page in pages for row in page if row.cuts):
        labels, packed = row.labels.split(), row.vectors if row.model == model else b""
        for number, line in enumerate(row.terms.split("\n")):
            terms = [term for term in set(line.split()) if len(term) <= _LONGEST_TERM]
            entries.append((row.id, terms, labels, row.thread, row.at, row.discovered))
            vectors += packed[size * number : size * (number + 1)] or bytes(size)
    return entries, np.frombuffer(vectors, np.float16).reshape(len(entries), size // 2)


def _centres(vectors: NDArray[np.float16], count: int) -> NDArray[np.float32]:
    """Clusters a sample of the vectors by spherical k-means."""
    sample = np.random.default_rng(0).permutation(len(vectors))[: max(_TRAINING_PASSAGES, 10 * count)]
    training = vectors[sample].astype(np.float32)
    centres = training[:count].copy()
    for _ in range(_TRAINING_ROUNDS):
        np.add.at(centres, (training @ centres.T).argmax(axis=1), training)
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9
    return centres


def _nearest_centre(vectors: NDArray[np.float16], centres: bytes) -> NDArray[Any]:
    table = np.frombuffer(centres, np.float32).reshape(-1, vectors.shape[1]).T
    parts = np.array_split(vectors, 1 + len(vectors) // 10_000)
    return np.concatenate([(part.astype(np.float32) @ table).argmax(axis=1) for part in parts])


def _quantised(vector: NDArray[np.float16]) -> bytes:
    wide = vector.astype(np.float32)
    return bytes(np.rint(wide * (127 / np.abs(wide).max())).astype(np.int8))


def _for_pgvector(vector: NDArray[np.float16]) -> bytes:
    """Writes a vector in pgvector's binary form."""
    with needs_extra("postgres"):
        from pgvector import Vector

    return bytes(Vector(vector).to_binary())
