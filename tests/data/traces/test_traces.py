import subprocess

import pytest
from langchain.agents import create_agent

from retentive import AsyncMemory, NotFoundError, ToolCall
from retentive_integrations.langgraph import RetentiveMiddleware
from scripted_langchain import Scripted, calling, on
from support import assistant, call, python_command, result, user


def test_a_recorded_trace_comes_back_ungraded_until_it_is_graded(memory):
    calls = [ToolCall("search", {"q": "Oslo"}, result=["a"], duration=0.2), ToolCall("book", result="Error: full")]
    trace = memory.traces.record("Book a hotel", calls, outcome="No room", thread="t")

    assert (trace.success, [each.status for each in trace.tool_calls]) == (None, ["success", "error"])
    assert memory.traces.grade(trace.id, success=False).success is False
    assert memory.traces.latest(thread="t").id == trace.id
    with pytest.raises(NotFoundError):
        memory.bind(user="bob").traces.grade(trace.id, success=True)


def test_a_transcript_becomes_steps_even_when_call_ids_repeat(memory):
    messages = [
        user("Refund my order"),
        assistant("Looking.", call("x", "find", id="A1")),
        result("x", "Error: no such order"),
        assistant(None, call("x", "find", id="A2")),
        result("x", "found"),
        assistant("Refunded."),
    ]
    trace = memory.traces.from_messages(messages, success=True)
    assert (trace.task, trace.outcome, trace.steps[0].thought) == ("Refund my order", "Refunded.", "Looking.")
    assert [(each.args["id"], each.status) for each in trace.tool_calls] == [("A1", "error"), ("A2", "success")]


def test_an_exception_marks_a_live_trace_failed_and_is_raised_again(memory):
    with pytest.raises(KeyError), memory.traces.start("Deploy") as trace:
        trace.start_step("Check first", "status")
        trace.record_tool_call("status", {"env": "prod"}, "green", duration=0.1)
        trace.add_observation("All green")
        raise KeyError("token")
    stored = memory.traces.get(trace.id)
    assert (stored.status, stored.success, stored.steps[0].observation) == ("failed", False, "All green")
    assert stored.tool_calls[0].result == "green"


async def test_a_live_trace_works_with_async_with(memory):
    async with memory.traces.start("One") as first:
        first.record_tool_call("a")
    async with AsyncMemory(memory).traces.start("Two") as second:
        await second.record_tool_call("b")
    assert [(each.status, each.success, each.tool_calls[0].name) for each in memory.traces.list()] == [
        ("completed", None, "b"),
        ("completed", None, "a"),
    ]


def test_a_killed_process_leaves_the_steps_so_far(open_memory, folder):
    code = """
        import os
        with Memory(sys.argv[1], user="ada", embedder=False).traces.start("Migrate") as trace:
            trace.record_tool_call("dump", result="done")
            os.kill(os.getpid(), 9)
    """
    assert subprocess.run(python_command(code, folder)).returncode == -9
    trace = open_memory(embedder=False).traces.latest()
    assert (trace.status, [each.name for each in trace.tool_calls]) == ("running", ["dump"])


def test_the_rule_for_failures_can_be_replaced(open_memory):
    memory = open_memory(is_error=lambda text: text.startswith("NOPE"))
    trace = memory.traces.record("x", [ToolCall("a", result="NOPE"), ToolCall("a", result="Error: a word here")])
    assert [each.status for each in trace.tool_calls] == ["error", "success"]


def test_similar_finds_like_tasks_and_filters_on_success(real):
    good = real.traces.record("Cancel my flight to Rome", success=True)
    bad = real.traces.record("Cancel a booked flight", success=False)
    real.traces.record("Bake sourdough bread", success=True)
    assert {each.id for each in real.traces.similar("call off my plane trip", k=2)} == {good.id, bad.id}
    assert real.traces.similar("call off my plane trip", k=1, success=False)[0].id == bad.id


def test_traces_cross_between_users_only_when_shared(memory):
    trace, bob = memory.traces.record("Reset the router", success=True), memory.bind(user="bob")
    assert bob.traces.similar("Reset the router") == []
    memory.traces.share(trace.id)
    memory.traces.grade(trace.id, success=False)
    assert [(each.id, each.success) for each in bob.traces.similar("Reset the router")] == [(trace.id, False)]


def test_tool_stats_count_only_calls_that_ran(memory):
    timed = [ToolCall("a", status="error" if n == 1 else "success", duration=n) for n in range(1, 21)]
    memory.traces.record("x", [*timed, ToolCall("a", status="denied"), ToolCall("a", status="pending")])
    stats = memory.traces.tool_stats()["a"]
    assert (stats.calls, stats.failures, stats.success_rate) == (20, 1, 0.95)
    assert (stats.mean_duration, stats.p95_duration) == (10.5, 19)


def test_a_lesson_masks_values_and_says_what_worked_next(memory):
    for order in ("AB12CD", "ZZ99XY"):
        failed = ToolCall("pay", {"order": order, "card": "gift_1"}, result=f"Error: balance too low for {order}")
        memory.traces.record("Pay", [failed, ToolCall("pay", {"order": order, "card": "visa_2"}, result="paid")])
    [lesson] = memory.traces.lessons()
    assert (lesson.tool, lesson.count, lesson.changed) == ("pay", 2, ("card",))
    assert "balance too low" in lesson.pattern and "AB12CD" not in lesson.pattern and "card" in lesson.worked_next


def test_imported_transcripts_give_exact_stats_and_few_lessons(open_memory, data, airline):
    memory = open_memory(embedder=False)
    memory.import_files(data / "airline.jsonl")
    stats = memory.traces.tool_stats().values()
    assert (sum(each.calls for each in stats), sum(each.failures for each in stats)) == (621, 63)
    assert len(memory.traces.lessons()) <= 12
    assert {each.thread: each.success for each in memory.traces.list()} == {
        line["thread"]: line["success"] for line in airline
    }


def search_films(genre: str) -> str:
    """Search the film catalogue."""
    return "Primer; Looper"


@pytest.mark.parametrize("include_reasoning", [True, False])
def test_a_like_request_is_shown_the_ungraded_approach(real, include_reasoning):
    model = Scripted(script=[calling("search_films", genre="sci-fi"), "Try Primer."])
    middleware = RetentiveMiddleware(real, include_reasoning=include_reasoning)
    agent = create_agent(model, [search_films], middleware=[middleware])
    agent.invoke({"messages": ["find sci-fi films about time travel"]}, on("one"))
    agent.invoke({"messages": ["find action films with good ratings"]}, on("two"))
    assert ("completed but not graded, with: search_films(genre)" in model.seen()) is include_reasoning


def test_runs_with_nothing_to_teach_do_not_crowd_out_one_that_has(memory):
    memory.traces.record("find films about time travel", [ToolCall("search", {"q": "x"}, result="Primer")])
    for _ in range(10):
        memory.after_run(memory.before_run("find films about travel"), "No idea.")
    assert "search(q)" in memory.context("find films about travel").text
