"""The default rule for telling that a tool's ordinary text reports a failure."""

import re

_FAILURE = re.compile(
    r"\s*(?:\[?(?:error|fatal|failed|failure|exception)\]?\s*(?:[:!-]|$)"
    r"|error (?:\d{3}|executing|invoking|calling|while|in|occurred|code)\b|failed to\b|\[error\]"
    r"|traceback \(most recent call last\)|(?-i:[A-Z][\w.]{0,60}(?:Error|Exception)):"
    r"|\{\s*[\"']error[\"']\s*:\s*+(?!null|none|false|0\b|\"\"|''|\[\]|\{\})"
    r"|\{\s*[\"'](?:exit_?code|return_?code)[\"']\s*:\s*-?[1-9]"
    r"|\{\s*[\"'](?:status[\"']\s*:\s*[\"'](?:error|failed)|(?:ok|success)[\"']\s*:\s*false))",
    re.IGNORECASE,
)


def looks_like_error(result: str) -> bool:
    """Tells whether a result starts like "Error: …", a traceback, "KeyError: …" or JSON that opens with an error."""
    return _FAILURE.match(result[:200]) is not None
