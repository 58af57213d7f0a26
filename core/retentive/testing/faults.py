"""Checks that a fault of the store or the embedder, at any step of a run, costs only its own part."""

from typing import Any

import pytest

from retentive.api.memory import Memory
from retentive.testing.embedder import WordEmbedder
from retentive.testing.harness import Harness, MakeAgent, in_event_loop, order
from retentive.testing.messages import Json, size, text_of
from retentive.testing.provider import ScriptedProvider
from retentive.testing.script import Reply, follow_orders

_BUDGET = 3000
_FAULTY_STEPS = ({0}, {1}, {2}, {0, 1, 2})
"""For each turn: 0 is up to the first model call, 1 the tool call and up to the second, and 2 the rest."""


class FaultContract(Harness):
    """Tests a `Driver` while the store or the embedder fails. Subclass it beside `AdapterContract`."""

    @pytest.mark.parametrize("part", ["commit", "read", "embedder"])
    @in_event_loop
    async def test_a_fault_at_any_step_loses_nothing_and_keeps_the_budget(
        self,
        make_agent: MakeAgent,
        memory: Memory,
        provider: ScriptedProvider,
        monkeypatch: pytest.MonkeyPatch,
        part: str,
    ) -> None:
        agent, fault = make_agent(max_tokens=_BUDGET), _Fault(memory, part, monkeypatch)
        provider.script = fault.script
        said = ["I am Ada."]
        await agent.say(said[0], "t")
        for turn, steps in enumerate(_FAULTY_STEPS):
            said.append(f"Request {turn}. " + order(f"F{turn}", 400 if len(steps) > 1 else 1))
            fault.arm(steps)
            await agent.say(said[-1], "t")
            assert all(text in provider.seen(-2) for text in said), f"history was lost with a fault at {steps}"
        await agent.say("I am Bob.", "t", "bob")  # while Ada's writes are still owed
        fault.arm(set())
        await agent.say("Still Bob.", "t", "bob")
        await agent.say("Thanks", "t")

        assert fault.raised and provider.refused == []
        assert max(size(request[1:]) for request in provider.requests) <= _BUDGET
        for seen in map(text_of, provider.requests):
            assert "Bob." not in seen or not ("Ada" in seen or "Request" in seen)
        history = memory.thread("t").history()
        assert [message.text for message in history if message.role == "user"] == [*said, "Thanks"]
        turns = ["user", "assistant", "tool", "assistant"] * len(_FAULTY_STEPS)
        assert [message.role for message in history] == ["user", "assistant", *turns, "user", "assistant"]
        bobs = memory.bind(user="bob").thread("t").history()
        assert [message.text for message in bobs[::2]] == ["I am Bob.", "Still Bob."] and len(bobs) == 4


class _Fault:
    """Makes one part raise during the chosen steps of a turn. Each model call begins the next step."""

    def __init__(self, memory: Memory, part: str, monkeypatch: pytest.MonkeyPatch) -> None:
        self.raised, self._step = 0, 0
        self._steps: set[int] = set()
        backend = memory.space.store.backend
        targets: dict[str, list[tuple[object, str]]] = {
            "commit": [(backend, "commit")],
            "read": [(backend, name) for name in ("select", "keys", "count", "head", "changes")],
            "embedder": [(WordEmbedder, "embed")],
        }
        for target, name in targets[part]:
            monkeypatch.setattr(target, name, self._failing(getattr(target, name)))

    def arm(self, steps: set[int]) -> None:
        self._steps, self._step = steps, 0

    def script(self, messages: list[Json]) -> Reply:
        self._step = min(self._step + 1, 2)
        return follow_orders(messages)

    def _failing(self, function: Any) -> Any:
        def call(*arguments: Any, **keywords: Any) -> Any:
            if self._step in self._steps:
                self.raised += 1
                raise OSError("The connection was reset")
            return function(*arguments, **keywords)

        return call
