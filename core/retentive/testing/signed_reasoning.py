"""Checks what an adapter promises about Anthropic's signed thinking blocks."""

import json

from retentive.api.memory import Memory
from retentive.testing.harness import Harness, MakeAgent, in_event_loop, long_conversation
from retentive.testing.provider import ScriptedProvider


class SignedReasoningContract(Harness):
    """Tests a driver that uses Anthropic's client when given `anthropic=True`. Subclass it beside `AdapterContract`."""

    @in_event_loop
    async def test_signed_reasoning_goes_back_untouched_or_not_at_all(
        self, make_agent: MakeAgent, memory: Memory, provider: ScriptedProvider
    ) -> None:
        await long_conversation(make_agent(anthropic=True, max_tokens=1500))
        assert provider.refused == [] and memory.thread("t").summaries()
        assert len(memory.thread("t").history()) == memory.stats().messages
        assert json.dumps(provider.bodies[3]).count('"signature"') == 3
