"""Codex's session logs: JSON Lines of the items that the model was sent, and of events that say what became of them."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from retentive.data.threads.entries import sub_thread
from retentive.transfer.readers.base import LogFile, Transcript, has, name_in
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
from retentive.types import Message, ToolCall
from retentive.types.plain import as_text

_LINES = ("session_meta", "response_item", "turn_context", "event_msg")
_LEADING = re.compile(
    element(
        r"environment_context|user_instructions|turn_aborted|user_shell_command|user_action|permissions instructions"
        r"|subagent_notification|recommended_plugins|codex_internal_context|goal_context|hook_prompt|external_\w+"
        r"|in-app-browser-context|system-reminder"
    )
    + r"|<skill>(?s:.*)</skill>\Z|</?image(?: name=[^\n]*)?>\Z|# AGENTS\.md instructions(?: for .*)?\n(?s:.*)"
    + r"|(?:# (?:Context from my IDE|Files mentioned by the user)(?s:.*)\n)?## My request(?: for Codex)?:"
    + r"|Warning: (?:apply_patch was requested via|The maximum number of unified exec|Your account was flagged).*"
)
_ANY_ELEMENT = re.compile(element(r"[\w-]+"))
_REJECTED = re.compile(r"(?:exec_command failed .*Rejected\W+)?(?:exec command|patch) rejected by user\W*")
_GOAL = re.compile(r'<codex_internal_context source="user_goal">\s*User set the goal: (".*")')
_CITATION = re.compile(r"<oai-mem-citation>(?:(?!<oai-mem-citation>).)*?</oai-mem-citation>[ \t]*$", re.DOTALL | re.M)


def recognises(value: Any) -> bool:
    return (has(value, "type", "payload") and value["type"] in _LINES) or _is_old_header(value) or _is_old_state(value)


def _is_old_header(value: Any) -> bool:
    return has(value, "id", "timestamp", "instructions") and value.keys() <= {"id", "timestamp", "instructions", "git"}


def _is_old_state(value: Any) -> bool:
    return has(value, "record_type") and value["record_type"] == "state"


class _Prompt(NamedTuple):
    """An item in the user's role, or an event that marks one as typed."""

    blocks: list[dict[str, Any]]
    message: Message
    """A message with its time and no text."""

    @property
    def parts(self) -> list[str]:
        return [block["text"].strip() for block in self.blocks if block.get("text")]


@dataclass(slots=True)
class _Session:
    """A session as it is read. Prompts wait until the model answers, as their events may come before or after them."""

    file: LogFile
    log: Transcript
    began: datetime | None = None
    """The time of the header, which in older logs is the only one."""
    prompts: list[_Prompt] = field(default_factory=list)
    marks: list[_Prompt] = field(default_factory=list)
    marks_prompts: bool = False
    """Whether the log has so far had an event that says what was typed."""
    turns: list[int] = field(default_factory=list)
    """The position of each prompt that starts a turn."""


def read(file: LogFile, records: Iterable[FileRecord]) -> Iterator[Transcript]:
    """Yields the one session that a log holds. Turns that were rolled back become a branch."""
    session = _Session(file, Transcript(file, 1, None, [], whole=True))
    for record in records:
        with file.guard(record.line):
            _add_line(session, record.value)
    _add_prompts(session)
    yield session.log


def _add_line(session: _Session, line: dict[str, Any]) -> None:
    log, at = session.log, line.get("timestamp") or session.began
    kind, payload = (line.get("type"), line["payload"]) if "payload" in line else (_kind_of_bare(line), line)
    if kind == "session_meta" and not log.thread:
        log.thread, log.folder = name_in(payload.get("id")), name_in(payload.get("cwd"))
        session.began = Message("user", at=at).at
        if log.thread and has(payload.get("source"), "subagent"):
            log.thread = sub_thread(log.thread, "codex")
    elif kind == "response_item":
        _add_item(session, payload, at)
    elif kind != "event_msg" or not _add_event(session, payload, at):
        session.file.leave_out(f"lines of the type {kind!r}")


def _kind_of_bare(line: dict[str, Any]) -> Any:
    """Returns the type that a line would have now. Older logs have a header and items with nothing around them."""
    return line.get("record_type") or ("response_item" if "type" in line else "session_meta" if "id" in line else None)


def _add_event(session: _Session, event: dict[str, Any], at: Any) -> bool:
    """Applies an event, and tells whether it is of a type that matters."""
    kind, item = event.get("type"), event.get("item")
    if kind == "thread_name_updated":
        session.log.title = name_in(event.get("thread_name")) or session.log.title
    elif kind == "thread_rolled_back":
        _roll_back(session, int(event["num_turns"]))
    elif kind == "user_message" and event.get("kind") in (None, "plain"):
        session.marks.append(_prompt(event.get("message") or [], at))
    elif kind == "item_completed" and isinstance(item, dict) and item.get("type") == "UserMessage":
        session.marks.append(_prompt(item.get("content") or [], at))
    else:
        return False
    return True


