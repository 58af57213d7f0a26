import pytest

from retentive import Message, ToolCall
from retentive.workspace.calls import files_changed, files_read, runs_checks
from retentive.workspace.text_actions import as_calls


@pytest.mark.parametrize(
    ("arguments", "changed", "read"),
    [
        ({"command": "cat <<'EOF' > src/a.py\nif a > b.c: pass\nEOF"}, ["src/a.py"], []),
        ({"cmd": ["bash", "-lc", "sed -i 's/a/b/' x.cfg 2>/dev/null"]}, ["x.cfg"], []),
        ({"command": "cd /repo && nl -ba src/a.py | sed -n '1,20p'"}, [], ["src/a.py"]),
        ({"input": "*** Begin Patch\n*** Update File: lib/b.rs\n@@"}, ["lib/b.rs"], []),
        ({"command": "view", "path": "/repo/a.py"}, [], ["/repo/a.py"]),
        ({"command": "create", "path": "/repo/a.py", "file_text": "x"}, ["/repo/a.py"], []),
        ({"target_file": "a.go", "code_edit": "x"}, ["a.go"], []),
        ({"order_id": "A1", "text": "hello"}, [], []),
    ],
)
def test_what_a_call_touches(arguments, changed, read):
    call = ToolCall("any", arguments)
    assert (files_changed(call), files_read(call)) == (changed, read)


@pytest.mark.parametrize(
    ("command", "checks"),
    [("python -m pytest -x", True), ("npm run check", True), ("pip install pytest", False), ("cat pytest.ini", False)],
)
def test_which_commands_are_checks(command, checks):
    assert runs_checks(ToolCall("sh", {"command": command})) == checks


@pytest.mark.parametrize(
    ("action", "reply", "is_step"),
    [
        ("Look.\n```bash\nls\n```", "<returncode>0</returncode>\na.py", True),
        ("Look.\n```\nls\n```", "a.py\n(Open file: n/a)\nbash-$", True),
        ("<function=execute_bash>\n<parameter=command>ls</parameter>\n</function>", "OBSERVATION:\na.py", True),
        ("Thought: look\nAction: ls\nAction Input: {}", "Observation: a.py", True),
        ("Try this:\n```bash\nls\n```", "thanks, that worked", False),
        ("Try this:\n```bash\nls\n```", "I get this:\nls: not found\nwhy?", False),
    ],
)
def test_an_action_in_text_is_a_step_only_if_a_harness_answers(action, reply, is_step):
    asked, answered = as_calls([Message("assistant", action), Message("user", reply)])
    assert (bool(asked.tool_calls), answered.role == "tool") == (is_step, is_step)
