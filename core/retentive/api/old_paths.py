"""Keeps working the module paths that stored data names.

Tool source, pickles and a graph's checkpoints record the module in which a class was defined when they were written.
"""

import sys

_NOW_IN = {
    "aio": "api.aio",
    "api.requests": "api.context_evaluation",
    "doctor": "maintenance.doctor",
    "erasure": "maintenance.erasure",
    "evaluation": "api.evaluation",
    "hooks": "conversation.run",
    "memory": "api.memory",
    "reasoning.lessons": "data.traces.lessons",
    "reasoning.statistics": "data.traces.statistics",
    "recall.embedders": "search.indexing.embedders",
    "records.displayed": "types.listing",
    "records.hit": "types.hit",
    "records.message": "types.message",
    "records.record": "types.fact",
    "records.trace": "types.trace",
    "stats": "maintenance.stats",
    "thread": "conversation.thread",
}


def register_old_paths() -> None:
    """Makes each old path import the module that holds its classes now. All of those must be loaded."""
    sys.modules.update({f"retentive.{old}": sys.modules[f"retentive.{new}"] for old, new in _NOW_IN.items()})
