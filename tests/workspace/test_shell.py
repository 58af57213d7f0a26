import pytest

from retentive import ToolCall
from retentive.workspace.calls import files_changed, files_read, only_looks, runs_checks
from retentive.workspace.commands import parts_of
from retentive.workspace.shell import parse


def bash(line):
    return ToolCall("bash", {"command": line})


@pytest.mark.parametrize(
    ("line", "parts"),
    [
        ("X=1 pytest -x 2>&1 | tail -5; echo 'a; b'", [("X=1", "pytest", "-x"), ("echo", "'a; b'")]),
        ("for f in *.py; do ruff check $f; done", [("ruff", "check", "$f")]),
        ("(cd web && npm \\\n test) # then; look", [("cd", "web"), ("npm", "test")]),
        (
            'git commit -m "$(cat <<EOF\nrm a.py; x\nEOF\n)"',
            [("git", "commit", "-m", '"$(cat <<EOF\nrm a.py; x\nEOF\n)"')],
        ),
        ("python -u <<'PY'\nprint('é'); x\nPY\nmake all", [("python", "-u", "<<…"), ("make", "all")]),
        ("export A=é && make", [("export", "A=é"), ("make",)]),
    ],
)
def test_a_command_line_is_split_as_a_shell_would(line, parts):
    assert list(parts_of(bash(line))) == parts


def test_an_outline_leaves_out_what_a_command_is_fed():
    assert parse("cat <<'EOF' > a.py\nlong\ntext\nEOF\npytest").outline == "cat <<… > a.py\npytest"


@pytest.mark.parametrize(
    ("call", "changed"),
    [
        (bash("echo 'a > b.txt' >> \"my notes.md\" 2>/dev/null"), ["my notes.md"]),
        (bash("if [[ a > b.txt ]]; then sudo rm c.py; fi"), ["c.py"]),
        (bash("sed -i 's/a.b/c/g' x.cfg && cp x.cfg Makefile"), ["x.cfg", "Makefile"]),
        (ToolCall("write_file", {"path": "LICENSE", "content": "x"}), ["LICENSE"]),
        (ToolCall("MultiEdit", {"file_path": "a.py", "edits": [{"old_string": "a", "new_string": "b"}]}), ["a.py"]),
        (ToolCall("http_request", {"path": "/v1/orders", "body": "{}"}), []),
        (ToolCall("shop", {"method": "POST", "path": "/v1/orders.json", "data": "{}"}), []),
        (ToolCall("create_page", {"path": "/about", "content": "Hello"}), []),
    ],
)
def test_which_files_a_call_changes(call, changed):
    assert files_changed(call) == changed and not files_read(call)


@pytest.mark.parametrize("line", ["git commit -m 'run pytest'", "./notify 'npm test is green'", "grep -c pytest a.log"])
def test_a_command_that_only_mentions_checks_runs_none(line):
    assert not runs_checks(bash(line))


def test_a_loop_of_readers_only_looks():
    assert only_looks(bash("for f in a b; do head -3 $f; done"))
