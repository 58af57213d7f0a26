"""Putting the candidates that are worth their tokens into a block, with a reason for each that is left out."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from retentive.context.recall.block import SMALLEST_LINE, TURN_CHARS, Block
from retentive.context.recall.exclusions import exclusion, is_old_task
from retentive.context.recall.quoting import excerpt, shortened, statement_hit
from retentive.context.recall.request import Ask
from retentive.context.recall.scoring import Scored
from retentive.context.recall.sources import Candidate
from retentive.data.facts import StoredFact
from retentive.data.statements.entries import Statement
from retentive.data.threads.entries import RecalledLine
from retentive.data.traces.accounts import accounts
from retentive.data.traces.entries import TraceCall
from retentive.search.searcher import to_hit, whole_hit
from retentive.storage.labels import Label
from retentive.storage.rows import Row
from retentive.types import Hit
from retentive.types.hit import Reason

_RUNS_SHARE = 0.35
_MOST_BARE_CALLS = 3
"""Calls that only a trace holds are much alike, and its account tells of them more briefly."""


class Dropped(NamedTuple):
    """A candidate that was left out. It becomes a hit only if someone asks."""

    scored: Scored
    reason: Reason
    source: Row | None
    """None for a statement whose source was not in memory, since a large partition would have had to fetch it."""

    @property
    def ref(self) -> str:
        candidate = self.scored.candidate
        return candidate.row.lookup if candidate.source == "statement" else candidate.row.id

    def hit(self, source: Row) -> Hit:
        candidate = self.scored.candidate
        if candidate.source == "statement":
            hit = statement_hit(Statement.of(candidate.row), source)
        else:
            hit = to_hit(candidate.ranked) if candidate.ranked else whole_hit(source)
        return hit._with(score=self.scored.score, reason=self.reason, why=_why(candidate))

    def note(self) -> RecalledLine:
        """Returns what a run keeps of it, which names it and copies no text."""
        candidate = self.scored.candidate
        return RecalledLine(
            ref=self.ref,
            section="",
            text="",
            quotes=candidate.row.id if candidate.source == "statement" else "",
            reason=self.reason,
            score=round(self.scored.score, 3),
        )


def pack(
    block: Block, candidates: Sequence[Scored], request: Ask, cut_off: float, *, runs: bool, thread_in_view: str | None
) -> list[Dropped]:
    """Adds what is worth its tokens, the most worthwhile first, and returns the rest.

    `runs` says whether to tell of past runs. Those of `thread_in_view` need no telling.
    """
    partition = block.statements.partition
    worthwhile = [each for each in candidates if each.worth >= cut_off]
    partition.fetch([each.candidate.row.lookup for each in worthwhile if each.candidate.source == "statement"])
    reasons: dict[str, Reason | None] = {}
    if runs:
        reasons |= _add_runs(block, [each for each in worthwhile if each.candidate.source == "run"], thread_in_view)
    distilled, calls = _distilled_from(block, worthwhile), 0
    for each in _rows_before_their_statements(block, [each for each in worthwhile if each.candidate.source != "run"]):
        row = each.candidate.row
        if block.budget.left < SMALLEST_LINE:
            reasons[row.id] = Reason.NO_ROOM
        elif row.type == TraceCall.TYPE and (calls := calls + 1) > _MOST_BARE_CALLS:
            reasons[row.id] = Reason.REPEAT
        else:
            reasons[row.id] = _add(block, each, request, distilled)
    return [
        Dropped(each, reason, partition.peek(row.lookup) if each.candidate.source == "statement" else row)
        for each in candidates
        if (reason := reasons.get((row := each.candidate.row).id, Reason.IRRELEVANT))
        not in (None, Reason.SHOWN_ALREADY)
        and reason
    ]


def _add(block: Block, scored: Scored, request: Ask, distilled: Collection[str]) -> Reason | None:
    candidate, score, _ = scored
    if not request.looks_back and is_old_task(block, candidate):
        return Reason.OLD_TASK
    if candidate.source == "statement":
        return block.add_statement(candidate.slot, score, _why(candidate), brief=request.chance("list") >= 0.5)
    if reason := exclusion(block.space, candidate.row, looks_back=request.looks_back):
        return reason
    if candidate.ranked is None:
        hit = shortened(whole_hit(candidate.row), TURN_CHARS)
        return block.add_row(candidate.row, hit._with(reason=Reason.LAST_CONVERSATION, score=score))
    hit = to_hit(candidate.ranked)._with(reason=Reason.RELEVANT, score=score)
    if not block.space.may_show(hit):
        return Reason.NOT_CALLABLE
    if hit.id in distilled:
        return Reason.DISTILLED
    if hit.role == "assistant" and not hit.name and request.chance("answer") < 0.5 and not request.query.only_time:
        hit = excerpt(hit, request.query)
    return block.add_row(candidate.row, hit, candidate.row.passage_span(candidate.ranked.passage))


def _add_runs(block: Block, runs: Sequence[Scored], thread_in_view: str | None) -> dict[str, Reason | None]:
    reasons: dict[str, Reason | None] = {each.candidate.row.id: Reason.NOTHING_TO_TEACH for each in runs}
    similar = [each.candidate.ranked._replace(score=each.score) for each in runs if each.candidate.ranked]
    allowance = int(block.budget.max_tokens * _RUNS_SHARE)
    for hit in accounts(block.space, similar, thread_in_view, block.profile_texts):
        allowance -= (spent := block.add_account(hit._with(reason=Reason.SIMILAR_TASK), allowance))
        reasons[hit.ref] = None if spent else Reason.NO_ROOM
    return reasons


def _rows_before_their_statements(block: Block, candidates: Sequence[Scored]) -> list[Scored]:
    """Moves a message up to just before the best of its statements, which are then shown within it.

    If the profile shows that statement, the message has given what it matched for, and is left out.
    """
    rows = {each.candidate.row.id: each for each in candidates}
    ordered: dict[str, Scored] = {}
    for each in candidates:
        row = each.candidate.row
        message = rows.pop(row.lookup, None) if each.candidate.source == "statement" else None
        if message and not block.shows(each.candidate.slot):
            ordered.setdefault(row.lookup, message)
        if row.id in rows:
            ordered.setdefault(row.id, each)
    return list(ordered.values())


def _distilled_from(block: Block, candidates: Sequence[Scored]) -> set[str]:
    """Returns the ids of the messages that the facts among the candidates were distilled from."""
    sources = (_source(block, each.candidate) for each in candidates if each.candidate.row.has(Label.FACT))
    cited = (StoredFact.of(row).record.metadata.get("source_ids") for row in sources if row and row.thread)
    return {str(id) for ids in cited if isinstance(ids, list) for id in ids}


def _source(block: Block, candidate: Candidate) -> Row | None:
    return block.statements.partition.get(candidate.row.lookup) if candidate.source == "statement" else candidate.row


def _why(candidate: Candidate) -> dict[str, float]:
    return candidate.ranked.why if candidate.ranked else {}
