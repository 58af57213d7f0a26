"""Lance's vector and full-text indexes over the passages of one large partition.

A table is a snapshot: it is built once and replaced, never changed. So no crash or racing machine can leave it
inconsistent, and no index keeps the words of a deleted row. Each entry carries a copy of its row, because fetching
scattered rows from the partition costs four times the search.
"""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentive.storage.backends.lance import NO_VERSIONS, LanceTable
from retentive.storage.backends.protocol import Found
from retentive.storage.filters import Filter
from retentive.storage.rows import Row, dimension_of, quoted

_LEAST_VECTORS = 5000
"""Fewer are searched exactly."""
_PASSAGES_PER_CLUSTER = 2000
_PROBES = 24
_LARGEST_COPY = 8000
_FREQUENCIES = ""
"""The id of the one entry that is no passage, and holds how many passages have each term."""
_COUNTED_TERMS = 300_000


class LanceSearchTable(LanceTable):
    """A `SearchTable` kept in Lance."""

    def build(self, pages: Iterable[Sequence[Row]], model: str) -> None:
        import pyarrow as pa
        from lancedb.index import FTS, BTree, IvfRq, LabelList

        schema, counts = _schema(dimension_of(model) or 1), Counter[str]()

        def change(table: Any) -> None:
            # Not as one stream: Lance would pull it on a thread that reading the pages needs too, and could deadlock.
            for rows in filter(None, ([row for row in page if row.cuts] for page in pages)):
                table.add(_passages(rows, model, schema))
                for terms in (line for row in rows for line in row.terms.split("\n")):
                    counts.update(set(terms.split()))
            table.optimize(cleanup_older_than=NO_VERSIONS)
            # Added after merging files, since a merge might not keep this entry last.
            frequencies = json.dumps(dict(counts.most_common(_COUNTED_TERMS))).encode()
            table.add(pa.Table.from_pylist([{"id": _FREQUENCIES, "copy": frequencies}], schema))
            # The terms have been analysed already, and must be taken as they are.
            verbatim = dict.fromkeys(("stem", "remove_stop_words", "ascii_folding", "lower_case"), False)
            table.create_index("terms", config=FTS(base_tokenizer="whitespace", max_token_length=None, **verbatim))
            table.create_index("labels", config=LabelList())
            for column in ("thread", "at"):
                table.create_index(column, config=BTree())
            if (vectors := table.count_rows("vector IS NOT NULL")) >= _LEAST_VECTORS:
                clusters = max(vectors // _PASSAGES_PER_CLUSTER, 2)
                table.create_index("vector", config=IvfRq("dot", clusters, sample_rate=100, max_iterations=20))

        self._create(schema)
        self._write("build", change)

    def size(self) -> int:
        return int(self._read(lambda table: table.count_rows()))

    def frequencies(self) -> dict[str, int]:
        """Returns how many passages hold each of the commoner terms. The counts are kept in the last entry."""
        found = self._read(lambda table: table.take_offsets([table.count_rows() - 1]).select(["copy"]).to_arrow())
        counts: dict[str, int] = json.loads(found["copy"][0].as_py())
        return counts

    def sample(self, count: int) -> Found:
        """Returns rows spread evenly over the table."""
        offsets = list(range(0, size := self.size(), max(size // count, 1)))
        return self._found(lambda table: table.take_offsets(offsets).select(["id", "copy"])) if offsets else {}

    def nearest(self, vector: NDArray[np.float32], count: int, wanted: Filter | None, share: float) -> Found:
        """Finds the rows closest to a vector.

        The smaller the `share` of rows that the filter admits, the further afield the search has to look.
        """

        def query(table: Any) -> Any:
            search = table.search(vector).distance_type("dot").nprobes(math.ceil(_PROBES / share))
            return _narrowed(search.select(["id", "copy", "_distance"]), wanted, count)

        return self._found(query)

    def matching(self, terms: Sequence[str], count: int, wanted: Filter | None) -> Found:
        from lancedb.query import MatchQuery

        words = MatchQuery(" ".join(terms), "terms")
        return self._found(lambda table: _narrowed(table.search(words).select(["id", "copy", "_score"]), wanted, count))

    def first(self, count: int, wanted: Filter) -> Found:
        return self._found(lambda table: _narrowed(table.search().select(["id", "copy"]), wanted, count))

    def drop(self) -> None:
        self.release()
        self._guarded("drop", lambda: self._database().drop_table(self.name, ignore_missing=True))

    def siblings(self) -> list[str]:
        """Lists the names of all tables in the same place."""
        return list(self._guarded("list", lambda: self._database().list_tables().tables))

    def _found(self, query: Callable[[Any], Any]) -> Found:
        found = self._read(lambda table: query(table).to_arrow())
        pairs = zip(found["id"].to_pylist(), found["copy"].to_pylist(), strict=True)
        return {id: _unpacked(copy) if copy else None for id, copy in pairs if id != _FREQUENCIES}


def _predicate(wanted: Filter) -> str:
    """Writes a filter as Lance's SQL. Expiry and hidden rows are left to `Index.allowed`."""
    clauses = [_has_any(group) for group in wanted.required_labels]
    clauses += [f"NOT {_has_any(wanted.excluded_labels)}"] if wanted.excluded_labels else []
    clauses += [] if wanted.thread is None else [f"thread = {quoted(wanted.thread)}"]
    return " AND ".join([*clauses, *(bound.sql() for bound in wanted.bounds)])


def _has_any(labels: Iterable[str]) -> str:
    return f"array_has_any(labels, [{', '.join(map(quoted, labels))}])"


def _narrowed(search: Any, wanted: Filter | None, count: int) -> Any:
    return (search.where(_predicate(wanted)) if wanted else search).limit(count)


def _schema(dimension: int) -> Any:
    import pyarrow as pa

    return pa.schema(
        {
            "id": pa.string(),
            "terms": pa.string(),
            "labels": pa.list_(pa.string()),
            "thread": pa.string(),
            "at": pa.float64(),
            "discovered": pa.int64(),
            "copy": pa.large_binary(),
            "vector": pa.list_(pa.float32(), dimension),  # float16 would take five times as long to index
        }
    )


def _passages(rows: Sequence[Row], model: str, schema: Any) -> Any:
    import pyarrow as pa

    dimension = schema.field("vector").type.list_size
    entries, vectors = [], []
    for row in rows:
        labels, packed = row.labels.split(), row.vectors if row.model == model else b""
        copy = _packed(row) if row.size <= _LARGEST_COPY else None
        for number, terms in enumerate(row.terms.split("\n")):
            entries.append((row.id, terms, labels, row.thread, row.at, row.discovered, copy))
            vectors.append(packed[2 * dimension * number : 2 * dimension * (number + 1)])
    values = np.frombuffer(b"".join(each or bytes(2 * dimension) for each in vectors), np.float16).astype(np.float32)
    column = pa.FixedSizeListArray.from_arrays(values, dimension, mask=pa.array([not each for each in vectors]))
    return pa.table([*map(list, zip(*entries, strict=True)), column], schema=schema)


def _packed(row: Row) -> bytes:
    plain = [len(value) if isinstance(value, bytes) else value for value in row]
    return b"".join((json.dumps(plain).encode(), b"\0", row.cuts, row.vectors))


def _unpacked(copy: bytes) -> Row:
    plain, _, binary = copy.partition(b"\0")
    fields = json.loads(plain)
    cuts = fields[Row._fields.index("cuts")]
    return Row(*fields)._replace(blob=b"", cuts=binary[:cuts], vectors=binary[cuts:])
