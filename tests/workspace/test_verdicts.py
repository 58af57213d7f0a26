import json
import random

import pytest

from retentive import ToolCall
from retentive.workspace.steps import WorkStep, looks_like_error
from support import assistant, call, result, user

TRACEBACK = "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\n    go()\nKeyError: 'id'"


def failed(call, text):
    return WorkStep(call, text).failed


def cause(text):
    return WorkStep(RUN, text).cause


RUN = ToolCall("shell", {"command": "./check.sh"})


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("Exit code 1\nnope", "nope"),
        ("<returncode>2</returncode>\n<output>\nnope\n</output>", "nope"),
        ("nope\n\nCommand exited with code 127", "nope"),
        ("Exit code: 1\nWall time: 0.2 seconds\nOutput:\nnope", "nope"),
        ("Chunk ID: 1a\nWall time: 1 seconds\nProcess exited with code 1\nOutput:\nnope", "nope"),
        (json.dumps({"output": "nope", "metadata": {"exit_code": 1}}), "nope"),
        (json.dumps({"stdout": "", "stderr": TRACEBACK, "returncode": 1}), "KeyError: 'id'"),
        ("nope\n[The command completed with exit code 1.]\n[Current working directory: /w]", "nope"),
        ("exitcode: 1 (execution failed)\nCode output: nope", "nope"),
        ("Output: nope\nError: (none)\nExit Code: 1\nSignal: (none)", "nope"),
        (f"starting\nloaded\n{TRACEBACK}\n(Open file: a.py)\nbash-$", "KeyError: 'id'"),
        ("a.py F\nE   assert 1 == 2\n=== 1 failed, 3 passed in 0.1s ===", "assert 1 == 2"),
        ("\x1b[31m=== 1 failed ===\x1b[0m", "1 failed"),
        ("Ran 3 tests\n\nFAILED (errors=1)", "FAILED (errors=1)"),
        ("> tsc\na.ts(3,1): error TS2304: No name 'x'.", "a.ts(3,1): error TS2304: No name 'x'."),
        ("  Compiling a\nerror[E0425]: no `x`\nerror: could not compile `a`", "error[E0425]: no `x`"),
        ("a.c:3:5: error: expected ';'\nmake: *** [a] Error 1", "a.c:3:5: error: expected ';'"),
        ("--- FAIL: TestAdd (0.00s)\nFAIL\nFAIL\tpkg\t0.1s", "--- FAIL: TestAdd (0.00s)"),
        ("Tests:       1 failed, 2 passed, 3 total\nTime: 1 s", "Tests: 1 failed, 2 passed, 3 total"),
        ("a.js:1\nTypeError: x is not a function\n    at go (/a.js:1:1)", "TypeError: x is not a function"),
        ("bash: line 1: tox: command not found", "bash: line 1: tox: command not found"),
        ("ERROR:\nNo replacement was performed", "ERROR: No replacement was performed"),
        ("# 1 SEARCH/REPLACE block failed to match!", "# 1 SEARCH/REPLACE block failed to match!"),
    ],
)
def test_a_failure_is_seen_with_its_cause(text, why):
    assert failed(RUN, text) and looks_like_error(text) and cause(text) == why


@pytest.mark.parametrize(
    "text",
    [
        f"<returncode>0</returncode>\n<output>\n{TRACEBACK}\nExit code 1\n</output>",
        "Error: retrying\nExit code 3\n[Command finished with exit code 0]",
        f"{TRACEBACK}\n=== 4 passed, 1 xfailed in 0.1s ===",
        f"{TRACEBACK}\nRan 3 tests\n\nOK",
        "test result: ok. 3 passed; 0 failed",
        "Found 0 errors. Watching for changes.",
        "",
    ],
)
def test_a_good_ending_outweighs_earlier_noise(text):
    assert not failed(RUN, text)


@pytest.mark.parametrize(
    "reading",
    [
        ToolCall("Read", {"file_path": "ci.log"}),
        ToolCall("bash", {"command": "cd logs && tail -50 ci.log"}),
        ToolCall("bash", {"command": "git diff"}),
        ToolCall("fetch", {"url": "https://example.com"}),
    ],
)
def test_text_that_only_quotes_a_failure_is_not_one(reading):
    assert not failed(reading, f"step one\n{TRACEBACK}\n=== 1 failed ===\nexit(1)\n")
    assert failed(reading, "Error: it does not exist")


def test_a_flag_on_the_message_counts_and_is_not_sent_on(memory):
    messages = [user("Go"), assistant(None, call("a")), result("a", "quota", is_error=True)]
    assert memory.traces.from_messages(messages).tool_calls[0].status == "error"
    memory.thread("t").add(messages)
    assert "is_error" not in memory.thread("t").history()[-1].to_openai()


def test_any_text_has_a_cause_of_one_short_line():
    pieces, chance = (
        [*TRACEBACK.split(" "), "\n", "{", "<output>", "Exit code 1", ":", "E ", "x" * 900],
        random.Random(1),
    )
    for _ in range(300):
        line = cause("".join(chance.choices(pieces, k=chance.randrange(30))))
        assert "\n" not in line and len(line) <= 320
