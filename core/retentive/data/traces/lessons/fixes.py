"""Working out which step got an agent past a failure."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import PurePosixPath

from retentive.data.traces.entries import Failure, Fix, TraceCall
from retentive.data.traces.lessons.error_patterns import error_pattern
from retentive.types import ToolCall
from retentive.workspace.arguments import name_only_asks, plan_in
from retentive.workspace.calls import files_changed, files_read, only_looks, runs_checks
from retentive.workspace.commands import files_edited, installs, is_incidental, main_part, parts_of, sets_up
from retentive.workspace.shell import Words
from retentive.workspace.steps import WorkStep

REACH = 60
"""How many calls after a failure its fix may come."""
_MOST_STEPS, _SOON = 3, 6
_ALIKE = 0.5
"""The share of their words that two commands must have in common to be tries at one thing."""
_INTERPRETERS = ("python", "python3", "node", "bash", "sh", "ruby")
_PROSE = (".md", ".rst", ".adoc")
_MISSING = re.compile(
    r"no module named|not found|cannot find (?:module|package)|not installed|not recognized|ImportError", re.IGNORECASE
)
_NEVER_STARTED = re.compile(
    r"command not found|: not found|^No module named|not recognized|unrecognized"
    r"|(?:unknown|invalid|no such) (?:option|comm)"
    r"|missing script|no rule to make|permission denied|no such file|can't open file"
    r"|file or directory not found|usage:",
    re.IGNORECASE,
)


def assessed(entry: TraceCall, text: str) -> TraceCall:
    """Returns a call with what its result tells: why it failed, or that its success is in doubt."""
    call, step = entry.call, WorkStep(entry.call, text)
    if call.status == "error":
        fix = entry.failure.fix if entry.failure else None
        # A coding agent's own tools fail by its harness's rules, which say nothing of the project.
        is_the_harness = entry.logged and step.command is None and not call.name.startswith("mcp__")
        pattern = "" if is_the_harness else error_pattern(step)
        return replace(entry, failure=Failure(pattern=pattern, example=step.cause, fix=fix))
    doubtful = call.status == "success" and step.ends_badly
    return replace(entry, failure=None, doubtful=doubtful)


def fixed_by(earlier: Sequence[TraceCall], latest: TraceCall) -> Iterator[TraceCall]:
    """Yields those of the earlier calls whose failure the latest call shows to be over, each with its fix."""
    for at, entry in enumerate(earlier if latest.worked else ()):
        failure = entry.failure
        if failure and failure.pattern and not failure.fix and _retries(entry, latest.call, len(earlier) - at):
            yield replace(entry, failure=replace(failure, fix=_fix([*earlier[at:], latest])))


def with_fixes(calls: Iterable[TraceCall]) -> list[TraceCall]:
    """Returns one conversation's assessed calls, each failure with its fix if it had one."""
    done: dict[str, TraceCall] = {}
    order: list[str] = []
    for entry in calls:
        done |= {each.id: each for each in fixed_by([done[id] for id in order[-REACH:]], entry)}
        done[entry.id] = entry
        order.append(entry.id)
    return list(done.values())


def is_about_setup(pattern: str) -> bool:
    """Tells whether a cause is something missing or wrongly started, and not a fault in the code."""
    return bool(_MISSING.search(pattern) or _NEVER_STARTED.search(pattern))


def _retries(failed: TraceCall, later: ToolCall, distance: int = 0) -> bool:
    """Tells whether a later call tries to do what a failed one did."""
    call = failed.call
    if not (command := main_part(call)):
        return call.name == later.name and _file_names(call) == _file_names(later)
    if command in parts_of(later):
        return True
    other = main_part(later)
    if not other or distance > _SOON or only_looks(call) != only_looks(later):
        return False
    if (is_incidental(command) or is_incidental(other)) and command[0] != other[0]:
        return False
    never_started = bool(failed.failure and _NEVER_STARTED.search(failed.failure.pattern))
    if never_started and runs_checks(call) and runs_checks(later):
        return True
    return _is_variant(command, other, any_target=never_started and not is_incidental(command))


