import json
import random

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, SystemMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph import START, MessagesState, StateGraph

from retentive import AsyncMemory, UserRequiredError
from retentive_integrations.langgraph import (
    RetentiveMiddleware,
    RetentiveSaver,
    RetentiveStore,
    RetentiveToolRetriever,
    memory_tools,
    recall_node,
    record_node,
)
from scripted_langchain import Scripted, calling, on
from support import texts

RAW = random.Random(0).randbytes(3000)
OPAQUE = [
    {"type": "media", "mime_type": "video/mp4", "data": RAW},
    {"type": "video_url", "video_url": {"url": "https://example.test/a.mp4"}},
    {"document": {"format": "pdf", "name": "a", "source": {"bytes": RAW}}},
    {"type": "hologram", "frames": [1, 2]},
]


def agent_for(memory, model, **settings):
    return create_agent(model, middleware=[RetentiveMiddleware(memory)], **settings)


def graph_for(memory, model):
    graph = StateGraph(MessagesState).add_node("recall", recall_node(memory)).add_node("record", record_node(memory))
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    return graph.add_edge(START, "recall").add_edge("recall", "model").add_edge("model", "record").compile()


def test_opaque_blocks_come_back_from_the_store_as_they_came(memory):
    content = [*OPAQUE, {"type": "text", "text": "Look"}]
    agent = agent_for(memory, model := Scripted())
    agent.invoke({"messages": [HumanMessage(content)]}, on("t"))
    agent.invoke({"messages": ["Again"]}, on("t"))
    stored = memory.thread("t").history()[0]
    assert model.prompts[1][0].content == content and (stored.text, stored.media) == ("Look", len(OPAQUE))


def test_server_tools_reasoning_and_usage_are_not_speech(memory):
    page = {"type": "web_search_result", "title": "Tides", "url": "https://a.test", "encrypted_content": "Zm9v"}
    content = [
        {"type": "reasoning_content", "reasoning_content": {"text": "Hmm.", "signature": "c2ln"}},
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "tides"}},
        {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [page]},
        {"type": "text", "text": "At noon."},
    ]
    usage = {"input_tokens": 70, "output_tokens": 1, "total_tokens": 71}
    agent = agent_for(memory, model := Scripted(script=[AIMessage(content, usage_metadata=usage)]))
    for request in ("High tide?", "Thanks"):
        agent.invoke({"messages": [request]}, on("t"))
    reply = memory.thread("t").history()[1]
    assert (reply.text, reply.reasoning, reply.media, reply.input_tokens) == ("At noon.", "Hmm.", 0, 70)
    assert [(call.name, call.result) for call in reply.server_calls] == [("web_search", "Tides\nhttps://a.test")]
    assert model.prompts[1][1].content == content


@pytest.mark.parametrize("build", [agent_for, graph_for])
def test_system_messages_and_other_roles_keep_their_places(memory, build):
    said = [SystemMessage("A"), HumanMessage("b"), AIMessage("c"), SystemMessage("D"), ChatMessage("e", role="critic")]
    agent = build(memory, model := Scripted())
    agent.invoke({"messages": [*said, "f"]}, on("t"))
    agent.invoke({"messages": [SystemMessage("A"), "g"]}, on("t"))
    assert model.seen().split() == [*"AbcDef", "ok", "g"] and model.prompts[1][4].role == "critic"


def test_what_the_nodes_add_is_neither_streamed_nor_left_in_the_state(memory):
    memory.remember("Lives in Oslo", pinned=True)
    graph = graph_for(memory, model := Scripted())
    events = list(graph.stream({"messages": ["hi"]}, on("t"), stream_mode=["messages", "values"]))
    assert [message.type for message in model.prompts[0]] == ["human", "ai", "human"]
    assert [event[0].text for mode, event in events if mode == "messages" and event[0].text] == ["ok"]
    assert texts(events[-1][1]["messages"]) == texts(memory.thread("t").history()) == ["hi", "ok"]


def test_strict_tools_keep_what_is_optional(memory):
    tools = {tool.name: tool for tool in memory_tools(memory)}
    strict = {name: convert_to_openai_tool(tool, strict=True)["function"]["parameters"] for name, tool in tools.items()}
    for name, required in (("memory_search", {"query"}), ("memory_write", {"memory_type", "content"})):
        fields = strict[name]["properties"]
        assert {key for key in fields if {"type": "null"} not in fields[key].get("anyOf", ())} == required

    arguments = {"memory_type": "entity", "content": "A cat", "metadata": json.dumps({"name": "Tom"})}
    tools["memory_write"].invoke(dict.fromkeys(strict["memory_write"]["required"]) | arguments)
    memory.thread("t").add({"role": "user", "content": "The boiler hums"})
    found = tools["memory_search"].invoke(dict.fromkeys(strict["memory_search"]["required"]) | {"query": "boiler"})
    assert "hums" in found and memory.list(kind="entity")[0].name == "Tom"


def test_a_resolver_with_no_runtime_does_not_fall_back_on_the_handles_user(memory):
    with pytest.raises(UserRequiredError):
        recall_node(memory, user=lambda runtime: "bob")({"messages": ["hi"]})


def test_a_deleted_thread_starts_afresh(memory):
    saver, model = RetentiveSaver(memory), Scripted()
    agent = agent_for(memory, model, checkpointer=saver)
    for request in ("The boiler hums", "Thanks"):
        agent.invoke({"messages": [request]}, on("t", "bob"))
    saver.delete_thread("t")
    agent.invoke({"messages": ["Hello"]}, on("t", "bob"))
    assert model.seen() == "Hello" and texts(memory.bind(user="bob").thread("t").history()) == ["Hello", "ok"]


def test_a_store_filter_follows_a_dotted_path(memory):
    store = RetentiveStore(memory)
    for key, owner in (("a", {"town": "Ghent"}), ("b", {"town": "Oslo"}), ("c", "nobody")):
        store.put(("cats",), key, {"owner": owner})
    assert [item.key for item in store.search(("cats",), filter={"owner.town": "Ghent"})] == ["a"]


async def test_the_tool_retriever_takes_an_async_memory(memory, folder):
    async with AsyncMemory(folder / "other", user="ada", embedder=False) as other:
        hits = RetentiveToolRetriever(other, k=1).retrieve("save a lasting fact", memory_tools(memory))
    assert len(hits) == 1


def test_a_summary_in_mid_run_is_sent_as_it_is_with_no_checkpointer(memory):
    def tide() -> str:
        """Read the tide."""
        return "high"

    sent = []
    for layers in ([], [RetentiveMiddleware(memory, recall_tokens=0)]):
        model = Scripted(script=[calling("tide", f"c{number}") for number in range(3)])
        summariser = SummarizationMiddleware(Scripted(), trigger=("messages", 5), keep=("messages", 2))
        create_agent(model, [tide], middleware=[summariser, *layers]).invoke({"messages": ["go"]}, on("t"))
        sent.append(list(map(texts, model.prompts)))
    assert sent[0] == sent[1] and "summary" in sent[1][-1][0]
