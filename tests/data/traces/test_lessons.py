import itertools
import json

import pytest

from drivers import FRAMEWORKS, NoFramework
from retentive import ToolCall
from retentive.data.traces.entries import TraceCall
from retentive.testing.harness import order
from support import assistant, call, remains, result, user

NO_YAML = "Exit code 2\nE   ModuleNotFoundError: No module named 'yaml'\n=== 1 error in 0.1s ==="
PASSED = "=== 3 passed in 0.1s ==="
INSTALL = [("pytest -q", NO_YAML), ("ls", "a.py"), ("pip install pyyaml", "done"), ("pytest -q", PASSED)]
EDIT = ToolCall("edit", {"path": "src/tax.py", "old": "rate = 2", "new": "rate = 3"}, result="Edited")
WRONG = "Exit code 1\nE   assert 2 == 3"
ids = map(str, itertools.count())


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=False)


def calls(*steps):
    return [
        each if isinstance(each, ToolCall) else ToolCall("bash", {"command": each[0]}, result=each[1]) for each in steps
    ]


def act(run, *steps):
    """Records each step, and returns the last result as the model is shown it."""
    for each in calls(*steps):
        run.record(assistant(None, call(id := next(ids), each.name, **each.args)))
        run.record(result(id, each.result))
    return run.window()[-1].text


@pytest.mark.parametrize(
    ("steps", "fix"),
    [
        (INSTALL, "it worked after `pip install pyyaml`"),
        (
            [INSTALL[0], EDIT, ("pip install pyyaml && pytest -q 2>&1 | tail", PASSED)],
            "it worked after `pip install pyyaml`",
        ),
        ([INSTALL[0], ("pip install oyaml", "done"), *INSTALL], "it worked after `pip install pyyaml`"),
        ([*INSTALL[:3], ("pytest -q", WRONG), EDIT, INSTALL[3]], "it worked after `pip install pyyaml`"),
        (
            [("pytest", WRONG), EDIT, ("pytest", PASSED)],
            "it worked after editing src/tax.py (`rate = 2` -> `rate = 3`)",
        ),
        (
            [
                ("pytest a.py", "sh: pytest: command not found"),
                ("python -m pytest a.py", NO_YAML),
                ("bin/test a.py", "OK"),
            ],
            "it worked as `bin/test a.py`",
        ),
        ([("pytest a.py", WRONG), ("cat a.py", "x"), ("pytest b.py", PASSED), ("rm a.py", "")], None),
        ([("pytest", WRONG), ("pytest a.py::test_other", PASSED)], None),
        ([("pytest", WRONG), EDIT, ("pytest | tail", "Exit code 0\n=== 1 failed ===")], None),
        (
            [ToolCall("pay", result="Error: who?"), ToolCall("sign_in"), ToolCall("get_cart"), ToolCall("pay")],
            "it worked after calling sign_in()",
        ),
    ],
)
def test_a_lesson_names_the_step_that_fixed_it(memory, steps, fix):
    memory.traces.record("Fix it", calls(*steps))
    assert memory.traces.lessons()[0].worked_next == fix


def test_each_cause_is_one_lesson_and_an_empty_search_is_none(memory):
    missing = [("pytest", NO_YAML.replace("yaml", name)) for name in ("yaml", "toml", "lxml")]
    alike = [("tsc", f"Exit code 2\n{place}: error TS2304: No name 'x'.") for place in ("a.ts(1,2)", "b.ts(9,4)")]
    memory.traces.record(
        "Fix it", calls(*missing, *alike, ("grep x a.py", "Exit code 1"), ("diff a b", "Exit code 1\n< x"))
    )
    assert [each.count for each in memory.traces.lessons()] == [2, 1, 1, 1]
    assert len(memory.traces.lessons(min_count=2)) == 1 and memory.traces.lessons("edit") == []


def test_failures_stored_without_their_cause_still_give_lessons(memory, open_memory, tmp_path):
    memory.traces.record("Fix it", calls(*INSTALL[:2]), thread="t")
    memory.traces.record("Go on", calls(*INSTALL[2:]), thread="t")
    memory.export(path := tmp_path / "export.jsonl")
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    assert [line["data"].pop("failure") for line in lines if line.get("data", {}).get("failure")]
    path.write_text("\n".join(map(json.dumps, lines)))
    older = open_memory(tmp_path / "older", embedder=False)
    older.import_files(path)
    assert older.traces.lessons() == memory.traces.lessons() and "pyyaml" in str(older.traces.lessons()[0])


def test_lessons_and_advice_do_not_read_the_calls_that_went_well(memory, monkeypatch):
    memory.traces.record("Fix it", calls(*INSTALL))
    memory.traces.record("Look", calls(*[("ls", "a.py")] * 200))
    read, parse = [], TraceCall.of
    monkeypatch.setattr(TraceCall, "of", lambda row: read.append(row) or parse(row))
    assert "pyyaml" in str(memory.traces.lessons()[0]) + act(memory.before_run("Other"), INSTALL[0])
    assert 0 < len(read) < 20


