"""A small fitted network that turns named signals into a probability."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from retentive.search.columns import row_products
from retentive.search.language.reader import Floats, sigmoid

Signals = Mapping[str, ArrayLike]
"""By name, a value for each case or one for all of them. A signal that is left out is 0."""


class Network:
    """A network with one hidden layer. `benchmarks/fit_recall.py` fits it."""

    def __init__(self, weights: Mapping[str, Any]) -> None:
        self.version = str(weights["version"])
        self.signals: list[str] = list(weights["signals"])
        self._columns = {name: column for column, name in enumerate(self.signals)}
        self._hidden, self._hidden_bias, self._output, self._output_bias = (
            np.array(weights[name], np.float32) for name in ("hidden", "hidden_bias", "output", "output_bias")
        )

    def table(self, count: int, signals: Signals) -> Floats:
        """Lays signals out as `count` rows, with the columns that the network was fitted on."""
        table = np.zeros((count, len(self.signals)), np.float32)
        for name, values in signals.items():
            table[:, self._columns[name]] = values
        return table

    def probabilities(self, table: Floats) -> Floats:
        return sigmoid(self.log_odds(table))

    def log_odds(self, table: Floats) -> Floats:
        hidden = row_products(table, self._hidden) + self._hidden_bias
        log_odds: Floats = np.vecdot(np.maximum(hidden, 0), self._output) + self._output_bias
        return log_odds


@cache
def load_network(path: Path) -> Network:
    return Network(json.loads(path.read_bytes()))
