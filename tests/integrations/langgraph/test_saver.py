import json
import operator
import random
import subprocess
from dataclasses import dataclass
from itertools import count
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.types import Command, interrupt

from retentive import ThreadOwnerError
from retentive.storage.rows import CHECKPOINTS, Where
from retentive_integrations.langgraph import RetentiveSaver, copy_threads
from scripted_langchain import Scripted, on
from support import python_command, remains, run_python, texts


def extend(state, writes):
    return [*state, *(item for write in writes for item in write)]


class State(TypedDict):
    messages: Annotated[list, add_messages]
    log: Annotated[list, DeltaChannel(extend, snapshot_frequency=4)]
    total: Annotated[int, operator.add]


def build(saver):
    """Parallel nodes, a subgraph that may interrupt, a delta channel, and a message that is edited in place."""

    def ask(state):
        answer = interrupt("sure?") if state["messages"][-1].text.endswith("?") else "no need"
        return {"messages": [AIMessage(answer, id=f"a{len(state['messages'])}")]}

    def edit(state):
        state["messages"][0].content += "!" * (state["total"] % 3 == 0)
        return {"messages": [state["messages"][0]]}

    graph = StateGraph(State)
    graph.add_node("left", lambda state: {"log": [f"left{state['total']}"], "total": 1})
    graph.add_node("right", lambda state: {"log": ["right"], "total": 1})
    graph.add_node("inner", StateGraph(MessagesState).add_node(ask).add_edge(START, "ask").compile())
    graph.add_node(edit)
    graph.add_edge(START, "left").add_edge(START, "right").add_edge(["left", "right"], "inner")
    # LangGraph saves a task's writes in the background. With one worker they are saved before `edit` changes them.
    return graph.add_edge("inner", "edit").compile(saver).with_config(max_concurrency=1)


def say(graph, text, config=None, **options):
    return graph.invoke({"messages": [HumanMessage(text, id=text)]}, config or on("t"), durability="sync", **options)


def history(graph, thread="t"):
    states = list(graph.get_state_history(on(thread)))
    order = [state.config["configurable"]["checkpoint_id"] for state in states]
    return [
        (
            state.values,
            state.next,
            state.metadata["step"],
            state.parent_config and order.index(state.parent_config["configurable"]["checkpoint_id"]),
            [(task.name, task.result, [each.value for each in task.interrupts]) for task in state.tasks],
        )
        for state in states
    ]


def stored_rows(memory):
    return memory.space.store.backend.select(Where(table=CHECKPOINTS))


async def test_the_conformance_suite_passes_in_full(stored):
    users = count()

    @checkpointer_test(name="RetentiveSaver")
    async def saver():
        yield RetentiveSaver(stored.bind(user=f"u{next(users)}"))

    results = (await validate(saver)).results.values()
    assert [failure for result in results for failure in result.failures] == []
    assert sum(result.tests_passed for result in results) == 81


@pytest.mark.parametrize("seed", range(6))
def test_it_behaves_as_the_in_memory_saver_does(memory, seed):
    def play(saver):
        graph, dice, seen = build(saver), random.Random(seed), []
        say(graph, "first")
        for step in range(14):
            states, action = list(graph.get_state_history(on("t"))), dice.randrange(6)
            past = dice.choice([state for state in states if state.values.get("messages")]).config
            if states[0].interrupts:
                graph.invoke(Command(resume=f"yes{step}"), on("t"), durability="sync")
            elif action < 3:
                say(graph, f"m{step}" + "?" * (action == 0), past if action == 1 else None)
            elif action == 3:
                graph.update_state(past, {"log": [f"edit{step}"], "total": 10}, as_node="edit")
            elif action == 4:
                graph.update_state(past, None, as_node="__copy__")
            else:
                graph.invoke(None, past, durability="sync")
            seen.append(graph.get_state(on("t")).values)
        return seen, history(graph)

    assert play(RetentiveSaver(memory)) == play(InMemorySaver())


def test_a_graph_killed_mid_run_resumes_in_a_new_process(folder):
    code = """
        import os
        from langgraph.graph import START, MessagesState, StateGraph
        from retentive_integrations.langgraph import RetentiveSaver

        def first(state):
            print("first ran", flush=True)
            return {"messages": [("ai", "one")]}

        def second(state):
            return os.kill(os.getpid(), 9) if sys.argv[2] == "die" else {"messages": [("ai", "two")]}

        with Memory(sys.argv[1]) as memory:
            graph = StateGraph(MessagesState).add_sequence([first, second]).add_edge(START, "first")
            request = {"messages": ["go"]} if sys.argv[2] == "die" else None
            state = graph.compile(RetentiveSaver(memory)).invoke(request, {"thread_id": "t"}, durability="sync")
        print([message.text for message in state["messages"]], "onnxruntime" in sys.modules)
    """
    assert subprocess.run(python_command(code, folder, "die"), capture_output=True).returncode == -9
    assert run_python(code, folder, "live") == "['go', 'one', 'two'] False\n"


class Counting(JsonPlusSerializer):
    def __init__(self):
        super().__init__()
        self.dumped = []

    def dumps_typed(self, value):
        self.dumped.append(super().dumps_typed(value))
        return self.dumped[-1]


