"""What an agent did: a task, its steps, and the tools they called."""

import json
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Any

from retentive.errors import InvalidInputError
from retentive.pickles import reads_old_pickles
from retentive.types.display import Displayed
from retentive.types.limits import checked_name, one_of
from retentive.types.text import clip

CALL_STATUSES = ("success", "error", "pending", "denied")
"""Only the first two say anything about the tool: a pending call has no result yet, and a denied one never ran."""
_STATUS_SYNONYMS = {"ok": "success", "failed": "error", "failure": "error", "timeout": "error"}


def call_status(status: str) -> str:
    """Returns the standard name of a tool call's status, accepting synonyms."""
    return one_of(_STATUS_SYNONYMS.get(str(status).lower(), status), CALL_STATUSES, "tool status")


@reads_old_pickles
@dataclass(frozen=True, slots=True)
class ToolCall:
    """A request to run a tool and, in a trace, how it went."""

    name: str
    args: dict[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    result: Any = None
    status: str | None = None
    """One of `CALL_STATUSES`. When a trace is recorded without it, the result decides."""
    duration: float | None = None
    """In seconds."""
    id: str | None = None
    raw_args: str | None = field(default=None, compare=False, repr=False)
    """The arguments exactly as the model wrote them, which need not be valid JSON."""
    is_output: bool = False
    """Whether the call is only the form in which a model gives a structured answer. No trace counts it as a tool."""

    def __post_init__(self) -> None:
        checked_name(self.name, "A tool call's name")
        if not isinstance(self.args, dict):
            raise InvalidInputError(f"The arguments of {self.name!r} must be a dict, not {type(self.args).__name__}.")
        if self.status is not None:
            object.__setattr__(self, "status", call_status(self.status))

    @classmethod
    def parse(cls, name: str, arguments: object, id: str | None) -> "ToolCall":
        """Builds a call from arguments as providers send them: a JSON string, well formed or not, or an object."""
        if not isinstance(arguments, str):
            return cls(name, arguments if isinstance(arguments, dict) else {}, id=id)
        try:
            args = json.loads(arguments, parse_constant=str)
        except (ValueError, RecursionError):
            args = None
        return cls(name, args if isinstance(args, dict) else {}, id=id, raw_args=arguments)

    @property
    def arguments(self) -> str:
        """Returns the arguments as they are sent to a provider."""
        return json.dumps(self.args, ensure_ascii=False, default=str) if self.raw_args is None else self.raw_args


@dataclass(frozen=True, slots=True)
class Step:
    """One step of a trace: a thought, an action, an observation and its tool calls."""

    thought: str | None = None
    action: str | None = None
    observation: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Trace(Displayed):
    """The record of one run: its task, its steps and how it ended."""

    id: str
    task: str
    at: datetime
    outcome: str | None = None
    success: bool | None = None
    """None until graded: a run that merely ended is not a success."""
    status: str = "completed"
    """"running" (which is also what a killed process leaves), "completed", "failed" or "abandoned"."""
    thread: str | None = None
    steps: tuple[Step, ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict)
    score: float | None = field(default=None, compare=False)
    """On the results of `similar`: how like the task it is, from 0 to 1."""

    def __repr__(self) -> str:
        calls = [f"{call.name}: {call.status}" for call in self.tool_calls[:8]] + ["…"] * (len(self.tool_calls) > 8)
        return f"Trace({self.id!r}, {clip(self.task, 60)!r}, {self.status}, success={self.success}, calls={calls})"

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        """Returns the calls of all the steps, in order."""
        return tuple(call for step in self.steps for call in step.tool_calls)
