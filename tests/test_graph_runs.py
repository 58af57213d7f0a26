"""What real graphs do to a run, with each kind of checkpointer."""

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt

from retentive_integrations.langgraph import RetentiveMiddleware, RetentiveSaver, recall_node, record_node
from scripted_langchain import Scripted, calling, on
from support import statuses, texts


@pytest.fixture(params=["retentive", "in memory", "none"])
def saver(request, memory):
    return {"retentive": RetentiveSaver(memory), "in memory": InMemorySaver(), "none": None}[request.param]


@pytest.fixture(params=["retentive", "in memory"])
def checkpointer(request, memory):
    return RetentiveSaver(memory) if request.param == "retentive" else InMemorySaver()


def echo(text: str) -> str:
    """Say it back."""
    if text == "crash":
        raise RuntimeError("boom")
    return interrupt("approve?") if text == "risky" else text


def agent_for(memory, model, saver, tools=(echo,), **options):
    return create_agent(model, tools, middleware=[RetentiveMiddleware(memory, **options)], checkpointer=saver)


def both(first, second):
    return AIMessage(
        "", tool_calls=calling("echo", "a", text=first).tool_calls + calling("echo", "b", text=second).tool_calls
    )


def said(memory, thread="t"):
    return texts(memory.thread(thread).history())


async def test_streaming_parallel_calls_shows_nothing_recalled_and_stores_all_once(memory, saver):
    memory.remember("A pinned note", pinned=True)
    agent = agent_for(memory, Scripted(script=[both("x", "y"), "done"]), saver)
    streamed = [chunk.text async for chunk, _ in agent.astream({"messages": ["go"]}, on("t"), stream_mode="messages")]
    assert sorted(streamed) == ["", "done", "x", "y"]
    assert said(memory) == ["go", "", "x", "y", "done"] and memory.stats().messages == 5
    assert statuses(memory) == [("completed", ["success", "success"])]


def test_an_interrupt_is_no_failure_and_resuming_joins_the_run(memory, checkpointer):
    agent = agent_for(memory, Scripted(script=[both("safe", "risky"), "done"]), checkpointer)
    agent.invoke({"messages": ["go"]}, on("t"))
    assert statuses(memory) == [("running", ["success", "pending"])]
    agent.invoke(Command(resume="approved"), on("t"))
    assert said(memory) == ["go", "", "safe", "approved", "done"] and memory.stats().messages == 5
    assert statuses(memory) == [("completed", ["success", "success"])]


def test_after_a_tool_crash_the_next_request_is_paired(memory, saver):
    model = Scripted(script=[calling("echo", text="crash")])
    agent = agent_for(memory, model, saver, recall_tokens=0)
    with pytest.raises(RuntimeError):
        agent.invoke({"messages": ["go"]}, on("t"))
    agent.invoke({"messages": ["again"]}, on("t"))
    assert [message.type for message in model.prompts[-1]] == ["human", "ai", "tool", "human"]
    assert statuses(memory) == [("failed", ["error"]), ("completed", [])] and memory.stats().messages == 4


def test_a_sub_agent_writes_to_a_thread_of_its_own(memory, saver):
    inner = agent_for(memory, Scripted(script=["inner answer"]), None)

    def delegate(task: str) -> str:
        """Ask the specialist."""
        return inner.invoke({"messages": [task]})["messages"][-1].text

    outer = agent_for(memory, Scripted(script=[calling("delegate", task="inner task"), "done"]), saver, [delegate])
    outer.invoke({"messages": ["go"]}, on("t", "bob"))
    bob = memory.bind(user="bob")
    assert [said(bob, thread) for thread in bob.threads()] == [
        ["go", "", "inner answer", "done"],
        ["inner task", "inner answer"],
    ]


def test_the_model_sees_edited_history(memory, checkpointer):
    model = Scripted()
    agent = agent_for(memory, model, checkpointer)
    agent.invoke({"messages": [HumanMessage("fly to Oslo", id="q")]}, on("t"))
    state = agent.invoke({"messages": ["and a hotel"]}, on("t"))
    edits = [HumanMessage("fly to Rome", id="q"), *(RemoveMessage(message.id) for message in state["messages"][2:])]
    agent.update_state(on("t"), {"messages": edits})
    agent.invoke({"messages": ["fly when?"]}, on("t"))
    assert texts(model.prompts[-1]) == ["fly to Rome", "ok", "fly when?"] and memory.stats().messages == 7


def test_time_travel_shows_the_branch_that_the_run_is_on(memory, checkpointer):
    model = Scripted()
    agent = agent_for(memory, model, checkpointer)
    agent.invoke({"messages": ["start"]}, on("t"))
    fork = agent.get_state(on("t")).config
    agent.invoke({"messages": ["the red kite"]}, on("t"))
    red = agent.get_state(on("t")).config
    agent.invoke({"messages": ["the blue kite"]}, fork)
    assert texts(model.prompts[-1]) == ["start", "ok", "the blue kite"]
    agent.invoke({"messages": ["which kite?"]}, red)
    assert texts(model.prompts[-1]) == ["start", "ok", "the red kite", "ok", "which kite?"]
    assert memory.stats().messages == 8


class WithPrompt(MessagesState):
    prompt: list


def hand_built(memory, model, saver, into="messages", **options):
    graph = StateGraph(WithPrompt)
    graph.add_node("recall", recall_node(memory, into=into, **options))
    graph.add_node("model", lambda state: {"messages": [model.invoke(state[into])]})
    graph.add_node("tools", ToolNode([echo])).add_node("record", record_node(memory))
    graph.add_edge(START, "recall").add_edge("recall", "model").add_edge("tools", "recall")
    return graph.add_conditional_edges("model", tools_condition, {"tools": "tools", "__end__": "record"}).compile(saver)


@pytest.mark.parametrize("into", ["messages", "prompt"])
@pytest.mark.parametrize("config", [on("t"), None])
def test_the_nodes_recall_and_record_like_the_middleware(memory, into, config):
    memory.remember("Lives in Oslo", pinned=True)
    model = Scripted(script=[calling("echo", text="x"), "done"])
    state = hand_built(memory, model, None, into).invoke({"messages": ["go"]}, config)
    assert "Lives in Oslo" in model.prompts[0][0].text and model.prompts[1][:2] == model.prompts[0]
    assert texts(state["messages"]) == ["go", "", "x", "done"] == said(memory, *memory.threads())
    assert statuses(memory) == [("completed", ["success"])]


@pytest.mark.parametrize("into", ["messages", "prompt"])
def test_the_nodes_keep_a_long_thread_in_budget_and_store_each_message_once(memory, checkpointer, into):
    def script(messages):
        return calling("echo", text="big " * 400) if messages[-1].type == "human" else "done"

    memory.remember("A pinned note", pinned=True)
    model = Scripted(script=script)
    graph = hand_built(memory, model, checkpointer, into, max_tokens=400)
    for turn in range(8):
        graph.invoke({"messages": [SystemMessage("Be brief", id="s"), f"request {turn} " * 20]}, on("t"))
    count = memory.space.engine.count_tokens
    assert all(sum(4 + count(message.text) for message in prompt[1:]) <= 400 for prompt in model.prompts)
    assert all(texts(prompt).count("Be brief") == 1 for prompt in model.prompts)
    assert len(said(memory)) == memory.stats().messages == 33 and memory.thread("t").summaries()
    assert statuses(memory) == [("completed", ["success"])] * 8