def test_a_message_is_serialised_once_and_storage_grows_linearly(memory):
    serde, sizes = Counting(), []
    agent = create_agent(Scripted(script=["a unique answer"]), checkpointer=RetentiveSaver(memory, serde=serde))
    for turn in range(40):
        say(agent, f"question {turn}")
        sizes.append(sum(row.size for row in stored_rows(memory)))
    assert sum(b"a unique answer" in data for _, data in serde.dumped) == 1
    assert sizes[39] - sizes[29] < 1.05 * (sizes[19] - sizes[9])


def test_an_encrypting_serializer_hides_the_text_and_still_stores_it_once(memory, folder):
    saver = RetentiveSaver(memory, serde=EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 16))
    agent = create_agent(Scripted(), checkpointer=saver)
    for turn in range(10):
        say(agent, f"{turn} confidential " * 1000)
    assert len(agent.get_state(on("t")).values["messages"]) == 20
    assert not remains(folder, "confidential") and sum(row.size for row in stored_rows(memory)) < 400_000


@pytest.mark.parametrize("turns", [1, 2, 3, 4, 5])
def test_pruning_reclaims_space_and_keeps_delta_channels_whole(memory, turns):
    saver = RetentiveSaver(memory)
    graph = build(saver)
    for turn in range(turns):
        say(graph, f"m{turn}", {**on("t"), "metadata": {"run_id": f"r{turn}"}})
    graph.update_state(on("t"), {"total": 1}, as_node="edit")
    values, before = graph.get_state(on("t")).values, len(stored_rows(memory))
    saver.copy_thread("t", "copy")

    saver.delete_for_runs([f"r{turn}" for turn in range(turns - 1)])
    assert graph.get_state(on("t")).values == graph.get_state(on("copy")).values == values
    saver.delete_thread("copy")
    saver.prune(["t"])
    assert [state.values for state in graph.get_state_history(on("t"))] == [values]
    assert len(stored_rows(memory)) < before and len(say(graph, "more")["log"]) == 2 * turns + 2


def test_what_only_a_deleted_checkpoint_held_is_reclaimed(memory):
    saver = RetentiveSaver(memory)
    graph = StateGraph(MessagesState).add_node("n", lambda state: {}).add_edge(START, "n").compile(saver)
    say(graph, "kept")
    graph.update_state(on("t"), {"messages": [HumanMessage("draft wording", id="x")]})
    graph.update_state(on("t"), {"messages": [HumanMessage("final wording", id="x")]})
    saver.prune(["t"])
    assert [word for word in (b"draft", b"final") if any(word in row.blob for row in stored_rows(memory))] == [b"final"]


def test_a_late_write_does_not_bring_a_deleted_thread_back(memory):
    saver = RetentiveSaver(memory)
    old = saver.put(on("t"), empty_checkpoint(), {}, {})
    saver.delete_thread("t")
    saver.put_writes(old, [("channel", "late")], "task")
    saver.put(old, empty_checkpoint(), {}, {})
    assert list(saver.list(None)) == [] and [row.type for row in stored_rows(memory)] == ["deleted"]
    assert texts(say(create_agent(Scripted(), checkpointer=saver), "again")["messages"]) == ["again", "ok"]


@dataclass
class Caller:
    user_id: str


def test_a_thread_belongs_to_the_user_whose_run_first_wrote_it(memory):
    agent = create_agent(Scripted(), checkpointer=RetentiveSaver(memory), context_schema=Caller)
    say(agent, "mine", context=Caller("bob"))
    for intrusion in (lambda: say(agent, "x", context=Caller("eve")), lambda: agent.get_state(on("t", "eve"))):
        with pytest.raises(ThreadOwnerError):
            intrusion()
    assert len(agent.get_state(on("t")).values["messages"]) == 2
    assert RetentiveSaver(memory.bind(user="eve")).get_tuple(on("t")) is None


def test_threads_are_copied_in_from_another_saver(memory):
    old, new = build(InMemorySaver()), build(RetentiveSaver(memory))
    for text in ("one", "two", "three", "really?"):
        say(old, text, on("t", "bob"))
    assert copy_threads(old.checkpointer, new.checkpointer) == copy_threads(old.checkpointer, new.checkpointer) > 0
    assert history(new) == history(old)
    assert new.invoke(Command(resume="yes"), on("t")) == old.invoke(Command(resume="yes"), on("t"))
    with pytest.raises(ThreadOwnerError):
        new.get_state(on("t", "eve"))


def test_values_come_back_as_the_frameworks_serializer_gives_them(memory):
    saver, serde = RetentiveSaver(memory), JsonPlusSerializer()
    values = {
        "secret": "sk-" + "a1B" * 10,
        "dicts": [{"role": "user", "n": 1}, {"role": "user", "n": True}, {"role": "user", "n": 1.0}],
        "nested": {1: "a", "messages": [HumanMessage("x"), "odd one"], "z": {2}},
    }
    config = saver.put(on("t"), {**empty_checkpoint(), "channel_values": values}, {}, {})
    loaded = saver.get(config)["channel_values"]
    assert loaded == serde.loads_typed(serde.dumps_typed(values))
    assert json.dumps(loaded["dicts"]) == json.dumps(values["dicts"])
