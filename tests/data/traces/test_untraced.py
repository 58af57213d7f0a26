"""A run's steps are acknowledged before they are traced, and nobody can tell."""

import json
import random
import time

import pytest

from retentive import Message, StoreError, ToolCall
from retentive.data.threads.entries import ThreadHead
from retentive.data.traces.entries import TraceCall
from retentive.data.traces.recording.untraced import owners_with_untraced
from retentive.storage.rows import Where
from support import assistant, call, remains, result, run_python, user

NO_YAML = "Exit code 2\nE   ModuleNotFoundError: No module named 'yaml'"
PASSED = "=== 3 passed in 0.1s ==="


def act(run, id, command, output):
    run.record(assistant(None, call(id, "bash", command=command)))
    run.record(result(id, output))


def traced_calls(memory):
    return memory.space.store.backend.count(Where(types=[TraceCall.TYPE]))


def waiting_threads(memory):
    return memory.space.store.backend.count(Where(lookups=[ThreadHead.WITH_UNTRACED]))


def exported_calls(memory, path):
    memory.export(path)
    return sum(json.loads(line).get("type") == TraceCall.TYPE for line in path.read_text().splitlines())


def similar_tasks(memory):
    tools = {tool.name: tool for tool in memory.tools("find_similar_tasks")}
    return str(tools["find_similar_tasks"](task="Run the tests"))


def test_steps_are_traced_while_the_model_thinks(memory, lulls):
    run = memory.before_run("Run the tests", thread="t")
    act(run, "c", "pytest", PASSED)
    deadline = time.monotonic() + 60
    while waiting_threads(memory) and time.monotonic() < deadline:
        time.sleep(0.005)
    assert traced_calls(memory) == 1 and not waiting_threads(memory)


def test_another_handle_reads_the_steps_that_wait(stored, open_memory, location):
    run = stored.before_run("Run the tests", thread="t")
    act(run, "c", "pytest", PASSED)
    run.window()
    assert traced_calls(stored) == (not stored.space.store.backend.commits_quickly)
    reader = open_memory(location)
    assert [(each.status, each.result) for each in reader.traces.latest().tool_calls] == [("success", PASSED)]
    assert not waiting_threads(stored) and not reader.space.store.is_writer


@pytest.mark.parametrize(
    "count_calls",
    [
        lambda memory, trace, path: len(memory.traces.get(trace).tool_calls),
        lambda memory, trace, path: len(memory.traces.similar("Run the tests")[0].tool_calls),
        lambda memory, trace, path: len(memory.traces.share(trace).tool_calls),
        lambda memory, trace, path: len(memory.traces.tool_stats()),
        lambda memory, trace, path: len(memory.to_arrow("tool_calls")),
        lambda memory, trace, path: memory.stats().kinds["tool_log"],
        lambda memory, trace, path: memory.context("Run the tests").text.count("`pytest -q`"),
        lambda memory, trace, path: memory.read(trace).text.count("pytest -q"),
        lambda memory, trace, path: similar_tasks(memory).count("`pytest -q`"),
        lambda memory, trace, path: exported_calls(memory, path),
    ],
)
def test_every_reader_sees_the_steps_that_wait(memory, tmp_path, count_calls):
    with memory.before_run("Run the tests", thread="t") as run:
        act(run, "c", "pytest -q", PASSED)
    assert traced_calls(memory) == 0
    assert count_calls(memory, run.trace_id, tmp_path / "export.jsonl") == 1


def test_a_failure_is_given_a_fix_that_still_waits_in_another_thread(memory):
    earlier = memory.before_run("Run the tests", thread="earlier")
    run = memory.before_run("Check the build", thread="later")
    act(earlier, "a", "pytest", NO_YAML)
    act(earlier, "b", "pip install pyyaml", "done")
    act(earlier, "c", "pytest", PASSED)
    assert traced_calls(memory) == 1
    act(run, "d", "pytest", NO_YAML)
    assert "it worked after `pip install pyyaml`" in run.window()[-1].text


def test_results_are_judged_by_the_writers_rule_and_not_the_readers(open_memory):
    run = open_memory(is_error=lambda text: "REFUSED" in text).before_run("Run the tests", thread="t")
    act(run, "a", "deploy", "REFUSED")
    act(run, "b", "pytest", NO_YAML)
    assert [each.status for each in open_memory().traces.latest().tool_calls] == ["error", "success"]


def test_a_kill_before_the_tracing_loses_nothing(open_memory, folder):
    code = """
        import os
        from retentive.storage import worker
        from support import WordEmbedder, assistant, call, result
        worker.QUIET_SECONDS = 60
        run = Memory(sys.argv[1], user="ada", embedder=WordEmbedder()).before_run("Where is my parcel?", thread="t")
        run.record([assistant(None, call("c", "look_up")), result("c", "At the depot")])
        os._exit(0)
    """
    run_python(code, folder)
    memory = open_memory()
    assert waiting_threads(memory) == 1 and memory.traces.latest().tool_calls[0].result == "At the depot"


def test_closing_traces_what_is_left(open_memory):
    with open_memory() as memory:
        act(memory.before_run("Run the tests", thread="t"), "c", "pytest", PASSED)
    assert traced_calls(open_memory()) == 1


