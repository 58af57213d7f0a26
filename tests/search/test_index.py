"""The in-memory index, given rows directly."""

import random

import numpy as np
import pytest

from retentive.search.index import Index
from retentive.storage.rows import Row

MODEL = "test/2"


@pytest.mark.parametrize("seed", range(5))
def test_each_passage_has_its_own_vector_however_many_the_rows_before_it_have(seed):
    chance, index, expected = random.Random(seed), Index(MODEL), [[0, 0]]
    for number in range(1, 40):
        passages, vectors = chance.randint(1, 3), [[number, place] for place in range(chance.randint(0, 4))]
        index.apply(
            Row(
                "ada",
                f"n{number}",
                terms="\n".join(["word"] * passages),
                cuts=bytes(8 * passages),
                vectors=np.array(vectors, np.float16).tobytes(),
                model=MODEL,
            )
        )
        expected += [*vectors, *[[0, 0]] * passages][:passages]
        if chance.random() < 0.3:
            index.settle()
    index.settle()
    assert index.vectors(np.arange(len(index.owner))).tolist() == expected
