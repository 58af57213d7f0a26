"""Turning the agents' events into calls on a `CodingSession`. Both agents name their events and fields alike."""

import time
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from retentive import Memory, ToolCall
from retentive.adapters import CodingSession, project_of, sub_thread
from retentive.locks import Level, Lock
from retentive_integrations.coding_agents.account import SESSIONS, Account, folder_of, read_note
from retentive_integrations.coding_agents.capturing import Capturer
from retentive_integrations.coding_agents.hook import STARTS, file_name, write_json

_PAUSES = ("Stop", "SubagentStop", "PreCompact", "SessionEnd")
_TAKE_CONTEXT = ("SessionStart", "SubagentStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure")
_ANSWERING_SECONDS = 0.25
"""What is left for an answer after waiting for the logs."""
_SENDING_SECONDS = 0.03


class Event(BaseModel):
    """What a hook is told. Its many other fields are ignored."""

    hook_event_name: str
    session_id: str
    cwd: str
    transcript_path: str | None = None
    agent_id: str | None = None
    """Within a sub-agent, which shares its parent's session."""
    agent_transcript_path: str | None = None
    prompt: str = ""
    tool_name: str = "Bash"
    tool_input: Any = None
    tool_response: Any = None
    error: str | None = None


class Responder:
    """Answers events. What each session has been told is kept on disk, so that a new server does not tell it again."""

    def __init__(self, memory: Memory, account: Account, folder: Path, capturer: Capturer) -> None:
        self._memory, self._account, self._folder, self._capturer = memory, account, folder, capturer
        self._lock = Lock(Level.HOOK_ANSWER)

    def context_for(self, event: Event, deadline: float) -> str:
        """Returns the text to add to the agent's context. Past the deadline the hook has left, so it stays owed."""
        if event.hook_event_name in _PAUSES and (log := event.agent_transcript_path or event.transcript_path):
            self._capturer.read_soon(log)
        if event.hook_event_name not in _TAKE_CONTEXT:
            return ""
        with self._lock:
            return self._answer(event, deadline) if time.time() < deadline else ""

    def _answer(self, event: Event, deadline: float) -> str:
        thread = sub_thread(event.session_id, event.agent_id) if event.agent_id else event.session_id
        state_file, start_file = (self._folder / name / file_name(thread) for name in (SESSIONS, STARTS))
        start, state = read_note(start_file), read_note(state_file) or {}
        folder = folder_of(event.session_id, self._folder) or event.cwd
        if self._account.excludes(folder, project := project_of(folder)):
            return ""
        is_behind = start and not self._capturer.catch_up(deadline - time.time() - _ANSWERING_SECONDS)
        if is_behind and event.hook_event_name == "SessionStart":
            return ""  # the brief would lack the last session, and the first prompt can bring it as well
        session = CodingSession(self._memory, project, thread, **state)
        text = "\n".join(filter(None, (_opening(session, start), _reply(session, event))))
        if time.time() > deadline - _SENDING_SECONDS:
            return ""
        if text or start:
            write_json(str(state_file), {"shown": sorted(session.shown), "compacted_at": session.compacted_at})
            start_file.unlink(missing_ok=True)
        return text


def _opening(session: CodingSession, start: dict[str, Any] | None) -> str:
    """Returns what is owed for a start that has not been answered yet."""
    if start is None:
        return ""
    if start["source"] == "compact":
        return session.after_compaction()
    return session.brief(with_last_session=start["source"] not in ("resume", "fork"))


def _reply(session: CodingSession, event: Event) -> str:
    match event.hook_event_name:
        case "SubagentStart":
            return session.brief(with_last_session=False)
        case "UserPromptSubmit" if not (event.agent_id or event.prompt.lstrip().startswith("<task-notification>")):
            return session.for_prompt(event.prompt)
        case "PostToolUse" | "PostToolUseFailure" if isinstance(event.tool_input, dict):
            result, status = (event.tool_response, None) if event.error is None else (event.error, "error")
            return session.for_result(ToolCall(event.tool_name, event.tool_input, result=result, status=status))
    return ""
