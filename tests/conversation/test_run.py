import pytest

from retentive import EmbedderError
from support import WordEmbedder, assistant, call, result, texts, user

TURN = [assistant(None, call("c1", "find", city="Oslo")), result("c1", "Hotel Fjord"), assistant("Try Hotel Fjord.")]


def test_a_run_recalls_records_and_leaves_a_trace(real):
    real.remember("Prefers hotels with a sauna")
    run = real.before_run("Find me a hotel", thread="t")
    assert texts(run.context.items) == ["Prefers hotels with a sauna"]
    assert texts(run.window()) == [run.context.text, "Context noted.", "Find me a hotel"]

    real.after_run(run, TURN)
    trace = real.traces.latest(thread="t")
    assert (trace.task, trace.outcome, trace.status) == ("Find me a hotel", "Try Hotel Fjord.", "completed")
    assert trace.success is None
    assert [(c.name, c.args, c.result, c.status) for c in trace.tool_calls] == [
        ("find", {"city": "Oslo"}, "Hotel Fjord", "success")
    ]


@pytest.mark.parametrize("recorded", [0, 1, 3])
@pytest.mark.parametrize("handed", ["new", "request", "window"])
def test_after_run_stores_each_message_once_whatever_it_is_handed(memory, handed, recorded):
    memory.remember("hotel notes", pinned=True)
    memory.after_run(memory.before_run("hotel?", thread="t"), TURN)
    run = memory.before_run("hotel?", thread="t")
    earlier = {"new": [], "request": [user("hotel?")], "window": [m.to_openai() for m in run.window()]}[handed]
    run.record(TURN[:recorded])
    memory.after_run(run, earlier + TURN)

    assert [message.to_openai() for message in memory.thread("t").history()] == [user("hotel?"), *TURN] * 2
    assert [len(trace.tool_calls) for trace in memory.traces.list()] == [1, 1]


def test_a_crashed_or_abandoned_run_says_so(memory):
    memory.after_run(memory.before_run("one", thread="t"), TURN[:1], error=TimeoutError("slow"))
    memory.before_run("two", thread="t")
    memory.before_run("three", thread="t")

    three, two, one = memory.traces.list()
    assert (three.status, two.status, one.status) == ("running", "abandoned", "failed")
    assert (one.success, one.outcome, one.tool_calls[0].status) == (False, "TimeoutError: slow", "pending")


def test_a_run_without_a_thread_gets_a_new_one(memory):
    assert memory.before_run("a").thread.id != memory.before_run("a").thread.id


def test_a_fault_is_survived_and_shown_unless_asked_to_raise(open_memory, caplog):
    class Broken(WordEmbedder):
        def embed(self, texts):
            raise OSError("no luck")

    memory = open_memory(embedder=Broken())
    run = memory.before_run("hello", thread="t")
    assert texts(run.window()) == ["hello"]
    assert "no luck" in memory.stats().health and "no luck" in caplog.text
    with pytest.raises(EmbedderError):
        memory.before_run("hello", on_error="raise")


def test_a_step_follows_what_another_process_wrote_since_the_last(open_memory):
    ours, theirs = open_memory(), open_memory()
    run = ours.before_run("Find me a hotel", thread="t")
    theirs.thread("t").add(TURN[:1])
    run.record(TURN[1])
    theirs.thread("t").add(TURN[2:])
    ours.after_run(run, TURN)
    assert [message.to_openai() for message in theirs.thread("t").history()] == [user("Find me a hotel"), *TURN]

    run = ours.before_run("And a taxi", thread="t")
    theirs.thread("t").erase()
    run.record(assistant("Booked."))
    assert ours.threads() == theirs.threads() == []


def test_a_run_does_not_bring_its_erased_thread_back_into_a_new_one_of_that_name(open_memory):
    ours, theirs = open_memory(), open_memory()
    run = ours.before_run("Find me a hotel", thread="t")
    theirs.thread("t").erase()
    theirs.thread("t").add(user("A fresh start"))
    run.record(TURN[:2])
    run.finish([user("Find me a hotel"), *TURN])
    assert texts(theirs.thread("t").history()) == ["A fresh start"]


def test_a_turn_that_is_handed_over_whole_is_stored_once_around_another_writers_message(open_memory):
    ours, theirs = open_memory(), open_memory()
    run = ours.before_run("Find me a hotel", thread="t")
    run.record(assistant("One moment."))
    theirs.thread("t").add(assistant("Your parcel has shipped."))
    run.record(assistant("Still looking."))
    run.finish([user("Find me a hotel"), assistant("One moment."), assistant("Still looking."), assistant("Done.")])
    said = texts(ours.thread("t").history())
    assert said == ["Find me a hotel", "One moment.", "Your parcel has shipped.", "Still looking.", "Done."]
