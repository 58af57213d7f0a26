"""A trace that is written as it happens, so that a killed process leaves the steps so far."""

from collections.abc import Callable
from dataclasses import replace
from types import TracebackType
from typing import Any, Self

from retentive.concurrency import in_thread
from retentive.data.space import Space
from retentive.data.traces.recording.recorder import Recorder
from retentive.data.traces.recording.untraced import write_traces
from retentive.errors import InvalidInputError
from retentive.locks import Level, Lock
from retentive.storage.batch import Batch
from retentive.types import Step, ToolCall, Trace


class LiveTrace:
    """A trace that is stored as it happens.

    Use it with `with` or `async with`. An exception marks the trace failed, and is raised again.
    """

    def __init__(self, space: Space, trace: Trace) -> None:
        self.id = trace.id
        self._space, self._trace = space, replace(trace, status="running")
        self._step, self._steps, self._calls = Step(), 0, 0
        self._open = False
        self._lock = Lock(Level.LIVE_TRACE)

    def __enter__(self) -> Self:
        space = self._space
        space.write(lambda batch: Recorder(batch, self._trace, space.settings.is_error, project=space.project).save())
        self._open = True
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            self._write(lambda recorder: recorder.end(error))
        except Exception as failure:
            if error is None:
                raise
            self._space.store.report("Recording", failure)  # the application's own error matters more
        self._open = False

    async def __aenter__(self) -> Self:
        return await in_thread(self.__enter__)

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        await in_thread(self.__exit__, kind, error, traceback)

    def start_step(self, thought: str | None = None, action: str | None = None) -> None:
        """Starts a step, to which later calls and observations belong."""
        with self._lock:
            step = Step(thought, action)
            self._write(lambda recorder: recorder.step(self._steps, step))
            self._step, self._steps, self._calls = step, self._steps + 1, 0

    def record_tool_call(
        self,
        name: str | ToolCall,
        args: dict[str, Any] | None = None,
        result: object = None,
        *,
        status: str | None = None,
        duration: float | None = None,
    ) -> None:
        """Adds a call to the current step, starting one if there is none."""
        call = (
            name
            if isinstance(name, ToolCall)
            else ToolCall(name, args or {}, result=result, status=status, duration=duration)
        )
        with self._lock:
            if not self._steps:
                self.start_step(action=call.name)
            self._write(lambda recorder: recorder.call(self._steps - 1, self._calls, call))
            self._calls += 1

    def add_observation(self, observation: str) -> None:
        """Adds an observation to the current step."""
        with self._lock:
            if not self._steps:
                self.start_step()
            step = replace(self._step, observation="\n".join(filter(None, (self._step.observation, observation))))
            self._write(lambda recorder: recorder.step(self._steps - 1, step))
            self._step = step

    def set_outcome(self, outcome: str | None = None, success: bool | None = None) -> None:
        """Records how the run ended. Without `success` the trace stays ungraded."""
        self._write(lambda recorder: recorder.save(outcome=outcome, success=success))

    def _write(self, change: Callable[[Recorder], None]) -> None:
        if not self._open:
            raise InvalidInputError("This trace is not open. Use it inside `with memory.traces.start(task) as trace:`.")

        def plan(batch: Batch) -> None:
            if recorder := Recorder.resume(batch, self.id, self._space.settings.is_error):  # unless it was erased
                change(recorder)

        write_traces(self._space, plan)
