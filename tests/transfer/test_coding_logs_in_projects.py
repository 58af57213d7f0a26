"""What importing a coding agent's log makes of its project, its requests, its rejections and its failures."""

import pytest

from coding_logs import Log
from support import texts

REJECTED = "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file edit)."


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "logs", "/srv/shop/.claude/worktrees/tax")


def test_a_log_is_out_of_sight_only_in_other_isolated_projects(log, memory, open_memory, tmp_path):
    memory.import_files(log.asks("Round the totals").runs("make totals").answers("Rounded.").path)
    memory.export(tmp_path / "export")
    (restored := open_memory(tmp_path / "restored")).import_files(tmp_path / "export")

    def seen(handle):
        return [bool(each) for each in (handle.search("totals"), handle.threads(), handle.traces.list())]

    for store in (memory, restored):
        shop, blog = (store.bind(project=name, isolate_projects=True) for name in ("/srv/shop", "/srv/blog"))
        assert seen(store) == seen(shop) == seen(store.bind(project="/srv/blog")) == [True] * 3
        assert seen(blog) == [False] * 3 and store.search("totals", scope="global")


def test_each_request_has_a_trace_and_a_fix_may_come_in_a_later_one(log, memory):
    log.asks("Build it").runs("make", "make: gcc: command not found", fails=True).answers("It fails.")
    log.asks("Mend that").runs("apt install gcc").runs("make").answers("Built.")

    assert memory.import_files(log.path).traces == 2

    traces = [(each.task, each.outcome, len(each.tool_calls)) for each in memory.traces.list()]
    assert traces == [("Mend that", "Built.", 2), ("Build it", "It fails.", 1)]
    assert [lesson.worked_next for lesson in memory.traces.lessons()] == ["it worked after `apt install gcc`"]


@pytest.mark.parametrize(
    "wording",
    [
        " The user provided the following reason for the rejection:  use pnpm",
        " To tell you how to proceed, the user said:\nuse pnpm\n\nNote: The user's next message may help.",
    ],
)
def test_the_reason_for_a_rejection_is_the_users_message_and_the_call_is_no_failure(log, memory, wording):
    log.asks("Add lodash").calls("Bash", {"command": "npm i lodash"}, REJECTED + wording, fails=True)
    memory.import_files(log.calls("Bash", {"command": "git push"}, REJECTED + " STOP.", fails=True).path)

    [trace] = memory.traces.list()
    assert texts(each for each in memory.thread(log.session).history() if each.role == "user") == [
        "Add lodash",
        "use pnpm",
    ]
    assert [call.status for call in trace.tool_calls] == ["denied", "denied"] and memory.traces.lessons() == []


def test_the_harnesss_own_errors_and_coincidences_teach_nothing(log, memory):
    log.asks("Tidy up").calls("Edit", {"file_path": "a.py"}, "File has not been read yet.", fails=True)
    log.calls("Read", {"file_path": "a.py"}, "1\tx = 1").calls("Edit", {"file_path": "a.py"}, "Updated")
    log.runs("gh pr view", "no pull requests found", fails=True).edits("README.md").runs("gh pr view", "Open")
    memory.import_files(log.path)
    assert [(each.command, each.worked_next) for each in memory.traces.lessons()] == [
        ("gh pr view", "the same call worked later")
    ]
