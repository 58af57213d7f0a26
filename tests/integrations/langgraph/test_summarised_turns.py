"""A turn whose history LangChain's summariser rewrites while it runs."""

from itertools import count

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langgraph.checkpoint.memory import InMemorySaver

from retentive.testing import look_up
from retentive_integrations.langgraph import RetentiveMiddleware
from scripted_langchain import Scripted, calling, on


@pytest.mark.parametrize(("turns", "calls"), [(6, 1), (2, 7)])
def test_it_keeps_its_one_trace_its_calls_and_what_was_recalled(memory, turns, calls):
    memory.remember("Works in Oslo", pinned=True)
    numbers = count()
    turn = [*[None] * calls, "Done."]
    script = [each or calling("look_up", f"c{(n := next(numbers))}", code=f"A{n}") for each in turn * turns]
    summariser = SummarizationMiddleware(
        Scripted(script=lambda _: "They asked about orders."), trigger=("messages", 7), keep=("messages", 3)
    )
    model, layers = Scripted(script=script), [summariser, RetentiveMiddleware(memory)]
    agent = create_agent(model, [look_up], middleware=layers, checkpointer=InMemorySaver())
    for number in range(turns):
        agent.invoke({"messages": [f"Request {number}"]}, on("t"))

    traces = memory.traces.list()[::-1]
    assert [(each.task, each.status) for each in traces] == [(f"Request {n}", "completed") for n in range(turns)]
    made = [(call.args["code"], call.status, bool(call.duration)) for each in traces for call in each.tool_calls]
    assert made == [(f"A{number}", "success", True) for number in range(turns * calls)]
    assert "They asked about orders." in model.seen()
    assert [model.seen(at).count("Works in Oslo") for at in range(len(script))] == [1] * len(script)