def _roll_back(session: _Session, turns: int) -> None:
    _add_prompts(session)
    log = session.log
    if turns > 0 and (undone := session.turns[-turns:]):
        log.branches.append(log.messages)
        log.messages = log.messages[: undone[0]]
        del session.turns[-turns:]


def _add_item(session: _Session, item: dict[str, Any], at: Any) -> None:
    if item.get("type") == "message" and item["role"] == "user":
        session.prompts.append(_prompt(item["content"], at))
    elif message := _agents_message(session.file, item):
        _add_prompts(session)
        _append(session.log.messages, replace(message, at=at))


def _prompt(content: Any, at: Any) -> _Prompt:
    blocks = [
        block | {"text": as_text(block["text"])} if "text" in block else dict(block) for block in blocks_of(content)
    ]
    return _Prompt(blocks, Message("user", at=at))


def _add_prompts(session: _Session) -> None:
    """Adds what the user typed since the model last spoke.

    If events mark some of the waiting items as typed, the others are Codex's own. With no marks, their form decides.
    """
    file, messages, prompts, marks = session.file, session.log.messages, session.prompts, session.marks
    session.prompts, session.marks, session.marks_prompts = [], [], session.marks_prompts or bool(marks)
    marked = {_letters(parts) for mark in marks for parts in (mark.parts, map(_typed, mark.parts))}
    confirmed = [
        _letters(map(_typed, each.parts)) in marked - {""} or _letters(each.parts) in marked for each in prompts
    ]
    before = len(session.turns)
    for prompt, is_marked in zip(prompts, confirmed, strict=True):
        if goal := _goal_in(prompt):
            messages.append(replace(prompt.message, text=goal))
        elif text := _text_of(session, prompt, is_marked, others_are=any(confirmed)):
            session.turns.append(len(messages))
            messages.append(replace(prompt.message, text=text))
        else:
            file.leave_out(COMMANDS if "".join(prompt.parts).startswith("<user_shell_command>") else HARNESS)
    if len(session.turns) == before:  # the items were lost, and the events say the same
        for mark in {_letters(mark.parts): mark for mark in marks}.values():
            if text := prompt_text(file, map(_typed, mark.parts), mark.blocks):
                session.turns.append(len(messages))
                messages.append(replace(mark.message, text=text))


def _text_of(session: _Session, prompt: _Prompt, is_marked: bool, *, others_are: bool) -> str:
    """Returns what the user typed in an item. `others_are` says whether any item of its turn is marked as typed."""
    typed = list(map(_typed, prompt.parts))
    has_media = any("text" not in block for block in prompt.blocks)
    if is_marked:
        return prompt_text(session.file, typed if any(typed) or has_media else prompt.parts, prompt.blocks)
    if others_are and not has_media:
        return ""
    if session.marks_prompts:  # Codex keeps adding tags, and here it would have marked one that the user typed
        typed = [text for text in typed if not _ANY_ELEMENT.fullmatch(text)]
    return prompt_text(session.file, typed, prompt.blocks)


def _typed(text: str) -> str:
    return without_leading(_LEADING, text)


def _letters(parts: Iterable[str]) -> str:
    """Joins texts without their white space, in which an item and its event may differ."""
    return "".join("".join(parts).split())


def _goal_in(prompt: _Prompt) -> str | None:
    """Returns the goal that the user set, which Codex quotes as JSON inside a note of its own."""
    try:
        return str(json.loads(match[1])) if (match := _GOAL.match("".join(prompt.parts))) else None
    except ValueError:
        return None


def _agents_message(file: LogFile, item: dict[str, Any]) -> Message | None:
    """Returns an answer, a call or a result. Any other item is counted as left out."""
    kind = str(item.get("type"))
    if kind == "message" and item["role"] == "assistant":
        said = "\n".join(filter(None, (block.get("text") for block in blocks_of(item["content"]))))
        text, citations = _CITATION.subn("", said)
        file.leave_out(ADDED, citations)
        return Message("assistant", text.rstrip() if citations else text) if text else None
    if kind.endswith("_call") and item.get("call_id"):
        given = item.get("arguments") or item.get("action") or {"input": item.get("input")}
        call = ToolCall.parse(item.get("name") or kind.removesuffix("_call"), given, item["call_id"])
        return Message("assistant", tool_calls=[call])
    if kind.endswith("_output") and item.get("call_id"):
        output = item.get("output", item.get("tools"))
        if isinstance(output, list) and all(has(each, "type") and "name" not in each for each in output):
            output = "\n".join(each.get("text") or "[image]" for each in output)
        status = "denied" if _REJECTED.fullmatch(text := as_text(output)) else None
        return Message("tool", text, tool_call_id=item["call_id"], status=status)
    file.leave_out("instructions to the model" if kind == "message" else f"items of the type {kind!r}")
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