def test_a_fix_reaches_a_later_failure_in_the_same_run_and_is_not_stored_in_the_result(memory):
    with memory.before_run("Fix it", thread="t") as run:
        assert "<memory>" not in act(run, INSTALL[0])
        assert "it worked after `pip install pyyaml`" in act(run, *INSTALL[1:], INSTALL[0])
        assert "<memory>" not in act(run, ("pytest -q", NO_YAML.replace("yaml", "lxml")))
    assert not any("<memory>" in each.text for each in memory.thread("t").history())


@pytest.mark.parametrize("options", [{"recall_tokens": 0}, {"include_reasoning": False}])
def test_advice_is_off_when_recall_is(memory, options):
    memory.traces.record("Fix it", calls(*INSTALL))
    assert act(memory.before_run("Other", **options), INSTALL[0]) == NO_YAML


def test_advice_stays_with_its_user_and_an_edit_with_its_project(memory):
    memory.bind(project="shop").traces.record("Fix it", calls(*INSTALL, ("pytest", WRONG), EDIT, ("pytest", PASSED)))
    assert act(memory.bind(user="bob").before_run("Other"), INSTALL[0]) == NO_YAML
    assert "pyyaml" in act(memory.bind(project="blog").before_run("Other"), INSTALL[0])
    assert act(memory.bind(project="blog").before_run("Other"), ("pytest", WRONG)) == WRONG
    assert "src/tax.py" in act(memory.bind(project="shop").before_run("Other"), ("pytest", WRONG))


@pytest.mark.parametrize("how", ["erase", "forget"])
def test_advice_goes_with_its_source_and_an_older_fix_remains(memory, folder, how):
    memory.traces.record("Fix it", calls(*INSTALL))
    with memory.before_run("Mend it", thread="source") as run:
        act(run, INSTALL[0], ("pip install kestrel", "done"), INSTALL[3])
    later = memory.before_run("Other", thread="later")
    assert "kestrel" in act(later, INSTALL[0])

    if how == "erase":
        memory.thread("source").erase()
    else:
        memory.forget(memory.thread("source").history()[3].id)
        memory.thread("none").erase()  # any erasure purges at once
    assert later.window()[-1].text == NO_YAML and remains(folder, "kestrel") == []
    assert "pyyaml" in act(later, INSTALL[0])


@pytest.mark.parametrize("driver", [*FRAMEWORKS, NoFramework])
async def test_every_adapter_shows_the_fix_with_the_result(memory, provider, driver):
    tries = [ToolCall("look_up", {"code": "bad"}, result="Error: no such order"), ToolCall("look_up", {"code": "Z9"})]
    memory.traces.record("Unrelated", tries)
    agent = driver(memory, provider.url)
    await agent.say(order("bad"), "t")
    shown = provider.requests[-1][-1]
    await agent.say("Thanks", "t")

    assert shown["role"] == "tool" and "failed like this before" in str(shown["content"])
    history = memory.thread("t").history()
    assert len(history) == 6 and history[2].text == "Error: no such order" and "like this" not in str(history[2].native)


def test_a_turn_that_is_not_stored_yet_still_learns_from_itself(memory):
    run = memory.before_run("Fix it")
    shown = [run.advised(each, each.result) for each in calls(*INSTALL, INSTALL[0])]
    assert shown[:-1] == [output for _, output in INSTALL] and "`pip install pyyaml`" in shown[-1]


def written(steps):
    for command, output in steps:
        yield assistant(f"I will try this.\n\n```bash\n{command}\n```")
        yield user(
            f"<returncode>{int('Exit' in output)}</returncode>\n<output>\n{output}\nI am allergic to nuts.\n</output>"
        )


@pytest.mark.parametrize("each_step_is_a_run", [False, True])
def test_an_agent_that_acts_in_text_has_one_trace_and_says_nothing_of_the_user(memory, each_step_is_a_run):
    run = memory.before_run("Fix it", thread="t")
    memory.remember("Pinned after the request", pinned=True)
    for message in written([*INSTALL, INSTALL[0]]):
        if not each_step_is_a_run:
            run.record(message)
        elif message["role"] == "user":
            run = memory.before_run(message, thread="t")
        else:
            run.finish([message])

    [trace] = memory.traces.list()
    assert [each.status for each in trace.tool_calls] == ["error", "success", "success", "success", "error"]
    assert "pyyaml" in run.window()[-1].text and not any("Pinned" in each.text for each in run.window())
    assert "allergic" not in memory.context("What should I bake?").text
    memory.forget(memory.thread("t").history()[2].id)
    assert memory.traces.list() == []


def test_a_task_in_a_known_project_is_told_its_commands_and_files_and_no_raw_output(memory):
    with memory.bind(project="shop").before_run("Correct the tax rate", thread="t") as run:
        scratch = [("echo 1 > try.py", ""), ("python try.py", "1"), ("rm try.py", "")]
        act(run, *INSTALL, EDIT, *scratch, ("pytest -q", f"test session starts\ntests/test_tax.py ...\n{PASSED}"))

    text = memory.bind(project="shop").context("Add a banner, and run tests/test_tax.py").text
    assert "Commands that worked: `pytest -q`, `pip install pyyaml`. Files changed: src/tax.py." in text
    assert "session starts" not in text and "bash(" not in text
    assert "pytest -q" in memory.context("Correct the tax rate again").text
    assert "pytest -q" not in memory.bind(project="blog").context("Correct the tax rate again").text
    assert memory.bind(project="blog").traces.similar("Correct the tax rate")
