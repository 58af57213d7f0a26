import pytest

from retentive import InvalidInputError
from retentive.adapters import open_run
from retentive.conversation.options import RunOptions
from retentive.formats import as_messages
from support import assistant, remains, texts, user


def test_a_run_recalls_folds_and_goes_on_with_nothing_stored(memory, folder):
    memory.thread("old").add(user("My locker code is 2210."))
    memory.thread("t").add([user("Hello"), assistant("Hi.")])
    rows = len(memory.to_arrow())
    for turn in range(12):
        with memory.before_run(
            f"Quokka {turn}: what is my locker code? " * 5, "t", incognito=True, max_tokens=500
        ) as run:
            window = " ".join(texts(run.window()))
            assert "2210" in window or turn
            run.finish("It is secret. " * 10)
    assert "<summary" in window and "Quokka 11" in window

    memory.maintain()
    assert len(memory.to_arrow()) == rows and remains(folder, "Quokka") == [] and memory.traces.list() == []
    assert texts(memory.before_run("Again", "t", recall_tokens=0).window()) == ["Hello", "Hi.", "Again"]


def test_a_framework_that_sends_the_incognito_turn_again_does_not_get_it_stored(memory):
    history = []
    for text, incognito in (("Hello", False), ("I keep a quokka", True), ("Hello", True), ("Thanks", False)):
        run = open_run(memory, "t", RunOptions(incognito=incognito))
        run.advance(as_messages(history := [*history, user(text)]), "whole")
        run.finish(f"Re: {text}")
        history.append(assistant(f"Re: {text}"))
    assert "quokka" not in repr(memory.thread("t").history())
    assert texts(memory.thread("t").history())[:2] == ["Hello", "Re: Hello"]


def test_writes_are_refused_during_the_run_and_only_then(memory):
    [write] = memory.bind(thread="t").tools(["memory_write"], include_base_tools=False)
    with memory.before_run("Remember my quokka", "t", incognito=True):
        assert "incognito" in write(memory_type="knowledge_base", content="Keeps a quokka")
    assert "saved" in write(memory_type="knowledge_base", content="Keeps a cat")
    with pytest.raises(InvalidInputError, match="incognito"):
        memory.bind(incognito=True).bind(user="bo", incognito=False).remember("Keeps a quokka")
    with pytest.raises(InvalidInputError, match="True or False"):
        memory.before_run("Hello", incognito="false")


def test_neither_a_synced_history_nor_a_tool_of_no_thread_stores_it(memory):
    [write] = memory.tools(["memory_write"], include_base_tools=False)
    with memory.before_run("I keep a quokka", "t", incognito=True):
        assert "incognito" in write(memory_type="knowledge_base", content="Keeps a quokka")
    assert texts(memory.thread("t").sync([user("I keep a quokka"), assistant("Nice."), user("Hello")])) == ["Hello"]
