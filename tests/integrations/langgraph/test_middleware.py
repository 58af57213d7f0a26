import asyncio
from dataclasses import dataclass

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import HumanMessage, convert_to_messages
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver

from retentive import UserRequiredError
from retentive_integrations.langgraph import RetentiveMiddleware
from scripted_langchain import Scripted, calling, on
from support import run_python, texts


def weather(city: str) -> str:
    """Get the weather."""
    return f"Sunny in {city}"


def agent_for(memory, model, tools=(weather,), saver=None, **options):
    return create_agent(model, tools, middleware=[RetentiveMiddleware(memory, **options)], checkpointer=saver)


@pytest.mark.parametrize("saver", [None, InMemorySaver])
def test_a_conversation_is_stored_once_and_each_request_extends_the_last(real, saver):
    real.remember("Lives in Oslo, likes the weather cold")
    model = Scripted(script=[calling("weather", city="Oslo"), "Sunny."])
    agent = agent_for(real, model, saver=saver and saver())
    state = agent.invoke({"messages": ["How is the weather where I live?"]}, on("t"))
    agent.invoke({"messages": ["Thanks"]}, on("t"))
    agent.invoke({"messages": ["Thanks"]}, on("t"))

    said = ["How is the weather where I live?", "", "Sunny in Oslo", "Sunny.", "Thanks", "ok", "Thanks", "ok"]
    assert texts(real.thread("t").history()) == said and real.stats().messages == len(said)
    assert texts(state["messages"]) == said[:4]
    assert "Lives in Oslo" in model.prompts[0][0].text
    assert all(
        later[: len(earlier)] == earlier for earlier, later in zip(model.prompts, model.prompts[1:], strict=False)
    )
    traces = real.traces.list()
    assert [trace.status for trace in traces] == ["completed"] * 3
    assert [(call.result, call.duration > 0) for call in traces[-1].tool_calls] == [("Sunny in Oslo", True)]


def test_history_passed_by_hand_is_not_stored_again(memory):
    agent = agent_for(memory, Scripted())
    agent.invoke({"messages": [("user", "a")]}, on("t"))
    agent.invoke({"messages": [("user", "a"), ("assistant", "ok"), ("user", "b")]}, on("t"))
    assert texts(memory.thread("t").history()) == ["a", "ok", "b", "ok"] and memory.stats().messages == 4


async def test_one_instance_serves_many_users_at_once(memory):
    users = [f"user{number}" for number in range(6)]
    for name in users:
        memory.bind(user=name).remember(f"The locker of {name}", pinned=True)
    agent = agent_for(memory, Scripted(script=lambda messages: messages[0].text))

    states = await asyncio.gather(*(agent.ainvoke({"messages": ["locker?"]}, on("t", name)) for name in users))
    for name, state in zip(users, states, strict=True):
        assert [other for other in users if other in state["messages"][-1].text] == [name]
        assert len(memory.bind(user=name).thread("t").history()) == 2


def test_the_user_comes_from_the_resolver_then_the_run_then_the_handle(memory, open_memory):
    @dataclass
    class Context:
        user_id: str

    agent_for(memory, Scripted()).invoke({"messages": ["hi"]}, on("by-context", "loser"), context=Context("bob"))
    agent_for(memory, Scripted()).invoke({"messages": ["hi"]}, on("by-handle"))
    agent_for(memory, Scripted(), user=lambda runtime: "cy").invoke({"messages": ["hi"]}, on("by-resolver", "loser"))
    assert [memory.bind(user=name).threads() for name in ("bob", "ada", "cy", "loser")] == [
        ["by-context"],
        ["by-handle"],
        ["by-resolver"],
        [],
    ]
    for agent in (
        agent_for(memory, Scripted(), user=lambda runtime: None),
        agent_for(open_memory(user=None, require_user=True), Scripted()),
    ):
        with pytest.raises(UserRequiredError):
            agent.invoke({"messages": ["hi"]})


