"""Agents that act in text: a command in a fence or a tag, whose output comes back as a user's message."""

import re
from collections.abc import Sequence
from dataclasses import replace

from retentive.types.message import Message
from retentive.types.trace import ToolCall

_SHELLS = {"", "bash", "sh", "shell", "zsh", "console", "cmd", "powershell", "execute_bash", "execute_command"}
_FENCED = re.compile(r"^```(?P<name>\w*)[ \t]*\n(?P<body>.*?)\n```[ \t]*$", re.DOTALL | re.MULTILINE)
_TAGGED = re.compile(
    r"<(?P<function>function=)?(?P<name>[a-z][\w-]{2,40})>(?P<body>.*)</(?:function|(?P=name))>\s*$", re.DOTALL
)
_PARAMETER = re.compile(r"<(?:parameter=(\w+)>(.*?)</parameter|(\w+)>(.*?)</\3)>", re.DOTALL)
_REACT = re.compile(r"^Action: *(?P<name>\S+)\s*\nAction Input: *(?P<body>.*)", re.DOTALL | re.MULTILINE)
_HARNESS = re.compile(
    r"\s*(?:<(?:return_?code|exit_?code|output|stdout|stderr|observation|result|warning|tool_\w+|function_\w+)\b"
    r"|(?:observation|(?:execution |tool |command )(?:result|output)s?|output|result)(?: of \S+)?:"
    r"|(?:exit ?(?:code|status)|return ?code)\b|\[File: |\[\w+(?: for [^\]\n]+)?\] Result)",
    re.IGNORECASE,
)
_PROMPT = re.compile(r"(?:bash-\$|\((?:Open file|Current directory): [^\n]*\))\s*$")
_SPEAKS = re.compile(r"\?|\b(?:i|me|my|we|you|please|pls|thanks?|ok|okay|now|next|also|but|why|worked|works)\b", re.I)
_READ_CHARS = 200_000


def written_call(message: Message) -> ToolCall | None:
    """Returns the action that an assistant's text holds, if it may hold one. Only the next message can tell."""
    if message.role != "assistant" or message.tool_calls or len(message.text) > _READ_CHARS:
        return None
    text = message.text
    if fences := list(_FENCED.finditer(text)):
        fence = next((each for each in reversed(fences) if each["name"] and each["name"] in _SHELLS), fences[-1])
        shell = fence["name"] in _SHELLS or "bash" in fence["name"]
        return (
            ToolCall("bash", {"command": fence["body"]}) if shell else ToolCall(fence["name"], {"code": fence["body"]})
        )
    if text.rstrip().endswith(">") and (tag := _last_tag(text)):
        given = {
            one or other: (first or second).strip() for one, first, other, second in _PARAMETER.findall(tag["body"])
        }
        return ToolCall(tag["name"], given or {"command": tag["body"].strip()})
    react = _REACT.search(text)
    return react and ToolCall.parse(react["name"], react["body"].strip(), None)


def is_observation(before: Message, message: Message) -> bool:
    """Tells whether a user's message is only what a harness returned for the action in the message before it."""
    if message.role != "user" or before.role != "assistant" or message.media:
        return False
    text = message.text
    marked = _HARNESS.match(text[:200]) or _PROMPT.search(text[-300:])
    # With no mark, it must follow a reply that ends in its action, and have the look of output and not of talk.
    bare = before.text.rstrip().endswith("```") and text.count("\n") >= 2 and not _is_talk(text)
    return bool(marked or bare) and written_call(before) is not None


def as_calls(messages: Sequence[Message]) -> list[Message]:
    """Rewrites actions in text, and their observations, as tool calls and results. Every message keeps its index."""
    rewritten = list(messages)
    for at in range(1, len(messages)):
        before, message = messages[at - 1], messages[at]
        if is_observation(before, message) and (call := written_call(before)):
            call = replace(call, id=f"text-{before.id or at}")
            thought = _FENCED.sub("", before.text) if "```" in before.text else before.text.partition("<")[0]
            rewritten[at - 1] = replace(before, text=thought.strip(), tool_calls=[call], native=None)
            rewritten[at] = replace(message, role="tool", tool_call_id=call.id, native=None)
    return rewritten


def _last_tag(text: str) -> re.Match[str] | None:
    name = text.rstrip()[:-1].rpartition("</")[2]
    start = text.rfind("<function=" if name == "function" else f"<{name}>")
    return _TAGGED.match(text, start) if start >= 0 else None


def _is_talk(text: str) -> bool:
    lines = text.strip().splitlines() or [""]
    return any(_SPEAKS.search(line[:300]) for line in (lines[0], lines[-1]))
