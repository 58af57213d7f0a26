"""Which results answer which calls."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from retentive.types.message import Message


class Exchange(NamedTuple):
    """A message and the tool results that directly follow it, as indexes. Providers accept it only whole."""

    start: int
    end: int
    results: list[int | None]
    """For each of the message's calls, its result if it has one. Any other result in the span is an orphan."""


def exchanges(messages: Sequence[Message]) -> Iterator[Exchange]:
    """Groups messages into exchanges. Call ids need only be unique within one exchange; real logs reuse them."""
    start = 0
    while start < len(messages):
        calls = messages[start].tool_calls
        results: list[int | None] = [None] * len(calls)
        end = start + 1
        while end < len(messages) and messages[end].role == "tool":
            for index, call in enumerate(calls):
                if results[index] is None and call.id == messages[end].tool_call_id:
                    results[index] = end
                    break
            end += 1
        yield Exchange(start, end, results)
        start = end


def awaits_results(messages: Sequence[Message]) -> bool:
    """Tells whether the messages end in tool calls, so that their turn is not over."""
    return bool(messages and messages[-1].tool_calls)
