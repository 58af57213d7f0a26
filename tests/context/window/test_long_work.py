"""Windows for an agent that works for hundreds of steps."""

import json
from collections import defaultdict
from statistics import fmean

import pytest

import coding
import shop
from retentive.testing.messages import is_paired, size
from support import assistant, call, result, texts, user

TASK = "Make the exporter stream its rows.\n\n## Details\n" + " ".join(f"requirement{n}" for n in range(150))
SOURCE = "\n".join(f"const value{n} = check({n}) || throw new Error('bad');" for n in range(40))


@pytest.fixture
def thread(open_memory):
    return open_memory(embedder=False).thread("t")


def step(thread, name, output, **arguments):
    thread.add([assistant(None, call("c", name, **arguments)), result("c", output)])


def as_call(thread, command, output):
    step(thread, "sh", output, cmd=command)


def as_text(thread, command, output):
    thread.add([assistant(f"Next.\n```bash\n{command}\n```"), user(f"<returncode>0</returncode>\n{output}")])


def shown(thread, budget):
    window = [message.to_openai() for message in thread.window(budget)]
    assert size(window) <= budget and is_paired(window)
    return coding.readable(window) + "".join(str(each.get("todos")) for m in window for each in coding.arguments(m))


@pytest.mark.parametrize("act", [as_call, as_text])
def test_the_task_stays_whole_and_once_with_later_instructions(thread, act):
    thread.add([user("hi"), assistant("Hello!"), user(TASK)])
    for number in range(60):
        if number in (3, 8):
            thread.add(user("Please continue." if number == 8 else "Never touch the vendor folder."))
        act(thread, f"cat src/file{number}.js", SOURCE.replace("value", f"v{number}_"))
        text = shown(thread, 4000)
        assert text.count(TASK) == text.count("requirement7 ") == 1
        assert number < 3 or text.count("Never touch the vendor folder") == 1
    history = thread.history()
    assert thread.summaries() and thread.sync(thread.window(4000)) == history


@pytest.mark.parametrize("act", [as_call, as_text])
def test_old_output_shrinks_before_any_step_is_dropped(thread, act):
    thread.add(user("Find the slow query"))
    for number in range(12):
        act(thread, f"./report --part {number}", f"{SOURCE}\npart {number} done")
        text = shown(thread, 4000)
    assert not thread.summaries() and text.count("const value20 ") < 7
    assert all(f"--part {number}" in text and f"part {number} done" in text for number in range(12))


def test_the_plan_the_files_and_the_verdict_outlast_many_readings(thread):
    thread.add(user("Fix the parser"))
    todos = [{"content": "Handle empty input", "status": "done"}, {"content": "Update the guide", "status": "pending"}]
    step(thread, "Board", "ok", todos=todos)
    step(thread, "Patch", "ok", file_path="src/parser.py", old_string="return rows", new_string="return rows or []")
    step(thread, "Run", "collected 36 items\n===== 36 passed in 1.2s =====\n</output>", command="cd /a/b && pytest -x")
    for number in range(60):
        step(thread, "View", SOURCE.replace("value", f"v{number}_"), file_path=f"src/file{number}.js")
        text = shown(thread, 4000)
        assert all(part in text for part in ("Update the guide", "src/parser.py", "36 passed"))
    assert "Last checks: pytest -x -> 36 passed" in text and "FAILED" not in text


def test_the_file_being_edited_stays_as_it_now_is(thread):
    thread.add(user("Rename the flag"))
    step(thread, "read", "def run(flag):\n    start(flag)\n    stop()", path="app.py")
    step(thread, "edit", "ok", path="app.py", oldText="start(flag)", newText="begin(flag)")
    for number in range(40):
        as_call(thread, f"./build {number}", SOURCE)
        text = shown(thread, 4000)
    assert thread.summaries() and "def run(flag):\n    begin(flag)\n    stop()" in text


TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in x\n  File "b.py", line 9, in y\nKeyError: 7'


@pytest.mark.parametrize(
    ("arguments", "output", "wanted", "unwanted"),
    [
        ({"path": "a.js", "old": f"{SOURCE}\nlet x = 1", "new": f"{SOURCE}\nlet x = 2"}, "ok", "+ let x = 2", "value3"),
        ({"command": f"cd /{'long/' * 40} && pytest -x"}, "...\n3 passed\n</output>", "(pytest -x) printed", "output>"),
        ({"command": "python a.py"}, f"starting\n{TRACEBACK}", 'File "b.py", line 9', 'File "a.py"'),
        ({"command": "git diff"}, "--- a/x.py\n+++ b/x.py\n@@ -1 +1 @@\n same\n-old\n+new", "diff of x.py", "same"),
        ({"path": "a.js"}, SOURCE, "read 40 lines", "Error"),
    ],
    ids=["edit", "command", "traceback", "diff", "reading"],
)
def test_a_digest_understands_the_step(thread, arguments, output, wanted, unwanted):
    thread.add(user("Go"))
    step(thread, "tool", output, **arguments)
    [line] = [line for line in thread.compact(keep_last=0).text.splitlines() if line.startswith("- tool(")]
    assert wanted in line and unwanted not in line


def test_wide_results_lose_no_value_once_the_thread_is_crowded(thread):
    messages = shop.transcripts(1, first_seed=1000)[0]
    for start, at in coding.steps(messages):
        thread.add(messages[start:at])
        text = shown(thread, 2000)
        for given in coding.arguments(messages[at]):
            assert all(id in text for id in given.get("item_ids", []) + given.get("new_item_ids", []))
    tables = [text for text in texts(thread.window(2000)) if "as tables" in text]
    assert tables and all(json.loads(text.rpartition("\n")[0]) for text in tables)


@pytest.mark.filterwarnings("ignore::retentive.RetentiveWarning")
def test_real_transcripts(open_memory, data):
    memory, found = open_memory(embedder=False), defaultdict(list)
    for number, line in enumerate(coding.read_lines(data / "coding.jsonl")[2::6]):
        messages = line["messages"][1:]
        coding.score(messages, coding.retentive(memory.bind(user=number), messages, 8000), 8000, found)
    assert not any(found["Over budget"] + found["Badly paired"]) and all(found["Task"])
    assert fmean(found["Names"]) >= 0.93 and fmean(found["Prefix kept"]) >= 0.8
