"""Advice for a framework that runs its tools out of sight, and stores their results only when the turn ends."""

from dataclasses import replace

from retentive.context.window.scaffolding import with_advice
from retentive.data.space import Space
from retentive.data.traces.entries import TraceCall
from retentive.data.traces.lessons.advice import known_fix
from retentive.data.traces.lessons.fixes import REACH, assessed, fixed_by
from retentive.data.traces.recording.untraced import read_traces
from retentive.locks import Level, Lock
from retentive.storage.batch import Batch
from retentive.types import Message, ToolCall
from retentive.types.plain import as_text
from retentive.types.times import now
from retentive.workspace.steps import WorkStep


class UnstoredCalls:
    """The latest calls of a turn, held so that a fix from earlier in it is known before it is stored."""

    def __init__(self) -> None:
        self._calls: dict[str, TraceCall] = {}
        self._count = 0
        self._lock = Lock(Level.LIVE_TRACE)

    def advised(self, space: Space, call: ToolCall, shown: str) -> str:
        """Takes note of a call, and returns the text to be shown for it, with the known fix if it failed."""
        result = as_text(call.result)
        status = "error" if WorkStep(call, result, call.status, space.settings.is_error).failed else "success"
        call = replace(call, status=status, result=None)
        with self._lock:
            self._count += 1
            entry = TraceCall(
                trace="", thread=space.thread, step=self._count, index=0, at=now(), call=call, project=space.project
            )
            entry = assessed(entry, space.store.sanitizer.text(result) if status == "error" else result)
            earlier = list(self._calls.values())[-REACH:]
            self._calls = {each.id: each for each in (*earlier, *fixed_by(earlier, entry), entry)}
        if status != "error":
            return shown
        with read_traces(space) as partition:
            fix = known_fix(Batch(partition, space.store.sanitizer), entry, earlier)
        return with_advice(Message("tool", shown), fix.text).text if fix else shown
