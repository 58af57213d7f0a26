"""Judging which search hits are worth a model's attention, and how much of each to show."""

from functools import partial
from math import exp, log
from typing import NamedTuple

from retentive.context.recall.request import Request
from retentive.data.space import Space, thread_key
from retentive.data.threads.entries import Node
from retentive.data.threads.tree import MessageTree
from retentive.data.traces.entries import TraceCall, TraceHead
from retentive.data.traces.recorder import task_of
from retentive.data.traces.workspace import shows_workspace
from retentive.search.indexing import traits
from retentive.search.indexing.terms import terms
from retentive.search.language import probe
from retentive.search.language.sentences import sentences
from retentive.search.query import Query
from retentive.search.ranking.ranker import Ranked, is_relevant
from retentive.search.ranking.weights import DEFAULT
from retentive.search.searcher import to_hit
from retentive.storage.filters import Filter
from retentive.storage.labels import Label
from retentive.storage.rows import Row
from retentive.types import Hit
from retentive.types.actions import is_observation

_IN_A_BLOCK = {"same_question": -1.0}
"""The model has the request already, so an earlier asking of it gives way to its answer."""
_LIKELY_ENOUGH = 0.005
"""How likely a hit must be the answer, as a share of how likely the best one is."""
_NEAR_THE_ANSWER = 0.5
"""The share of the best hit's relevance that a fact needs, when one answer is wanted."""
_UNASKED_FOR = 0.8
"""The relevance that chat needs for a request that is not about the past, which the user's statements serve better."""
_MOST_ANSWERS, _MOST_BARE_CALLS = 2, 3
_LINE_OVERHEAD_CHARS, _EXCERPT_CHARS = 60, 400
_BARE_QUESTION, _BARE_REPLY = 8, 2
"""In keywords. Anything longer tells something too."""
_COMMANDS = 0.4
"""How likely a message with no question mark must be a request."""


class Judged(NamedTuple):
    ranked: Ranked
    hit: Hit
    objection: str | None
    """Why it is not to be shown."""


def judged_hits(space: Space, request: Request, ask: Query, wanted: Filter, count: int) -> list[Judged]:
    """Searches for one ask, and returns the hits with the most likelihood per token first."""
    searcher = space.engine.searcher
    found = searcher.ranked(space.readable, ask, wanted, count, {**DEFAULT, **_IN_A_BLOCK} | searcher.changed_weights)
    pairs = sorted(zip(found, map(to_hit, found), strict=True), key=_worth, reverse=True)
    judged, answers, bare_calls = [], 0, 0
    for ranked, hit in pairs:
        objection = _objection(space, request, ask, ranked, found[0])
        if not objection and _is_assistants(ranked.row) and not (request.about_the_assistant or ask.only_time):
            objection = (
                "enough of the assistant's answers are shown" if (answers := answers + 1) > _MOST_ANSWERS else None
            )
            hit = _excerpt(hit, ask)
        elif not objection and ranked.row.type == TraceCall.TYPE:
            # Calls that only a trace holds are much alike, and Similar Past Tasks tells of them more briefly.
            objection = "enough tool calls are shown" if (bare_calls := bare_calls + 1) > _MOST_BARE_CALLS else None
        judged.append(Judged(ranked, hit, objection))
    return judged


def _objection(space: Space, request: Request, ask: Query, ranked: Ranked, best: Ranked) -> str | None:
    row = ranked.row
    if not is_relevant(ranked, best):
        return "not relevant enough"
    if request.wants_one_answer and not row.is_message and ranked.relevance < _NEAR_THE_ANSWER * best.relevance:
        return "far behind the best"
    if not request.looks_back and _is_work_elsewhere(space, row):
        return "a passing step of another thread's work"
    if not row.is_message or ask.only_time:
        return None
    if _is_assistants(row) and (row.traits & traits.NON_ANSWER or _only_acknowledges(space, row)):
        return "answers nothing"
    if _is_assistants(row) and _was_graded_a_failure(space, row):
        return "its run was graded a failure"
    if "identifier" in ranked.why:
        return None
    if (
        row.label_after(Label.SPEAKER) and "speaker_named" in best.why | ranked.why
    ):  # what someone else said is often spread over many turns
        return None
    if not request.gathers and exp(sum(ranked.why.values()) - sum(best.why.values())) < _LIKELY_ENOUGH:
        return "far behind the best"
    if not request.looks_back and ranked.relevance < _UNASKED_FOR:
        return "not relevant enough"
    return "only asks" if _only_asks(row) and not request.about_the_assistant else None


