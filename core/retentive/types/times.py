"""Reading the ways people write a moment or a day. Naive times are UTC."""

import re
import warnings
from datetime import UTC, date, datetime, time

from retentive.errors import InvalidInputError

When = datetime | date | str | float
"""A datetime, a date, Unix time, or text such as "2024-05-20T09:30" or "20 May 2024"."""

_UNIX_TIME = re.compile(r"\d{9,19}(\.\d+)?")
_YEAR_FIRST = re.compile(r"\d{4}\D")
_CLOCK = re.compile(r"\d:\d|T\d|\d\s*[ap]\.?m", re.IGNORECASE)
_LAST_UNIX_SECOND = 1e11
"""Past this (the year 5138) a number counts milliseconds or something finer."""


def now() -> datetime:
    """Returns the current time in UTC."""
    return datetime.now(UTC)


def as_moment(value: When, what: str = "The time") -> datetime:
    """Returns the instant that `value` names, in UTC."""
    try:
        moment = _read(value, what)
        return moment.replace(tzinfo=UTC) if moment.tzinfo is None else moment.astimezone(UTC)
    except InvalidInputError:
        raise
    except (ValueError, TypeError, OverflowError, OSError, Warning) as error:
        raise InvalidInputError(
            f"{what} {value!r:.80} is not a date that can be read. Write it as 2024-05-20 or 2024-05-20T09:30:00+02:00."
        ) from error


def as_end(value: When, what: str) -> datetime:
    """Reads a time as `as_moment` does, but takes a bare day as its end, so that a range includes that day."""
    moment = as_moment(value, what)
    if isinstance(value, str):
        bare_day = not _CLOCK.search(value) and not _UNIX_TIME.fullmatch(value.strip())
    else:
        bare_day = isinstance(value, date) and not isinstance(value, datetime)
    return datetime.combine(moment.date(), time.max, UTC) if bare_day else moment


def as_day(value: When, what: str) -> date:
    """Returns the day that `value` names."""
    return value.date() if isinstance(value, datetime) else as_moment(value, what).date()


def _read(value: When, what: str) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime.combine(value, time.min)
    if isinstance(value, str) and not _UNIX_TIME.fullmatch(value.strip()):
        return _read_text(value.strip(), what)
    if isinstance(value, bool):
        raise TypeError("a truth value is not a time")
    seconds = float(value)
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        if seconds > _LAST_UNIX_SECOND:
            seconds /= 1000
    return datetime.fromtimestamp(seconds, UTC)


def _read_text(text: str, what: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        if len(text) > 100:
            raise
    from dateutil import parser

    # The parser fills gaps from a default and guesses the order of day and month.
    # Reading under both guesses and two defaults exposes either.
    with warnings.catch_warnings():
        warnings.simplefilter("error", parser.UnknownTimezoneWarning)
        month_first = parser.parse(text, default=datetime(2000, 1, 1))
        if month_first != parser.parse(text, default=datetime(2004, 3, 2)):
            raise ValueError("the year, month or day is missing")
        day_first = parser.parse(text, dayfirst=not _YEAR_FIRST.match(text))
    if month_first != day_first:
        raise InvalidInputError(
            f"{what} {text!r} could mean {month_first:%Y-%m-%d} or {day_first:%Y-%m-%d}. Write it year first."
        )
    return month_first
