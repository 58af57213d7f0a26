"""Measuring whether a context gives real requests what they need."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from statistics import fmean
from typing import Any

from retentive.api.memory import Memory
from retentive.context.tokens import count_tokens
from retentive.errors import InvalidInputError
from retentive.types import Context
from retentive.types.hit import Reason
from retentive.types.times import When

_KEYS = ("text", "at", "needs", "stale")
_SHARE_OF_WORDS = 0.7
_WORD = re.compile(r"\w+")
_ITEM_START = re.compile(r"\n(?=- )")

Recall = Callable[[str, When | None], str | Context]
"""Takes a request and its time, and returns what a model would be given: a context, or text with "- " before items."""


@dataclass(frozen=True, slots=True)
class Served:
    """How one request fared."""

    request: str
    context: str
    met: tuple[str, ...]
    unmet: tuple[str, ...]
    stale: int
    stale_alone: tuple[str, ...]
    """The withdrawn values that were shown without what withdrew them."""
    quiet: bool
    """Whether nothing was recalled beyond the profile."""
    tokens: int = 0
    noise: int | None = None
    """The tokens of the text of items from filler threads. None if it is not known where the items came from."""


@dataclass(frozen=True, slots=True)
class RequestEvaluation:
    """How a set of requests fared. A figure is NaN if no request counts towards it."""

    served: tuple[Served, ...]
    profile_held: tuple[str, ...] = ()
    profile_missed: tuple[str, ...] = ()
    """The values that the profile should hold, by whether it does."""
    profile_junk: tuple[str, ...] = ()
    """The profile's lines that came from filler threads."""

    @property
    def needs_met(self) -> float:
        """Gives the mean share of a request's needs that its context held."""
        return _mean(len(each.met) / len(each.met + each.unmet) for each in self.served if each.met or each.unmet)

    @property
    def stale_alone(self) -> float:
        """Gives the share of withdrawn values that were shown without what withdrew them."""
        return _mean(at < len(each.stale_alone) for each in self.served for at in range(each.stale))

    @property
    def quiet(self) -> float:
        """Gives the share of the requests with no needs for which nothing was recalled beyond the profile."""
        return _mean(each.quiet for each in self.served if not (each.met or each.unmet or each.stale))

    @property
    def block(self) -> float:
        """Gives the mean tokens of a whole context."""
        return _mean(each.tokens for each in self.served)

    @property
    def noise(self) -> float:
        """Gives the mean tokens of a context that came from filler threads."""
        return _mean(each.noise for each in self.served if each.noise is not None)

    def misses(self) -> list[Served]:
        """Lists the requests with a need unmet or a withdrawn value alone."""
        return [each for each in self.served if each.unmet or each.stale_alone]

    def __repr__(self) -> str:
        figures = f"needs met {self.needs_met:.3f}, stale alone {self.stale_alone:.3f}, quiet {self.quiet:.3f}"
        figures += f", noise {self.noise:.0f}, block {self.block:.0f}"
        if wanted := len(self.profile_held + self.profile_missed):
            figures += f", profile {len(self.profile_held)} of {wanted} with {len(self.profile_junk)} junk"
        return f"RequestEvaluation({len(self.served)} requests: {figures})"


def evaluate_requests(
    memory: Memory | Recall,
    requests: Iterable[Mapping[str, Any]],
    max_tokens: int,
    filler: Collection[str] | None = None,
    profile: Collection[str] = (),
) -> RequestEvaluation:
    """Builds each request's context, and checks it against the request's `needs` and `stale`."""
    threads = None if filler is None else {str(each) for each in _listed(filler)}
    values = [str(each) for each in _listed(profile)]
    if not isinstance(memory, Memory):
        if values:
            raise InvalidInputError("Only a Memory has a profile. Pass one, or leave `profile` out.")
        return RequestEvaluation(tuple(_served(memory, request, threads) for request in requests))
    stored = memory.profile()
    return RequestEvaluation(
        tuple(
            _served(lambda text, at: memory.context(text, max_tokens=max_tokens, now=at), request, threads)
            for request in requests
        ),
        tuple(value for value in values if _has(stored.text, value)),
        tuple(value for value in values if not _has(stored.text, value)),
        tuple(item.text for item in stored.items if item.thread in (threads or ())),
    )


def _served(recall: Recall, request: Mapping[str, Any], filler: set[str] | None) -> Served:
    if not isinstance(request, Mapping) or not isinstance(text := request.get("text"), str):
        raise InvalidInputError(f'A request looks like {{"text": …, "needs": […]}}, not {request!r:.80}.')
    if mistyped := [key for key in request if key not in _KEYS and get_close_matches(str(key), _KEYS, 1, 0.8)]:
        raise InvalidInputError(f"A request has the key {mistyped[0]!r}. Use: {', '.join(_KEYS)}.")
    context, noise = recall(text, request.get("at")), None
    if isinstance(context, Context):
        shown, tokens = context.text, context.tokens
        quiet = all(item.reason == Reason.PROFILE for item in context.items)
        if filler is not None:
            noise = sum(count_tokens(item.text) for item in context.items if item.thread in filler)
    else:
        shown, tokens, quiet = context, count_tokens(context), not context
    items = [set(_WORD.findall(item.lower())) for item in _ITEM_START.split(shown)]
    needs = [_checked(need) for need in _listed(request.get("needs"))]
    stale = [_checked(each, both=True) for each in _listed(request.get("stale"))]
    verdicts = [
        (value or sentence, _has(shown, value) if value else _says(items, sentence)) for value, sentence in needs
    ]
    met, unmet = (tuple(need for need, verdict in verdicts if verdict is wanted) for wanted in (True, False))
    alone = tuple(value for value, sentence in stale if _has(shown, value) and not _says(items, sentence))
    return Served(text, shown, met, unmet, len(stale), alone, quiet, tokens, noise)


def _listed(entries: Any) -> Iterable[object]:
    return entries if isinstance(entries, list | tuple | set) else () if entries is None else [entries]


def _checked(entry: object, *, both: bool = False) -> tuple[str, str]:
    fields = entry if isinstance(entry, Mapping) else {"value": entry}
    value, sentence = str(fields.get("value") or ""), str(fields.get("sentence") or "")
    sentence = sentence if _WORD.search(sentence) else ""
    if not (value and sentence if both else value or sentence):
        raise InvalidInputError(f'{entry!r:.80} needs a "value" {"and" if both else "or"} a "sentence".')
    return value, sentence


def _has(context: str, value: str) -> bool:
    return value.casefold() in context.casefold()


def _says(items: list[set[str]], sentence: str) -> bool:
    words = set(_WORD.findall(sentence.lower()))
    return any(len(words & item) >= _SHARE_OF_WORDS * len(words) for item in items)


def _mean(values: Iterable[float]) -> float:
    return fmean(list(values) or [math.nan])
