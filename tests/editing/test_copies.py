"""Forgetting reaches every copy, and is not undone."""

import json
import random
from itertools import count

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph

from retentive import Message, StoreError, ToolCall
from retentive.storage.rows import TABLES, Where
from retentive.storage.store import Store
from retentive_integrations.langgraph import RetentiveSaver, recall_node, record_node
from support import assistant, call, remains, result, texts, user

_CALLS = count()


def use_tool(memory, run, name, **arguments):
    """Calls a memory tool within a run, as an adapter would."""
    [tool] = memory.bind(thread=run.thread.id).tools([name], include_base_tools=False)
    call = ToolCall(name, arguments, id=f"call{next(_CALLS)}")
    run.record(Message("assistant", tool_calls=[call]))
    result = tool(**arguments)
    run.record_tool_call(ToolCall(name, arguments, id=call.id, result=result, status="success"))
    run.record(Message("tool", result, tool_call_id=call.id))
    return result


def graph_on(memory):
    graph = StateGraph(MessagesState)
    steps = [
        recall_node(memory, max_tokens=400),
        lambda state: {"messages": [AIMessage("Noted.")]},
        record_node(memory),
    ]
    graph.add_sequence(list(zip(("recall", "model", "record"), steps, strict=True))).add_edge(START, "recall")
    return graph.compile(RetentiveSaver(memory))


def in_rows(memory, text):
    rows = (row for table in TABLES for row in memory.space.store.backend.select(Where(table=table)))
    return [row.type for row in rows if text in f"{row.body} {row.terms} {row.blob}"]


def test_the_forgetting_tool_leaves_neither_its_preview_nor_its_query(memory, folder):
    memory.before_run("I've been diagnosed with lupus.", "t").finish("I am sorry.")
    with memory.before_run("forget that", "t") as run:
        preview = json.loads(use_tool(memory, run, "memory_forget_matching", query="lupus"))
        run.finish('Shall I forget "I\'ve been diagnosed with lupus."?')
    with memory.before_run("yes", "t") as run:
        assert '"forgotten"' in use_tool(
            memory, run, "memory_forget_matching", query="lupus", confirm=preview["confirm"]
        )
        assert '"forgotten"' in run.window()[-1].text
    memory.maintain()
    assert in_rows(memory, "lupus") == remains(folder, "lupus") == []

    memory.before_run("I've been diagnosed with lupus.", "t").finish("I am sorry.")
    assert texts(memory.search("lupus"))[0] == "I've been diagnosed with lupus."


@pytest.mark.parametrize("ids", [True, False])
def test_an_old_history_or_file_does_not_bring_it_back(memory, tmp_path, ids):
    history = [user("I have gout. My gate code is 2210."), assistant("Noted."), user("Thanks"), assistant("Welcome.")]
    history = [each | {"id": f"m{at}"} if ids else each for at, each in enumerate(history)]
    (log := tmp_path / "chat.json").write_text(json.dumps(history))
    (facts := tmp_path / "facts.csv").write_text("memory\nKeeps a quokka\n")
    memory.import_files([log, facts])
    memory.export(export := tmp_path / "export.jsonl")
    memory.forget([*memory.list(), *(hit for hit in memory.statements() if "gout" in hit.text)])

    [thread] = memory.threads()
    memory.import_files([log, facts])
    memory.import_files(log.rename(tmp_path / "renamed.json"))
    memory.import_files(export)
    for name in (thread, "another"):
        memory.thread(name).sync([*history, user("Hello")])
        assert texts(memory.thread(name).history())[:2] == ["My gate code is 2210.", "Noted."]
    assert in_rows(memory, "gout") == in_rows(memory, "quokka") == []


def test_a_checkpoint_loses_the_sentence_and_takes_the_correction(memory):
    graph, config = graph_on(memory), {"configurable": {"thread_id": "t"}}
    graph.invoke({"messages": [("user", "I have gout. My gate code is 2210.")]}, config)
    memory.forget(next(hit for hit in memory.statements() if "gout" in hit.text))
    assert "gout" not in repr(list(graph.get_state_history(config)))
    memory.update(memory.statements()[0].statement, "My gate code is 4471.")
    state = graph.invoke({"messages": [("user", "Hello")]}, config)
    expected = ["My gate code is 4471.", "Noted.", "Hello", "Noted."]
    assert [each.content for each in state["messages"]] == texts(memory.thread("t").history()) == expected


