"""Holds each adapter to the contract, and checks what only several frameworks together can show."""

import asyncio

import pytest

from drivers import FRAMEWORKS, AgentFramework, LangGraph, LlamaIndex, NoFramework, PydanticAI
from retentive.testing import (
    SETUPS,
    AdapterContract,
    FaultContract,
    SignedReasoningContract,
    StreamingContract,
    TransparencyContract,
)
from retentive.testing.harness import order
from support import run_python


class TestLangGraph(AdapterContract, FaultContract, TransparencyContract, StreamingContract, SignedReasoningContract):
    driver, setups = LangGraph, SETUPS


class TestPydanticAI(AdapterContract, FaultContract, TransparencyContract, StreamingContract, SignedReasoningContract):
    driver, setups = PydanticAI, SETUPS


class TestAgentFramework(
    AdapterContract, FaultContract, TransparencyContract, StreamingContract, SignedReasoningContract
):
    driver = AgentFramework
    setups = tuple(name for name in SETUPS if name != "summarise_before")  # it needs the history loaded first


class TestLlamaIndex(AdapterContract, FaultContract, TransparencyContract, StreamingContract):
    driver, setups = LlamaIndex, ("handoff",)
    handoff_order = 'call handoff {"to_agent": "helper", "reason": "Counting"}'


class TestNoFramework(AdapterContract, FaultContract):
    driver = NoFramework
    times_tool_calls = False


@pytest.fixture(params=[*FRAMEWORKS, NoFramework])
def driver(request):
    return request.param


@pytest.mark.slow
async def test_what_one_process_was_told_another_knows_in_a_new_thread(driver, real, folder, provider):
    code = """
        import asyncio, drivers
        driver = getattr(drivers, sys.argv[1])(Memory(sys.argv[2], user="ada"), sys.argv[3])
        asyncio.run(driver.say("I am allergic to peanuts.", "one"))
    """
    await asyncio.to_thread(run_python, code, driver.__name__, folder, provider.url)
    for other in FRAMEWORKS:
        await other(real, provider.url).say("What am I allergic to?", other.__name__)
        assert "allergic to peanuts" in provider.seen()


async def test_one_thread_carries_on_in_every_other_framework(driver, memory, provider):
    await driver(memory, provider.url).say(order("A1"), "t")
    for other in FRAMEWORKS:
        await other(memory, provider.url, recall_tokens=0).say("Go on", "t")
        assert "Order A1, parcel 0" in provider.seen()
    assert len(memory.thread("t").history()) == memory.stats().messages == 4 + 2 * len(FRAMEWORKS)
