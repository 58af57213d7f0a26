"""The session logs of Claude Code and Codex, which are JSON Lines with many lines that are not messages."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from retentive.data.threads.entries import sub_thread
from retentive.formats import anthropic
from retentive.transfer.readers.base import HARNESS, InputFile, Transcript, grown, has, name_in
from retentive.transfer.records import FileRecord
from retentive.types import Message, ToolCall
from retentive.types.plain import as_text

_TAGS = (
    r"system-reminder|command-(?:name|message|args)|local-command-\w+|bash-(?:input|stdout|stderr)|ide_\w+"
    r"|task-notification|user-prompt-submit-hook|environment_context|user_instructions|turn_aborted|user_shell_command"
    r"|user_action|permissions instructions|subagent_notification|skill"
)
_INSERTED = re.compile(rf"<({_TAGS})>.*?(?:</\1>|\Z)", re.DOTALL)
_NOT_TYPED = ("[Request interrupted by user", "Caveat: The messages below", "# AGENTS.md instructions for")
_BELOW_THE_EDITORS_CONTEXT = "## My request for Codex:"
_TITLES = ("customTitle", "aiTitle", "summary")
_CODEX_LINES = ("session_meta", "response_item", "turn_context", "event_msg")


def is_claude_code(value: Any) -> bool:
    return has(value, "type", "uuid") and (has(value.get("message"), "role") or "parentUuid" in value)


def is_codex(value: Any) -> bool:
    return has(value, "type", "payload") and value["type"] in _CODEX_LINES


@dataclass(slots=True)
class _Session:
    """A session's messages as a tree. Lines are taken in their order, except that a user may go back and fork."""

    log: Transcript
    parents: dict[str, str | None] = field(default_factory=dict)
    messages: dict[str, list[Message]] = field(default_factory=dict)
    nodes: dict[str, str | None] = field(default_factory=dict)
    """For each line, reply and call, the node that holds it or came before it."""
    replies: dict[str, list[Any]] = field(default_factory=dict)
    tip: str | None = None

    def add(self, id: str, messages: list[Message], parent: str | None) -> None:
        self.parents[id], self.messages[id], self.nodes[id], self.tip = parent, messages, id, id


def read_claude_code(file: InputFile, records: Iterable[FileRecord]) -> Iterator[Transcript]:
    sessions: dict[str, _Session] = {}
    session, title = None, None
    for record in records:
        with file.at(record.line):
            line = record.value
            if line.get("type") not in ("user", "assistant"):
                named = next(filter(None, map(line.get, _TITLES)), None) if "uuid" not in line else None
                title = named or title
                if not named:
                    file.leave_out(f"lines of the type {line.get('type')!r}")
                if session and "uuid" in line:
                    session.nodes[line["uuid"]] = session.nodes.get(line.get("parentUuid") or "", session.tip)
                continue
            thread = name_in(line.get("sessionId")) or (session and session.log.thread) or ""
            if line.get("isSidechain") and line.get("sessionId"):
                thread = sub_thread(thread, str(line.get("agentId") or file.path.stem))
            log = Transcript(file.path, record.line, thread or None, [], project=name_in(line.get("cwd")))
            session = sessions.setdefault(thread, _Session(log))
            (_add_reply if line["type"] == "assistant" else _add_user_line)(file, session, line, record.line)
    for session in sessions.values():
        with file.at(session.log.line):
            session.log.title = name_in(title)
            grown(session.log, session.parents, session.messages, session.tip)
        yield session.log


def _add_reply(file: InputFile, session: _Session, line: dict[str, Any], number: int) -> None:
    reply, id = line["message"], str(line.get("uuid") or f"line-{number}")
    if line.get("isApiErrorMessage") or reply.get("model") == "<synthetic>" or id in session.nodes:
        session.nodes.setdefault(id, session.tip)
        file.leave_out("repeated lines, and notices in the assistant's name")
        return
    node = session.nodes.get(reply.get("id")) or id
    if node == id:
        session.add(id, [], session.tip)
    blocks = session.replies.setdefault(node, [])
    blocks += _blocks(reply["content"])
    [message] = anthropic.read([{"role": "assistant", "content": list(blocks)}])
    earlier = session.messages[node]
    earlier[:1] = [replace(message, id=node, at=earlier[0].at if earlier else line.get("timestamp"))]
    session.nodes |= dict.fromkeys((id, reply.get("id") or id, *(str(call.id) for call in message.tool_calls)), node)


