"""What a search table holds. To a back end it is only blobs under numbers; this says what they mean.

Rows and their passages are numbered in the order in which they were read, and are written in segments. Each segment
adds one blob under `SEGMENT`, and one under the key of each term and label that it has.
"""

import io
import json
from enum import IntEnum
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from retentive.storage.rows import Row

LAYOUT = 2
"""A table with another layout is built again."""
SEGMENT, SUMMARY = 0, 1
"""The keys of each segment's columns, and of what is only known once all rows have been read."""
POSTING = np.dtype([("passage", "<u4"), ("gain", "u1")])
MOST_GAIN = 255
"""Stands for the most that BM25 gives a term in a passage."""

Arrays = dict[str, NDArray[Any]]


class Kind(IntEnum):
    """What a key stands for, and so what its blobs are."""

    TERM = 1
    """Postings."""
    LABEL = 2
    """The numbers of rows."""
    ID = 3
    """A copy of the row."""
    LOOKUP = 4
    """The ids of rows, separated by spaces."""


def key(kind: Kind, name: str) -> int:
    """Returns a key. Two names may share one, which only adds candidates."""
    return kind << 32 | checksum(name)


def checksum(name: str) -> int:
    return crc32(name.encode(errors="replace"))


def codes_of(vectors: NDArray[Any], centre: NDArray[Any]) -> NDArray[np.uint64]:
    """Returns, for each vector, a bit for each dimension that says on which side of the centre it lies."""
    packed = np.packbits(vectors > centre, axis=-1)
    words = np.zeros((len(packed), -(-packed.shape[1] // 8) * 8), np.uint8)
    words[:, : packed.shape[1]] = packed
    return words.view("<u8")


def packed_arrays(arrays: Arrays) -> bytes:
    np.savez(file := io.BytesIO(), **arrays)  # type: ignore[arg-type]
    return file.getvalue()


def unpacked_arrays(blob: bytes) -> Arrays:
    with np.load(io.BytesIO(blob)) as saved:
        return dict(saved)


def packed_row(row: Row) -> bytes:
    plain = row._replace(blob=len(row.blob), cuts=len(row.cuts), vectors=0)  # type: ignore[arg-type]
    return b"".join((json.dumps(plain, ensure_ascii=False).encode(), b"\0", row.blob, row.cuts, row.vectors))


_BLOB, _CUTS, _VECTORS = map(Row._fields.index, ("blob", "cuts", "vectors"))


def unpacked_row(copy: bytes) -> Row:
    plain, _, binary = copy.partition(b"\0")
    fields = json.loads(plain.decode())
    cuts = fields[_BLOB]
    vectors = cuts + fields[_CUTS]
    fields[_BLOB], fields[_CUTS], fields[_VECTORS] = binary[:cuts], binary[cuts:vectors], binary[vectors:]
    return Row._make(fields)
