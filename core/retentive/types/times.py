"""Reading the ways that people and programs write a moment or a day.

A time of day with no offset is UTC. A day with no time starts and ends in the zone that the caller gives.
"""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo

from retentive.errors import InvalidInputError

When = datetime | date | str | float
"""A datetime, a date, Unix time, or text such as "2024-05-20T09:30" or "20 May 2024"."""

ORDERS = ("mdy", "dmy", "ymd")
"""The orders in which a date such as 05/04/24 may be meant."""

_NUMBER = re.compile(r"\d+([.,]\d+)?")
_COMPACT = re.compile(r"(199\d|20\d\d)(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)?)?")
_IN_NUMBERS = re.compile(r"(?<![\d:./-])(\d{1,2})([/.-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?![\d:])")
_CLOCK = re.compile(r"\d:\d|T\d|\d\s*[ap]\.?m\b|\d ?h\b", re.IGNORECASE)
_DOTTED_CLOCK = re.compile(r"(?<=[\sT])(\d{1,2})[.h](\d\d)(?:\.(\d\d))?(?![\d.])")
_NAMED_OFFSET = re.compile(r"\s*\(?\b(?:UTC|GMT) ?([+-])(\d{1,2}):?(\d\d)?\)?(?:\s*\([^)]*\))?", re.IGNORECASE)
_HOURS_EAST = {
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "WET": 0,
    "WEST": 1,
    "MSK": 3,
    "JST": 9,
    "KST": 9,
    "HKT": 8,
    "SGT": 8,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
    "EST": -5,
    "EDT": -4,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
}
"""CST, IST, BST and the like are left out, since each names several zones."""
_SPREADSHEET_DAYS = range(36_526, 55_154)
"""The numbers that spreadsheets give to the days of 2000 to 2050."""
_LAST_UNIX_SECOND = 1e11
"""Past this (the year 5138) a number counts milliseconds or something finer."""
_UNREADABLE = (ValueError, TypeError, OverflowError, OSError, ArithmeticError, Warning)


class AmbiguousDateError(InvalidInputError):
    """A date that names another day if its numbers are meant in another order."""


def now() -> datetime:
    """Returns the current time in UTC."""
    return datetime.now(UTC)


def as_moment(value: When, what: str = "The time", zone: tzinfo = UTC, orders: Collection[str] = ORDERS) -> datetime:
    """Returns the instant that `value` names, in UTC. For a day, that is its start in `zone`."""
    return _within(value, what, zone, time.min, orders)


def as_end(value: When, what: str, zone: tzinfo = UTC) -> datetime:
    """Reads a time as `as_moment` does, but takes a bare day as its end, so that a range includes that day."""
    return _within(value, what, zone, time.max, ORDERS)


def as_day(value: When, what: str, zone: tzinfo = UTC) -> date:
    """Returns the day that `value` names."""
    return value.date() if isinstance(value, datetime) else as_moment(value, what, zone).astimezone(zone).date()


def orders_of(values: Iterable[object]) -> set[str]:
    """Returns the orders of day, month and year under which all of these are dates that have come."""
    orders, this_year = set(ORDERS), now().year
    for value in values:
        if isinstance(value, str) and (match := _IN_NUMBERS.search(value[:100])):
            orders &= {order for order, day in _readings(match).items() if day.year <= this_year}
    return orders


def _within(value: When, what: str, zone: tzinfo, of_day: time, orders: Collection[str]) -> datetime:
    try:
        moment = _read(value, what, orders)
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment, of_day, zone)
        return moment.replace(tzinfo=UTC) if moment.tzinfo is None else moment.astimezone(UTC)
    except InvalidInputError:
        raise
    except _UNREADABLE as error:
        raise InvalidInputError(
            f"{what} {value!r:.80} is not a date that can be read. Write it as 2024-05-20 or 2024-05-20T09:30:00+02:00."
        ) from error


def _read(value: When, what: str, orders: Collection[str]) -> date:
    if isinstance(value, date):
        return value
    if isinstance(value, bool):
        raise TypeError("a truth value is not a time")
    if not isinstance(value, str):
        return _read_number(float(value), what)
    text = " ".join(value[:200].split()).replace("\N{MINUS SIGN}", "-")
    if len(text) > 100:
        raise ValueError("too long")
    if _NUMBER.fullmatch(text) and len(re.split("[.,]", text)[0]) >= 5:
        return _read_number(float(text.replace(",", ".")), what)
    return _read_text(text, what, orders)


def _read_number(number: float, what: str) -> date:
    if number.is_integer() and (match := _COMPACT.fullmatch(f"{number:.0f}")):
        year, month, day, hour, minute, second = (int(part or 0) for part in match.groups())
        return datetime(year, month, day, hour, minute, second) if match[4] else date(year, month, day)
    if int(number) in _SPREADSHEET_DAYS:
        raise InvalidInputError(
            f"{what} {number:g} is ambiguous: it could be a spreadsheet's day or Unix time. Write it as 2024-05-20."
        )
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        if number > _LAST_UNIX_SECOND:
            number /= 1000
    return datetime.fromtimestamp(number, UTC)


def _read_text(text: str, what: str, orders: Collection[str]) -> date:
    if match := _IN_NUMBERS.search(text):
        readings = _readings(match)
        days = sorted({day for order, day in readings.items() if order in orders} or set(readings.values()))
        if len(days) > 1:
            raise AmbiguousDateError(
                f"{what} {text!r} is ambiguous: it could mean {' or '.join(map(str, days))}. "
                "Write it year first, with all four digits."
            )
        [day] = days
        text = f"{text[: match.start()]}{day}{text[match.end() :]}"
    # Parsers take "UTC+2" for two hours west, as POSIX does, and "09.30" for a fraction of an hour or a second.
    text = _NAMED_OFFSET.sub(lambda offset: f"{offset[1]}{offset[2]:0>2}:{offset[3] or '00'}", text)
    text = _DOTTED_CLOCK.sub(lambda clock: ":".join(filter(None, clock.groups())), text)
    with suppress(ValueError):
        return date.fromisoformat(text)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    return _read_words(text, what)


def _read_words(text: str, what: str) -> date:
    from dateutil import parser

    def seconds_east(zone: str | None, offset: int | None) -> int | None:
        if offset is not None or zone is None:
            return offset
        if zone not in _HOURS_EAST:
            raise InvalidInputError(
                f"{what} {text!r} has a time zone that is unknown or ambiguous. Give an offset, such as +02:00."
            )
        return int(_HOURS_EAST[zone] * 3600)

    def parse(default: datetime) -> datetime:
        return parser.parse(text, default=default, tzinfos=seconds_east)

    # The parser fills gaps from a default, so reading under two defaults exposes a gap.
    moment = parse(datetime(2000, 1, 1))
    if moment != parse(datetime(2004, 3, 2)):
        raise ValueError("the year, month or day is missing")
    return moment if _CLOCK.search(text) else moment.date()


def _readings(match: re.Match[str]) -> dict[str, date]:
    """Returns the day that a date in numbers names, under each order that makes one of it."""
    first, _, second, third = match.groups()
    readings = {}
    for order in ORDERS:
        parts = dict(zip(order, (first, second, third), strict=True))
        if len(parts["y"]) > 1 and len(parts["d"]) <= 2:
            with suppress(ValueError):
                year = "%y" if len(parts["y"]) == 2 else "%Y"
                readings[order] = datetime.strptime("{y} {m} {d}".format(**parts), f"{year} %m %d").date()
    return readings
