"""The state of long work: the user's instructions, the plan, the files changed and read, and the last test run."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from retentive.context.digest.excerpts import Excerpt, after_change, after_reading
from retentive.context.digest.notable_lines import printed_lines
from retentive.context.tokens import FEW_CHARS_PER_TOKEN, TokenCounter
from retentive.search.language.terms import words
from retentive.types import Message
from retentive.types.plain import as_text
from retentive.types.text import clip
from retentive.workspace.arguments import plan_in
from retentive.workspace.calls import runs_checks
from retentive.workspace.shell import parse
from retentive.workspace.steps import WorkStep
from retentive.workspace.verdicts import failing_in

_LISTED_PLAN = re.compile(
    r"(?:^[ \t]*(?:[-*]|\d+[.)]) \[[ xX~>-]\] .+\n?){2,}"
    r"|^\W*(?:(?:my|the|updated|new) )?(?i:plan|to-?do(?: list)?)\W*\n+(?:[ \t]*(?:[-*]|\d+[.)]) .+\n?){2,}",
    re.MULTILINE,
)
_NAME = re.compile(r"[\w.-]+(?:/[\w.-]+)+|\b\w+\.[a-z]{1,4}\b(?![(\w])|\b_*[A-Za-z]\w*(?:_|[a-z][A-Z])\w+")
_RULE = re.compile(r"\b(?:never|always|don'?t|do not|must|only|keep|avoid|make sure|from now on|instead)\b", re.I)
_MOST_FILES, _MOST_NAMES, _MOST_INSTRUCTIONS, _LATEST_INSTRUCTIONS = 200, 150, 30, 4
_INSTRUCTION_CHARS, _PLAN_CHARS = 600, 2000
_LONGEST_NAME = 300
_STEPS_PER_REQUEST, _SPARE_FOR_NAMES = 2, 120


@dataclass(slots=True)
class Work:
    """What someone would need in order to carry on. Its size is bounded, however long the work."""

    steps: int = 0
    requests: int = 0
    in_workspace: bool = False
    instructions: list[list[str]] = field(default_factory=list)
    """The id and the text of the user's messages."""
    plan: str = ""
    changed: list[str] = field(default_factory=list)
    checks: str = ""
    changes_since_checks: int = 0
    names: list[str] = field(default_factory=list)
    readings: list[Excerpt] = field(default_factory=list)

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "Work":
        return replace(cls(**saved), readings=[Excerpt(**each) for each in saved.get("readings", ())])

    @property
    def is_long(self) -> bool:
        """Tells work, in which the agent takes step after step, from a conversation."""
        return (
            self.in_workspace
            or bool(self.plan and self.steps)
            or self.steps > _STEPS_PER_REQUEST * max(self.requests, 3)
        )

    @property
    def has_state(self) -> bool:
        """Tells whether there are files or a plan to keep track of."""
        return self.in_workspace or bool(self.plan and self.steps)

    def hear(self, message: Message) -> None:
        """Takes in what the user or the assistant says."""
        if listed := _LISTED_PLAN.search(message.text[:20_000]) if message.role == "assistant" else None:
            self.plan = listed[0].strip()[:_PLAN_CHARS]
        if message.role == "user":
            self.requests += 1
            if len(words(message.text[:_INSTRUCTION_CHARS])) >= 2:  # not "continue"
                text = clip(message.text, _INSTRUCTION_CHARS)
                self.instructions = _bounded(
                    [*(each for each in self.instructions if each[1] != text), [str(message.id), text]]
                )

    def see(self, step: WorkStep) -> None:
        """Takes in a step."""
        self.steps += 1
        call, command, failed, output = step.call, step.command, step.failed, step.output
        changed, read = [] if failed else step.changed, step.read
        self.in_workspace |= bool(command or changed or read)
        if plan := plan_in(call):
            self.plan = _plan_text(plan)[:_PLAN_CHARS]
        self.changed = _latest([*self.changed, *changed], _MOST_FILES)
        self.changes_since_checks += bool(changed)
        if step.verdict or runs_checks(call):
            verdict = step.verdict or "".join(printed_lines(output)[-1:]) or "no output"
            ran = clip(parse(command).outline, 150) if command else call.name
            self.checks = "\n  ".join([f"{ran} -> {'FAILED: ' * failed}{verdict}", *failing_in(output.lines)])
            self.changes_since_checks = 0
        if command or changed or read:
            given = " ".join(each for each in call.args.values() if isinstance(each, str))
            used = [*_names_in(output.text, 300), *_names_in(given, 6000)]
            self.names = _latest([*self.names, *used], _MOST_NAMES)
        if len(read) == 1 and not failed:
            self.readings = after_reading(self.readings, read[0], output.text, self.steps)
        for path in changed:
            self.readings = after_change(self.readings, path, call, self.steps)

    def extend(self, later: "Work") -> None:
        """Takes in the state of a later span."""
        newer = [replace(each, step=each.step + self.steps) for each in later.readings]
        self.steps, self.requests = self.steps + later.steps, self.requests + later.requests
        self.in_workspace |= later.in_workspace
        self.instructions = _bounded([*self.instructions, *later.instructions])
        self.changed = _latest([*self.changed, *later.changed], _MOST_FILES)
        self.names = _latest([*self.names, *later.names], _MOST_NAMES)
        self.changes_since_checks = later.changes_since_checks + self.changes_since_checks * (not later.checks)
        self.plan, self.checks = later.plan or self.plan, later.checks or self.checks
        current = {*later.changed, *(reading.path for reading in later.readings)}
        self.readings = [*(each for each in self.readings if each.path not in current), *newer]

    def text(
        self, max_tokens: int, count: TokenCounter, shown_whole: Collection[str], in_view: str
    ) -> tuple[str, set[str]]:
        """Renders the state, and returns the ids of the user's messages that it quotes."""
        said = [each for each in self.instructions if each[0] not in shown_whole]
        said.sort(key=lambda each: bool(_RULE.search(each[1])) or each in self.instructions[-_LATEST_INSTRUCTIONS:])
        quoted = _within([f"- {text}" for _, text in reversed(said)], max_tokens * 0.4, count)
        said = [each for each in self.instructions if f"- {each[1]}" in quoted]
        since = (
            f" ({self.changes_since_checks} edit{'s' * (self.changes_since_checks > 1)} since)"
            if self.changes_since_checks
            else ""
        )
        changed = _within(self.changed[::-1], max_tokens * 0.5, count)
        more = f", and {len(self.changed) - len(changed)} more" if len(changed) < len(self.changed) else ""
        sections = _within(
            [
                changed and f"Files changed: {', '.join(changed[::-1])}{more}",
                self.checks and f"Last checks{since}: {self.checks}",
                self.plan and f"Plan, as last set:\n{self.plan[: max_tokens * FEW_CHARS_PER_TOKEN // 2]}",
                said and "\n".join(["The user also said, in this order:", *(f"- {text}" for _, text in said)]),
            ],
            max_tokens,
            count,
        )
        text = "\n".join(sections)
        unseen = (name for name in reversed(self.names) if name not in in_view and name not in text)
        if names := _within(unseen, min(max_tokens - count(text) - _SPARE_FOR_NAMES, max_tokens * 0.3), count):
            text += f"\nOther files and names used lately: {' '.join(names)}"
        return text.strip(), {id for id, quote in said if quote in text}