def _is_variant(command: Words, other: Words, *, any_target: bool) -> bool:
    """Tells whether two commands differ only in how they go about it. A test that passes says nothing of another."""
    words, others = (
        {PurePosixPath(word).name.rstrip("0123456789.") or word for word in each} for each in (command, other)
    )
    targets, other_targets = (
        {PurePosixPath(word).name for word in each[1:] if word[0] != "-"} - {""} for each in (command, other)
    )
    if words <= others:  # something was added, which must not narrow the work down
        after = other[other.index(command[-1]) + 1 :] if command[-1] in other else ()
        return any_target or all(word[0] == "-" for word in after)
    alike = len(words & others) >= _ALIKE * max(len(words), len(others))
    return (alike and (any_target or targets == other_targets)) or (any_target and bool(targets & other_targets))


def _file_names(call: ToolCall) -> set[str]:
    return {PurePosixPath(path).name for path in files_changed(call) or files_read(call)}


def _fix(calls: Sequence[TraceCall]) -> Fix:
    """Finds the fix in the calls from a failure to the retry that worked."""
    first = calls[0]
    pattern = first.failure.pattern if first.failure else ""
    if not main_part(first.call):
        changed = _changed(first.call, calls[-1].call)
        steps = [] if changed else [each for each in calls[1:-1] if _may_enable(each, first.call)][-1:]
        return Fix(retry=calls[-1].id, steps=tuple(each.id for each in steps), changed=changed)
    # What came before the cause's last showing did not cure it. What came after the next try cured something else.
    last = max(at for at, each in enumerate(calls) if each.failure and each.failure.pattern == pattern)
    failed, later = calls[last], calls[last + 1 :]
    before = list(takewhile(lambda each: each.doubtful or not _retries(first, each.call), later))
    steps = _remedies(failed, later[: len(before) + 1], pattern) or _remedies(failed, later, pattern)
    retry = later[-1]
    changed = () if main_part(failed.call) in parts_of(retry.call) else _changed(failed.call, retry.call)
    return Fix(retry=retry.id, steps=tuple(each.id for each in steps), changed=changed)


def _remedies(failed: TraceCall, tried: Sequence[TraceCall], pattern: str) -> list[TraceCall]:
    """Picks the calls that changed something. The last call is the retry, which may begin with a remedy of its own."""
    acted = (each for each in tried[:-1] if each.worked and not only_looks(each.call))
    done = [each for each in acted if not _only_rewords(each.call, failed)] + [tried[-1]]
    known = parts_of(failed.call)
    added = {each.id: [part for part in parts_of(each.call) if part not in known] for each in done}
    installed = [each for each in done if any(map(installs, added[each.id]))]
    if installed and _MISSING.search(pattern):
        return installed[-_MOST_STEPS:]
    if _NEVER_STARTED.search(pattern) and main_part(failed.call) not in parts_of(tried[-1].call):
        return []
    # A script that was written to look into the failure changes nothing.
    scripts = {word for parts in added.values() for part in parts if part[0] in _INTERPRETERS for word in part[1:2]}
    probes = scripts - {word for part in known for word in part}
    changes = [
        each
        for each in done
        if any(map(sets_up, added[each.id]))
        or (
            set(files_edited(each.call, failed.call)) - probes
            and plan_in(each.call) is None
            and each.call.args != failed.call.args
        )
    ]
    unknown = [each for each in done[:-1] if not runs_checks(each.call) and _may_enable(each, failed.call)]
    return changes[-_MOST_STEPS:] or unknown[-1:]


def _only_rewords(step: ToolCall, failed: TraceCall) -> bool:
    """Tells whether a step only edits documents that the failure does not name, and so merely came in between."""
    files = [PurePosixPath(path) for path in files_changed(step)]
    named = failed.call.arguments + (failed.failure.example if failed.failure else "")
    is_prose = all(file.suffix.lower() in _PROSE and file.name not in named for file in files)
    return bool(files) and is_prose and not any(map(sets_up, parts_of(step)))


def _may_enable(step: TraceCall, failed: ToolCall) -> bool:
    """Tells whether a step may be why the very same call then worked, as signing in is, or reading a file to edit."""
    call = step.call
    if not step.worked or plan_in(call) is not None:
        return False
    if only_looks(call):
        return not main_part(failed) and bool(_file_names(call) & _file_names(failed))
    return bool(main_part(call)) or (call.name != failed.name and not name_only_asks(call.name))


def _changed(failed: ToolCall, worked: ToolCall) -> tuple[str, ...]:
    return tuple(name for name in failed.args | worked.args if failed.args.get(name) != worked.args.get(name))
