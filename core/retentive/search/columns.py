"""Arrays that grow."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Column:
    """An array that is cheap to append to."""

    def __init__(self, dtype: DTypeLike, *width: int) -> None:
        self._buffer: NDArray[Any] = np.zeros((64, *width), dtype)
        self.values: NDArray[Any] = self._buffer[:0]

    def extend(self, values: Any) -> None:
        start, end = len(self.values), len(self.values) + len(values)
        if end > len(self._buffer):
            self._buffer = np.zeros((end + end // 4, *self._buffer.shape[1:]), self._buffer.dtype)
            self._buffer[:start] = self.values
        self._buffer[start:end] = values
        self.values = self._buffer[:end]
