"""Embeds without a model, so that tests are quick and download nothing."""

import re
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


class WordEmbedder:
    """Makes texts alike if they share words. For tests in which meaning does not matter."""

    def __init__(self, name: str = "words", dimension: int = 64) -> None:
        self.name, self.size = name, dimension

    def embed(self, texts: Sequence[str]) -> NDArray[np.float64]:
        vectors = np.full((len(texts), self.size), 0.01)
        for row, text in enumerate(texts):
            for word in re.findall(r"\w+", text.lower()):
                digest = zlib.crc32(word.encode())
                vectors[row, digest % self.size] += 1 if digest >> 20 & 1 else -1
        return vectors
