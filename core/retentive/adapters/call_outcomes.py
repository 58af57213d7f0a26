"""Context managers that record in the trace how a model call or a tool call ended."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import TracebackType
from typing import Self

from retentive.concurrency import in_thread
from retentive.conversation.run import Run
from retentive.types import ToolCall
from retentive.types.plain import as_text, error_text

Pauses = tuple[type[BaseException], ...]
"""Exceptions with which a framework pauses or hands over a run. They are not failures."""


class _Watch:
    """The base of both. With `async with`, the write to the store runs off the event loop."""

    def __init__(self, run: Run, pauses: Pauses) -> None:
        self._run, self._pauses = run, pauses

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if note := self._note(error):
            note()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if note := self._note(error):
            await in_thread(note)

    def _note(self, error: BaseException | None) -> Callable[[], None] | None:
        """Returns the write that records how the block ended, if one is needed."""
        raise NotImplementedError


class FailureWatch(_Watch):
    """A context manager that ends the run as failed when its block raises anything but a pause.

    A cancelled run is ended as abandoned.
    """

    def __init__(self, run: Run, pauses: Pauses = ()) -> None:
        super().__init__(run, pauses)
        self.failed = False

    def _note(self, error: BaseException | None) -> Callable[[], None] | None:
        self.failed = error is not None and not isinstance(error, self._pauses)
        return partial(self._run.finish, error=error) if self.failed else None


class ToolTimer(_Watch):
    """A timer for one tool call. As a context manager it records the result given to `returned`, or the exception."""

    def __init__(self, run: Run, call: ToolCall, pauses: Pauses = ()) -> None:
        super().__init__(run, pauses)
        self._call, self._started = replace(call, status="pending"), time.perf_counter()

    def returned(self, result: object, *, failed: bool = False) -> ToolCall:
        """Stops the clock, and returns the call with its result and duration."""
        status, duration = "error" if failed else "success", time.perf_counter() - self._started
        self._call = replace(self._call, result=as_text(result), status=status, duration=duration)
        return self._call

    def _note(self, error: BaseException | None) -> Callable[[], None] | None:
        if isinstance(error, self._pauses):
            return None
        if isinstance(error, Exception):
            self.returned(error_text(error), failed=True)
        return partial(self._run.record_tool_call, self._call)
