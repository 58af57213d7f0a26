"""Reading anything stored by its id, a page at a time, so that a long text cannot flood a window."""

import time
from collections import Counter
from dataclasses import dataclass, replace

from retentive.context.tokens import MANY_CHARS_PER_TOKEN, TokenCounter
from retentive.context.window.compaction import expand
from retentive.data.space import Space, thread_key
from retentive.data.threads.entries import StoredSummary, message_lookup, text_with_calls
from retentive.data.traces.accounts import describe
from retentive.data.traces.entries import TraceHead, load_trace
from retentive.data.traces.recording.untraced import read_traces
from retentive.errors import InvalidInputError, NotFoundError
from retentive.search.indexing.passages import passages
from retentive.search.language.terms import terms
from retentive.search.searcher import whole_hit
from retentive.storage.entry import Entry
from retentive.storage.partition import Partition
from retentive.storage.rows import Row
from retentive.types import Hit, Message
from retentive.types.limits import QUERY_CHARS, checked_count, checked_name, checked_text

PAGE_TOKENS = 1000
_MOST_MATCHES = 5


@dataclass(frozen=True, slots=True, kw_only=True)
class Page:
    """One page of a stored text, with the offset at which the next page starts."""

    item: Hit
    """What is being read, without its text."""
    text: str
    offset: int
    """In characters."""
    next_offset: int | None
    """None on the last page, and for the result of a query."""
    length: int


def read(space: Space, id: str, offset: int, query: str | None, max_tokens: int) -> Page:
    """Returns a page of the item with this id, or its passages that match `query`."""
    item, text = _whole(space, checked_name(id, "The id").strip("[] "))
    item, count = replace(item, text=""), space.settings.count_tokens
    checked_count(max_tokens, "max_tokens")
    if query and checked_text(query, "The query", QUERY_CHARS).strip():
        return Page(
            item=item, text=_matches(text, query, max_tokens, count), offset=0, next_offset=None, length=len(text)
        )
    if checked_count(offset, "offset", 0) > len(text):
        raise InvalidInputError(f"The offset {offset} is past the end: the text has {len(text)} characters.")
    part = _fitting(text[offset : offset + max_tokens * MANY_CHARS_PER_TOKEN], max_tokens, count)
    end = offset + len(part)
    return Page(item=item, text=part, offset=offset, next_offset=end if end < len(text) else None, length=len(text))


def transcript(messages: list[Message]) -> str:
    """Renders messages as text, each after its speaker, leaving out system messages."""
    return "\n".join(
        f"{_voice(message)}: {text_with_calls(message)}" for message in messages if message.role != "system"
    )


def _voice(message: Message) -> str:
    return f"- {message.name or 'tool'} returned" if message.role == "tool" else f"- {message.name or message.role}"


def _whole(space: Space, id: str) -> tuple[Hit, str]:
    for owner in space.readable:
        with space.read(owner) as partition:
            if (row := _readable_row(space, partition, id)) is None:
                continue
            hit = whole_hit(row)
        if row.type == TraceHead.TYPE:
            with read_traces(space, owner) as partition:
                return hit, describe(load_trace(partition, row))
        return hit, transcript(expand(space, id)) if row.type == StoredSummary.TYPE else hit.text
    raise NotFoundError(f"{id!r} was not found. Use an id exactly as a search, a summary or a preview shows it.")


def _readable_row(space: Space, partition: Partition, id: str) -> Row | None:
    """Finds the row that an id names.

    A message's own id is unique only within its thread, so the current thread's comes first, then the latest.
    """
    here = thread_key(space.thread)
    rows = [row] if (row := partition.get(id)) else partition.find(message_lookup(id))
    readable = [row for row in rows if Entry.is_readable(row) and row.due > time.time()]
    return max(readable, key=lambda row: (row.thread == here, bool(row.cuts), row.seq), default=None)


def _fitting(text: str, max_tokens: int, count: TokenCounter) -> str:
    while len(text) > 1 and (tokens := count(text)) > max_tokens:
        text = text[: max(min(len(text) * max_tokens // tokens, len(text) - 1), 1)]
    return text


def _matches(text: str, query: str, max_tokens: int, count: TokenCounter) -> str:
    """Returns the passages with the most of the query's rarer keywords, each after its offset."""
    wanted, phrase, spans = set(terms(query)), query.strip().casefold(), passages(text)
    held = [wanted.intersection(terms(text[start:end])) for start, end in spans]
    holders = Counter(term for each in held for term in each)
    scores = [
        sum(holders[term] ** -0.5 for term in each) + (phrase in text[start:end].casefold())
        for each, (start, end) in zip(held, spans, strict=True)
    ]
    found = ""
    for at in sorted(range(len(spans)), key=lambda at: -scores[at])[:_MOST_MATCHES]:
        start, end = spans[at]
        longer = f"{found}[offset {start}] {text[start:end].strip()}\n"
        if not scores[at] or scores[at] < max(scores) / 2 or (found and count(longer) > max_tokens):
            break
        found = longer
    if count(found) > max_tokens:  # start nearer to the match
        start, end = spans[scores.index(max(scores))]
        start += max(max(text[start:end].casefold().find(word) for word in phrase.split()) - max_tokens, 0)
        found = f"[offset {start}] {text[start:end]}"
    return _fitting(found, max_tokens, count).rstrip()
