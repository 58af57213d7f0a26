"""Checks what an adapter promises about streamed runs."""

from collections.abc import Callable
from contextlib import aclosing

from retentive.api.memory import Memory
from retentive.testing.driver import StreamingDriver
from retentive.testing.harness import Harness, in_event_loop, order, statuses
from retentive.testing.provider import ScriptedProvider


class StreamingContract(Harness):
    """Tests a `StreamingDriver`. Subclass it beside `AdapterContract`."""

    @in_event_loop
    async def test_a_streamed_run_is_recorded(self, make_agent: Callable[..., StreamingDriver], memory: Memory) -> None:
        assert [chunk async for chunk in make_agent().stream(order("A1") + order("A2"), "t")]
        assert [message.role for message in memory.thread("t").history()] == [
            "user",
            "assistant",
            "tool",
            "tool",
            "assistant",
        ]
        assert memory.stats().messages == 5 and statuses(memory) == [("completed", ["success", "success"])]

    @in_event_loop
    async def test_an_abandoned_stream_leaves_the_request_and_a_trace_that_says_so(
        self, make_agent: Callable[..., StreamingDriver], memory: Memory, provider: ScriptedProvider
    ) -> None:
        agent = make_agent()
        with provider._holding_streams_open():  # or a framework that runs by itself might finish first
            async with aclosing(agent.stream("Tell me a story", "t")) as chunks:
                await anext(chunks)
        await agent.say("Never mind", "t")
        assert [message.text for message in memory.thread("t").history() if message.role == "user"] == [
            "Tell me a story",
            "Never mind",
        ]
        assert statuses(memory) == [("abandoned", []), ("completed", [])]
