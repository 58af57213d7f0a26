"""Which results answer which calls."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from retentive.types.message import Message
from retentive.types.trace import ToolCall


class Exchange(NamedTuple):
    """A message and the tool results that directly follow it, as indexes. Providers accept it only whole."""

    start: int
    end: int
    results: list[int | None]
    """For each of the message's calls, its result if it has one."""

    def others(self, messages: Sequence[Message]) -> list[int]:
        """Returns the results in the span that answer none of its calls."""
        return [at for at in range(self.start, self.end) if messages[at].role == "tool" and at not in self.results]


def exchanges(messages: Sequence[Message]) -> Iterator[Exchange]:
    """Groups messages into exchanges. Call ids need only be unique within one exchange; real logs reuse them.

    Where a call or a result has no id, they pair by the tool's name and then in order.
    """
    start = 0
    while start < len(messages):
        calls = messages[start].tool_calls
        results: list[int | None] = [None] * len(calls)
        end = start + 1
        while end < len(messages) and messages[end].role == "tool":
            end += 1
        for answers in (_has_its_id, _names_its_tool, _may_answer):
            for at in (at for at in range(start + 1, end) if None in results and at not in results):
                waiting = (index for index, result in enumerate(results) if result is None)
                if (index := next((each for each in waiting if answers(messages[at], calls[each])), None)) is not None:
                    results[index] = at
        yield Exchange(start, end, results)
        start = end


def _has_its_id(result: Message, call: ToolCall) -> bool:
    return bool(call.id) and call.id == result.tool_call_id


def _names_its_tool(result: Message, call: ToolCall) -> bool:
    return not (call.id and result.tool_call_id) and call.name in (result.name, result.tool_call_id)


def _may_answer(result: Message, call: ToolCall) -> bool:
    return not call.id or not (result.tool_call_id or result.name)


def awaits_results(messages: Sequence[Message]) -> bool:
    """Tells whether the messages end in tool calls, so that their turn is not over."""
    return bool(messages and messages[-1].tool_calls)
