"""The days that a query speaks of: "yesterday", "last Tuesday", "two weeks ago", "in May", "on 3 June 2023"."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import NamedTuple

Days = tuple[date, date]
"""The first day, and the day after the last."""


class Period(NamedTuple):
    """A span of time that a query may mean, with its weight."""

    start: float
    end: float
    weight: float
    """1 for the likeliest reading. "In May" could also be a May of an earlier year."""


class Mention(NamedTuple):
    """The periods that a query mentions, and the rest of its text."""

    periods: list[Period]
    rest: str
    """The query without the words that name a time."""
    literal: str
    """Those of the words that stored text might hold too. "Yesterday" meant another day when it was said."""


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_COUNTS = {"a": 1, "an": 1, "a couple of": 2, "a few": 3, "few": 3} | {word: n for n, word in enumerate(_NUMBERS, 1)}
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(sorted(_COUNTS, key=len, reverse=True))})"
_UNIT = r"(?P<unit>day|week|month|year)s?"
_WEEKDAY = rf"(?P<weekday>{'|'.join(_WEEKDAYS)})"
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}
_FIRST_MONTHS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12} | {
    name: 3 * index + 1
    for index, word in enumerate(("first", "second", "third", "fourth"))
    for name in (word, f"q{index + 1}")
}
_ORDINAL_WORDS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth""".split()  # noqa: SIM905
_ORDINALS = {word: day for day, word in enumerate(_ORDINAL_WORDS, 1)} | {"thirtieth": 30, "thirty-first": 31}
_ORDINALS |= {f"twenty-{word}": day for day, word in enumerate(_ORDINAL_WORDS[:9], 21)}
_ANY_DAY = rf"\d{{1,2}}(?:st|nd|rd|th)?|{'|'.join(sorted(_ORDINALS, key=len, reverse=True))}"
_DAY_RANGE = rf"(?:the )?(?P<first>{_ANY_DAY})(?: ?[-–] ?| (?:and|to|until|till|through) (?:the )?)(?P<last>{_ANY_DAY})"
_OF_YEAR = rf"(?:,? (?:of )?(?:{_YEAR}|(?P<relative>last|this) year))?"
_BEGINNING = date(1970, 1, 2)
_OPENS_RANGE = re.compile(r"\b(?P<word>before|prior to|until|till|up to|after|since|between|from) (?:the )?$")
_OFFSET = re.compile(rf"\b(?:{_COUNT} )?(?:{_UNIT}|weekend|{_WEEKDAY}) $")
"""As in "two weeks before 3 May", which is read as those weeks with that day."""
_LEADS_ON = re.compile(r" (?:before|after) (?:the )?")
_JOINS_RANGE = re.compile(r" ?(?:[-–]|and|to|until|till|through) ?(?:the )?")
_EARLIER_YEARS, _EARLIER_WEIGHT = 6, 0.6
_ONE_DAY = timedelta(days=1)


def _days_ago(count: int, today: date) -> Days:
    return today - count * _ONE_DAY, today - (count - 1) * _ONE_DAY


