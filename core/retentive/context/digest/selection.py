"""Keeping a bounded set of episodes, and choosing from them the most worth per token."""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from retentive.context.digest.episodes import Detail, Episode, Values, names_something, values_in
from retentive.context.digest.results import call_episode
from retentive.context.digest.speech import speech_episode
from retentive.context.digest.work import Work
from retentive.context.tokens import TokenCounter
from retentive.types import Message
from retentive.types.pairing import exchanges
from retentive.types.plain import as_text
from retentive.types.text import clip
from retentive.workspace.steps import WorkStep
from retentive.workspace.text_actions import as_calls

_ALREADY_SHOWN, _REPEAT_AT_MOST = 0.6, 3.0
"""A value is worth this much of itself a second time, since it now belongs to something else too."""
_REFERRED_TO = 1.6
_WORD = re.compile(r"[^\W_]+")
_SPARE = 3
"""A digest carries this many times what it shows, since what matters changes."""
_LEAST_WORTH_PER_TOKEN = 0.02
_NOTE_CHARS = 1500
_ONE_TOOL_FREELY = 8
"""Past this many calls of one tool each is worth less than the last, so that a long loop cannot crowd out the rest."""


@dataclass(slots=True)
class Digest:
    """The state of a built-in summary.

    Its size is bounded, so folding in more costs the same however long the thread.
    """

    episodes: list[Episode] = field(default_factory=list)
    clock: int = 0
    calls: dict[str, int] = field(default_factory=dict)
    """How often each tool has run, shown or not."""
    work: Work = field(default_factory=Work)

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "Digest":
        """Rebuilds a digest from what `saved` returned."""
        episodes = [{**each, "details": [Detail(**detail) for detail in each["details"]]} for each in saved["episodes"]]
        return cls(
            [Episode(**each) for each in episodes],
            saved["clock"],
            dict(saved["calls"]),
            Work.load(saved.get("work", {})),
        )

    def saved(self) -> dict[str, Any]:
        """Returns the digest as plain data."""
        return asdict(self)

    def absorb(self, messages: Sequence[Message], is_error: Callable[[str], bool]) -> None:
        """Adds episodes for what these messages say and the tools that they call."""
        spoken, messages = messages, as_calls(messages)
        for start, _, results in exchanges(messages):
            message = messages[start]
            self.work.hear(spoken[start])
            if message.role in ("user", "assistant") and message.text.strip():
                first = message.role == "user" and self.clock < 2
                self._add(replace(speech_episode(message, first), source=str(message.id)))
            for call in message.server_calls:
                self.calls[call.name] = self.calls.get(call.name, 0) + 1
                self._add(call_episode(WorkStep(call, as_text(call.result), call.status, _never)))
            for call, found in zip(message.tool_calls, results, strict=True):
                result = None if found is None else messages[found]
                step = WorkStep(call, result.text, result.status, is_error) if result else WorkStep(call, "")
                self.work.see(step)
                self.calls[call.name] = self.calls.get(call.name, 0) + 1
                self._add(call_episode(step, answered=result is not None))

    def extend(self, other: "Digest") -> None:
        """Appends the episodes of a later digest."""
        for episode in other.episodes:
            episode.seen += self.clock
        self.episodes += other.episodes
        self.clock += other.clock
        self.work.extend(other.work)
        self.calls = dict(Counter(self.calls) + Counter(other.calls))

    def note(self, text: str) -> None:
        """Adds the text of a summary that was written elsewhere."""
        self._add(Episode("summary", [Detail([clip(text, _NOTE_CHARS)], {}, worth=len(text) / 4)]))

    def attend_to(self, messages: Iterable[Message]) -> None:
        """Refreshes the episodes whose identifiers come up in the messages that stay in view."""
        for message in messages:
            self._refer(
                values_in(" ".join((message.text[:2000], *(call.arguments[:2000] for call in message.tool_calls))))
            )

    def trim(self, max_tokens: int, count: TokenCounter) -> None:
        """Drops the episodes and details that a summary of `max_tokens` is unlikely to need."""
        kept = _grouped(self._choose(_SPARE * max_tokens, count))
        for index, details in kept.items():
            self.episodes[index].details = details
        self.episodes = [self.episodes[index] for index in kept]

    def text(self, max_tokens: int, count: TokenCounter, without: Collection[str] = ()) -> str:
        """Renders the most valuable details as text of at most `max_tokens`, except those of these messages."""
        chosen = self._choose(max_tokens + max_tokens // 10, count, without)
        while True:
            lines = [self.episodes[index].text(details) for index, details in _grouped(chosen).items()]
            text = "\n".join([*lines, *self._unlisted(chosen, max_tokens)])
            if (excess := count(text) - max_tokens) <= 0 or not chosen:
                return text if excess <= 0 else ""
            while excess > 0 and chosen:
                index, _, detail = chosen.pop()
                excess -= (detail or self.episodes[index]).tokens

    def _unlisted(self, chosen: list[tuple[int, int, Detail | None]], max_tokens: int) -> list[str]:
        """Returns a note that the list of calls is incomplete, so that a model does not repeat the missing ones."""
        left = Counter(self.calls)
        for episode in (self.episodes[index] for index, _, detail in chosen if detail is None):
            left[_tool_of(episode)] -= episode.repeats
        counts = [f"{times} {name}" for name, times in (+left).most_common(max_tokens // 100)]
        return [f"- other calls, not listed: {', '.join(counts)}"] if counts else []

    def _add(self, episode: Episode) -> None:
        self.clock += 1
        episode.seen = self.clock
        self._refer(
            {*episode.values, *(value for detail in episode.details if not detail.table for value in detail.values)}
        )
        if earlier := next(filter(episode.supersedes, self.episodes), None):
            episode.repeats += earlier.repeats * bool(episode.key)
            episode.half_life = max(episode.half_life, earlier.half_life)
            self.episodes.remove(earlier)
        self.episodes.append(episode)

    def _refer(self, values: Iterable[str]) -> None:
        """Marks as recent the tool calls that mention any identifier among `values`."""
        if names := set(filter(names_something, values)):
            for episode in self.episodes:
                if episode.key and not names.isdisjoint(episode.values):
                    episode.seen = self.clock

    def _choose(
        self, max_tokens: int, count: TokenCounter, without: Collection[str] = ()
    ) -> list[tuple[int, int, Detail | None]]:
        """Chooses greedily, best first.

        A choice is an episode's index, a place in it, and the detail (None: the heading).
        """
        speech = (detail.cells[0] for each in self.episodes if not each.key for detail in each.details)
        spoken = set(_WORD.findall(" ".join(speech).lower()))
        shown: set[str] = set()
        opened: set[int] = set()
        listed: Counter[str] = Counter()

        def worth(values: Values) -> float:
            return sum(
                min(price, _REPEAT_AT_MOST) * _ALREADY_SHOWN
                if value in shown
                else price * (_REFERRED_TO if price > 1 and spoken.issuperset(_WORD.findall(value.lower())) else 1)
                for value, price in values.items()
            )

        def offer(index: int, place: int) -> tuple[float, int]:
            episode = self.episodes[index]
            gain, cost = (0.0, 0) if index in opened else (episode.worth + worth(episode.values), episode.tokens)
            if place >= 0:
                detail = episode.details[place]
                gain, cost = gain + detail.worth + worth(detail.values), cost + detail.tokens
            if episode.key and index not in opened:
                gain /= 1 + max(listed[_tool_of(episode)] + 1 - _ONE_TOOL_FREELY, 0) / 2
            age = self.clock - episode.seen
            return (gain / cost / (1 + age / episode.half_life) if cost else 0.0), cost

        for episode in self.episodes:
            _price(episode, count)
        places = [
            (i, p)
            for i, each in enumerate(self.episodes)
            for p in range(-bool(each.key), len(each.details))
            if each.source not in without
        ]
        heap = [(-offer(*place)[0], *place) for place in places]
        heapq.heapify(heap)
        chosen: dict[tuple[int, int], Detail | None] = {}
        while heap:
            _, index, place = heapq.heappop(heap)
            ratio, cost = offer(index, place)
            if (index, place) in chosen or cost > max_tokens or ratio < _LEAST_WORTH_PER_TOKEN:
                continue
            if heap and ratio < -heap[0][0]:  # other choices have lowered its worth
                heapq.heappush(heap, (-ratio, index, place))
                continue
            episode = self.episodes[index]
            max_tokens -= cost
            if index not in opened:
                opened.add(index)
                shown.update(episode.values)
                if episode.key:
                    chosen[index, -1] = None
                    listed[_tool_of(episode)] += 1
                for other in range(len(episode.details)):  # the episode's other details no longer pay for its heading
                    heapq.heappush(heap, (-offer(index, other)[0], index, other))
            if place >= 0:
                chosen[index, place] = episode.details[place]
                shown.update(episode.details[place].values)
        return [(index, place, detail) for (index, place), detail in chosen.items()]


def _never(result: str) -> bool:
    """Takes no result for an error. A provider flags its own tools' errors, and a page may well quote one."""
    return False


def _tool_of(episode: Episode) -> str:
    return episode.heading.partition("(")[0]


def _price(episode: Episode, count: TokenCounter) -> None:
    episode.tokens = episode.tokens or count(episode.heading) + 3
    for detail in episode.details:
        detail.tokens = detail.tokens or count(f"{detail.label}={', '.join(detail.cells)}") + 1


def _grouped(chosen: list[tuple[int, int, Detail | None]]) -> dict[int, list[Detail]]:
    grouped: dict[int, list[Detail]] = {}
    for index, _, detail in sorted(chosen, key=lambda choice: choice[:2]):
        grouped.setdefault(index, []).extend([detail] if detail else [])
    return grouped