def _is_work_elsewhere(space: Space, row: Row) -> bool:
    """Tells whether a row is a command, an edit or their output in another thread. Its run's account says more."""
    if row.thread and row.thread == thread_key(space.thread):
        return False
    if row.type == TraceCall.TYPE:
        return shows_workspace(TraceCall.of(row).call)
    if row.type != Node.TYPE:
        return False
    node = Node.of(row)
    if node.message.role == "assistant" and node.message.tool_calls:
        return any(map(shows_workspace, node.message.tool_calls))
    with space.read(row.owner) as partition:
        before = partition.get(row.parent) if row.parent else None
        while before and before.has(Label.role("tool")):
            before = partition.get(before.parent)
    if before is None or before.type != Node.TYPE or not _is_assistants(before):
        return False
    asked = Node.of(before).message
    answered = (call for call in asked.tool_calls if call.id == node.message.tool_call_id)
    return any(map(shows_workspace, answered)) or is_observation(asked, node.message)


def _only_asks(row: Row) -> bool:
    """Tells whether a message is a short question or command of the user's, with nothing in it to remember."""
    if not row.has(Label.USER) or row.label_after(Label.SPEAKER) or len(row.terms.split()) > _BARE_QUESTION:
        return False
    if row.traits & traits.ENDS_IN_QUESTION:
        return True
    return bool(probe.read([Node.of(row).message.text]).of("advice", "recall", "general")[0] >= _COMMANDS)


def _only_acknowledges(space: Space, row: Row) -> bool:
    """Tells whether a reply is a mere "Noted." A word that follows a question or a tool's result is an answer."""
    if len(row.terms.split()) > _BARE_REPLY or row.traits & traits.NUMBER or not row.has(Label.ANSWER):
        return False
    with space.read(row.owner) as partition:
        before = partition.get(row.parent)
    return bool(before and before.has(Label.USER) and not before.traits & traits.QUESTION and not _only_asks(before))


def _is_assistants(row: Row) -> bool:
    return row.has(Label.role("assistant"))


def _was_graded_a_failure(space: Space, row: Row) -> bool:
    with space.read(row.owner) as partition:
        graded = partial(partition.latest, TraceHead.TYPE, None, Label.graded(False))
        failed = partition.view("failed runs", FailedRuns, seed=graded).tasks_in(row.thread)
        if not failed:
            return False
        tree = MessageTree.of(partition, Node.of(row).thread)
        request = next((node.message for node in tree.ancestors(row.id) if node.message.role == "user"), None)
    return request is not None and task_of(request) in failed


class FailedRuns:
    """The runs that were graded as failures."""

    def __init__(self) -> None:
        self._runs: dict[str, Row] = {}

    def tasks_in(self, thread: str) -> set[str]:
        return {TraceHead.of(row).trace.task for row in self._runs.values() if row.thread == thread}

    def apply(self, row: Row) -> None:
        self._runs.pop(row.id, None)
        if row.has(Label.graded(False)):
            self._runs[row.id] = row


def _excerpt(hit: Hit, ask: Query) -> Hit:
    """Cuts a long answer down to the run of sentences that has the most of the request's keywords."""
    if len(hit.text) <= _EXCERPT_CHARS:
        return hit
    spans, wanted = sentences(hit.text), set(ask.keywords)
    held = [len(wanted.intersection(terms(hit.text[start:end]))) for start, end in spans]
    if not any(held):
        return hit
    start = spans[held.index(max(held))][0]
    end = max(end for first, end in spans if first == start or end - start <= _EXCERPT_CHARS)
    return hit._with(text=hit.text[start:end], partial=True)


def _worth(found: tuple[Ranked, Hit]) -> float:
    """Returns the log of a hit's likelihood per token, taking the ranker's sum as a log-likelihood."""
    ranked, hit = found
    return sum(ranked.why.values()) - log(len(hit.text) + _LINE_OVERHEAD_CHARS)
