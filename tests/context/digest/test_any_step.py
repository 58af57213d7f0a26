"""Whatever a tool is given and prints, and whatever goes wrong in summarising it, a run gets its window."""

import json
import random

import pytest

from retentive import Message, ToolCall
from retentive.context.digest import Digest
from retentive.context.digest.results import call_episode
from retentive.context.digest.work import Work
from retentive.context.window import fitting, view
from retentive.testing.messages import is_paired, size
from retentive.workspace.steps import WorkStep
from support import assistant, call, result, texts, user

NAMES = ["bash", "write_files", "edit", "str_replace_editor", "apply_patch", "update_plan", "read_file", "http_request"]
KEYS = [
    "command",
    "cmd",
    "path",
    "file_path",
    "files",
    "edits",
    "content",
    "old_str",
    "new_str",
    "input",
    "todos",
    "plan",
    "status",
    "code",
    "body",
    "data",
]
PIECES = [
    *("", " ", "\n", "\r", "\0", "'", '"', "`", "$(", ")", "{", "}", "[", "|", "&&", ";", ">", "\\", "{𝔘", "é"),
    *("a.py", "src/b.rs", "cat <<EOF", "EOF", "pytest -x", "sed -i", "cd /x &&", "sudo", "-c", "-lc", "view", "X=1"),
    *("+++ b/a.py", "*** Update File: ", "\x1b[31mFAILED\x1b[0m", "1 failed", "Error:", "Exit code 1", "<output>"),
    *('  File "a.py", line 1', '{"exit_code": 1}', "- [ ] x", "word " * 150),
]


def any_text(chance):
    return chance.choice(["", " "]).join(chance.choices(PIECES, k=chance.randrange(8)))


def any_json(chance, depth=0):
    kind = chance.randrange(7 if depth < 3 else 4)
    if kind < 4:
        return any_text(chance) if kind else chance.choice([None, True, 0, -1.5, 10**30])
    if kind == 4:
        return [any_json(chance, depth + 1) for _ in range(chance.randrange(4))]
    return any_object(chance, depth + 1)


def any_object(chance, depth=0):
    return {key: any_json(chance, depth) for key in chance.sample(KEYS, chance.randrange(4))}


def any_step(chance, number):
    calls = [
        call(f"c{number}-{each}", chance.choice(NAMES), **any_object(chance)) for each in range(chance.randint(1, 2))
    ]
    outputs = [any_text(chance) if chance.random() < 0.7 else json.dumps(any_json(chance)) for _ in calls]
    return [assistant(None, *calls), *(result(each["id"], output) for each, output in zip(calls, outputs, strict=True))]


def require_valid(window, budget, request):
    sent = [message.to_openai() for message in window]
    assert size(sent) <= budget and is_paired(sent) and sent[0]["role"] == "user" and request in texts(window)


@pytest.mark.parametrize("seed", range(8))
def test_any_arguments_and_any_output_give_a_valid_window_with_no_fault(open_memory, seed):
    chance, memory = random.Random(seed), open_memory(embedder=False, on_error="raise")
    budget = chance.choice([200, 600, 2000])
    run = memory.before_run("Fix the build", thread="t", max_tokens=budget)
    for number in range(40):
        run.record(any_step(chance, number))
        if number % 4 == 3:
            require_valid(run.window(), budget, "Fix the build")
    assert memory.thread("t").summaries() and not memory.space.store.faults


@pytest.mark.parametrize(
    ("where", "name"), [(Digest, "absorb"), (Work, "see"), (view, "preview"), (fitting, "plan_shrinking")]
)
@pytest.mark.parametrize("budget", [100, 700])
def test_a_fault_in_summarising_costs_only_the_oldest_messages(open_memory, monkeypatch, where, name, budget):
    chance, memory = random.Random(budget), open_memory(embedder=False)
    monkeypatch.setattr(where, name, lambda *arguments: max([]))
    memory.thread("t").add([user("Hello " * 900), assistant("Hi")])
    run = memory.before_run("Fix the build", thread="t", max_tokens=budget)
    for number in range(12):
        run.record(step := any_step(chance, number))
        require_valid(window := run.window(), budget, "Fix the build")
        assert budget == 100 or window[-1].tool_call_id == step[-1]["tool_call_id"]
    require_valid(memory.thread("t").window(budget), budget, "Fix the build")
    assert "Summarising failed" in memory.stats().health
    with pytest.raises(ValueError, match="empty"):
        memory.before_run("Hello " * 900, thread="t", max_tokens=budget, on_error="raise").window()


def test_several_files_that_one_call_writes_are_all_known():
    work, files = Work(), [{"path": "a.py", "content": "x = 1"}, {"path": "b.py", "content": "y = 2"}]
    work.see(WorkStep(ToolCall("write_files", {"files": files}), "ok"))
    assert [(each.path, each.text) for each in work.readings] == [("a.py", "x = 1"), ("b.py", "y = 2")]


@pytest.mark.parametrize(
    ("acting", "asking"),
    [
        ("checkout", "check_stock"),
        ("create_category", "cat"),
        ("delete_listing", "listOrders"),
        ("check_out", "web_search"),
        ("find_and_replace", "mcp__shop__get_book"),
        ("mark_read", "db.query"),
    ],
)
def test_a_call_that_may_have_changed_something_is_worth_more_than_a_look(acting, asking):
    worths = [call_episode(WorkStep(ToolCall(name, {"id": 7}), "done")).worth for name in (acting, asking)]
    assert worths == [30, 6]


def test_the_newest_instruction_outlasts_a_full_list_of_rules():
    work = Work()
    for text in (*(f"Always keep rule number {number}" for number in range(30)), "Rename the billing module"):
        work.hear(Message("user", text, id=text))
    assert len(work.instructions) == 30 and work.instructions[-1][1] == "Rename the billing module"


@pytest.mark.parametrize(
    ("command", "output", "verdict"),
    [
        (
            "pytest",
            "\x1b[31m==== \x1b[1m1 failed\x1b[0m, \x1b[32m2 passed\x1b[0m in 0.1s ====\x1b[0m",
            "1 failed, 2 passed in 0.1s",
        ),
        ("make", "cc a.c\nmake: *** [all] Error 2", "make: *** [all] Error 2"),
        ("./ci", '{"stdout": "npm ERR! Test failed", "exit_code": 1}', "npm ERR! Test failed"),
    ],
)
def test_a_digest_has_the_verdict_that_a_trace_sees(command, output, verdict):
    work, step = Work(), WorkStep(ToolCall("bash", {"command": command}), output)
    work.see(step)
    assert step.failed and work.checks == f"{command} -> FAILED: {verdict}"
