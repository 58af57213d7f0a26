"""Going on with a run from another handle, and repeating its writes."""

import pytest

from retentive import Message, NotFoundError, Run, RunOptions, ToolCall


def test_only_a_run_of_the_same_user_is_resumed(memory):
    begun, recorded = memory.before_run("Hi").trace_id, memory.traces.record("Count").id
    assert memory.resume_run(begun).trace_id == begun
    for handle, id in ((memory.bind(user="bob"), begun), (memory, recorded), (memory, "unknown")):
        with pytest.raises(NotFoundError):
            handle.resume_run(id)


def test_a_retry_recalls_if_the_first_attempt_was_cut_off_before_that(memory):
    memory.remember("I hate rain", pinned=True)
    first, again = (Run(memory.space, "t", RunOptions(recall_tokens=tokens)) for tokens in (0, 500))
    for run in (first, again):
        run.advance([Message("user", "Weather?")], idempotency_key="k")
    assert again.trace_id == first.trace_id and "hate rain" in again.window()[0].text
    assert memory.stats().messages == 1


def test_a_call_that_no_message_asked_for_is_kept_once(memory):
    with memory.before_run("Build it") as run:
        for _ in range(2):
            run.record_tool_call(ToolCall("bash", {"command": "make"}, result="Done", id="c", duration=2))
    assert [(call.name, call.duration) for call in memory.traces.latest().tool_calls] == [("bash", 2)]


def test_a_trace_with_a_shared_ones_id_does_not_grade_it(memory, tmp_path):
    shared = memory.traces.share(memory.traces.record("Count", success=True).id)
    memory.export(tmp_path / "export")
    bob = memory.bind(user="bob")
    bob.import_files(tmp_path / "export")

    assert bob.traces.grade(shared.id, False).success is False
    assert memory.shared.traces.get(shared.id).success is True
