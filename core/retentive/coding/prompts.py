"""What bears on a coding agent's prompt, which is mostly nothing."""

from collections.abc import Collection

from retentive.context.recall.pipeline import RecallOptions, recall
from retentive.context.recall.request import messages_before, read_request
from retentive.context.recall.scoring import CUT_OFF
from retentive.context.recall.sources import Candidate
from retentive.context.recall.statement_list import LIKELY_TOLD
from retentive.context.recall.statements import Statements
from retentive.data.space import Space
from retentive.data.threads.entries import Node, is_sub_thread
from retentive.storage.labels import Label
from retentive.types import Hit

_PROMPT_CHARS = 1200
"""Of a longer prompt only the two ends are read. The middle is a paste, and the user is waiting."""
_CUT_OFF_FOR_A_TASK = 0.06
"""Above a context's. A line stays in the agent's history for the rest of the session, with a system's authority."""


def bearing_on(space: Space, prompt: str, in_view: Collection[str], max_tokens: int) -> list[Hit]:
    """Returns what the user has told that a task needs. Only a question about the past also gets what else was said.

    An old report, such as "all the tests pass now", would mislead a task. A tool's output is never returned.
    """
    text = prompt if len(prompt) <= _PROMPT_CHARS else prompt[: _PROMPT_CHARS // 2] + prompt[-_PROMPT_CHARS // 2 :]
    # Recalling for each part too would take three times as long, and the brief has told of the conventions.
    asks = read_request(space, text, messages_before(space, text), in_parts=False)
    looks_back = asks[0].looks_back

    def admits(statements: Statements, candidate: Candidate) -> bool:
        row = candidate.row
        if row.has(Label.FACT):
            return not row.has(Label.kind("tool_log"))
        if candidate.source == "statement":
            return looks_back or bool(statements.index.telling[candidate.slot] >= LIKELY_TOLD)
        is_said = row.type == Node.TYPE and (row.has(Label.USER) or row.has(Label.ANSWER))
        return looks_back and is_said and not is_sub_thread(Node.of(row).thread)

    options = RecallOptions(
        max_tokens=max_tokens,
        profile_tokens=0,
        include_reasoning=False,
        thread_in_view=space.thread,
        cut_off=CUT_OFF if looks_back else _CUT_OFF_FOR_A_TASK,
        admits=admits,
    )
    return recall(space, asks, options, in_view).kept.items
