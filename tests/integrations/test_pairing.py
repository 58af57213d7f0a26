"""A call that is approved several turns after it was made, and calls that have no ids."""

import pytest

from adk_driver import GoogleADK
from drivers import FRAMEWORKS, AgentFramework, PydanticAI
from openai_agents_driver import OpenAIAgents, OpenAIAgentsWithoutSession
from retentive.testing.harness import order
from retentive.testing.messages import size, text_in


async def chat(agent, turns=6):
    for turn in range(turns):
        await agent.say(f"Note {turn}: " + "the garden needs water and " * 60, "t")


async def adk(agent):
    from google.genai import types

    calls = [call async for event in agent.events([order("A1")], "t") for call in event.get_function_calls()]
    await chat(agent)
    confirmed = {"id": calls[-1].id, "name": calls[-1].name, "response": {"confirmed": True}}
    await agent.show([], types.Part(function_response=confirmed), "t")


async def agents_sdk(agent):
    result = await agent.runner.run(agent.agent, order("A1"), **agent.options("t"))
    await chat(agent)
    (state := result.to_state()).approve(result.interruptions[0])
    await agent.turn(state, "t")


async def agent_framework(agent):
    from agent_framework import Message

    session = agent.session("t")
    [request] = (await agent.agent.run(order("A1"), session=session)).user_input_requests
    await chat(agent)
    await agent.agent.run(Message("user", [request.to_function_approval_response(True)]), session=session)


async def pydantic_ai(agent):
    from pydantic_ai import DeferredToolResults

    result = await agent.agent.run(order("A1"), conversation_id="t")
    await chat(agent)
    answers = DeferredToolResults(approvals={result.output.approvals[0].tool_call_id: True})
    await agent.agent.run(message_history=result.all_messages(), deferred_tool_results=answers, conversation_id="t")


@pytest.mark.parametrize("max_tokens", [1500, 16_000])
@pytest.mark.parametrize(
    ("driver", "approve_late"),
    [
        (GoogleADK, adk),
        (OpenAIAgents, agents_sdk),
        (OpenAIAgentsWithoutSession, agents_sdk),
        (AgentFramework, agent_framework),
        (PydanticAI, pydantic_ai),
    ],
)
async def test_the_model_is_sent_a_call_and_its_late_result(memory, provider, caplog, driver, approve_late, max_tokens):
    agent = driver(memory, provider.url, setup="approval", max_tokens=max_tokens, recall_tokens=0)
    await approve_late(agent)
    *_, call, result = provider.requests[-1]
    assert "A1" in str(call["tool_calls"]) and result["role"] == "tool" and "Order A1, parcel 0" in text_in(result)
    assert ("<summary" in provider.seen()) == (max_tokens == 1500 and driver is not PydanticAI)  # given its old history
    await agent.say("Did it work?", "t")
    assert provider.seen().count("Order A1, parcel 0") == 1
    assert provider.refused == [] and max(size(request[1:]) for request in provider.requests) <= max_tokens
    assert [message.role for message in memory.thread("t").history()].count("tool") == 1
    assert "Dropping function responses" not in caplog.text


def put_calls_without_ids(memory):
    from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock

    from retentive_integrations.llama_index import RetentiveMemory

    asked = [("weather", "Oslo"), ("time", "Oslo"), ("weather", "Rome")]
    blocks = [ToolCallBlock(tool_call_id=None, tool_name=name, tool_kwargs={"town": town}) for name, town in asked]
    answers = [("time", "Noon"), ("weather", "Sleet"), ("weather", "Sun")]
    messages = [
        ChatMessage(role="user", content="What is it like there?"),
        ChatMessage(role="assistant", blocks=blocks),
        *(ChatMessage(role="tool", content=text, additional_kwargs={"tool_call_id": name}) for name, text in answers),
        ChatMessage(role="assistant", content="Mixed."),
    ]
    (chat := RetentiveMemory.from_memory(memory, "t")).put_messages(messages)
    return chat, messages


def test_results_pair_with_calls_that_have_no_ids(memory):
    chat, messages = put_calls_without_ids(memory)
    assert chat.get() == messages
    assert [call.result for call in memory.traces.latest().tool_calls] == ["Sleet", "Noon", "Sun"]


@pytest.mark.parametrize("driver", [*(each for each in FRAMEWORKS if each.__name__ != "LlamaIndex"), GoogleADK])
async def test_such_calls_are_given_ids_in_another_framework(memory, provider, driver):
    put_calls_without_ids(memory)
    await driver(memory, provider.url, recall_tokens=0).say("Go on", "t")
    assert provider.refused == [] and all(word in provider.seen() for word in ("Sleet", "Noon", "Sun"))
