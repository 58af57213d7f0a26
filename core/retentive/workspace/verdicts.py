"""Telling from a tool's result that it failed, and why.

The evidence is weighed in this order: the provider's flag, the harness's exit code, how the result opens, and the last
verdict in a program's output. A file or a search hit may quote any of these, so its text is not read for a verdict.
"""

import re
from collections.abc import Callable

from retentive.types import ToolCall
from retentive.types.text import clip
from retentive.workspace.calls import command_of, only_looks, runs_checks
from retentive.workspace.outputs import Output, read_output

CAUSE_CHARS = 320

_OPENS_WITH_ERROR = re.compile(
    r"\s*(?:\[?(?:error|fatal|failed|failure|exception)\]?\s*(?:[:!-]|$)"
    r"|error (?:\d{3}|executing|invoking|calling|while|in|occurred|code)\b|failed to\b|\[error\]"
    r"|traceback \(most recent call last\)|(?-i:[A-Z][\w.]{0,60}(?:Error|Exception)):"
    r"|\{\s*[\"']error[\"']\s*:\s*+(?!null|none|false|0\b|\"\"|''|\[\]|\{\})"
    r"|\{\s*[\"'](?:exit_?code|return_?code)[\"']\s*:\s*-?[1-9]"
    r"|\{\s*[\"'](?:status[\"']\s*:\s*[\"'](?:error|failed)|(?:ok|success)[\"']\s*:\s*false|is_?error[\"']\s*:\s*true)"
    # What the editors of coding agents say when they refuse.
    r"|<(?:tool_use_)?error>|the tool execution failed|apply_patch(?: verification)? failed"
    r"|your proposed edit has introduced new syntax error|no replacement was performed"
    r"|(?:# )?\d+ search/replace blocks? failed"
    r"|(?:string to replace|file|directory)(?: \S+)? (?:not found|does not exist)"
    r"|could not find (?:the )?(?:exact|old|string|text)|(?:ENOENT|EACCES|EISDIR|EPERM): )",
    re.IGNORECASE,
)
_STOPPED = re.compile(
    r"\[?(?:the )?(?:last )?(?:command|execution|process)\b.{0,200}?\b(?:timed out|aborted|was (?:cancelled|killed))\b",
    re.IGNORECASE,
)
_SHELL_ERROR = re.compile(
    r"(?:[\w./-]+: (?!\d+:)(?:line \d+: )?.*(?:command not found|No such file or directory|Permission denied"
    r"|Is a directory|Not a directory|Directory not empty"
    r"|syntax error|unexpected EOF|No module named|(?:invalid|unrecognized) option"
    r"|unterminated|: not found$)|fatal: |'.+' is not recognized as )"
)
_EXCEPTION = re.compile(
    r"(?:E +|Uncaught |Caused by: |Exception in thread \S+ )?"
    r"(?:(?:\w+\.)*(?:[A-Z]\w*)?(?:Error|Exception)(?: \[\w+\])?(?:: |$)|(?:\w+\.)+(?:error|[A-Z]\w+): )"
)
_DIAGNOSTIC = re.compile(
    r"(?:\S+?(?:\(\d+(?:,\d+)?\)|:\d+(?::\d+)?)(?::| -) (?:fatal )?error\b|error(?:\[E\d+\]| TS\d+):"
    r"|\S+\.go:\d+:\d+: |\[ERROR\] \S+:\[\d+|panic: |thread '.*' (?:\(\d+\) )?panicked at|.*: undefined reference to )"
)
_FAILED_TEST = re.compile(
    r"(?:FAILED|ERROR) \S+(?:::| - )|(?:FAIL|ERROR): \w+ \(|\s*--- FAIL: |\s*(?:not ok \d|[●✕✖] )"
)
_FAILING_VERDICT = re.compile(
    r"[= ]*(?:\d+ \w+, )*[1-9]\d* (?:failed|errors?)(?:, \d+ \w+)*(?: in [\d.]+ ?s.*|[= ]*)$"
    r"|FAILED \((?:failures|errors)|FAIL(?:\s|$)|test result: FAILED|\s*Tests?(?: Suites| Files)?:? +[1-9]\d* failed"
    r"|\s*[1-9]\d* failing$|[#ℹ] fail [1-9]|\d+ (?:examples?|tests?|runs), (?:\d+ assertions, )?[1-9]\d* failures?"
    r"|(?:\[\w+\] )?BUILD FAIL|FAILURES!|Failed! +- |Build FAILED|Found [1-9]\d* errors?(?! \(\d+ fixed, 0 )"
    r"|=* ?tests finished: .*\b[1-9]\d* (?:failed|exceptions)|npm (?:ERR!|error) |g?make(?:\[\d+\])?: \*\*\* "
    r"|error: (?:could not compile|aborting due to)|error Command failed|ERROR: (?:No matching|Could not)"
    r"|Segmentation fault|Traceback \(most recent call last\):|\s+at .*:\d+(?::\d+)?\)?(?: \{)?$|SyntaxError: "
)
_PASSING_VERDICT = re.compile(
    r"[= ]*\d+ passed(?:, \d+ (?!failed|error)\w+)*(?: in [\d.]+ ?s.*|[= ]*)$|OK(?: \(.*\))?$|PASS$"
    r"|ok\s+\S+\s+(?:\d|\()"
    r"|test result: ok|\s*Tests?:? +(?:\d+ skipped, )?\d+ passed|\s*\d+ passing\b"
    r"|[#ℹ] fail 0|(?:\[\w+\] )?BUILD SUCCESS"
    r"|\d+ (?:examples?|tests?|runs), (?:\d+ assertions, )?0 failures|Passed! +- |Build succeeded|Success: no issues"
    r"|All checks passed|Successfully installed |=* ?tests finished: \d+ passed"
)
_ERROR_LINE = re.compile(r"\s*(?:[\w./-]+: )?(?:error|fatal|failed to|e)\b[: ]", re.IGNORECASE)
_NO_TESTS = re.compile(r".*\bno tests (?:ran|found|were found)", re.IGNORECASE)
_LINT = re.compile(r"\S+:\d+:\d+: [A-Z]+\d+\b")
_TROUBLE = re.compile(r"\b(?:errors?|fail\w*|cannot|can't|could not|unable|not found|invalid|denied|refused)\b", re.I)


