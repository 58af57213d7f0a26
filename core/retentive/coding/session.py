"""What a coding agent is told, and when."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from retentive.coding.conventions import standing
from retentive.coding.fixes import fix_for
from retentive.coding.notes import Notes
from retentive.coding.prompts import bearing_on
from retentive.coding.work import changes_and_verdict, commands_that_work, last_session, work_in
from retentive.data.space import Space
from retentive.data.threads.entries import Node
from retentive.data.threads.tree import MessageTree
from retentive.data.traces.lessons.error_patterns import error_pattern
from retentive.storage.store import one_call
from retentive.transfer.importing import import_growing_log
from retentive.types import ToolCall
from retentive.types.plain import as_text
from retentive.types.text import clip
from retentive.workspace.calls import only_looks
from retentive.workspace.steps import WorkStep

BRIEF_TOKENS, PROMPT_TOKENS, FIX_TOKENS = 500, 250, 200
_PROFILE_TOKENS, _CONVENTION_TOKENS = 100, 220
_OPENING_CHARS, _OPENING_TOKENS = 300, 80
_LEAST_CHARS = {"user": 15, "assistant": 100}
_BLANK_LINE = re.compile(r"\\?\n[\\ \t\r]*\n\s*")
"""A terminal's user ends a line with a backslash."""
_MOST_COMMANDS, _MOST_FILES = 5, 12


class HasSpace(Protocol):
    """A `Memory`, which is of a higher layer."""

    @property
    def space(self) -> Space: ...


class CodingSession:
    """One session of a coding agent in one project. Each method returns the text to hand over, which may be "".

    Attributes:
        shown: The ids of what the agent has been handed. Keep them for the session's next event.
        compacted_at: How many of the session's messages the agent can no longer see. Keep that too.
    """

    def __init__(
        self, memory: HasSpace, project: str, thread: str, shown: Iterable[str] = (), compacted_at: int = 0
    ) -> None:
        self.shown, self.compacted_at = set(shown), compacted_at
        self._space = memory.space.isolating(True).bind(project=project, thread=thread)
        self._project, self._thread = project, thread

    def capture(self, transcript: Path) -> None:
        """Stores what is new in the agent's log, just as importing it would."""
        import_growing_log(replace(self._space, isolated=False, thread=None), transcript)

    @one_call()
    def brief(self, *, with_last_session: bool = True) -> str:
        """Tells of the last request and how it ended, the user, the conventions, and the commands that work."""
        notes = self._notes(BRIEF_TOKENS)
        thread = last_session(self._space) if with_last_session else None
        if not (work := thread and work_in(self._space, thread)):
            return self._with_what_stands(notes)
        heading = f"Last session, {work.task.message.at:%Y-%m-%d}"
        notes.add(heading, f"Asked: {self._opening(work.task)}")
        if work.follow_up:
            notes.add(heading, f"Then: {self._opening(work.follow_up)}")
        notes.add(heading, f"Ended: {self._opening(work.answer)}" if work.answer else "It was left unfinished.")
        text = self._with_what_stands(notes)
        # Only now, or a convention that was told further down in that request would count as shown.
        self.shown.update(node.id for node in (work.task, work.answer) if node)
        return text

    @one_call()
    def after_compaction(self) -> str:
        """Tells of the task, the changed files and the last check, and again of what a compaction has dropped."""
        self.shown.clear()
        self.compacted_at = len(self._messages(0))
        notes, heading = self._notes(BRIEF_TOKENS), "This session so far"
        if work := work_in(self._space, self._thread):
            notes.add(heading, f"Task: {self._opening(work.task)}")
            changed, verdict = changes_and_verdict(self._space, self._thread)
            if verdict:
                notes.add(heading, f"Last check: {verdict}")
            if files := changed[:_MOST_FILES]:
                others = len(changed) - len(files)
                notes.add(heading, f"Changed: {', '.join(files)}" + f" and {others} more" * bool(others))
        return self._with_what_stands(notes)

    @one_call()
    def for_prompt(self, prompt: str) -> str:
        """Tells of the fix for a pasted error, and of anything said in the project that plainly bears on a prompt."""
        notes, space = self._notes(PROMPT_TOKENS), self._space
        if fix := fix_for(space, prompt):
            notes.add("Known fix", fix)
        notes.quote("Said before", bearing_on(space, prompt, self._in_view(), PROMPT_TOKENS), dated=True)
        return notes.text

    @one_call()
    def for_result(self, call: ToolCall) -> str:
        """Tells of the fix that worked before, if a command has failed as one did then."""
        step, notes = WorkStep(call, as_text(call.result), call.status), self._notes(FIX_TOKENS)
        if step.command is None or (only_looks(call) and not step.failed):  # a file may quote any error
            return ""
        if fix := fix_for(self._space, step.result, error_pattern(step) if step.failed else ""):
            notes.add("Known fix", fix)
        return notes.text

    def _notes(self, max_tokens: int) -> Notes:
        return Notes(self._project, self.shown, max_tokens, self._space.settings.count_tokens)

    def _with_what_stands(self, notes: Notes) -> str:
        profile, conventions = standing(self._space, self._in_view(), _PROFILE_TOKENS, _CONVENTION_TOKENS)
        notes.quote("About the user", profile)
        notes.quote("What the user has told of this project", conventions)
        for command in commands_that_work(self._space)[:_MOST_COMMANDS]:
            notes.add("Commands that have worked here", f"`{command}`")
        return notes.text

    def _in_view(self) -> set[str]:
        return {*self.shown, *self._messages(self.compacted_at)}

    def _messages(self, start: int) -> list[str]:
        with self._space.read() as partition:
            tree = MessageTree.of(partition, self._thread)
            return [tree.source_id(id) for id in tree.branch[start:]]

    def _opening(self, node: Node) -> str:
        """Returns a message's first paragraph or two. The rest is mostly pastes or details."""
        opening, least = "", _LEAST_CHARS[node.message.role]
        for paragraph in _BLANK_LINE.split(node.message.text.strip()):
            opening += "" if paragraph.startswith("#") and "\n" not in paragraph else f"{paragraph} "
            announces_more = node.message.role == "assistant" and opening.rstrip().endswith(":")
            if len(opening) >= least and not announces_more:
                break
        opening = clip(opening or node.message.text, _OPENING_CHARS)
        tokens = self._space.settings.count_tokens(opening)
        return clip(opening, len(opening) * _OPENING_TOKENS // tokens) if tokens > _OPENING_TOKENS else opening
