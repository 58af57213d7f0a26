"""A fault costs only its own part: the agent keeps its history and its budget, and the rest is made up."""

import math
import socket
from contextlib import contextmanager

import numpy as np
import pytest

from retentive import InvalidInputError, Message, StoreError, ToolCall
from retentive.search.index import Index
from retentive.testing.messages import is_paired, size
from support import WordEmbedder, assistant, call, result, run_python, texts, user

pytestmark = pytest.mark.filterwarnings("ignore::retentive.RetentiveWarning")
TURN = [assistant(None, call("c1", "find", city="Oslo")), result("c1", "Hotel Fjord"), assistant("Try Hotel Fjord.")]


class Flaky(WordEmbedder):
    fault = None

    def embed(self, texts):
        return self.fault(texts) if self.fault else super().embed(texts)


def too_many_requests(texts):
    raise OSError("429 Too Many Requests")


@contextmanager
def failing(memory, *methods, after_effect=False):
    backend = memory.space.store.backend

    def broken(real):
        def method(*arguments):
            if after_effect:
                real(*arguments)
            raise StoreError("No space left on device")

        return method

    with pytest.MonkeyPatch.context() as patch:
        for name in methods:
            patch.setattr(backend, name, broken(getattr(backend, name)))
        yield


def chat(memory, turns):
    for number in range(turns):
        memory.after_run(memory.before_run(f"Question {number}", thread="t"), f"Answer {number}")


@pytest.mark.parametrize(
    "fault",
    [too_many_requests, lambda texts: np.full((len(texts), 64), np.nan), lambda texts: np.ones((len(texts), 3)), len],
)
def test_a_turn_without_its_embedder_is_stored_found_and_embedded_later(open_memory, fault):
    memory = open_memory(embedder=(embedder := Flaky()))
    chat(memory, 5)
    embedder.fault = fault
    with memory.before_run("My kettle is copper", thread="t") as run:
        assert len(run.window()) == 11
    assert texts(memory.search("kettle", 1)) == ["My kettle is copper"] and "no vector" in memory.stats().health

    embedder.fault = None
    memory.space.store.worker._work_once()
    assert "no vector" not in memory.stats().health and "Embedding failed" in memory.stats().health


def test_a_text_that_the_embedder_always_refuses_holds_up_no_other(open_memory):
    memory = open_memory(embedder=(embedder := Flaky()))
    chat(memory, 1)
    embedder.fault = too_many_requests
    memory.thread("t").add(user(text) for text in ("one", "poison", "two", "three"))
    embedder.fault = lambda texts: too_many_requests(texts) if "poison" in texts else WordEmbedder().embed(texts)
    memory.maintain()
    assert "1 items have no vector" in memory.stats().health


@pytest.mark.parametrize("methods", [["commit"], ["commit", "changes", "select", "count"]])
@pytest.mark.parametrize("first", range(5))
@pytest.mark.parametrize("lasts", [1, 5])
def test_a_store_fault_at_any_step_loses_nothing(open_memory, methods, first, lasts):
    memory, runs, windows = open_memory(), [], []
    memory.remember("Likes saunas", pinned=True)
    chat(memory, 30)
    steps = [
        lambda: runs.append(memory.before_run("Find a hotel " + "please " * 300, thread="t", max_tokens=400)),
        lambda: windows.append(runs[0].window()),
        lambda: runs[0].record(TURN[:2]),
        lambda: windows.append(runs[0].window()),
        lambda: memory.after_run(runs[0], TURN),
    ]
    for number, step in enumerate(steps):
        with failing(memory, *(methods if first <= number < first + lasts else ())):
            step()

    for sent in ([message.to_openai() for message in window] for window in windows):
        assert size(sent) <= 400 and is_paired(sent) and "earlier messages" in sent[0]["content"]
    assert "Hotel Fjord" in texts(windows[1])
    memory.close()
    memory = open_memory()
    assert [message.to_openai() for message in memory.thread("t").history()[61:]] == TURN
    trace = memory.traces.latest(thread="t")
    assert (trace.id, trace.status, len(trace.tool_calls)) == (runs[0].trace_id, "completed", 1)


def test_a_write_that_took_effect_and_raised_is_made_once(memory):
    run = memory.before_run("Find a hotel", thread="t")
    with failing(memory, "commit", after_effect=True):
        run.record(TURN[0])
    memory.after_run(run, TURN[1:])
    assert len(memory.thread("t").history()) == 4


def test_unsaved_turns_are_shown_kept_apart_and_made_up_by_themselves(memory):
    with failing(memory, "commit"):
        chat(memory, 2)
        assert len(memory.thread("t").history()) == 4 and "held in memory" in memory.stats().health
        assert texts(memory.bind(user="bob").before_run("Hi", thread="t").window()) == ["Hi"]
        with pytest.raises(StoreError, match="held only in memory"):
            memory.close()
        with pytest.raises(StoreError):
            memory.thread("t").add(user("out of turn"))
    memory.space.store.worker._work_once()
    assert not memory.space.store.backlog and memory.stats().messages == 4


def test_erasure_takes_unsaved_turns_too(memory):
    with failing(memory, "commit"):
        chat(memory, 1)
    memory.erase()
    memory.maintain()
    assert memory.threads() == []


def test_a_full_disk_still_gives_a_window(memory):
    chat(memory, 40)
    with failing(memory, "commit"):
        window = memory.thread("t").window(200)
    assert size([message.to_openai() for message in window]) <= 200 and window[-1].text == "Answer 39"


def test_metadata_that_json_cannot_hold_costs_no_turn(memory):
    run = memory.before_run("Rate this", thread="t")
    run.record(Message("assistant", "Hard to say", metadata={"score": math.nan}))
    assert memory.thread("t").history()[-1].metadata == {"score": "NaN"}


def test_nor_does_an_argument(memory):
    run = memory.before_run("Scale this", thread="t")
    run.record(Message("assistant", tool_calls=[call := ToolCall("scale", {"by": math.inf}, id="c")]))
    run.record_tool_call(call)
    assert memory.thread("t").history()[-1].tool_calls[0].args == {"by": "Infinity"} and not memory.stats().problems


def test_a_callers_mistake_raises_at_once(memory):
    run = memory.before_run("Hello", thread="t")
    with pytest.raises(InvalidInputError, match="text"):
        memory.after_run(run, [assistant("Hi"), {"role": "assistant", "text": "typo"}])
    assert len(memory.thread("t").history()) == 1


def test_leaving_the_block_does_not_undo_a_failure(memory):
    with memory.before_run("Hello") as run:
        memory.after_run(run, error=TimeoutError("slow"))
    assert memory.traces.list()[0].status == "failed"


def test_ctrl_c_in_a_write_leaves_a_working_memory(memory, monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    chat(memory, 2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Index, "apply", interrupted)
        memory.thread("t").add([user("kettle"), assistant("copper")])
    chat(memory, 1)
    assert len(memory.thread("t").history()) == 8 and texts(memory.search("kettle", 1)) == ["kettle"]


def test_a_hub_that_never_answers_leaves_keywords(folder, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        code = """
            from retentive.search.indexing import embedders
            embedders._HUB_SECONDS = 0.2
            memory = Memory(sys.argv[1])
            memory.remember("copper kettle")
            assert memory.search("kettle") and "no answer" in memory.stats().health
        """
        run_python(code, folder)
