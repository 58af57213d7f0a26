import asyncio
import random

import pytest
from agents import Runner, SQLiteSession

from openai_agents_driver import OpenAIAgents
from retentive import InvalidInputError, Message, ToolCall
from retentive.testing import PNG_URL
from retentive.testing.harness import order
from retentive_integrations.openai_agents import RetentiveSession


def random_item(seeded):
    text, id = seeded.choice(["", "Hello", "Context noted.", "ü\n<b>", '{"a": 1}']), f"id_{seeded.randrange(4)}"
    said = [{"type": "output_text", "text": text, "annotations": [], "logprobs": None}]
    return seeded.choice(
        [
            {"role": seeded.choice(["user", "assistant", "system", "developer"]), "content": text},
            {"role": "user", "content": [{"type": "input_image", "image_url": PNG_URL, "detail": "low"}]},
            {"type": "message", "id": id, "role": "assistant", "status": "completed", "content": said},
            {"type": "reasoning", "id": id, "summary": [], "encrypted_content": "gAAAA" * 20},
            {"type": "reasoning", "id": id, "summary": [{"type": "summary_text", "text": text}]},
            {"type": "function_call", "id": id, "call_id": id, "name": "look_up", "arguments": text},
            {"type": "function_call_output", "call_id": id, "output": text},
            {"type": "web_search_call", "id": id, "status": "completed", "action": {"type": "search", "query": text}},
            {"type": "mcp_approval_response", "approval_request_id": id, "approve": True},
            {"type": "compaction", "encrypted_content": "gAAAA" * 20},
            {"type": "not_invented_yet", "data": [1, 2.5, None]},
        ]
    )


@pytest.mark.parametrize("seed", range(3))
async def test_it_answers_as_sqlite_session_does(memory, seed):
    seeded, settings = random.Random(seed), {"limit": [None, 3, None][seed]}
    pairs = [
        (RetentiveSession(memory, id, session_settings=settings), SQLiteSession(id, session_settings=settings))
        for id in ("one", "two")
    ]
    for _ in range(120):
        ours, theirs = seeded.choice(pairs)
        items = [random_item(seeded) for _ in range(seeded.randrange(5))]
        calls = [("add_items", items), ("pop_item",), ("get_items", seeded.randint(-1, 9)), ("clear_session",)]
        [(name, *arguments)] = seeded.choices(calls, [10, 14, 4, 1])
        assert await getattr(ours, name)(*arguments) == await getattr(theirs, name)(*arguments)
        assert await ours.get_items() == await theirs.get_items()


@pytest.mark.parametrize("limit", [None, 2, 3])
async def test_the_sdks_own_runner_sends_the_same_with_either_session(memory, provider, limit):
    agent, sent = OpenAIAgents(None, provider.url).agent, []
    for kind, arguments in ((SQLiteSession, ["t"]), (RetentiveSession, [memory, "t"])):
        session = kind(*arguments, session_settings={"limit": limit})
        for text in (order("A1"), "Thanks"):
            await Runner.run(agent, text, session=session)
        sent.append([(each["role"], each["content"]) for each in provider.requests[-1]])
    assert sent[0] == sent[1] and len(memory.thread("t").history()) == 6


async def test_each_item_is_popped_once_and_is_then_not_found(memory):
    session, items = RetentiveSession(memory, "t"), [{"role": "user", "content": f"kite {n}"} for n in range(6)]
    await session.add_items(items)
    assert memory.search("kite")
    popped = await asyncio.gather(*(session.pop_item() for _ in range(7)))
    assert sorted(filter(None, popped), key=str) == items
    assert memory.search("kite") == [] and memory.stats().messages == 0


async def test_another_frameworks_messages_are_read_and_popped(memory):
    call = Message("assistant", tool_calls=[ToolCall("look_up", id="c1")])
    memory.thread("t").add([Message("user", "Hi"), call, Message("tool", "Shipped", tool_call_id="c1")])
    session = RetentiveSession(memory, "t")
    items = await session.get_items()
    assert len(items) == 3 and [await session.pop_item() for _ in items] == items[::-1]


async def test_a_batch_with_a_malformed_item_stores_nothing(memory):
    session = RetentiveSession(memory, "t")
    with pytest.raises(InvalidInputError, match="Responses API"):
        await session.add_items([{"role": "user", "content": "Hi"}, {"type": "function_call"}])
    assert await session.get_items() == []


async def test_an_output_needs_no_call_id(memory):
    session, note = RetentiveSession(memory, "t"), {"type": "function_call_output", "output": "note", "name": "n"}
    await session.add_items([note])
    assert await session.get_items() == [note] and await session.pop_item() == note