def _names_in(text: str, chars: int) -> list[str]:
    """Lists the files and names that begin in the start of a text. One that runs on past it is taken whole."""
    found = _NAME.finditer(text, 0, chars + _LONGEST_NAME)
    return [match[0].rstrip(".") for match in found if match.start() < chars and len(match[0]) < _LONGEST_NAME]


def _bounded(instructions: list[list[str]]) -> list[list[str]]:
    """Drops the oldest instructions, standing rules last. The latest few always stay."""
    older = sorted(instructions[:-_LATEST_INSTRUCTIONS], key=lambda each: bool(_RULE.search(each[1])))
    dropped = older[: max(len(instructions) - _MOST_INSTRUCTIONS, 0)]
    return [each for each in instructions if each not in dropped]


def _plan_text(plan: Any) -> str:
    if isinstance(plan, str):
        return plan
    return "\n".join(f"- {_plan_item(item)}" for item in plan)


def _plan_item(item: Any) -> str:
    if not isinstance(item, dict):
        return as_text(item)
    status = next((item[key] for key in ("status", "state", "done", "completed") if key in item), None)
    named = next(
        (item[key] for key in ("content", "step", "title", "text", "task", "description") if key in item), item
    )
    return (
        as_text(named)
        if status is None
        else f"[{ {'True': 'done', 'False': 'open'}.get(str(status), status) }] {as_text(named)}"
    )


def _latest(items: list[str], most: int) -> list[str]:
    return list(dict.fromkeys(reversed(items)))[:most][::-1]


def _within(texts: Iterable[Any], max_tokens: float, count: TokenCounter) -> list[str]:
    """Takes texts in order, skipping those that are empty or do not fit."""
    kept = []
    for text in filter(None, texts):
        if (cost := count(text) + 1) <= max_tokens:
            kept.append(text)
            max_tokens -= cost
    return kept