def _calendar(unit: str, back: int, today: date) -> Days:
    """Returns the calendar day, week, month or year that lies `back` of them before today's."""
    if unit == "day":
        return _days_ago(back, today)
    if unit == "week":
        monday = today - timedelta(days=today.weekday(), weeks=back)
        return monday, monday + timedelta(weeks=1)
    if unit == "year":
        return date(today.year - back, 1, 1), date(today.year - back + 1, 1, 1)
    index = today.year * 12 + today.month - 1 - back
    return date(index // 12, index % 12 + 1, 1), date((index + 1) // 12, (index + 1) % 12 + 1, 1)


def _count(match: re.Match[str]) -> int:
    return _COUNTS.get(match["count"] or "a") or int(match["count"])


def _ago(match: re.Match[str], today: date) -> Iterator[Days]:
    if match["unit"] == "week":  # nobody means the exact day, and the calendar week may be six days off
        middle = today - timedelta(weeks=_count(match))
        yield middle - 3 * _ONE_DAY, middle + 4 * _ONE_DAY
    else:
        yield _calendar(match["unit"], _count(match), today)


def _past(match: re.Match[str], today: date) -> Iterator[Days]:
    yield today - _count(match) * _DAYS_IN[match["unit"]] * _ONE_DAY, today + _ONE_DAY


def _weekday(match: re.Match[str], today: date) -> Iterator[Days]:
    back = (today.weekday() - _WEEKDAYS.index(match["weekday"])) % 7
    yield _days_ago(back or (7 if match[0].startswith(("last", "this past", "on")) else 0), today)
    if not back and match[0] == match["weekday"]:
        yield _days_ago(7, today)


def _weekend(match: re.Match[str], today: date) -> Iterator[Days]:
    monday = _calendar("week", 0, today)[0]
    yield monday - 2 * _ONE_DAY, monday


def _dated(match: re.Match[str], today: date) -> Iterator[Days]:
    """Yields the days that a date may mean.

    With no year, the latest that has begun comes first, then earlier years'.
    """
    parts = match.groupdict()
    month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS.index(parts["month"][:3]) + 1
    for year in [int(parts["year"])] if parts.get("year") else range(today.year, today.year - _EARLIER_YEARS, -1):
        with suppress(ValueError):  # no such day
            first = date(year, month, int(parts.get("day") or 1))
            if parts.get("year") or first <= today:
                yield _calendar("day" if parts.get("day") else "month", 0, first)


def _either_order(match: re.Match[str], today: date) -> Iterator[Days]:
    for month, day in (match.group("two", "one"), match.group("one", "two")):
        with suppress(ValueError):
            yield _calendar("day", 0, date(int(match["year"]), int(month), int(day)))


def _day_range(match: re.Match[str], today: date) -> Iterator[Days]:
    """Reads a range of days within one month, such as "19-21 May"."""
    first, last = (_ORDINALS.get(match[name]) or int(match[name].rstrip("stndrh")) for name in ("first", "last"))
    for start, end in _dated(match, today):
        if first <= last and (match["year"] or start + (first - 1) * _ONE_DAY <= today):
            yield start + (first - 1) * _ONE_DAY, min(start + last * _ONE_DAY, end)


def _part_of_year(match: re.Match[str], today: date) -> Iterator[Days]:
    """Reads a quarter, or a season as the northern hemisphere has it."""
    first_month = _FIRST_MONTHS[match["part"].removesuffix(" quarter")]
    named = today.year - (match["relative"] == "last") if match["relative"] else match["year"] and int(match["year"])
    for year in [named] if named else range(today.year, today.year - _EARLIER_YEARS, -1):
        start = date(year, first_month, 1)
        end = _calendar("month", -3, start)[0]
        if named or (end if match["last"] else start) <= today:
            yield start, end


_Reader = Callable[[re.Match[str], date], Iterator[Days] | list[Days]]
_RELATIVE: list[tuple[str, _Reader]] = [
    (r"(?:the )?day before yesterday", lambda _, today: [_days_ago(2, today)]),
    (r"yesterday|last night", lambda _, today: [_days_ago(1, today)]),
    (r"today|this (?:morning|afternoon|evening)", lambda _, today: [_days_ago(0, today)]),
    (rf"{_COUNT} {_UNIT} (?:ago|back)", _ago),
    (rf"(?:past|last(?= \w+ (?:of )?\w+s\b)) (?:{_COUNT} )?{_UNIT}", _past),
    (rf"(?:last|this past|this) {_WEEKDAY}", _weekday),
    (r"(?:last|over the|at the) weekend", _weekend),
    (
        rf"(?:(?P<last>last )|this |in (?:the )?|(?=q\d|\w+ (?:quarter|(?:of )?\d{{4}})))"
        rf"(?P<part>spring|summer|autumn|fall|winter|q[1-4]|(?:first|second|third|fourth) quarter){_OF_YEAR}",
        _part_of_year,
    ),
    (rf"last {_UNIT}(?! of| before)", lambda match, today: [_calendar(match["unit"], 1, today)]),
    (rf"this {_UNIT}", lambda match, today: [_calendar(match["unit"], 0, today)]),
]
_ABSOLUTE: list[tuple[str, _Reader]] = [
    (rf"{_YEAR}[-/](?P<month>\d\d?)[-/]{_DAY}", _dated),
    (rf"(?P<one>\d\d?)[/.](?P<two>\d\d?)[/.]{_YEAR}", _either_order),
    (rf"{_DAY_RANGE} (?:of )?{_MONTH}(?:,? ?{_YEAR})?", _day_range),
    (rf"{_MONTH} {_DAY_RANGE}(?:,? ?{_YEAR})?", _day_range),
    (rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?", _dated),
    (rf"{_MONTH} (?:the )?{_DAY}(?:,? ?{_YEAR})?", _dated),
    (rf"{_MONTH},? (?:of )?{_YEAR}", _dated),
    (rf"(?:in|during|of|last|early|late|mid)[ -]{_MONTH}", _dated),
    (rf"(?:(?<=before )|(?<=after )|(?<=since )|(?<=until )|(?<=between )|(?<=from )){_MONTH}", _dated),
    (rf"(?:(?<=~ and )|(?<=~ to )){_MONTH}", _dated),
    (
        rf"(?:(?:in|during|of) |(?<=before )|(?<=after )|(?<=since )){_YEAR}",
        lambda m, _: [_calendar("year", 0, date(int(m["year"]), 1, 1))],
    ),
    (rf"(?:on |(?<!next )(?<!every )){_WEEKDAY}", _weekday),
]
_MAY_NAME_A_TIME = re.compile(rf"\d|day|night|week|month|year|this|quarter|spring|summer|autumn|fall|winter|{_MONTH}")


class _Named(NamedTuple):
    """Where a query names a time, and the days that it may mean, the likeliest first."""

    start: int
    end: int
    readings: list[Days]


def read_periods(query: str, now: datetime) -> Mention:
    """Finds the periods that a query mentions. `now` carries the time zone in which the days begin and end."""
    text, today = query.lower(), now.date()
    if not _MAY_NAME_A_TIME.search(text):
        return Mention([], query, "")
    rest, named, literal = text, [], []
    for pattern, read, relative in _rules():
        for match in list(pattern.finditer(rest)):
            with suppress(ValueError, OverflowError):  # before the year 1
                named.append(_Named(*match.span(), list(read(match, today))))
            rest = rest[: match.start()] + "~" * len(match[0]) + rest[match.end() :]
            literal += [] if relative else [match[0]]
    periods = []
    for readings in _ranges(text, sorted(each for each in named if each.readings), today):
        for rank, days in enumerate(readings):
            with suppress(ValueError, OverflowError):
                start, end = (datetime.combine(day, time.min, now.tzinfo).timestamp() for day in days)
                periods.append(Period(start, end, _EARLIER_WEIGHT if rank else 1.0))
    rest = re.sub(r"(?:\b(?:prior to|till|since) )?~+", " ", rest)
    return Mention(periods, rest if periods else query, " ".join(literal))


def _ranges(text: str, named: list[_Named], today: date) -> Iterator[list[Days]]:
    """Applies "before", "since", "between" and the like to the times that they precede."""
    while named:
        first = named.pop(0)
        opening = _OPENS_RANGE.search(text, 0, first.start)
        word, (start, end) = opening and opening["word"], first.readings[0]
        joint = named and _JOINS_RANGE.fullmatch(text, first.end, named[0].start)
        if joint and (word == "between" or "and" not in joint[0]):
            yield [_spanning(first.readings, named.pop(0).readings)]
        elif word in ("before", "after") and (offset := _OFFSET.search(text, 0, opening.start() if opening else 0)):
            span = _count(offset) * _DAYS_IN.get(offset["unit"], 7) * _ONE_DAY
            yield [(start - span, end) if word == "before" else (start, end + span) for start, end in first.readings]
        elif named and _LEADS_ON.fullmatch(text, first.end, named[0].start):
            continue  # "the Sunday before 3 May" is not the last Sunday
        elif word in ("before", "prior to"):
            yield [(_BEGINNING, start)]
        elif word in ("until", "till", "up to"):
            yield [(_BEGINNING, end)]
        elif word in ("since", "after"):
            yield [(start if word == "since" else end, max(today, end) + _ONE_DAY)]
        else:
            yield first.readings


def _spanning(starts: list[Days], ends: list[Days]) -> Days:
    """Joins two times into a range. One that has no year takes the year that makes the range the shortest."""
    ranges = [(start, end) for start, _ in starts for _, end in ends if start < end]
    shortest = min(ranges, key=lambda days: (days[1] - days[0]).days // _DAYS_IN["year"], default=None)
    return shortest or (min(starts[0][0], ends[0][0]), max(starts[0][1], ends[0][1]))


@cache
def _rules() -> list[tuple[re.Pattern[str], _Reader, bool]]:
    tables = ((_RELATIVE, True), (_ABSOLUTE, False))
    return [(re.compile(rf"\b(?:{rule})(?!\w)"), read, relative) for table, relative in tables for rule, read in table]
