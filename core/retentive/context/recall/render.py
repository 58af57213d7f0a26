"""How recalled items are written out for a model."""

from collections.abc import Iterable
from datetime import tzinfo
from functools import partial
from itertools import groupby

from retentive.data.threads.entries import RecalledLine
from retentive.types import Hit
from retentive.types.hit import Reason
from retentive.types.recalled import CLOSING, OPENING
from retentive.types.text import clip, escaped

PERSONA, PROFILE, RECENT, KNOWLEDGE, ENTITIES, WORKFLOWS, CONVERSATIONS, TASKS, TOOLS, SUMMARIES = SECTIONS = (
    "Persona",
    "About the User",
    "Recent Conversation",
    "Relevant Knowledge",
    "Related Entities",
    "Relevant Workflows",
    "Past Conversations",
    "Similar Past Tasks",
    "Tools",
    "Context Summaries",
)
SECTION_OF_KIND = {
    "persona": PERSONA,
    "knowledge_base": KNOWLEDGE,
    "file": KNOWLEDGE,
    "entity": ENTITIES,
    "workflow": WORKFLOWS,
    "skills": WORKFLOWS,
    "conversational": CONVERSATIONS,
    "tool_log": CONVERSATIONS,
    "toolbox": TOOLS,
    "summary": SUMMARIES,
}
_SECTION_OF_REASON: dict[str | None, str] = {Reason.PROFILE: PROFILE, Reason.RECENT: RECENT, Reason.SIMILAR_TASK: TASKS}


def section_of(hit: Hit) -> str:
    """Returns the section of a context in which a hit is shown."""
    return _SECTION_OF_REASON.get(hit.reason) or SECTION_OF_KIND[hit.kind]


def line_for(hit: Hit, timezone: tzinfo, *, whole_sentences: bool = False) -> RecalledLine:
    """Formats a hit as a line of a context."""
    section = section_of(hit)
    local = hit.at.astimezone(timezone)
    text = escaped(f"…{hit.text}…" if hit.partial and not whole_sentences else hit.text)
    order = (hit.at.timestamp(), float(hit.order))
    line = partial(
        RecalledLine,
        ref=hit.ref,
        section=section,
        order=order,
        seq=hit.order,
        reason=hit.reason or "",
        score=round(hit.score, 3),
        why={name: round(value, 2) for name, value in hit.why.items()},
    )
    if hit.role and section != PROFILE:
        return line(group=f"{local:%A %Y-%m-%d}:", text=f"{speaker(hit)}: {text}")
    date = "" if section in (PERSONA, TOOLS) else f"{local:%Y-%m-%d} "
    label = speaker(hit) if hit.role and hit.name else hit.place and escaped(clip(hit.place, 200))
    title = f"{label}: " if label else ""
    return line(text=f"{date}{title}{text}")


def speaker(hit: Hit) -> str:
    """Returns the label that says who a message came from."""
    name = escaped(clip(hit.name, 80)) if hit.name else None
    return f"{name or 'tool'} returned" if hit.role == "tool" else name or str(hit.role)


def bullet(line: RecalledLine) -> str:
    return f"- [{line.ref}] {line.text}"


def heading(section: str) -> str:
    return f"## {section}"


def render(lines: Iterable[RecalledLine]) -> str:
    """Renders lines as a context, by section. Returns "" if there are none."""
    ordered = sorted(lines, key=lambda line: (SECTIONS.index(line.section), line.order))
    written = []
    for section, in_section in groupby(ordered, lambda line: line.section):
        written.append(heading(section))
        for group, in_group in groupby(in_section, lambda line: line.group):
            written += filter(None, (group, *map(bullet, in_group)))
    return "\n".join((OPENING, *written, CLOSING)) if written else ""
