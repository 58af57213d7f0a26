"""Calling code that is not ours: it may be async, and it may never return."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


def result_of(answer: Any) -> Any:
    """Runs `answer` to its end if it is awaitable, even from a thread whose own event loop is running."""

    async def awaited() -> Any:
        return await answer

    return call_in_thread(lambda: asyncio.run(awaited())) if inspect.isawaitable(answer) else answer


def call_in_thread(function: Callable[[], T], timeout: float | None = None) -> T:
    """Returns what the function does, or raises `TimeoutError`. A call that overruns cannot hold up the exit."""
    answer: Future[T] = Future()

    def run() -> None:
        try:
            answer.set_result(function())
        except BaseException as error:
            answer.set_exception(error)

    worker = threading.Thread(target=run, daemon=True)  # an executor's threads are joined at exit
    worker.start()
    worker.join(timeout)
    if not answer.done():
        raise TimeoutError(f"no answer in {timeout} s")
    return answer.result()
