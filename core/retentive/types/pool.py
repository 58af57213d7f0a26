"""The threads in which async callers run the synchronous core."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_THREADS = 32
"""Most of them wait for an embedder or a database, so the number does not follow the processors."""


async def in_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Does what `asyncio.to_thread` does, in Retentive's own threads.

    The loop's default threads are few, and the application needs them, if only to look up host names.
    """
    context = copy_context()
    return await asyncio.wrap_future(_pool(os.getpid()).submit(lambda: context.run(function, *args, **kwargs)))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Returns a process's pool. A forked child inherits its parent's, but not the threads."""
    return ThreadPoolExecutor(_THREADS, "retentive")