def _add_user_line(file: InputFile, session: _Session, line: dict[str, Any], number: int) -> None:
    id, at = str(line.get("uuid") or f"line-{number}"), line.get("timestamp")
    if id in session.nodes:
        return
    blocks, session.nodes[id] = _blocks(line["message"]["content"]), session.tip
    for part, block in enumerate(each for each in blocks if each.get("type") == "tool_result"):
        [result] = anthropic.read([{"role": "user", "content": [block]}])
        if node := session.nodes.get(block["tool_use_id"], session.tip):  # results do not come in the calls' order
            session.messages[node].append(replace(result, id=f"{id}-{part}", at=at))
    said = [block for block in blocks if block.get("type") != "tool_result"]
    text = "" if line.get("isMeta") or line.get("isCompactSummary") else _typed(each.get("text") for each in said)
    parent = session.nodes.get(line.get("parentUuid") or "", session.tip)
    if text:
        session.add(id, [Message("user", text, id=id, at=at)], parent)
    elif said:
        session.nodes[id] = parent
        file.leave_out(HARNESS)


def read_codex(file: InputFile, records: Iterable[FileRecord]) -> Iterator[Transcript]:
    log = Transcript(file.path, 1, None, [], whole=True)
    for record in records:
        with file.at(record.line):
            kind, payload = record.value.get("type"), record.value.get("payload")
            if kind == "session_meta" and not log.thread:
                log.thread, log.project = name_in(payload.get("id")), name_in(payload.get("cwd"))
                if log.thread and has(payload.get("source"), "subagent"):
                    log.thread = sub_thread(log.thread, "codex")
            elif kind != "response_item":
                file.leave_out(f"lines of the type {kind!r}")
            elif message := _codex_item(file, payload):
                _append(log.messages, replace(message, at=record.value.get("timestamp")))
    yield log


def _codex_item(file: InputFile, item: dict[str, Any]) -> Message | None:
    kind = str(item.get("type"))
    if kind == "message":
        texts = [block.get("text") for block in _blocks(item["content"])]
        role = item["role"]
        if text := _typed(texts) if role == "user" else "\n".join(filter(None, texts)) if role == "assistant" else "":
            return Message(role, text)
        file.leave_out(HARNESS)
    elif kind.endswith("_call") and item.get("call_id"):
        given = item.get("arguments") or item.get("action") or {"input": item.get("input")}
        call = ToolCall.parse(item.get("name") or kind.removesuffix("_call"), given, item["call_id"])
        return Message("assistant", tool_calls=[call])
    elif kind.endswith("_output") and item.get("call_id"):
        output = item.get("output", item.get("tools"))
        if isinstance(output, list) and all(has(each, "type") and "name" not in each for each in output):
            output = "\n".join(each.get("text") or "[image]" for each in output)
        return Message("tool", as_text(output), tool_call_id=item["call_id"])
    else:
        file.leave_out(f"items of the type {kind!r}")
    return None


def _append(messages: list[Message], message: Message) -> None:
    """Joins a call to the assistant's message before it, since calls that are made at once must share one."""
    if message.role == "assistant" and messages and messages[-1].role == "assistant":
        last = messages[-1]
        if last.tool_calls:
            text = "\n".join(filter(None, (last.text, message.text)))
            messages[-1] = replace(last, text=text, tool_calls=(*last.tool_calls, *message.tool_calls))
            return
    messages.append(message)


def _blocks(content: Any) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _typed(texts: Iterable[str | None]) -> str:
    """Returns what the user typed, without what the harness put around it."""
    own = (_INSERTED.sub("", text).rpartition(_BELOW_THE_EDITORS_CONTEXT)[2].strip() for text in texts if text)
    return "\n".join(text for text in own if text and not text.startswith(_NOT_TYPED))
