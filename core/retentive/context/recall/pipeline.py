"""Choosing what goes into a context. `context()`, every adapter and the memory tools all choose here."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from retentive.context.recall.block import Block
from retentive.context.recall.languages import warn_of_another_language
from retentive.context.recall.packing import Dropped, pack
from retentive.context.recall.request import Ask, messages_before, read_request
from retentive.context.recall.scoring import CUT_OFF, scored
from retentive.context.recall.sources import Candidate, search_sources
from retentive.context.recall.statements import Statements, catch_up
from retentive.data.space import Space
from retentive.data.statements.entries import Statement
from retentive.data.threads.entries import RecalledLine
from retentive.data.threads.tree import MessageTree
from retentive.locks import cached_property
from retentive.storage.rows import Row
from retentive.storage.store import one_call
from retentive.telemetry import Operation
from retentive.types import Context
from retentive.types.limits import checked_count
from retentive.types.times import When

PROFILE_TOKENS = 250
_RECENT_SHARE = 0.35


@dataclass(frozen=True, slots=True, kw_only=True)
class RecallOptions:
    """What a context may hold."""

    max_tokens: int
    profile_tokens: int = PROFILE_TOKENS
    include_reasoning: bool = True
    recent_turns: bool = False
    """Whether to quote the thread's latest turns, for a caller that sends no window."""
    thread_in_view: str | None = None
    """The thread whose window is sent, which tells of its summaries and its runs."""
    cut_off: float = CUT_OFF
    admits: Callable[[Statements, Candidate], bool] = lambda statements, candidate: True


@dataclass(frozen=True)
class Recollection:
    """What was recalled for a request."""

    kept: Context
    """The context, without what was dropped."""
    lines: Sequence[RecalledLine] = ()
    """The most important first."""
    dropped: Sequence[Dropped] = ()
    space: Space | None = None
    """Where to find the sources that `dropped` lacks."""

    @cached_property
    def context(self) -> Context:
        """Gives the whole context. A run does without it, since most candidates are dropped and none is looked at."""
        if not self.dropped:
            return self.kept
        shown = {(hit.ref, hit.text if hit.partial else None) for hit in self.kept.items}
        sources = self._sources()
        dropped = (each.hit(source) for each in self.dropped if (source := each.source or sources.get(each.ref)))
        return replace(
            self.kept, dropped=[hit for hit in dropped if shown.isdisjoint([(hit.ref, hit.text), (hit.ref, None)])]
        )

    def _sources(self) -> dict[str, Row]:
        """Fetches the sources that were not in memory. One that has changed since no longer fits its statement."""
        lacking = (each for each in self.dropped if each.source is None)
        written = {each.ref: Statement.of(each.scored.candidate.row).written for each in lacking}
        if not written or self.space is None or self.space.store.closed:
            return {}
        with self.space.read() as partition:
            return {row.id: row for row in partition.get_many(list(written)) if row.seq == written[row.id]}


def recall(space: Space, asks: Sequence[Ask], options: RecallOptions, in_view: Collection[str] = ()) -> Recollection:
    """Recalls for a request. `in_view` has the ids of what the model can already see, or must not be shown."""
    catch_up(space, in_view)
    runs, thread = options.include_reasoning, options.thread_in_view
    searches = [
        search_sources(space, ask, in_view, options.max_tokens, runs=runs, thread_in_view=thread) for ask in asks
    ]
    with space.read() as partition:
        statements = Statements(space, partition, in_view)
        warn_of_another_language(statements, asks[0])
        block = Block(space, statements, options.max_tokens, in_view)
        block.add_standing()
        if options.recent_turns and space.thread:
            block.add_recent_turns(space.thread, int(options.max_tokens * _RECENT_SHARE))
        block.add_profile(min(options.profile_tokens, _room_for_profile(options.max_tokens)))
        candidates = [each for each in scored(statements, searches) if options.admits(statements, each.candidate)]
        dropped = pack(block, candidates, asks[0], options.cut_off, runs=runs, thread_in_view=thread)
    return Recollection(*block.budget.close(), dropped, space)


def _room_for_profile(max_tokens: int) -> int:
    """Gives the profile 30% of a budget's first 300 tokens, which is a line or two, and 5% of the rest."""
    return (max_tokens + 5 * min(max_tokens, 300)) // 20


@one_call()
def build_context(
    space: Space,
    query: str,
    thread: str | None,
    max_tokens: int,
    *,
    include_reasoning: bool = True,
    profile_tokens: int = PROFILE_TOKENS,
    now: When | None = None,
) -> Context:
    """Returns what a model should know to answer `query`, with the thread's latest turns if there is a thread."""
    with space.operation("recall") as recalling:
        space = space.bind(thread=thread)
        options = RecallOptions(
            max_tokens=checked_count(max_tokens, "max_tokens"),
            profile_tokens=checked_count(profile_tokens, "profile_tokens", 0),
            include_reasoning=include_reasoning,
            recent_turns=True,
        )
        asks = read_request(space, query, messages_before(space, query), now)
        with space.read() as partition:
            abandoned = set(MessageTree.of(partition, space.thread).abandoned()) if space.thread else ()
        context = recall(space, asks, options, abandoned).context
        describe_recall(recalling, space, query, context)
    return context


def build_profile(space: Space, max_tokens: int) -> Context:
    """Returns what stands about the user, whatever they ask."""
    checked_count(max_tokens, "max_tokens")
    catch_up(space)
    with space.read() as partition:
        block = Block(space, Statements(space, partition), max_tokens)
        block.add_profile(max_tokens)
    return block.budget.close()[0]


def describe_recall(recalling: Operation, space: Space, query: str, context: Context) -> None:
    """Records for telemetry what was asked, and how much was recalled."""
    recalling.query(lambda: space.store.sanitizer.text(query))
    recalling.records(len(context.items))
    recalling.tokens(context.tokens)