def looks_like_error(result: str) -> bool:
    """Tells whether a result reports a failure: by its exit code, its opening words, a traceback or a verdict."""
    return _reports_failure(read_output(result), ran=True)


def failed(
    call: ToolCall, result_text: str, status: str | None = None, is_error: Callable[[str], bool] = looks_like_error
) -> bool:
    """Tells whether a call failed or was denied. A status of "success" is not trusted: frameworks say it of any text.

    An application's own `is_error` takes the place of the rules here.
    """
    if status in ("error", "denied"):
        return True
    if is_error is not looks_like_error:
        return is_error(result_text)
    output = read_output(result_text)
    if only_looks(call) and output.exit_code is None and len(output.lines) > 3:
        return False  # a log may well open with an error, and a refusal to read one is short
    return _reports_failure(output, ran=runs_program(call))


def runs_program(call: ToolCall) -> bool:
    """Tells whether a call's result is what a program printed, as opposed to data or the text of files."""
    runs = command_of(call) is not None or isinstance(call.args.get("code"), str) or runs_checks(call)
    return runs and not only_looks(call)


def ends_badly(text: str) -> bool:
    """Tells whether the last verdict in a program's output is a failure, whatever its exit code, which a pipe hides."""
    return _last_verdict_fails(read_output(text).lines)


def cause(text: str) -> str:
    """Returns the one line of a failed call's result that best says what went wrong. It is "" if there is no output."""
    output = read_output(text)
    return clip(_telling_line(output.lines).strip(), CAUSE_CHARS)


def _reports_failure(output: Output, ran: bool) -> bool:
    if output.exit_code is not None:
        return output.exit_code != 0
    lines = output.lines
    if not lines:
        return False
    if ran and _PASSING_VERDICT.match(lines[-1]):
        return False
    if _OPENS_WITH_ERROR.match("\n".join(lines[:3])) or _STOPPED.match(lines[0]) or _STOPPED.match(lines[-1]):
        return True
    return bool(_SHELL_ERROR.match(lines[-1])) or (ran and _last_verdict_fails(lines))


def _last_verdict_fails(lines: list[str]) -> bool:
    for line in reversed(lines):
        if _FAILING_VERDICT.match(line) or _DIAGNOSTIC.match(line):
            return True
        if _PASSING_VERDICT.match(line):
            return False
    return False


def _telling_line(lines: list[str]) -> str:
    if raised := _last_raised(lines):
        return raised
    for pattern, order in (
        (_DIAGNOSTIC, lines),  # later errors of a compiler often follow from its first
        (_EXCEPTION, lines[::-1]),
        (_SHELL_ERROR, lines),
        (_ERROR_LINE, lines),
        (_FAILED_TEST, lines),
        (_LINT, lines),
        (_STOPPED, lines[-1:]),
        (_OPENS_WITH_ERROR, lines[:1]),
        (_NO_TESTS, lines[-1:]),
        (_FAILING_VERDICT, lines[::-1]),
    ):
        if line := next((each for each in order if pattern.match(each)), None):
            return _with_its_detail(line, lines)
    return next((line for line in lines if _TROUBLE.search(line)), lines[0] if lines else "")


def _last_raised(lines: list[str]) -> str | None:
    """Returns the exception that ends the last Python traceback, whatever its class is called."""
    frames = [at for at, line in enumerate(lines) if line.startswith('  File "')]
    after = lines[frames[-1] :] if frames else []
    return next((line for line in after if re.match(r"[A-Za-z_][\w.]*(?::|$)", line)), None)


def _with_its_detail(line: str, lines: list[str]) -> str:
    """Drops pytest's margins, and adds the next line to one that only announces the error."""
    following = lines[lines.index(line) + 1 :][:1] if line.endswith(":") else []
    return " ".join((re.sub(r"^E +", "", line).strip("= "), *following))
