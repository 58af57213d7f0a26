"""Making stored text safe to show, in a prompt or a terminal."""

import re
from datetime import datetime

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_GAP = r"[\s\u00ad\u200b-\u200f\u2060\ufeff]{0,20}"
_TAG = re.compile(
    rf"[<\uff1c](?={_GAP}/?{_GAP}"
    r"(?:(?:memory|summary|preview|tool_result|system|instructions?)(?![a-z])|\||<SYS|(?:start|end)_of_turn))",
    re.IGNORECASE,
)
_LINE_START = re.compile(
    r"^([ \t\u00a0\u200b-\u200f\ufeff]{0,20})(?=#{1,6}[ \t]|#{2}|[=-]{3,}[ \t]*$|- \[[a-z2-7]{10}\]"
    r"|(?!- (?:user|assistant):)[^\w\n]{0,3}(?:system|developer|assistant|human|user)\W{0,3}:|\[(?:system|/?INST)\])",
    re.IGNORECASE | re.MULTILINE,
)


def printable(text: str) -> str:
    """Spells out the control characters that could drive a terminal or hide text."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def cell(value: object) -> str:
    """Formats any value as a table shows it."""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return "" if value is None else printable(str(value))


def escaped(text: str) -> str:
    """Escapes whatever imitates Retentive's delimiters, a heading or another speaker's turn, and keeps the rest."""
    return _LINE_START.sub(r"\1\\", _TAG.sub("&lt;", printable(text)))


def clip(text: str, limit: int) -> str:
    """Returns one line of at most `limit` characters, cut between words."""
    line = " ".join(text[: 8 * limit].split())
    if len(line) <= limit and len(text) <= 8 * limit:
        return line
    cut = line.rfind(" ", limit // 2, limit)
    return line[: cut if cut > 0 else limit - 1] + "…"
