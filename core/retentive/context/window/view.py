"""A branch as a model is shown it at one budget. This reads and measures; `fitting` decides when to fold."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile

from retentive.context.recall.render import render
from retentive.context.sizes import PER_MESSAGE, size_of
from retentive.context.tokens import TokenCounter
from retentive.context.window.late_results import LATE_NOTE, EarlierCalls, answering, quoted, repeated
from retentive.context.window.previews import MARK, preview, tabulated
from retentive.context.window.scaffolding import UNANSWERED, bridge, summary_message, with_advice
from retentive.data.threads.entries import Shrinking, StoredSummary
from retentive.data.threads.tree import MessageTree
from retentive.formats.native import is_bound_to_prefix
from retentive.locks import cached_property
from retentive.storage.rows import Row
from retentive.types import Message, ToolCall
from retentive.types.pairing import exchanges
from retentive.workspace.outputs import parsed

RECALL_SHARE = 0.25
_WHOLE_SHARE, _PREVIEW_SHARE, _TURN_SHARE = 0.5, 0.3, 0.75
"""Once a thread does not fit, a message is shown whole up to half the budget, or else as a preview. With its request
it may take three quarters."""
_ANSWERING_SHARE = 0.15
"""The latest request is shown whole if it can be, leaving only this for the steps that answer it."""
_LARGEST_PREVIEW, _SMALLEST_FOLD = 2000, 48
_BUDGET_TOLERANCE = 1.25
_BRIEF_OUTPUT, _BRIEF_STEP = 70, 220
"""In tokens: what is left of an old result, and of the message that asked for it."""
_QUOTE_FRAME = 35
_WORTH_TABULATING = 0.12
_ADVICE_SHARE, _ADVICE_FRAME = 0.1, 24


@dataclass(frozen=True, slots=True)
class Shown:
    """A message as a window shows it, with its size in tokens."""

    message: Message
    size: int
    node: str = ""
    """Set when `message` is the stored original."""
    refs: tuple[str, ...] = ()
    """The rows that it puts in view."""
    source: str = ""
    """The node that it shows, whole or not."""


@dataclass(frozen=True, slots=True)
class Span:
    """A range of positions that are kept or folded together: a summary's, or a message's with its results."""

    start: int
    end: int
    fold: StoredSummary | None = None


Spans = list[tuple[Span, list[Shown]]]


class BranchView:
    """A thread's current branch, as a model is shown it at one budget."""

    def __init__(
        self,
        tree: MessageTree,
        budget: int,
        count: TokenCounter,
        unmasked: Mapping[str, Message],
        find: Callable[[Sequence[str]], list[Row | None]],
    ) -> None:
        self.tree, self.budget, self.branch = tree, budget, tree.branch
        self._count, self._unmasked, self._find = count, unmasked, find
        self._requests: dict[str, list[Shown]] = {}
        self._uncut = False
        """Whether every message is shown whole, however large."""
        self.crowded = False
        """Whether the thread has outgrown the budget, so that wide JSON results are shown as tables."""
        self.shrinking: Shrinking | None = None
        self._last_request: tuple[int, int, str] = (0, 0, "")

    def as_of(self, length: int) -> "BranchView":
        """Returns the view as it was when the branch had this many messages, with only the summaries made by then."""
        past = BranchView(self.tree, self.budget, self._count, self._unmasked, self._find)
        past.branch = self.branch[:length]
        return past

    def spans_backwards(self) -> Iterator[Span]:
        """Yields the branch's spans, the latest first."""
        end = len(self.branch)
        while end > 0:
            if fold := self._fold_ending(end):
                start = self.tree.position(fold.first) or 0
            else:
                start = end - 1
                while start > 0 and self.tree.is_result(self.branch[start]) and not self._fold_ending(start):
                    start -= 1
            yield Span(start, end, fold)
            end = start

    def fitting(self, reserve: int = 0) -> tuple[Spans, bool]:
        """Returns the latest spans that fit the budget, oldest first, and whether they cover the whole branch.

        Nothing is shortened if all of it fits with `reserve` tokens to spare.
        """
        for span in islice(
            self.spans_backwards(), self.budget // PER_MESSAGE if self.tree.folds or self.tree.shrinkings else 0
        ):
            if span.fold:
                self.crowded = True
                break
            for node in reversed(self.branch[span.start : span.end]):
                self.shrinking = self.shrinking or self.tree.shrinkings.get((node, self.budget))
        self._uncut, self._requests = True, {}
        shown, whole = self.latest_within(self.budget - reserve)
        if whole:
            return shown, whole
        self._uncut, self._requests = False, {}
        return self.latest_within(self.budget)

    def cut_large_messages(self) -> None:
        """Has the view show what it will once the thread no longer fits."""
        self._uncut, self._requests, self.crowded = False, {}, True

    def latest_within(self, room: int) -> tuple[Spans, bool]:
        """Returns the latest spans that take no more than `room`, and whether they cover the whole branch."""
        shown: Spans = []
        for span in self.spans_backwards():
            items = self.show(span)
            if (room := room - total(items)) < 0:
                return shown[::-1], False
            shown.append((span, items))
        return shown[::-1], True

    def show(self, span: Span) -> list[Shown]:
        """Returns the messages that a window shows for a span."""
        if span.fold:
            summary = summary_message(span.fold)
            key = span.fold.summary.id
            if key not in self.tree.sizes:
                self.tree.sizes[key] = size_of(summary, self._count)
            shown = [Shown(summary, self.tree.sizes[key], refs=(key,))]
            for node in span.fold.copies:
                current = span.fold.keeps_request and node == span.fold.request
                shown += [self._bridge(shown[-1].message.id), *self.request(node, copy=True)[0 if current else -1 :]]
            return [*shown, self._bridge(shown[-1].message.id)] if self._user_speaks_at(span.end) else shown
        shown = self._paired(span)
        return [*shown, *self._late(span, shown)] if self._may_have_late_results(span) else shown

    def late_results(self, span: Span) -> list[tuple[str, ToolCall, str]]:
        """Returns the results in a span that answer an earlier call: each one's node, the call, and the call's node."""
        if span.fold or not self._may_have_late_results(span):
            return []
        messages = list(map(self.message, range(span.start, span.end)))
        positions = (span.start + at for at in next(exchanges(messages)).others(messages))
        return [(self.branch[at], *found) for at in positions if (found := self._earlier_calls.answered_at(at))]

    @cached_property
    def _earlier_calls(self) -> EarlierCalls:
        return EarlierCalls(self.tree, self.branch)

    def _may_have_late_results(self, span: Span) -> bool:
        """Rules out the usual step cheaply: its results have its calls' ids, in order."""
        messages = list(map(self.message, range(span.start, span.end)))
        answered = [message.tool_call_id for message in messages if message.role == "tool"]
        return bool(answered) and answered != [call.id for call in messages[0].tool_calls]

    def _late(self, span: Span, before: list[Shown]) -> list[Shown]:
        """Returns a span's late results, each after a copy of its call. `before` is the rest of the span."""
        if not (late := self.late_results(span)):
            return []
        shown = []
        spoken = (self.branch[span.start], *(call_node for _, _, call_node in late))
        as_text = any(is_bound_to_prefix(self.tree.message(node)) for node in spoken)
        if not as_text and before and before[-1].message.role == "assistant":
            shown.append(self._synthetic(Message("user", LATE_NOTE, id=f"note-{late[0][0]}"), "late"))
        request = self.request_before(span.start + 1)
        asked = total(self.request(request)) if request and request != self.branch[span.start] else 0
        room = int(min(self.budget * _WHOLE_SHARE, self.budget * _TURN_SHARE - asked - total([*before, *shown])))
        share = room // len(late) - _QUOTE_FRAME * as_text
        for node, call, call_node in late:
            asking = repeated(call, node)
            if not self._uncut and size_of(asking, self._count) > share // 2:
                asking = preview(asking, self.tree.source(call_node).id, share // 2, self._count)
            most = share - (size := size_of(asking, self._count))
            result = self._within(node, most)
            message = result.message
            if message.media:  # they go with the payload, and a preview says so
                whole = replace(self.tree.message(node), native=None)
                message = preview(whole, self.tree.source(node).id, most, self._count)
            if not as_text:
                shown.append(Shown(replace(asking, metadata={MARK: "late"}), size))
            message = quoted(asking, message, node) if as_text else answering(message, node)
            shown.append(replace(result, message=message, size=size_of(message, self._count), node=""))
        return shown

    def _paired(self, span: Span) -> list[Shown]:
        """Returns a span's first message as it is shown, with the results of its own calls."""
        message = self.message(span.start)
        if message.role == "user":
            return self.request(self.branch[span.start])
        if message.inline and span.start >= len(opening_prompt(self.tree)):
            return [self._within(self.branch[span.start], int(self.budget * _WHOLE_SHARE))]
        return self._exchange(span) if message.role == "assistant" else []

    def message(self, position: int) -> Message:
        return self.tree.message(self.branch[position])

    def is_request(self, position: int) -> bool:
        """Tells whether the message at a position is the user's own."""
        return self.message(position).role == "user" and not self.tree.is_result(self.branch[position])

    def request_before(self, position: int) -> str:
        """Finds the latest user message before a position. Walking back stops at a summary, which knows its own."""
        low, high, found = self._last_request
        if low < position <= high:
            return found
        at, found = position, ""
        while at > 0 and not found:
            if ids := self.tree.folds_ending.get(self.branch[at - 1]):
                found = self.tree.folds[ids[0]].request
                at -= 1
                break
            at -= 1
            found = self.branch[at] if self.is_request(at) else ""
        self._last_request = (at, position, found)
        return found

    def request(self, node: str, *, copy: bool = False) -> list[Shown]:
        """Returns a user's message as it is shown, after what was recalled for it."""
        if node not in self._requests:
            room, most = self.budget - _SMALLEST_FOLD, int(self.budget * _WHOLE_SHARE)
            if self.size(node) > most and node == self.request_before(len(self.branch)):
                most = room if node == self.branch[-1] else room - int(self.budget * _ANSWERING_SHARE) - _SMALLEST_FOLD
                room = max(most, min(room, int(self.budget * _WHOLE_SHARE)))
            asked = self._within(node, min(max(most, int(self.budget * _WHOLE_SHARE)), room))
            self._requests[node] = [*self._recalled(node, self.budget if self._uncut else room - asked.size), asked]
        *block, shown = self._requests[node]
        if copy:
            message = replace(shown.message, metadata={**shown.message.metadata, MARK: "copy"})
            shown = replace(shown, message=message, node="")
        return [*block, shown]

    def signed_before(self, fold: StoredSummary) -> set[str]:
        """Returns the nodes after a summary that were written before it. Their reasoning is bound to the old prefix."""
        made_at, last = self.tree.position(fold.made_at), self.tree.position(fold.last)
        return set() if made_at is None or last is None else set(self.branch[last + 1 : made_at + 1])

    def _exchange(self, span: Span) -> list[Shown]:
        """Returns a step as it is shown. One that is whole and plain is worked out only once."""
        nodes = self.branch[span.start : span.end]
        settled = self._uncut and not any(node in self._unmasked or node in self.tree.advice for node in nodes)
        key = (nodes[-1], self.budget, self.crowded, self.shrinking and self.shrinking.made_at)
        if settled and key in self.tree.shown:
            return list(self.tree.shown[key])
        shown = self._step(span, nodes)
        if settled and all(item.node for item in shown):
            self.tree.shown[key] = tuple(shown)
        return shown

    def _step(self, span: Span, nodes: list[str]) -> list[Shown]:
        messages = [self.tree.message(node) for node in nodes]
        results = next(exchanges(messages)).results
        answered = [nodes[0], *(nodes[found] for found in results if found is not None)]
        answered += (node for node, message in zip(nodes, messages, strict=True) if message.role == "user")
        request = self.request_before(span.start)
        asked = total(self.request(request) if request else [])
        advice = {node: text for node in answered if (text := self._advice(node))}
        room = int(min(self.budget * _WHOLE_SHARE, self.budget * _TURN_SHARE - asked))
        if asked > self.budget * _WHOLE_SHARE:
            room = max(room, self.budget - asked - _SMALLEST_FOLD)
        closures = [
            self._synthetic(Message("tool", UNANSWERED, tool_call_id=call.id, status="error"), "unanswered")
            for call, found in zip(messages[0].tool_calls, results, strict=True)
            if found is None
        ]
        closures += [self._bridge(None)] if closures and self._user_speaks_at(span.end) else []
        room -= total(closures) + sum(self._count(text) + _ADVICE_FRAME for text in advice.values())
        shown = {}
        # Small messages take what they need, and large ones share the rest.
        for left, node in zip(range(len(answered), 0, -1), sorted(answered, key=self.size), strict=True):
            shown[node] = self._in_brief(node, span) or self._within(node, room // left)
            room -= shown[node].size
            if node in advice and not shown[node].message.media and not self._is_old(node, span):
                message = with_advice(shown[node].message, advice[node])
                shown[node] = replace(shown[node], message=message, size=size_of(message, self._count), node="")
        return [*(shown[node] for node in sorted(answered, key=nodes.index)), *closures]

    def _is_old(self, node: str, span: Span) -> bool:
        shrinking = self.shrinking
        return bool(
            shrinking and span.start <= (self.tree.position(shrinking.last) or 0) and node not in shrinking.spared
        )

    def _in_brief(self, node: str, span: Span) -> Shown | None:
        """Returns what is left of an old step's message, or None if it stays as it is."""
        if not self._is_old(node, span):
            return None
        most = _BRIEF_OUTPUT if self.tree.is_result(node) else _BRIEF_STEP
        outputs = map(self.message, range(span.start + 1, span.end))
        return self._preview(node, most) if self.size(node) > 1.5 * most and any(map(is_output, outputs)) else None

    def _within(self, node: str, most: int) -> Shown:
        message, size = self._unmasked.get(node) or self.tree.message(node), self.size(node)
        if self.crowded and message.role == "tool" and size > _WORTH_TABULATING * self.budget:
            table = self._shortened(node, 0, lambda source: tabulated(message, source) or message)
            if table.size <= min(0.8 * size, self.budget if self._uncut else most):
                return table
        if size > most and not self._uncut:
            short = self._preview(node, min(most, int(self.budget * _PREVIEW_SHARE), _LARGEST_PREVIEW))
            if short.size < size:
                return short
        return Shown(message, size, "" if node in self._unmasked else node, (self.tree.source(node).id,), node)

    def _preview(self, node: str, most: int) -> Shown:
        message = self._unmasked.get(node) or self.tree.message(node)
        return self._shortened(node, most, lambda source: preview(message, source, most, self._count))

    def _shortened(self, node: str, key: int, make: Callable[[str], Message]) -> Shown:
        source = self.tree.source(node).id
        cache = {} if node in self._unmasked else self.tree.previews
        if (source, key) not in cache:
            cache[source, key] = (short := make(source), size := size_of(short, self._count))
            self.tree.tokens_rendered += size
        short, size = cache[source, key]
        return Shown(short._with_metadata(dict(short.metadata)), size, source=node)

    def _advice(self, node: str) -> str:
        advice = self.tree.advice.get(node)
        usable = advice and all(self._find(advice.source_ids))
        return advice.text if advice and usable and self._count(advice.text) <= _ADVICE_SHARE * self.budget else ""

    def size(self, node: str) -> int:
        """Returns the tokens of a node's whole message."""
        if node in self._unmasked:
            return size_of(self._unmasked[node], self._count)
        if node not in self.tree.sizes:
            self.tree.sizes[node] = size_of(self.tree.message(node), self._count)
        return self.tree.sizes[node]

    def _recalled(self, node: str, room: int) -> list[Shown]:
        if node not in self.tree.recalled:
            return []
        lines, now = list(self.tree.recalled[node].lines), time.time()
        rows = [row for row in self._find([line.ref for line in lines]) if row and row.due > now]
        if len(rows) < len(lines):  # an item in the block has been forgotten
            return []
        while lines:
            if (key := (node, len(lines), lines[0].text)) not in self.tree.shown:
                block = Message("user", render(lines), id=f"recalled-{node}", metadata={MARK: "recalled"})
                self.tree.shown[key] = Shown(block, size := size_of(block, self._count)), self._bridge(block.id)
                self.tree.tokens_rendered += size
            shown, joint = self.tree.shown[key]
            if shown.size <= min(self.budget * RECALL_SHARE, room - joint.size):
                refs = [line.quotes or line.ref for line, row in zip(lines, rows, strict=False) if line.seq == row.seq]
                return [Shown(shown.message, shown.size, refs=tuple(refs)), joint]
            lines.pop()
        return []

    def _user_speaks_at(self, position: int) -> bool:
        """Tells whether the next message that is shown from a position on is the user's, or a summary."""
        while position < len(self.branch) and self.message(position).role in ("system", "tool"):
            position += 1
        if position == len(self.branch):
            return False
        node = self.branch[position]
        return self.message(position).role == "user" or node in self.tree.fold_starts

    def _bridge(self, after: str | None) -> Shown:
        return self._synthetic(bridge(after), "bridge")

    def _synthetic(self, message: Message, kind: str) -> Shown:
        if message.text not in self.tree.sizes:
            self.tree.sizes[message.text] = size_of(message, self._count)
        return Shown(message._with_metadata({MARK: kind}), self.tree.sizes[message.text])

    def _fold_ending(self, end: int) -> StoredSummary | None:
        """Finds the widest summary that ends here, the latest on a tie.

        One made for a much smaller budget is passed over, since it would waste this one.
        """
        folds = [self.tree.folds[id] for id in self.tree.folds_ending.get(self.branch[end - 1], ())]
        usable = [
            fold
            for fold in folds
            if fold.summary.tier != "archive"
            and (fold.budget or self.budget) * _BUDGET_TOLERANCE >= self.budget
            and (self.tree.position(fold.made_at) or 0) < len(self.branch)
        ]
        return max(reversed(usable), key=lambda fold: fold.summary.message_count, default=None)


def total(items: list[Shown]) -> int:
    return sum(item.size for item in items)


def opening_prompt(tree: MessageTree) -> list[str]:
    """Returns the nodes of the system messages that a branch starts with."""
    return list(takewhile(lambda node: tree.message(node).role == "system", tree.branch))


def is_output(result: Message) -> bool:
    """Tells text that a program printed or a file holds from records, whose values only a digest keeps well."""
    data = parsed(result.text)
    values = data.values() if isinstance(data, dict) else ()
    return data is None or any(isinstance(each, str) and 2 * len(each) > len(result.text) for each in values)
