"""Episodes for commands, edits and readings of files."""

from retentive.context.digest.episodes import Detail, Episode, values_in
from retentive.context.digest.notable_lines import LINE_CHARS, changed_lines, notable_lines, printed_lines
from retentive.storage.ids import derived_id
from retentive.types.text import clip
from retentive.workspace.arguments import replacement_in
from retentive.workspace.calls import only_looks, runs_checks
from retentive.workspace.shell import parse
from retentive.workspace.steps import WorkStep

_COMMAND_CHARS = 200
_WORTH_OF_LOOKING, _WORTH_OF_RUNNING, _WORTH_OF_FAILURE, _WORTH_OF_CHANGING = 4, 10, 14, 8


def workspace_episode(step: WorkStep) -> Episode | None:
    """Builds the episode for a call that runs a command or touches a file. Returns None for any other."""
    call, command, changed, output = step.call, step.command, step.changed, step.output
    if not (subject := parse(command).outline if command else ", ".join(changed or step.read)):
        return None
    failed, looks = step.failed, only_looks(call)
    heading, details = f"{call.name}({_middle_cut(subject)})", list[Detail]()
    if failed and "grep" in subject and not output.lines:
        heading, failed, looks = f"{heading} found nothing", False, True
    elif failed:
        heading, details = f"{heading} FAILED", notable_lines(output)
    elif edit := replacement_in(call):
        heading, details = f"{heading} changed", changed_lines(*edit)
    elif changed and not (command and printed_lines(output)):
        heading += " ok"
    elif looks and not command:
        heading += f" read {output.text.count(chr(10)) + 1} lines"
    else:
        details = notable_lines(output, is_source=looks)
        heading += " printed" if details else " ok"
    worth = _WORTH_OF_CHANGING if changed else _WORTH_OF_LOOKING if looks else _WORTH_OF_RUNNING
    if not looks and (failed or runs_checks(call)):
        worth = _WORTH_OF_FAILURE
    return Episode(heading, details, values_in(heading), worth, key=derived_id(call.name, call.arguments))


def _middle_cut(command: str) -> str:
    """Shortens a command, keeping both the program and its last arguments."""
    line = " ".join(command.split())
    return line if len(line) <= _COMMAND_CHARS else f"{clip(line, LINE_CHARS * 2 // 3)} {line[-_COMMAND_CHARS // 2 :]}"
