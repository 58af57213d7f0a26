"""Data that would never end when written out is refused at once, on every way in."""

import pytest

from retentive import InvalidInputError, Message, ToolCall


def doubling():
    value = ["x"]
    for _ in range(40):
        value = [value, value]
    return {"a": value}


def cyclic():
    value = {}
    value["a"] = value
    return value


def deep():
    value = {}
    for _ in range(5000):
        value = {"a": value}
    return value


def traced(memory, **call):
    with memory.traces.start("task") as trace:
        trace.record_tool_call("tool", **call)


def in_run(memory, data):
    run = memory.before_run("Hello", thread="t")
    run.record(Message("assistant", tool_calls=[ToolCall("tool", id="c")]))
    run.record_tool_call(ToolCall("tool", id="c", result=data))


WAYS_IN = {
    "remember": lambda memory, data: memory.remember("x", metadata=data),
    "update": lambda memory, data: memory.update(memory.remember("x").id, metadata=data),
    "message": lambda memory, data: memory.thread("t").add(Message("user", "hi", metadata=data)),
    "dict": lambda memory, data: memory.thread("t").add({"role": "user", "content": "hi", "metadata": data}),
    "extra field": lambda memory, data: memory.thread("t").add({"role": "user", "content": "hi", "extra": data}),
    "block": lambda memory, data: memory.thread("t").add({"role": "user", "content": [{"type": "odd", **data}]}),
    "request": lambda memory, data: memory.before_run(Message("user", "hi", metadata=data), thread="t"),
    "reply": lambda memory, data: memory.before_run("hi").record(Message("assistant", "x", metadata=data)),
    "call": lambda memory, data: memory.before_run("hi").record(Message("assistant", tool_calls=[ToolCall("f", data)])),
    "result in a run": in_run,
    "arguments": lambda memory, data: traced(memory, args=data),
    "result": lambda memory, data: traced(memory, result=data),
    "trace": lambda memory, data: memory.traces.record("task", [], metadata=data),
    "schema": lambda memory, data: memory.toolbox.add({"name": "f", "description": "x", "parameters": data}),
}


@pytest.mark.parametrize("make", [doubling, cyclic, deep])
@pytest.mark.parametrize("way", WAYS_IN)
def test_it_is_refused_with_its_cause(memory, way, make):
    with pytest.raises(InvalidInputError, match=r"the limit is|nested more than"):
        WAYS_IN[way](memory, make())
    assert not memory.space.store.backlog
