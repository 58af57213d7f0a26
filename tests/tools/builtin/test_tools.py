import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from langchain.agents import create_agent

from retentive.context.tokens import count_tokens
from retentive.tools.builtin.catalogue import BUILT_IN
from retentive_integrations.langgraph import memory_tools
from scripted_langchain import Scripted, calling, on
from support import assistant, user


def tools_of(memory, *names, **options):
    return {tool.name: tool for tool in memory.tools(names, **options)}


def data(tool, /, **arguments):
    reply = tool.call(arguments)
    assert not reply.failed, reply.text
    return reply.data


def test_the_default_set_is_small(memory):
    tools = memory.tools()
    assert len(tools) == 9 and count_tokens(json.dumps([tool.to_openai() for tool in tools])) <= 1800


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_tool_says_when_to_use_it_and_describes_its_parameters(name):
    tool = BUILT_IN[name].tool
    assert tool.description.startswith("Use") and re.search(r"\bNot (for|to|by|without)\b", tool.description)
    assert ("Read-only" in tool.description) is tool.read_only
    assert tool.read_only or "estructive" in tool.description
    assert all(field["description"] for field in tool.parameters["properties"].values())


def test_an_agent_writes_finds_reads_updates_and_forgets(memory):
    tools = tools_of(memory, "memory_forget", "memory_recent")
    id = data(tools["memory_write"], memory_type="knowledge_base", content="Pump A runs at 40 rpm", tags=["p"])["id"]
    [found] = data(tools["memory_search"], query="pump", top_k=3, tags=["p"], since=0)["results"]
    assert found.keys() >= {"id", "snippet", "date", "score"} and found["id"] == id

    data(tools["memory_update"], memory_id=id, content="Pump A runs at 55 rpm")
    assert "55 rpm" in tools["memory_read"](memory_id=id) and "55 rpm" in tools["memory_recent"]()
    data(tools["memory_forget"], memory_id=id)
    assert memory.list() == [] and "not found" in tools["memory_forget"](memory_id="nope-1")


def test_any_id_that_a_tool_prints_can_be_read(memory):
    thread = memory.thread("t")
    thread.add([user("kite one", id="given/id"), assistant("kite two")])
    thread.compact(keep_last=0)
    memory.traces.record("fly a kite", success=True, outcome="Flown")
    tools = tools_of(memory)
    printed = data(tools["memory_search"], query="kite")["results"]
    printed += data(tools["find_similar_tasks"], task="fly a kite")["tasks"]
    assert len(printed) == 4
    assert all("kite" in data(tools["memory_read"], memory_id=each["id"])["text"] for each in printed)


def test_writing_refuses_a_secret_and_points_to_a_near_duplicate(real):
    write, old = tools_of(real)["memory_write"], real.remember("Ada prefers aisle seats")
    assert "key, token or password" in write(memory_type="skills", content="Use sk-" + "a1B" * 10)
    assert data(write, memory_type="knowledge_base", content="Ada likes an aisle seat")["similar"][0]["id"] == old.id


@pytest.mark.parametrize(
    ("name", "arguments", "says"),
    [
        ("memory_search", {"query": "x", "k": 50}, "20"),
        ("memory_search", {}, "query"),
        ("memory_search", {"query": "x", "since": "soonish"}, "since"),
        ("memory_search", {"query": "x", "user": "bob"}, "user"),
        ("memory_read", {"memory_id": "nope"}, "not found"),
        ("expand_summary", {"summary_id": "nope"}, "not found"),
        ("memory_write", {"memory_type": "persona", "content": "x"}, "knowledge_base"),
        ("conversation_history", {"thread_id": "nope"}, "not found"),
    ],
)
def test_a_mistake_comes_back_as_a_short_message(memory, name, arguments, says):
    reply = tools_of(memory)[name].call(arguments)
    assert reply.failed and says in reply.text and len(reply.text) < 420


def test_read_only_leaves_out_all_that_write(memory):
    for preset in ("default", "single", "memgpt"):
        assert all(tool.read_only for tool in memory.tools(["memory_forget"], preset=preset, read_only=True))
    assert all(tool.read_only for tool in memory.shared.tools())


def test_health_can_be_bad(open_memory):
    open_memory(embedder=False).remember("No vector yet")
    assert "reindex" in data(tools_of(open_memory())["memory_stats"])["health"]


def test_the_single_tool_stores_searches_gets_and_updates(memory):
    [tool] = memory.tools(preset="single")
    id = data(tool, action="store", title="Tea", value="Likes green tea", category="preference", key="tea")["id"]
    data(tool, action="update", id=id, value="Likes black tea")
    assert "black tea" in tool(action="search", query="tea") and "black tea" in tool(action="get", key="tea")
    assert "needs `value`" in tool(action="store")


def test_the_memgpt_set(memory):
    sent = []
    tools = tools_of(memory.bind(thread="t"), preset="memgpt", on_message=sent.append)
    memory.thread("old").add(user("the red kite", at="2024-05-02"))
    tools["archival_memory_insert"](content="Owns a kite")
    tools["send_message"](message="Hello")
    tools["pause_heartbeats"](minutes=30)

    assert "Owns a kite" in tools["archival_memory_search"](query="kite")
    assert "red kite" in tools["conversation_search"](query="kite")
    assert "red kite" in tools["conversation_search_date"](start_date="2024-05-02", end_date="2024-05-02")
    assert sent == ["Hello"] == [message.text for message in memory.thread("t").history()]
    assert timedelta(minutes=29) < memory.heartbeats_paused_until() - datetime.now(UTC) <= timedelta(minutes=30)


async def test_langchain_tools_learn_user_and_thread_from_the_run(memory):
    script = [
        calling("memory_read", memory_id="nope"),
        calling("memory_write", "c2", memory_type="knowledge_base", content="Draft", tier="working"),
    ]
    state = await create_agent(Scripted(script=script), memory_tools(memory)).ainvoke(
        {"messages": ["go"]}, on("t", "bob")
    )
    assert [message.status for message in state["messages"] if message.type == "tool"] == ["error", "success"]
    assert [record.thread for record in memory.bind(user="bob").list(scope="all")] == ["t"]
    assert memory.list(scope="all") == []