def test_a_fact_that_a_forgotten_one_had_retired_is_current_again(open_memory):
    replies = iter([("Lives in Leeds", []), ("Lives in York", [1])])

    def model(prompt):
        if "Reply with JSON alone, with an empty list" not in prompt:
            return "A summary."
        text, replaces = next(replies)
        return json.dumps({"facts": [{"text": text, "category": "fact", "sources": [1], "replaces": replaces}]})

    memory = open_memory(llm=model)
    for thread, text in (("a", "I live in Leeds"), ("b", "Now I live in York")):
        [said] = memory.thread(thread).add(user(text))
        memory.thread(thread).close()
    assert [each.tier for each in memory.list()] == ["durable", "archive"]
    memory.forget(said.id)
    assert [(each.text, each.tier) for each in memory.list()] == [("Lives in Leeds", "durable")]


@pytest.mark.parametrize("undo", ["erase", "erase the thread", "forget"])
def test_writes_that_wait_in_another_process_do_not_undo_it(open_memory, monkeypatch, undo):
    waiting, other = open_memory(), open_memory()
    [told] = other.thread("t").add(user("My locker code is quokka."))
    assert "quokka" in waiting.context("What is my locker code?").text
    write = Store.write

    def failing(store, *given, **named):
        if store is waiting.space.store:
            raise StoreError("The disk is full")
        return write(store, *given, **named)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "write", failing)
        with waiting.before_run("What is my locker code?", "t") as run:
            assert "quokka" in use_tool(waiting, run, "memory_search", query="locker code")
        {"erase": other.erase, "erase the thread": other.thread("t").erase, "forget": lambda: other.forget(told.id)}[
            undo
        ]()
    waiting.close()
    assert in_rows(other, "quokka") == [] and other.threads() == ["t"] * (undo == "forget")


@pytest.mark.parametrize("location", ["journal", "postgres"], indirect=True)
@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 8))])
def test_after_any_mix_a_forgotten_word_is_nowhere_and_every_other_sentence_stays(stored, folder, tmp_path, seed):
    generator, memory, graph = random.Random(seed), stored, graph_on(stored)
    markers = (f"zq{first}{second}vk" for first in "bcdfghj" for second in "lmnprstw")
    kept, gone, exports = {}, [], []

    def sentence():
        marker = next(markers)
        kept[marker] = f"My {generator.choice(['locker', 'wifi', 'bike'])} word is {marker}."
        return kept[marker]

    def in_a_graph():
        config = {"configurable": {"thread_id": generator.choice(["g1", "g2"])}}
        graph.invoke({"messages": [("user", f"{sentence()} {sentence()}")]}, config)

    def with_a_tool():
        with memory.before_run(sentence(), generator.choice(["a", "b"]), max_tokens=400) as run:
            asking = {"query": generator.choice(list(kept))}
            calls = [("memory_search", asking), ("assemble_context", asking), ("memory_statements", {})]
            name, arguments = generator.choice([*calls, ("conversation_history", {}), ("memory_recalled", {})])
            use_tool(memory, run, name, **arguments)
            run.window()

    def fold():
        thread = memory.thread(generator.choice(memory.threads()))
        thread.compact(1) if generator.random() < 0.7 else thread.close()

    def export():
        exports.append(memory.export(tmp_path / f"export{len(exports)}.jsonl").path)

    def restore():
        memory.import_files(generator.choice(exports), trust=True)

    def forget():
        marker = generator.choice(list(kept))
        listed = [hit for hit in memory.statements() if hit.text == kept[marker]]
        if listed and generator.random() < 0.6:
            memory.forget(listed)
        else:
            [said] = [hit for hit in memory.matching(marker, role="user") if marker in hit.text]
            with memory.before_run("Forget that", "a") as run:
                use_tool(memory, run, "memory_search", query=marker)
                use_tool(memory, run, "memory_forget", memory_id=said.ref, sentence=kept[marker])
        gone.append(marker)
        del kept[marker]

    steps = [in_a_graph, with_a_tool, with_a_tool, fold, export, restore, forget]
    for step in (
        in_a_graph,
        in_a_graph,
        export,
        *generator.choices(steps, k=16),
        with_a_tool,
        forget,
        restore,
        in_a_graph,
    ):
        step() if kept else in_a_graph()
    memory.maintain()

    memory.export(last := tmp_path / "last.jsonl")
    seen = [last.read_text(), memory.context("What is my locker word?").text]
    seen += (repr(each.text) for name in memory.threads() for each in memory.thread(name).window(400))
    for marker in gone:
        assert in_rows(memory, marker) == [text for text in seen if marker in text] == []
        assert not folder.exists() or remains(folder, marker) == []
    said = " ".join(
        each.text for name in memory.threads() for each in memory.thread(name).history() if each.role == "user"
    )
    assert [text for text in kept.values() if text not in said] == []


