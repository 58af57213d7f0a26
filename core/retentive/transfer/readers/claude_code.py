"""Claude Code's session logs: JSON Lines that are linked into a tree, many of which are not messages."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from retentive.data.threads.entries import sub_thread
from retentive.formats import anthropic
from retentive.locks import cached_property
from retentive.transfer.readers.base import REJECTS, LogFile, Transcript, from_tree, has, name_in
from retentive.transfer.readers.prompts import (
    ADDED,
    COMMANDS,
    HARNESS,
    blocks_of,
    element,
    prompt_text,
    without_leading,
)
from retentive.transfer.records import FileRecord
from retentive.types import Message

_LEADING = re.compile(
    element(
        r"system-reminder|local-command-\w+|bash-(?:input|stdout|stderr)|ide_\w+|task-notification|tick"
        r"|user-prompt-submit-hook|(?:teammate|agent|cross-session)-message"
    )
    + r"|\[Request interrupted by user[^\]\n]*\]|Caveat: The messages below.*"
    + r"|Another Claude session sent a message(?s:.*)"
)
_APPENDED = re.compile(
    r"(?P<fenced>^```(?s:.*?)^```)"
    r"|(?<![ `'\"(])<(?P<tag>system-reminder|user-prompt-submit-hook|ide_\w+)>(?s:(?!<(?P=tag)>).)*?</(?P=tag)>(?=$|<)",
    re.MULTILINE,
)
"""Matches an element that ends a line and is no part of a sentence, or else a block of code, which may quote one."""
_COMMAND_PART = re.compile(r"<command-(name|message|args|contents)>(.*?)</command-\1>\s*", re.DOTALL)
_REJECTION = re.compile(
    r"(?:The user doesn't want to (?:proceed with this tool use|take this action right now)"
    r"|Permission for this tool use was denied)"
    r"(?:.*?(?:reason for the rejection|[Tt]he user said):(?P<reason>(?s:.*?))(?:\nNote: The user's next.*)?\s*\Z)?"
)
_TITLES = ("customTitle", "aiTitle", "summary")


def recognises(value: Any) -> bool:
    return has(value, "type", "uuid") and (has(value.get("message"), "role") or "parentUuid" in value)


@dataclass(slots=True)
class _Session:
    """A session's messages as a tree. Lines are taken in their order, except that a user may go back and fork."""

    log: Transcript
    parents: dict[str, str | None] = field(default_factory=dict)
    messages: dict[str, list[Message]] = field(default_factory=dict)
    nodes: dict[str, str | None] = field(default_factory=dict)
    """Maps the id of each line, reply and call to the node that holds it, or else to the node before it."""
    replies: dict[str, list[Any]] = field(default_factory=dict)
    tip: str | None = None
    queued: str | None = None
    """The node of the latest prompt that was typed while the agent was busy."""

    def add(self, id: str, messages: list[Message], parent: str | None) -> None:
        self.parents[id], self.messages[id], self.nodes[id], self.tip = parent, messages, id, id

    def parent_of(self, line: dict[str, Any]) -> str | None:
        return self.nodes.get(line.get("parentUuid") or "", self.tip)


class _Queue:
    """The prompts typed while the agent was busy. Some versions log one only as it joins and leaves the queue."""

    def __init__(self, file: LogFile) -> None:
        self._file, self._waiting = file, list[Any]()

    def passed(self, line: dict[str, Any]) -> dict[str, Any]:
        """Returns the line, or a queued prompt in place of the line that took it off the queue unrecorded."""
        if line.get("type") != "queue-operation":
            return line
        if line.get("operation") == "enqueue":
            self._waiting.append(line.get("content"))
            return line
        oldest = self._waiting.pop(0) if self._waiting else None
        if line.get("operation") == "popAll":
            self._waiting.clear()
        content = line.get("content") or oldest
        if line.get("operation") != "remove" or not content or _text_in(content) in self._recorded:
            return line
        return line | {"attachment": {"type": "queued_command", "prompt": content}}

    @cached_property
    def _recorded(self) -> set[str]:
        lines = (_as_message(record.value) for record in self._file.again() if has(record.value, "type"))
        return {
            _text_in(line["message"]["content"])
            for line in lines
            if line["type"] == "user" and has(line.get("message"), "content")
        }


def _text_in(content: Any) -> str:
    blocks = content if isinstance(content, list) else [{"text": content}]
    return "".join(str(block["text"]).strip() for block in blocks if has(block, "text"))


def read(file: LogFile, records: Iterable[FileRecord]) -> Iterator[Transcript]:
    """Yields each session in a log, and each sub-agent's work as a thread of its own."""
    sessions: dict[str, _Session] = {}
    session, title = None, None
    queue = _Queue(file)
    for record in records:
        with file.guard(record.line):
            line = _as_message(queue.passed(record.value))
            if line.get("type") not in ("user", "assistant"):
                named = next(filter(None, map(line.get, _TITLES)), None) if "uuid" not in line else None
                title = named or title
                if not named:
                    file.leave_out(f"lines of the type {line.get('type')!r}")
                if session and "uuid" in line:
                    session.nodes[line["uuid"]] = session.parent_of(line)
                continue
            thread = name_in(line.get("sessionId")) or (session and session.log.thread) or ""
            if line.get("isSidechain") and line.get("sessionId"):
                thread = sub_thread(thread, str(line.get("agentId") or file.path.stem))
            log = Transcript(file, record.line, thread or None, [], folder=name_in(line.get("cwd")))
            session, id = sessions.setdefault(thread, _Session(log)), str(line.get("uuid") or f"line-{record.line}")
            if id in session.nodes:
                file.leave_out("repeated lines")
            else:
                (_add_reply if line["type"] == "assistant" else _add_user_line)(file, session, line, id)
    for session in sessions.values():
        with file.guard(session.log.line):
            session.log.title = name_in(title)
            yield from_tree(session.log, session.parents, session.messages, session.tip)


