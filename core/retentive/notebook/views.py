"""How each kind of result looks in a notebook."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from retentive.context.recall import render as layout
from retentive.context.window.previews import mark_of
from retentive.conversation.thread import Thread
from retentive.data.threads.entries import text_with_calls
from retentive.data.traces.accounts import verdict
from retentive.errors import RetentiveError
from retentive.maintenance.stats import Stats
from retentive.notebook.markup import (
    BAD,
    GOOD,
    NEUTRAL,
    PALETTE,
    Html,
    badge,
    bar,
    folded,
    heading,
    joined,
    page,
    prose,
    table,
    tag,
)
from retentive.types import Context, Hit, Message, Record, Summary, Trace
from retentive.types.hit import Reason
from retentive.types.plain import as_text
from retentive.types.text import clip

_MOST_ROWS = 200
_ROLE_COLOURS = {"user": PALETTE[0], "assistant": PALETTE[2], "tool": PALETTE[1]}
_STATUS_COLOURS = {"success": GOOD, "error": BAD}
_GRADE_COLOURS = {True: GOOD, False: BAD, None: NEUTRAL}


def view(result: Any) -> str | None:
    """Draws a result, or a list of results of one kind. Returns None for any other."""
    if single := _SINGLE.get(type(result)):
        return page(single(result))
    items = result if isinstance(result, list) else [result]
    several = _SEVERAL.get(type(items[0])) if len({*map(type, items)}) == 1 else None
    return page(several(items[:_MOST_ROWS]), _left_out(len(items))) if several else None


def _hits(hits: Sequence[Hit]) -> Html:
    if all(hit.reason == Reason.TOLD for hit in hits):
        return _statements(hits)
    rows = ((_score(hit), tag("code", hit.ref), f"{hit.at:%Y-%m-%d}", _source(hit), _explained(hit)) for hit in hits)
    return table(("score", "id", "date", "from", "text"), rows)


def _statements(hits: Sequence[Hit]) -> Html:
    def standing(hit: Hit) -> Html:
        shown = badge("pinned" if hit.pinned else "profile", GOOD) if hit.in_profile or hit.pinned else None
        return joined([shown, *(badge(f"withdrawn by {id}", BAD) for id in hit.withdrawn_by)])

    rows = (
        (
            tag("code", hit.statement),
            f"{hit.at:%Y-%m-%d}",
            tag("code", hit.ref),
            joined([prose(hit.text), standing(hit)]),
        )
        for hit in hits
    )
    return table(("id", "date", "source", "text"), rows)


def _score(hit: Hit) -> Html:
    return joined([f"{hit.score:.2f}", bar((hit.score, PALETTE[0]))])


def _source(hit: Hit) -> Html:
    return badge(clip(hit.name or hit.role or hit.kind, 24), _ROLE_COLOURS.get(hit.role or "", NEUTRAL))


def _explained(hit: Hit) -> Html:
    strongest = sorted(hit.why.items(), key=lambda signal: -abs(signal[1]))[:4]
    why = ", ".join(f"{name.replace('_', ' ')} {value:+.1f}" for name, value in strongest)
    return joined([hit.title and tag("b", hit.title), prose(hit.text), tag("small", why)])


def _records(records: Sequence[Record]) -> Html:
    def labels(record: Record) -> Html:
        return joined(map(badge, filter(None, (record.key, record.category, *record.tags))))

    rows = (
        (tag("code", each.id), f"{each.at:%Y-%m-%d}", each.kind, joined([prose(each.text), labels(each)]))
        for each in records
    )
    return table(("id", "date", "kind", "text"), rows)


def _messages(messages: Sequence[Message]) -> Html:
    def voice(message: Message) -> Html:
        mark = mark_of(message)
        label = mark if mark in ("summary", "recalled") else clip(message.name or message.role, 24)
        return badge(label, PALETTE[3] if label == mark else _ROLE_COLOURS.get(message.role, NEUTRAL))

    return table((), ((voice(message), prose(text_with_calls(message))) for message in messages))


def _summary(summary: Summary) -> Html:
    try:
        originals = summary.originals()
        unfolded = joined([_messages(originals[:_MOST_ROWS]), _left_out(len(originals))])
    except RetentiveError as error:
        unfolded = tag("small", error)
    title = heading("Summary", summary.id, f"level {summary.level}", summary.tier == "archive" and "archived")
    originals_link = folded(f"{summary.message_count} original messages", unfolded)
    return tag("div", title, tag("div", summary.text, css="text"), originals_link, css="fold")


def _thread(thread: Thread) -> Html:
    """Draws a thread: the widest summary of its opening, then the messages that it does not cover."""
    history = thread.history()
    summaries = [summary for summary in thread.summaries() if summary.tier != "archive"]
    title = heading(f"Thread {thread.id}", f"{len(history)} messages", summaries and f"{len(summaries)} summaries")
    widest = max(summaries, key=lambda summary: summary.message_count, default=None)
    covered = widest.originals() if widest else []
    opening = widest if covered and covered[0].id == history[0].id else None
    rest = history[len(covered) if opening else 0 :]
    return joined([title, opening and _summary(opening), _left_out(len(rest)), _messages(rest[-_MOST_ROWS:])])


def _context(context: Context) -> Html:
    spent = Counter[str]()
    for hit in context.items:
        spent[layout.section_of(hit)] += hit.tokens
    spent["Headings and frame"] = max(context.tokens - spent.total(), 0)
    colours = dict(zip(layout.SECTIONS, PALETTE, strict=True))
    parts = [(section, tokens, colours.get(section, NEUTRAL)) for section, tokens in spent.items() if tokens]
    kept = ((hit.tokens, badge(hit.reason, colours[layout.section_of(hit)]), prose(hit.text)) for hit in context.items)
    dropped = ((f"{hit.score:.2f}", badge(hit.reason), prose(hit.text)) for hit in context.dropped)
    return joined(
        [
            heading("Context", f"{context.tokens:,} of {context.max_tokens:,} tokens"),
            bar(*((tokens / context.max_tokens, colour) for _, tokens, colour in parts)),
            tag("div", *(badge(f"{section} {tokens}", colour) for section, tokens, colour in parts)),
            table(("tokens", "kept because", "text"), kept) if context.items else tag("small", "Nothing was recalled."),
            folded(f"{len(context.dropped)} dropped", table(("score", "dropped because", "text"), dropped)),
            folded("What the model is sent", tag("div", context.text, css="text fold")),
        ]
    )


def _trace(trace: Trace) -> Html:
    """Draws a trace. Calls lie end to end on the time axis, since only their durations are known."""
    total, elapsed = sum(call.duration or 0 for call in trace.tool_calls), 0.0
    rows: list[tuple[object, ...]] = []
    for number, step in enumerate(trace.steps, 1):
        lines: list[tuple[object, ...]] = []
        if step.thought or not step.tool_calls:
            lines.append((None, None, tag("i", step.thought or step.action)))
        for call in step.tool_calls:
            colour, seconds = _STATUS_COLOURS.get(call.status or "", NEUTRAL), call.duration or 0
            span = bar((elapsed / total, "none"), (max(seconds / total, 0.01), colour), width=160) if total else None
            status = joined([badge(call.status, colour), call.duration and tag("small", f"{seconds:.2f} s")])
            lines.append(
                (
                    span,
                    status,
                    joined([tag("code", clip(f"{call.name}({call.arguments})", 200)), prose(as_text(call.result))]),
                )
            )
            elapsed += seconds
        lines += [(None, badge("observed"), prose(step.observation))] if step.observation else []
        rows += ((None if index else number, *line) for index, line in enumerate(lines))
    title = heading(clip(trace.task, 200), trace.id, f"{trace.at:%Y-%m-%d %H:%M}", total and f"{total:.2f} s in tools")
    return joined([title, table((), rows), tag("div", _grade(trace), trace.outcome and clip(trace.outcome, 400))])


def _traces(traces: Sequence[Trace]) -> Html:
    rows = ((_grade(trace), len(trace.tool_calls), folded(clip(trace.task, 120), _trace(trace))) for trace in traces)
    return table(("outcome", "calls", "task"), rows)


def _grade(trace: Trace) -> Html:
    return badge(verdict(trace), _GRADE_COLOURS[trace.success])


def _stats(stats: Stats) -> Html:
    counts = (f"{getattr(stats, name):,} {name}" for name in ("memories", "messages", "threads", "traces"))
    most = max(*stats.kinds.values(), 1)
    rows = ((kind, f"{count:,}", bar((count / most, PALETTE[0]))) for kind, count in stats.kinds.items() if count)
    footer = tag("small", f"{stats.disk_bytes / 1e6:.1f} MB on disk · {stats.embedder or 'no embedder'}")
    health = badge("degraded", BAD) if stats.problems else badge("ok", GOOD)
    return joined([heading("Memory", *counts), table((), rows), health, footer, *map(prose, stats.problems)])


def _left_out(count: int) -> Html | None:
    return tag("small", f"{count - _MOST_ROWS:,} more are not shown.") if count > _MOST_ROWS else None


_SINGLE: dict[type, Callable[[Any], Html]] = {Context: _context, Stats: _stats, Thread: _thread, Trace: _trace}
_SEVERAL: dict[type, Callable[[Any], Html]] = {
    Hit: _hits,
    Message: _messages,
    Record: _records,
    Summary: lambda summaries: joined(map(_summary, summaries)),
    Trace: _traces,
}
