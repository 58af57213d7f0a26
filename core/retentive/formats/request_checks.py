"""The checks of a request that several providers' `check` functions share."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from retentive.formats.outgoing import CallRules
from retentive.formats.payloads import Json, listed


def problems(
    messages: Any, of_each: Callable[[Json], Iterable[str]], of_all: Callable[[list[Json]], Iterable[str]]
) -> list[str]:
    """Applies the rules for each message and then, if all are well formed, the rules for their order."""
    given, found, well_formed = listed(messages), [], True
    for index, message in enumerate(given):
        try:
            found += [f"Message {index}: {problem}." for problem in of_each(message)]
        except (KeyError, TypeError, AttributeError) as error:
            fault = f"it lacks {error}" if isinstance(error, KeyError) else "a field has the wrong type"
            found.append(f"Message {index}: {fault}.")
            well_formed = False
    if not given:
        return ["A request needs at least one message."]
    return [*found, *of_all(given)] if well_formed else found


def call_problems(call_id: str, name: str, rules: CallRules) -> Iterator[str]:
    """Checks the id and the name of one call."""
    if not rules.id.fullmatch(call_id):
        yield f"the call id {call_id!r} does not match {rules.id.pattern}"
    if not rules.name.fullmatch(name):
        yield f"the tool name {name!r} does not match {rules.name.pattern}"


def pairing_problems(turns: Iterable[tuple[Sequence[str], Sequence[str]]]) -> Iterator[str]:
    """Checks that each turn answers exactly the calls of the one before. A turn is its calls and its results."""
    waiting: Counter[str] = Counter()
    for calls, results in [*turns, ((), ())]:
        yield from (f"The call {call!r} needs a result directly after it." for call in waiting - Counter(results))
        yield from (f"The result for {call!r} has no call directly before it." for call in Counter(results) - waiting)
        waiting = Counter(calls)


def repeated_ids(ids: Iterable[str]) -> Iterator[str]:
    """Checks that no id is used twice."""
    return (f"The id {each!r} is used more than once." for each, uses in Counter(ids).items() if uses > 1)