def _as_message(line: dict[str, Any]) -> dict[str, Any]:
    """Rewrites the other lines that hold what the user typed as user lines: queued prompts and local commands."""
    if line.get("type") == "system" and line.get("subtype") == "local_command":
        return line | {"type": "user", "message": {"content": line.get("content") or ""}}
    if has(line.get("attachment"), "prompt") and line["attachment"].get("type") == "queued_command":
        return line | _queued_fields(line["attachment"])
    return line


def _queued_fields(queued: dict[str, Any]) -> dict[str, Any]:
    fields = {key: queued[key] for key in ("origin", "isMeta") if queued.get(key)}
    if queued.get("commandMode", "prompt") != "prompt":
        fields["isMeta"] = True
    # It follows whatever the agent had done by then, and so starts no fork.
    return fields | {"type": "user", "message": {"content": queued["prompt"]}, "parentUuid": None, "isQueued": True}


def _add_reply(file: LogFile, session: _Session, line: dict[str, Any], id: str) -> None:
    reply = line["message"]
    if line.get("isApiErrorMessage") or reply.get("model") == "<synthetic>":
        session.nodes[id] = session.tip
        file.leave_out("notices in the assistant's name")
        return
    node = session.nodes.get(reply.get("id")) or id  # one reply spans several lines
    blocks = session.replies.get(node, []) + blocks_of(reply["content"])
    [message] = anthropic.read([{"role": "assistant", "content": blocks}])
    earlier = session.messages.get(node)
    message = replace(message, id=node, at=earlier[0].at if earlier else line.get("timestamp"))
    if node == id:
        session.add(id, [], session.tip)
    session.messages[node][:1], session.replies[node] = [message], blocks
    session.nodes |= dict.fromkeys((id, reply.get("id") or id, *(str(call.id) for call in message.tool_calls)), node)


def _add_user_line(file: LogFile, session: _Session, line: dict[str, Any], id: str) -> None:
    blocks, at, parent = blocks_of(line["message"]["content"]), line.get("timestamp"), session.parent_of(line)
    session.nodes[id] = session.tip
    for part, block in enumerate(each for each in blocks if each.get("type") == "tool_result"):
        [result] = anthropic.read([{"role": "user", "content": [block]}])
        if node := session.nodes.get(block["tool_use_id"], session.tip):  # results do not come in the calls' order
            _add_result(session.messages[node], replace(result, id=f"{id}-{part}", at=at))
        else:
            file.leave_out("results with no call")
    if not (said := [block for block in blocks if block.get("type") != "tool_result"]):
        return
    session.nodes[id] = parent
    if not (text := _prompt(file, line, said)):
        return
    message = Message("user", text, id=id, at=at)
    if parent and parent == session.queued and not line.get("isQueued") and session.messages[parent][0].text == text:
        del session.messages[parent][0]  # the queued prompt was written again when it was sent
    session.add(id, [message], parent)
    session.queued = id if line.get("isQueued") else None


def _add_result(step: list[Message], result: Message) -> None:
    """Adds a result to its step. The user's reason for rejecting the call is their own message, after all results."""
    rejection = _REJECTION.match(result.text) if result.status == "error" else None
    reasons = sum(REJECTS in message.metadata for message in step)
    step.insert(len(step) - reasons, replace(result, status="denied") if rejection else result)
    if rejection and (reason := _typed(rejection["reason"] or "")):
        step.append(
            Message("user", reason, id=f"{result.id}-said", at=result.at, metadata={REJECTS: result.tool_call_id})
        )


def _prompt(file: LogFile, line: dict[str, Any], blocks: list[dict[str, Any]]) -> str:
    """Returns what the user typed in a line, which may be nothing, and counts the rest."""
    if line.get("isMeta") or line.get("isCompactSummary") or not _is_from_a_person(line.get("origin")):
        file.leave_out(HARNESS)
        return ""
    parts = [block["text"].strip() for block in blocks if block.get("text")]
    typed = list(map(_typed, parts))
    if text := prompt_text(file, typed, blocks):
        file.leave_out(
            ADDED, sum(own != part and not own.startswith("/") for own, part in zip(typed, parts, strict=True))
        )
    else:
        file.leave_out(COMMANDS if any(part.startswith(("<command-", "<bash-input>")) for part in parts) else HARNESS)
    return text


def _is_from_a_person(origin: Any) -> bool:
    """Tells whether a line's `origin` is a person. Other agents, schedules and finished tasks also write user lines."""
    return not origin or (origin.get("kind") if isinstance(origin, dict) else origin) == "human"


def _typed(text: str) -> str:
    """Returns a text without what Claude Code put around it. A slash command is kept if it has arguments."""
    text = without_leading(_LEADING, _APPENDED.sub(lambda match: match["fenced"] or "", text))
    command = {}
    while part := _COMMAND_PART.match(text):
        command[part[1]], text = part[2].strip(), without_leading(_LEADING, text[part.end() :])
    if not command.get("args"):
        return text
    name = f"/{command['name'].removeprefix('/')} " if command.get("name") else ""
    return f"{name}{command['args']}\n{text}".strip()