def test_the_agent_still_answers_when_the_store_fails(memory):
    agent, strict = agent_for(memory, Scripted()), agent_for(memory, Scripted(), on_error="raise")
    memory.close()
    assert agent.invoke({"messages": ["hi"]})["messages"][-1].text == "ok"
    with pytest.raises(Exception, match="closed"):
        strict.invoke({"messages": ["hi"]})


def replay(memory, transcript, user, **options):
    """Runs a recorded transcript through a real graph: the model and the tools say what they said then."""
    messages = convert_to_messages([{**m, "content": m["content"] or ""} for m in transcript["messages"][1:]])
    while messages[-1].type != "ai" or messages[-1].tool_calls:
        messages.pop()
    results = iter([message.text for message in messages if message.type == "tool"])
    tools = [
        StructuredTool(name=name, description=name, args_schema={"type": "object"}, func=lambda **_: next(results))
        for name in {message.name for message in messages if message.type == "tool"}
    ]
    model = Scripted(script=[message for message in messages if message.type == "ai"])
    agent = agent_for(memory, model, tools, InMemorySaver(), **options)
    for message in messages:
        if message.type == "human":
            agent.invoke({"messages": [message]}, on(transcript["thread"], user))
    return messages, model


def test_a_second_process_knows_what_real_transcripts_told_the_first(real, airline, folder):
    for transcript in (airline[0], airline[8], airline[20]):
        messages, _ = replay(real, transcript, "mia")
        assert texts(real.bind(user="mia").thread(transcript["thread"]).history()) == texts(messages)

    code = """
        from langchain.agents import create_agent
        from retentive_integrations.langgraph import RetentiveMiddleware
        from scripted_langchain import Scripted, on
        model = Scripted()
        agent = create_agent(model, middleware=[RetentiveMiddleware(Memory(sys.argv[1]))])
        for user in ("mia", "stranger"):
            agent.invoke({"messages": ["What is my user ID?"]}, on("new", user))
            print(model.seen(), end="\\f")
    """
    mine, strangers, _ = run_python(code, folder).split("\f")
    assert "mia_li_3668" in mine and strangers == "What is my user ID?"
    assert texts(real.bind(user="mia").thread("new").history()) == ["What is my user ID?", "ok"]


def test_the_turn_in_progress_sees_a_secret_and_nothing_later_does(memory):
    def log_in() -> str:
        """Get a token."""
        return '{"access_token": "abc123def456"}'

    model = Scripted(script=[calling("log_in")])
    agent = agent_for(memory, model, [log_in], InMemorySaver())
    agent.invoke({"messages": ["log in with password: Tr0ub4dor&3xyz"]}, on("t"))
    agent.invoke({"messages": ["thanks"]}, on("t"))

    assert "Tr0ub4dor&3xyz" in model.seen(1) and "abc123def456" in model.seen(1)
    assert "3xyz" not in model.seen(2) and "abc123" not in model.seen(2)


def test_a_forgotten_memory_is_not_replayed(memory):
    record = memory.remember("Allergic to peanuts", pinned=True)
    agent = agent_for(memory, model := Scripted())
    agent.invoke({"messages": ["one"]}, on("t"))
    memory.forget(record.id)
    agent.invoke({"messages": ["two"]}, on("t"))
    assert "peanuts" in model.seen(0) and "peanuts" not in model.seen(1)


def test_what_an_outer_middleware_adds_is_sent_but_not_stored(memory):
    @wrap_model_call
    def remind(request, handler):
        return handler(request.override(messages=[*request.messages, HumanMessage("Be brief")]))

    model = Scripted()
    create_agent(model, middleware=[remind, RetentiveMiddleware(memory)]).invoke({"messages": ["hi"]}, on("t"))
    assert (model.seen(), texts(memory.thread("t").history())) == ("hi\nBe brief", ["hi", "ok"])
