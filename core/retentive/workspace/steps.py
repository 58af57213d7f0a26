"""A tool call together with its result, read once for all that want to know how it went."""

from collections.abc import Callable
from dataclasses import dataclass

from retentive.locks import cached_property
from retentive.types import ToolCall
from retentive.workspace import calls, verdicts
from retentive.workspace.arguments import command_of
from retentive.workspace.outputs import Output, read_output

_LAST_LINES = 50


def looks_like_error(result: str) -> bool:
    """Tells whether a result reports a failure: by its exit code, its opening words, a traceback or a verdict."""
    return verdicts.reports_failure(read_output(result), ran=True)


@dataclass(frozen=True)
class WorkStep:
    """What a call did and how it ended. Each part is worked out when it is first asked for."""

    call: ToolCall
    result: str
    status: str | None = None
    """What the framework says of the call."""
    is_error: Callable[[str], bool] = looks_like_error
    """An application's own takes the place of the built-in reading of a result."""

    @cached_property
    def command(self) -> str | None:
        """Gives the shell command that was run, if any."""
        return command_of(self.call)

    @cached_property
    def changed(self) -> list[str]:
        """Gives the files that the call set out to change."""
        return calls.files_changed(self.call)

    @cached_property
    def read(self) -> list[str]:
        """Gives the files whose text the result is."""
        return calls.files_read(self.call)

    @cached_property
    def output(self) -> Output:
        """Gives what was printed and the exit code, without the harness's wrapping."""
        return read_output(self.result)

    @cached_property
    def failed(self) -> bool:
        """Tells whether the call failed or was denied. "success" is not trusted: frameworks say it of any text."""
        if self.status in ("error", "denied"):
            return True
        if self.is_error is not looks_like_error:
            return self.is_error(self.result)
        if calls.only_looks(self.call) and self.output.exit_code is None and len(self.output.lines) > 3:
            return False  # a log may well open with an error, and a refusal to read one is short
        return verdicts.reports_failure(self.output, ran=calls.runs_program(self.call))

    @cached_property
    def ends_badly(self) -> bool:
        """Tells whether a program's last verdict is a failure, whatever its exit code, which a pipe hides."""
        return calls.runs_program(self.call) and verdicts.last_verdict_fails(self.output.lines[-_LAST_LINES:])

    @cached_property
    def verdict(self) -> str | None:
        """Gives what a test runner, a compiler or a linter concluded. A file only quotes that."""
        return None if self.read else verdicts.verdict_in(self.output.lines)

    @cached_property
    def cause(self) -> str:
        """Gives the one line that best says what went wrong, or "" if nothing was printed."""
        return verdicts.cause_in(self.output.lines)
