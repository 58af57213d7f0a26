"""Keeps working the module paths that stored data names.

Tool source, pickles and a graph's checkpoints record the module in which a class was defined when they were written.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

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
_OLD_PACKAGES = ("reasoning", "recall", "records")


class _OldPaths:
    """The finder and loader that Python asks for a module which it has found nowhere else."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        if package != "retentive" or not (old in _NOW_IN or old in _OLD_PACKAGES):
            return None
        return ModuleSpec(name, self, is_package=old in _OLD_PACKAGES)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if new := _NOW_IN.get(module.__name__.partition(".")[2]):
            sys.modules[module.__name__] = import_module(f"retentive.{new}")


def register_old_paths() -> None:
    """Makes each old path import the module that holds its classes now."""
    sys.meta_path.append(_OldPaths())
