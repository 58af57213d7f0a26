"""Forgetting and incognito runs, for an agent whose checkpoints are ours too."""

import json

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from retentive import RetentiveWarning
from retentive_integrations.langgraph import RetentiveMiddleware, RetentiveSaver
from scripted_langchain import Scripted, calling, on
from support import remains, texts


def agent_for(memory, model, **saving):
    middleware = RetentiveMiddleware(memory, tools=["memory_forget_matching"])
    return create_agent(model, middleware=[middleware], checkpointer=RetentiveSaver(memory, **saving))


def test_forget_that_leaves_nothing_and_the_graph_goes_on(memory, folder):
    def script(messages):
        last = messages[-1]
        if last.text == "forget that":
            return calling("memory_forget_matching", "c1", query="lupus")
        if last.text == "yes":
            [preview] = (each.text for each in messages if each.type == "tool")
            return calling("memory_forget_matching", "c2", query="lupus", confirm=json.loads(preview)["confirm"])
        return calling("memory_search", "c3", query="diagnosis") if '"forgotten"' in last.text else "ok"

    agent = agent_for(memory, model := Scripted(script=script))
    for text in ("I've been diagnosed with lupus.", "forget that", "yes"):
        agent.invoke({"messages": [text]}, on("t"))
    assert "lupus" not in repr(model.prompts[-1])
    for thread in ("t", "new"):
        state = agent.invoke({"messages": ["What do you know of my health?"]}, on(thread))
        assert "lupus" not in repr(state) + repr(model.prompts[-1])
    assert memory.stats().messages == 15
    memory.maintain()
    assert remains(folder, "lupus") == []


def test_one_incognito_run_sees_its_thread_and_is_in_no_checkpoint(memory, folder):
    agent = agent_for(memory, model := Scripted())
    agent.invoke({"messages": ["Hello"]}, on("t"))
    agent.invoke({"messages": ["I keep a quokka"]}, {"configurable": {"thread_id": "t", "retentive_incognito": True}})
    assert "Hello" in model.seen() and "quokka" in model.seen()
    state = agent.invoke({"messages": ["Thanks"]}, on("t"))
    assert texts(state["messages"]) == texts(memory.thread("t").history()) == ["Hello", "ok", "Thanks", "ok"]
    assert remains(folder, "quokka") == []


def test_checkpoints_that_cannot_be_read_are_named_and_the_model_is_still_not_sent_it(memory):
    class Reversing:
        def encrypt(self, data):
            return "reversed", data[::-1]

        def decrypt(self, name, data):
            return data[::-1]

    agent = agent_for(memory, model := Scripted(), serde=EncryptedSerializer(Reversing()))
    agent.invoke({"messages": ["I have gout."]}, on("t"))
    with pytest.warns(RetentiveWarning, match="delete_thread"):
        memory.forget(memory.matching("gout"))
    agent.invoke({"messages": ["Hello"]}, on("t"))
    assert "gout" not in model.seen()