def test_the_request_to_forget_it_does_not_keep_it(memory):
    [told] = memory.thread("a").add(user("I've been diagnosed with lupus."))
    with memory.before_run("Please forget that I have lupus and tell me a joke", "b") as run:
        use_tool(memory, run, "memory_forget", memory_id=told.id)
        assert run.window()[-3].text == "Please forget that I have and tell me a joke"
    assert in_rows(memory, "lupus") == []


def test_a_short_message_is_known_again_only_in_its_own_place(memory):
    history = [user("Hello"), assistant("Hi."), user("I'm gay"), assistant("Noted, thanks."), user("Bye")]
    *_, told, reply, _ = memory.thread("a").sync(history)
    memory.forget([told.id, reply.id])
    assert "gay" not in repr(memory.thread("copy").sync(history))
    search = assistant(None, call("c", "memory_search", query="music"))
    other = [user("I like jazz."), search, result("c", "Likes jazz"), assistant("Noted, thanks."), user("Bye")]
    assert [each.to_openai() for each in memory.thread("other").sync(other)] == other


def test_the_wording_from_before_a_correction_goes_too_and_json_keeps_its_keys(memory):
    [told] = memory.thread("a").add(user("The text for the gate is quokka. I like jazz."))
    with memory.before_run("What do you know?", "b") as run:
        use_tool(memory, run, "memory_statements")
    assert "returned" not in memory.context("What is the text for the gate?").text
    corrected = memory.update(told.id, "The text for the gate is wombat. I like jazz.")
    memory.tools(["memory_forget"])[-1](memory_id=corrected.id, sentence="wombat")
    assert in_rows(memory, "quokka") == in_rows(memory, "wombat") == []
    assert "I like jazz." in [each["text"] for each in json.loads(memory.thread("b").history()[2].text)["statements"]]


def test_a_graphs_own_values_and_other_parts_and_calls_stay(memory):
    class State(MessagesState):
        country: str
        pending: dict

    graph = StateGraph(State).add_node("record", record_node(memory)).add_edge(START, "record")
    graph, config = graph.compile(RetentiveSaver(memory)), {"configurable": {"thread_id": "t"}}
    parts = [{"type": "text", "text": text} for text in ("I have gout. I live in Leeds.", "My code is 2210.")]
    own = {"country": "Portugal", "pending": {"name": "book", "args": {"note": "I have gout, so no beer"}}}
    graph.invoke({"messages": [("user", parts), ("assistant", "Where to?"), ("user", "Portugal")], **own}, config)
    first, _, last = memory.thread("t").history()
    memory.tools(["memory_forget"])[-1](memory_id=first.id, sentence="I have gout.")
    memory.forget(last.id)

    state = graph.invoke({"messages": [("user", "Hello")]}, config)
    assert [part["text"] for part in state["messages"][0].content] == ["I live in Leeds.", "My code is 2210."]
    assert {name: state[name] for name in own} == own and memory.stats().messages == 3
