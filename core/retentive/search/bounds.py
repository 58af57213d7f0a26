"""The first and last moments of a filter on time, which may be given in words such as "3 days ago"."""

import re
from calendar import monthrange
from datetime import UTC, date, datetime, timedelta, tzinfo

from retentive.errors import InvalidInputError
from retentive.types.times import When, as_end, as_moment

_AGO = re.compile(r"(\d{1,4}|an?) (minute|hour|day|week|month|year)s? ago")
_CALENDAR = re.compile(r"(this|last) (week|month|year)")
_MONTH = re.compile(r"([12]\d{3})[-/](0?[1-9]|1[0-2])")
_YEAR = re.compile(r"[12]\d{3}")
_NAMED_MONTH = re.compile(r"([a-z]{3})[a-z]*\.? ([12]\d{3})")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


def time_range(
    since: When | None, until: When | None, zone: tzinfo, names: tuple[str, str] = ("since", "until")
) -> tuple[datetime | None, datetime | None]:
    """Returns the start of `since` and the end of `until`. Days, months and years are those of `zone`."""
    now = datetime.now(UTC).astimezone(zone)
    first = None if since is None else as_moment(_span(since, now)[0], names[0], zone)
    last = None if until is None else as_end(_span(until, now)[1], names[1], zone)
    if first and last and first > last:
        raise InvalidInputError(f"{names[0]} ({since}) is after {names[1]} ({until}), so nothing can match. Swap them.")
    return first, last


def _span(value: When, now: datetime) -> tuple[When, When]:
    """Returns the first and last day of a period that is named in words, and any other value as it is."""
    text, today = " ".join(value.lower().split()) if isinstance(value, str) else "", now.date()
    if text == "now":
        return now, now
    if text in ("today", "yesterday"):
        return (today - timedelta(days=text == "yesterday"),) * 2
    if match := _AGO.fullmatch(text):
        return (_ago(now, int(match[1]) if match[1].isdigit() else 1, match[2]),) * 2
    if match := _CALENDAR.fullmatch(text):
        return _whole(match[2], _ago(now, int(match[1] == "last"), match[2]))
    if match := _MONTH.fullmatch(text):
        return _whole("month", date(int(match[1]), int(match[2]), 1))
    if (match := _NAMED_MONTH.fullmatch(text)) and match[1] in _MONTHS:
        return _whole("month", date(int(match[2]), _MONTHS.index(match[1]) + 1, 1))
    return _whole("year", date(int(text), 1, 1)) if _YEAR.fullmatch(text) else (value, value)


def _ago(now: datetime, count: int, unit: str) -> date:
    from dateutil.relativedelta import relativedelta

    if unit in ("minute", "hour"):
        return now.astimezone(UTC) - timedelta(**{f"{unit}s": count})
    months = min(count * {"month": 1, "year": 12}.get(unit, 0), 12 * (now.year - 2))
    return now.date() - relativedelta(months=months, days=count * {"day": 1, "week": 7}.get(unit, 0))


def _whole(unit: str, day: date) -> tuple[date, date]:
    """Returns the first and last day of the week, month or year that `day` is in."""
    if unit == "week":
        monday = day - timedelta(days=day.weekday())
        return monday, monday + timedelta(days=6)
    if unit == "month":
        return day.replace(day=1), day.replace(day=monthrange(day.year, day.month)[1])
    return date(day.year, 1, 1), date(day.year, 12, 31)
