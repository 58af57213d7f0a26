"""The threads in which async callers run the synchronous core, and the loop on which it runs async embedders."""

import asyncio
import inspect
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_THREADS = 32
"""Most of them wait for an embedder or a database, so the number does not follow the processors."""
_loops: dict[int, asyncio.AbstractEventLoop] = {}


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


def on_shared_loop(answer: Any) -> Any:
    """Runs `answer` to its end if it is awaitable. The loop is always the same, as a client's open connections need."""

    async def awaited() -> Any:
        return await answer

    if not inspect.isawaitable(answer):
        return answer
    return asyncio.run_coroutine_threadsafe(awaited(), _loop(os.getpid())).result()


def _loop(process: int) -> asyncio.AbstractEventLoop:
    if process not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(process, loop) is loop:
            threading.Thread(target=loop.run_forever, name="retentive-loop", daemon=True).start()
        else:
            loop.close()
    return _loops[process]
