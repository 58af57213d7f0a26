"""Crossing between threads and event loops: async callers of the synchronous core, and async code that it calls."""

import asyncio
import inspect
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_THREADS = 32
"""Most of them wait for an embedder or a database, so the number does not follow the processors."""
_loops: dict[tuple[int, str], asyncio.AbstractEventLoop] = {}


async def in_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Awaits a blocking function, which runs in one of Retentive's own threads.

    The loop's default threads are few, and the application needs them, if only to look up host names.
    """
    context = copy_context()
    return await asyncio.wrap_future(_pool(os.getpid()).submit(lambda: context.run(function, *args, **kwargs)))


def result_of(answer: Any, source: str) -> Any:
    """Returns `answer`, after running it to its end if it is awaitable. The caller's own event loop may be running.

    Each `source`, such as "embedder" or "tool", keeps one loop for good, as a client's open connections need. They
    share none, so that a tool which blocks cannot hold up the embedder that it waits for.
    """
    if not inspect.isawaitable(answer):
        return answer

    async def outcome() -> tuple[Any, BaseException | None]:
        try:
            return await answer, None
        except BaseException as error:  # a `SystemExit` would otherwise end the loop
            return None, error

    name, current = f"retentive-{source}", threading.current_thread().name
    loop = _loop(f"{current}-nested" if current.startswith(name) else name)
    result, error = asyncio.run_coroutine_threadsafe(outcome(), loop).result()
    if error:
        raise error
    return result


def start_thread(function: Callable[[], T]) -> Future[T]:
    """Calls a function in a new thread, which cannot hold up the process's exit as an executor's would."""
    answer: Future[T] = Future()

    def run() -> None:
        try:
            answer.set_result(function())
        except BaseException as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return answer


def call_in_thread(function: Callable[[], T], timeout: float) -> T:
    """Returns what the function does, or raises `TimeoutError` and leaves it running."""
    answer = start_thread(function)
    if not wait([answer], timeout).done:
        raise TimeoutError(f"no answer in {timeout} s")
    return answer.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Returns a process's pool. A forked child inherits its parent's, but not the threads."""
    return ThreadPoolExecutor(_THREADS, "retentive")


def _loop(name: str) -> asyncio.AbstractEventLoop:
    if (key := (os.getpid(), name)) not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(key, loop) is loop:
            threading.Thread(target=loop.run_forever, name=name, daemon=True).start()
        else:
            loop.close()
    return _loops[key]
