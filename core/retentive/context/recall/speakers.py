"""How the candidates are scored for a request that names a speaker, and so asks what one of several people said."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from retentive.search.language.network import Signals
from retentive.search.language.reader import Floats

BLEND_FILE = Path(__file__).with_name("blend.json")
_STAKES = 24.0
"""Advice is only poorer for a line that is missing, where such a question goes unanswered."""


def stakes(signals: Signals) -> float:
    """Returns how many times more it costs to miss a line for this request than for any other."""
    return _STAKES if signals["asks of a speaker"] else 1.0


def blended(log_odds: Floats, signals: Signals) -> Floats:
    """Gives search more say in the scorer's log-odds, since it follows a talk between people better."""
    if not signals["asks of a speaker"]:
        return log_odds
    mixed: Floats = log_odds + np.vecdot(blend_terms(log_odds, signals), _weights())
    return mixed


def blend_terms(log_odds: Floats, signals: Signals) -> Floats:
    """Returns the four terms that `blended` weighs. They are 0 for other requests, and for what search cannot find."""
    terms = np.broadcast_arrays(log_odds, signals.get("search belief", 0), signals.get("statement", 0), 1)
    applies = "search belief" in signals and bool(signals["asks of a speaker"])
    return np.column_stack(terms).astype(np.float32) * applies


@cache
def _weights() -> Floats:
    return np.array(json.loads(BLEND_FILE.read_bytes()), np.float32)
