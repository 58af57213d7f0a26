"""Where a session's work stands, and the commands that work in a project."""

from dataclasses import dataclass
from itertools import islice

from retentive.context.recall.request import read_request
from retentive.data.space import Space, thread_key
from retentive.data.threads.entries import Node, ThreadHead, is_sub_thread
from retentive.data.threads.tree import MessageTree
from retentive.data.traces.entries import TraceCall, calls_in
from retentive.data.traces.files_and_commands import changed_files, working_commands
from retentive.data.traces.lessons.descriptions import quoted
from retentive.data.traces.recording.untraced import read_traces
from retentive.storage.labels import Label
from retentive.transfer.readers.base import is_request
from retentive.types import ToolCall
from retentive.types.plain import as_text
from retentive.workspace.calls import runs_checks, runs_tests
from retentive.workspace.commands import builds, main_part
from retentive.workspace.steps import WorkStep

_REQUESTS_BACK, _CALLS_BACK, _READ_CHARS = 6, 600, 400
_CURT_CHARS, _CURT_WORDS = 15, 3


@dataclass(frozen=True, slots=True)
class SessionEnd:
    """The end of one session."""

    task: Node
    """The latest request that says what is wanted, unlike "go on" or "thanks"."""
    follow_up: Node | None
    """A later request that the agent acted on, such as "commit this"."""
    answer: Node | None
    """What the agent said at the end of that work, if it got there."""


def last_session(space: Space) -> str | None:
    """Returns the project's thread that was last spoken in, other than the current one."""
    with space.read() as partition:
        heads = (
            head for head in map(ThreadHead.of, partition.of_type(ThreadHead.TYPE)) if head.project == space.project
        )
        threads = {head.tip: head.thread for head in heads if head.thread != space.thread}
        tips = partition.get_many([tip for tip, thread in threads.items() if not is_sub_thread(thread)])
    return threads[max(tips, key=lambda row: row.at).id] if tips else None


def work_in(space: Space, thread: str) -> SessionEnd | None:
    """Returns where a thread's work stands, or None if nothing has been asked in it."""
    with space.read() as partition:
        tree = MessageTree.of(partition, thread)
        spoken = (node for node in map(tree.source, reversed(tree.branch)) if type(node) is Node)
        requests = list(islice((node for node in spoken if is_request(node.message)), _REQUESTS_BACK))
    if not requests:
        return None
    # This embeds, and so must not hold the partition.
    task = next((node for node in requests if _sets_a_task(space, node)), requests[0])
    with space.read() as partition:
        latest, answer = _last_turn_of_work(MessageTree.of(partition, thread), task)
    return SessionEnd(task, None if latest.id == task.id else latest, answer)


def changes_and_verdict(space: Space, thread: str) -> tuple[list[str], str | None]:
    """Returns the files that a thread changed, and how its last tests went, or else its last linter or type checker."""
    with read_traces(space) as partition:
        calls = calls_in(partition.in_thread(thread_key(thread)))
        ended = (entry for entry in reversed(calls) if entry.call.status in ("success", "error"))
        checks = [entry for entry in ended if runs_checks(entry.call)]
        check = next((entry for entry in checks if runs_tests(entry.call)), checks[0] if checks else None)
        return changed_files(calls), _verdict(check, as_text(check.resolved(partition).result)) if check else None


def commands_that_work(space: Space) -> list[str]:
    """Lists the routine commands that lately worked in the project, checks first."""
    with read_traces(space) as partition:
        rows = partition.latest(TraceCall.TYPE, _CALLS_BACK, Label.project(space.project))
    commands = list(filter(_is_routine, working_commands(calls_in(rows), plainest=True)))
    # Of `pytest` and `uv run pytest`, the longer works wherever the shorter does.
    return [command for command in commands if not any(other.endswith(f" {command}") for other in commands)]


def _is_routine(command: str) -> bool:
    """Tells whether a command only checks, builds or installs. One that deploys or deletes must not be suggested."""
    call = ToolCall("shell", {"command": command})
    return runs_checks(call) or builds(main_part(call))


def _sets_a_task(space: Space, request: Node) -> bool:
    text = request.message.text[:_READ_CHARS]
    is_curt = len(text) < _CURT_CHARS and len(text.split()) < _CURT_WORDS
    return not is_curt and read_request(space, text, in_parts=False)[0].chance("pleasantry", "followup") < 0.5


def _last_turn_of_work(tree: MessageTree, task: Node) -> tuple[Node, Node | None]:
    """Returns the request and the answer of the last turn in which the agent used a tool, or else of the task's own."""
    answer, worked = None, False
    for node in tree.ancestors(tree.branch[-1]) if tree.branch else ():
        if node.id == task.id or (worked and is_request(node.message)):
            return node, answer
        if is_request(node.message):
            answer = None
        elif node.message.tool_calls or node.message.role == "tool":
            worked = True
        elif node.message.role == "assistant" and type(node) is Node and not (worked or answer):
            answer = node
    return task, None


def _verdict(check: TraceCall, result: str) -> str:
    told = WorkStep(check.call, result).verdict
    return f"{quoted(main_part(check.call))} {'passed' if check.worked else 'failed'}" + (f": {told}" if told else "")
