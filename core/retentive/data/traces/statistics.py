"""How each tool has fared."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from retentive.types import ToolCall


@dataclass(frozen=True, slots=True)
class ToolStats:
    """One tool's calls, failures and durations, in total."""

    calls: int
    """Those that ran: a call that is pending or was denied says nothing about the tool."""
    failures: int
    success_rate: float
    mean_duration: float | None
    """In seconds, over the calls that were timed."""
    p95_duration: float | None


def tool_stats(calls: Iterable[ToolCall]) -> dict[str, ToolStats]:
    """Returns each tool's statistics, the most used first."""
    by_tool: dict[str, list[ToolCall]] = {}
    for call in calls:
        if call.status in ("success", "error"):
            by_tool.setdefault(call.name, []).append(call)
    return {name: _summed(each) for name, each in sorted(by_tool.items(), key=lambda item: -len(item[1]))}


def _summed(calls: list[ToolCall]) -> ToolStats:
    failures = sum(call.status == "error" for call in calls)
    durations = sorted(call.duration for call in calls if call.duration is not None)
    mean, p95 = (fmean(durations), durations[math.ceil(0.95 * len(durations)) - 1]) if durations else (None, None)
    return ToolStats(len(calls), failures, 1 - failures / len(calls), mean, p95)
