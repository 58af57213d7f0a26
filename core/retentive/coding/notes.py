"""The few lines that a coding agent is handed at one event."""

from collections.abc import Iterable

from retentive.context.tokens import TokenCounter
from retentive.storage.ids import derived_id
from retentive.types import Hit
from retentive.types.hit import Reason
from retentive.types.recalled import CLOSING, OPENING
from retentive.types.text import clip, escaped
from retentive.workspace.repository import relative_to

MOST_BYTES = 8000
"""Claude Code takes 10,000 characters whole, and Codex 10,000 bytes."""
_LINE_CHARS = 600


class Notes:
    """Lines under headings, within a budget. What an agent was handed stays in its history, so none comes twice."""

    def __init__(self, project: str, shown: set[str], max_tokens: int, count: TokenCounter) -> None:
        """`shown` has the ids of what the agent has been handed, and gains those of what is added here."""
        self._project, self._shown, self._max_tokens, self._count = project, shown, max_tokens, count
        self._sections: dict[str, list[str]] = {}

    @property
    def text(self) -> str:
        """Gives the framed lines, or "" if there are none."""
        return _rendered(self._sections)

    def add(self, heading: str, *texts: str, ids: Iterable[str] = ()) -> None:
        """Adds all of the lines that are new, or none if they do not fit. `ids` are of the rows that they quote."""
        lines = (escaped(clip(relative_to(self._project, text), _LINE_CHARS)) for text in texts)
        unseen = {key: line for line in lines if (key := derived_id(line)) not in self._shown}
        held = [line for section in self._sections.values() for line in section]
        new = {key: line for key, line in unseen.items() if line and not any(line in other for other in held)}
        if not new:
            self._shown.update(unseen, ids)
            return
        sections = self._sections | {heading: [*self._sections.get(heading, ()), *new.values()]}
        text = _rendered(sections)
        if self._count(text) <= self._max_tokens and len(text.encode()) <= MOST_BYTES:
            self._sections = sections
            self._shown.update(unseen, ids)

    def quote(self, heading: str, hits: Iterable[Hit], *, dated: bool = False) -> None:
        """Adds recalled items in their order, each together with the corrections that follow it."""
        groups: list[list[Hit]] = []
        for hit in hits:
            if hit.reason == Reason.CORRECTION and groups:
                groups[-1].append(hit)
            else:
                groups.append([hit])
        for group in groups:
            self.add(heading, *(_line(hit, dated) for hit in group), ids=[hit.statement or hit.ref for hit in group])


def _line(hit: Hit, dated: bool) -> str:
    if hit.reason == Reason.CORRECTION:
        return f"Said later: {hit.text}"
    return f"{hit.at:%Y-%m-%d} {hit.role or 'note'}: {hit.text}" if dated else hit.text


def _rendered(sections: dict[str, list[str]]) -> str:
    written = [
        part for heading, lines in sections.items() for part in (f"## {heading}", *(f"- {each}" for each in lines))
    ]
    return "\n".join((OPENING, *written, CLOSING)) if written else ""