def test_a_read_only_store_gives_no_partial_trace_and_a_whole_export(memory, open_memory, tmp_path, monkeypatch):
    def refuse(*arguments):
        raise StoreError("It is read-only.")

    act(memory.before_run("Run the tests", thread="t"), "c", "pytest", PASSED)
    with monkeypatch.context() as patch:
        patch.setattr(memory.space.store.backend, "commit", refuse)
        with pytest.raises(StoreError, match="read-only"):
            memory.traces.latest()
        assert "Tracing failed: It is read-only" in memory.stats().problems[0]
        memory.export(tmp_path / "export.jsonl")
    assert memory.traces.latest().tool_calls and not memory.stats().problems
    (copy := open_memory(tmp_path / "copy")).import_files(tmp_path / "export.jsonl")
    assert copy.traces.latest() == memory.traces.latest()


def test_an_export_of_all_users_finds_those_with_steps_to_trace(stored, tmp_path):
    stored.bind(user="idle").remember("Prefers tabs")
    act(stored.bind(user="busy").before_run("Run the tests", thread="t"), "c", "pytest", PASSED)
    store = stored.space.store
    waiting = {stored.bind(user="busy").space.owner} if store.backend.commits_quickly else set()
    assert owners_with_untraced(store) == waiting
    stored.export(tmp_path / "all.jsonl", all_users=True)
    assert traced_calls(stored) == 1 and not owners_with_untraced(store)


def test_upkeep_traces_what_is_left(memory):
    act(memory.before_run("Run the tests", thread="t"), "c", "pytest", PASSED)
    memory.maintain()
    assert traced_calls(memory) == 1


def record_live(memory, passed):
    with memory.traces.start("Verify", thread="t") as trace:
        trace.record_tool_call(passed)


@pytest.mark.parametrize(
    "add_a_trace",
    [
        lambda memory, passed: memory.traces.record("Verify", [passed], thread="t"),
        lambda memory, passed: memory.traces.from_messages(
            [user("Verify"), assistant(None, call("c", "bash", command="pytest")), result("c", PASSED)], thread="t"
        ),
        record_live,
    ],
)
def test_another_trace_of_the_thread_comes_after_the_steps_that_wait(memory, add_a_trace):
    with memory.before_run("Run the tests", thread="t") as run:
        act(run, "a", "pytest", NO_YAML)
        act(run, "b", "pip install pyyaml", "done")
    add_a_trace(memory, ToolCall("bash", {"command": "pytest"}, result=PASSED))
    assert "after `pip install pyyaml`" in str(memory.traces.lessons()[0])


def test_an_overlapping_runs_failure_is_not_fixed_by_what_came_before_it(memory):
    older, newer = (memory.before_run(request, thread="t") for request in ("Check the build", "Run the tests"))
    act(newer, "a", "pip install requests", "done")
    act(newer, "b", "pytest", PASSED)
    act(older, "c", "pytest", NO_YAML)
    assert "no fix was seen" in str(memory.traces.lessons()[0])


def test_an_import_that_replaces_the_threads_head_keeps_its_steps(memory, open_memory, tmp_path):
    with memory.before_run("Run the tests", thread="t") as run:
        act(run, "c", "pytest", PASSED)
    (laptop := open_memory(tmp_path / "laptop")).thread("t").add(user("Hello"))
    laptop.export(tmp_path / "export.jsonl")
    memory.import_files(tmp_path / "export.jsonl")
    assert len(memory.traces.get(run.trace_id).tool_calls) == 1


def test_a_step_that_is_revised_before_its_result_has_the_new_thought(memory):
    run = memory.before_run("Run the tests", thread="t")
    for text in ("Let", "Let me run the tests"):
        run.record(Message("assistant", text, id="m", tool_calls=[ToolCall("bash", {"command": "pytest"}, id="c")]))
        assert memory.traces.latest().steps[0].thought == text


def test_what_is_forgotten_while_it_waits_does_not_come_back(memory, folder):
    act(memory.before_run("Run the tests", thread="t"), "c", "echo zanzibar", "done")
    memory.forget(memory.thread("t").history()[1].id)
    memory.traces.list()
    memory.maintain()
    assert remains(folder, "zanzibar") == []


def work_at_random(memory, seed):
    """Returns what the model was shown in some turns of two threads, and the traces that they left."""
    chance, shown = random.Random(seed), []
    runs = {thread: memory.before_run(f"Mend {thread}", thread=thread) for thread in "ab"}
    for number in range(40):
        run, id, move = runs[thread := chance.choice("ab")], f"c{number}", chance.random()
        command, output = chance.choice([("pytest", NO_YAML), ("pytest", PASSED), ("pip install pyyaml", "done")])
        if move < 0.15:
            if chance.random() < 0.7:
                run.finish("Done")
            runs[thread] = memory.before_run(f"Mend {number}", thread=thread)
            continue
        run.record(assistant("Trying", call(id, "bash", command=command)))
        ended = ToolCall("bash", {"command": command}, id=id, result=output, duration=1.5)
        if move < 0.3:
            run.record_tool_call(ended)
        if move < 0.95:
            run.record(result(id, output))
        if 0.3 < move < 0.45:
            run.record_tool_calls([ended])
        shown.append(run.window()[-1].text)
    return shown, {each.task: (each.status, each.steps) for each in memory.traces.list()}


@pytest.mark.parametrize("seed", range(5))
def test_traces_and_advice_are_the_same_as_when_nothing_waits(open_memory, seed):
    at_once = open_memory(user="at once", on_error="raise")
    assert work_at_random(open_memory(), seed) == work_at_random(at_once, seed)
