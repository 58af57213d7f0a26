"""Telling from a tool's output that it failed, what a test runner or a compiler concluded, and why.

The evidence is weighed in this order: the provider's flag, the harness's exit code, how the result opens, and the last
verdict in a program's output. A file or a search hit may quote any of these, so its text is not read for a verdict.
"""

import re

from retentive.types.text import clip
from retentive.workspace.outputs import Output, without_colours

_CAUSE_CHARS, _VERDICT_CHARS, _VERDICT_LINES, _MOST_FAILING = 320, 160, 12, 4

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
    r"(?: {0,4}\S+?(?:\(\d+(?:,\d+)?\)|:\d+(?::\d+)?)(?::| -) (?:fatal )?error\b|error(?:\[[\w-]+\]| TS\d+):"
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
    r"|✖ \d+ problems? \([1-9]|(?:\[\w+\] )?Tests run: \d+, Failures: (?:[1-9]|0, Errors: [1-9])"
)
_CRASH = re.compile(
    r"Segmentation fault|Traceback \(most recent call last\):|\s+at .*:\d+(?::\d+)?\)?(?: \{)?$|SyntaxError: "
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
_TALLY = re.compile(
    r"\b\d+ (?:tests? |examples?, \d+ )?(?:passed|failed|passing|failing|failures?|errors?|problems?)\b"
    r"|^Ran \d+ tests?|^Tests?(?: run)?:|^[#ℹ] pass \d|no tests ran"
)
"""A count that belongs with a verdict, and does not say by itself how the run went."""
_TROUBLE = re.compile(
    r"\b(?:errors?|fail(?:s|ed|ures?|ing)?|fatal|panic|cannot|can't|could not|unable|not found|invalid|denied"
    r"|refused)\b|\w(?:Error|Exception)\b|^E  ",
    re.IGNORECASE,
)


def reports_failure(output: Output, *, ran: bool) -> bool:
    """Tells whether an output says that its call failed. Only a program that `ran` gives a verdict."""
    if output.exit_code is not None:
        return output.exit_code != 0
    lines = output.lines
    if not lines or (ran and _PASSING_VERDICT.match(lines[-1])):
        return False
    if _OPENS_WITH_ERROR.match(output.opening) or _STOPPED.match(lines[0]) or _STOPPED.match(lines[-1]):
        return True
    return bool(_SHELL_ERROR.match(lines[-1])) or (ran and last_verdict_fails(lines))


def last_verdict_fails(lines: list[str]) -> bool:
    """Tells whether a failing verdict, a crash or a compiler's error comes after every passing verdict."""
    for line in reversed(lines):
        if _FAILING_VERDICT.match(line) or _CRASH.match(line) or _DIAGNOSTIC.match(line):
            return True
        if _PASSING_VERDICT.match(line):
            return False
    return False


def verdict_in(lines: list[str]) -> str | None:
    """Returns the last verdicts near the end of an output, or None."""
    return "; ".join([_bare(line) for line in lines[-_VERDICT_LINES:] if is_verdict(line)][-2:]) or None


def failing_in(lines: list[str]) -> list[str]:
    """Returns the first lines that name a failing test or a compiler's error."""
    found = (line for line in lines if (_FAILED_TEST.match(line) or _DIAGNOSTIC.match(line)) and not is_verdict(line))
    return list(dict.fromkeys(map(_bare, found)))[:_MOST_FAILING]


def cause_in(lines: list[str]) -> str:
    """Returns the one line of a failed call's output that best says what went wrong."""
    return clip(_telling_line(lines).strip(), _CAUSE_CHARS)


def is_verdict(line: str) -> bool:
    """Tells whether a line sums up a run of tests, a build or a check."""
    return bool(_FAILING_VERDICT.match(line) or _PASSING_VERDICT.match(line) or _TALLY.search(line.strip()))


def tells_of_trouble(line: str) -> bool:
    """Tells whether a line mentions an error of any kind."""
    return _TROUBLE.search(without_colours(line)) is not None


def _bare(line: str) -> str:
    return clip(line.strip("=_ \t"), _VERDICT_CHARS)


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
        (_CRASH, lines[::-1]),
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
