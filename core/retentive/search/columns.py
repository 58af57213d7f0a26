"""Arrays that grow, the best of one, and the product of two."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_OBJECT_BYTES = 400


class Column:
    """An array that is cheap to append to."""

    def __init__(self, dtype: DTypeLike, *width: int) -> None:
        self._buffer: NDArray[Any] = np.zeros((0, *width), dtype)
        self.values: NDArray[Any] = self._buffer[:0]

    @property
    def size(self) -> int:
        """Gives the bytes that it holds."""
        return self._buffer.nbytes + _OBJECT_BYTES

    def extend(self, values: Any) -> None:
        start, end = len(self.values), len(self.values) + len(values)
        if end > len(self._buffer):
            self._buffer = np.zeros((end + end // 4 + 4, *self._buffer.shape[1:]), self._buffer.dtype)
            self._buffer[:start] = self.values
        self._buffer[start:end] = values
        self.values = self._buffer[:end]


def highest(values: NDArray[Any], count: int) -> NDArray[np.intp]:
    """Returns the places of the highest values, the highest first and the earlier of equals, without sorting all."""
    places = (
        np.flatnonzero(values >= np.partition(values, -count)[-count])
        if len(values) > count
        else np.arange(len(values))
    )
    ordered: NDArray[np.intp] = places[np.argsort(-values[places], kind="stable")[:count]]
    return ordered


def row_products(rows: NDArray[np.float32], matrix: NDArray[np.float32]) -> NDArray[np.float32]:
    """Multiplies each row by a matrix.

    BLAS would share a whole product among threads, which on a busy machine takes twenty times as long, and its rounding
    would depend on how many rows there are.
    """
    products: NDArray[np.float32] = (rows[:, None] @ matrix)[:, 0]
    return products
