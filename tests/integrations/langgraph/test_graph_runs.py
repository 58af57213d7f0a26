"""What real graphs do to a run, with each kind of checkpointer."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, Send, interrupt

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
    assert [message.type for message in model.prompts[-1]] == ["human", "ai", "tool", "ai", "human"]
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
    assert "Lives in Oslo" in model.prompts[0][0].text and model.prompts[1][:3] == model.prompts[0]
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
    count = memory.space.settings.count_tokens
    assert all(sum(4 + count(message.text) for message in prompt[1:]) <= 400 for prompt in model.prompts)
    assert all(texts(prompt).count("Be brief") == 1 for prompt in model.prompts)
    assert len(said(memory)) == memory.stats().messages == 33 and memory.thread("t").summaries()
    assert statuses(memory) == [("completed", ["success"])] * 8


def test_workers_sent_off_together_each_answer_their_own_job(memory, saver):
    model = Scripted(script=lambda messages: f"did {messages[-1].text}")
    graph = StateGraph(MessagesState).add_node("worker", create_agent(model, middleware=[RetentiveMiddleware(memory)]))
    graph.add_conditional_edges(
        START, lambda state: [Send("worker", {"messages": [*state["messages"], HumanMessage(job)]}) for job in "abcd"]
    )
    said = graph.compile(checkpointer=saver).invoke({"messages": ["go"]}, on("t"))["messages"]
    assert [message.text for message in said if message.type == "ai"] == ["did a", "did b", "did c", "did d"]
    assert memory.thread("t").erase().threads == 4


@pytest.mark.parametrize("kept", [0, 1, 2, 3, 99])
def test_a_client_may_resend_any_end_of_the_history_under_a_changing_prompt(memory, kept):
    model, history = Scripted(script=lambda messages: f"A {messages[-1].text}"), []
    agent = create_agent(model, middleware=[RetentiveMiddleware(memory, recall_tokens=0)])
    for number in range(4):
        sent = [("system", f"It is 10:0{number}"), *history[max(len(history) - kept, 0) :], ("user", f"q{number}")]
        history += [sent[-1], ("assistant", agent.invoke({"messages": sent}, on("t"))["messages"][-1].text)]
    assert texts(model.prompts[-1]) == ["It is 10:03", *(text for _, text in history[:-1])]
    assert memory.stats().messages == 9


def test_nodes_with_no_checkpointer_do_not_repeat_the_thread_after_a_system_message(memory):
    model, graph = Scripted(), StateGraph(MessagesState)
    graph.add_node("recall", recall_node(memory, recall_tokens=0)).add_node("record", record_node(memory))
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    agent = graph.add_edge(START, "recall").add_edge("recall", "model").add_edge("model", "record").compile()
    for number in range(4):
        agent.invoke({"messages": [("system", "Be brief"), f"q{number}"]}, on("t"))
    assert list(map(len, model.prompts)) == [2, 4, 6, 8] and statuses(memory) == [("completed", [])] * 4


def test_what_an_outer_middleware_trims_stays_out(memory, checkpointer):
    @wrap_model_call
    def latest_only(request, handler):
        return handler(request.override(messages=request.messages[-1:]))

    model = Scripted()
    agent = create_agent(model, middleware=[latest_only, RetentiveMiddleware(memory)], checkpointer=checkpointer)
    for request in ("one", "two"):
        agent.invoke({"messages": [request]}, on("t"))
    assert model.seen() == "two" and memory.stats().messages == 4
