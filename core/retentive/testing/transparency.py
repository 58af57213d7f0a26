"""Checks that with nothing to recall or fold, a model is sent what it would have been sent without Retentive."""

import json
import random
from collections.abc import Awaitable, Callable, Collection
from itertools import count
from typing import Any, ClassVar

import pytest

from retentive.api.memory import Memory
from retentive.testing.driver import PNG, SETUPS, Medium, TransparentDriver
from retentive.testing.harness import Harness, in_event_loop, order
from retentive.testing.messages import Json
from retentive.testing.provider import ScriptedProvider
from retentive.testing.script import Refusal, Reply, Script, follow_orders

Conversation = Callable[[TransparentDriver], Awaitable[None]]
_OPENINGS = {"image/png": PNG[:33], "audio/mpeg": b"ID3", "application/pdf": b"%PDF-1.7\n"}
_ROOMY = 10_000_000


class TransparencyContract(Harness):
    """Tests a `TransparentDriver`. Subclass it beside `AdapterContract`."""

    setups: ClassVar[Collection[str]] = ()
    """Those of `SETUPS` that the driver offers."""
    media_types: ClassVar[Collection[str]] = tuple(_OPENINGS)
    """Those of "image/png", "audio/mpeg" and "application/pdf" that the framework can send."""
    handoff_order: ClassVar[str] = 'call helper {"task": "Count the parcels"}'
    """The words that make the scripted model pass work to the other agent."""

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        """Runs the test of setups once for each that the driver offers."""
        if "agent_setup" in metafunc.fixturenames:
            assert set(self.setups) <= SETUPS.keys()
            metafunc.parametrize("agent_setup", [None, *self.setups])

    @in_event_loop
    async def test_the_requests_are_those_sent_without_retentive(self, memory: Memory, agent_setup: str | None) -> None:
        async def converse(agent: TransparentDriver) -> None:
            second = self.handoff_order if agent_setup == "handoff" else order("A3")
            for text in (order("A1") + order("A2"), second, "Thanks"):
                await agent.say(text, "t")

        options: dict[str, Any] = {"setup": agent_setup}
        if agent_setup in ("handoff", "summarise_before", "summarise_after"):
            options["recall_tokens"] = 0  # what another agent was told, or a summary left out, is there to recall
        bodies = await self.same_requests(memory, converse, **options)
        assert len(bodies) >= 5 and memory.stats().messages >= 11

    @in_event_loop
    async def test_streamed_requests_are_those_sent_without_retentive(self, memory: Memory) -> None:
        async def converse(agent: TransparentDriver) -> None:
            for text in (order("A1") + order("A2"), "Thanks"):
                assert [chunk async for chunk in agent.stream(text, "t")]

        assert len(await self.same_requests(memory, converse)) == 3

    @in_event_loop
    async def test_random_media_go_back_byte_for_byte(self, memory: Memory) -> None:
        seeded = random.Random(0)
        media = [
            Medium(kind, _OPENINGS[kind] + seeded.randbytes(5_000_000 if index == 0 else seeded.randrange(100_000)))
            for index, kind in enumerate(self.media_types)
        ]

        async def converse(agent: TransparentDriver) -> None:
            await agent.show(media, "What are these?", "t")
            await agent.say("And now?", "t")

        last = json.dumps((await self.same_requests(memory, converse))[-1])
        last = last.replace("-", "+").replace("_", "/")  # Google's client uses the URL-safe alphabet
        assert [last.count(medium.base64) for medium in media] == [1] * len(media)
        assert memory.stats().messages == 4

    async def same_requests(self, memory: Memory, converse: Conversation, **options: Any) -> list[Json]:
        """Has one conversation without Retentive and with it, checks that the requests agree, and returns them."""
        sent = []
        for given in (None, memory):
            with ScriptedProvider(_script(options.get("setup"))) as provider:
                make: Callable[..., Any] = type(self).driver
                await converse(make(given, provider.url, include_base_tools=False, max_tokens=_ROOMY, **options))
            sent.append(provider.bodies)
        # Line by line and cut short, since pytest takes minutes to compare megabytes of base64.
        without, with_retentive = (_lines(bodies) for bodies in sent)
        assert with_retentive == without
        assert memory.stats().health == "ok"
        return sent[1]


def _lines(bodies: list[Json]) -> list[str]:
    lines = json.dumps(bodies, indent=1, sort_keys=True).splitlines()
    return [line if len(line) < 500 else f"{line[:200]}… {hash(line)}" for line in lines]


def _script(setup: str | None) -> Script:
    attempts = count()

    def script(messages: list[Json]) -> Reply:
        if setup == "retry" and next(attempts) % 2 == 0:
            raise Refusal("The model is busy.")
        if setup and setup.startswith("summarise") and "summar" in json.dumps(messages[0]).lower():
            return "They asked about orders."
        reply = follow_orders(messages)
        return json.dumps({"answer": reply}) if setup == "structured" and isinstance(reply, str) else reply

    return script
