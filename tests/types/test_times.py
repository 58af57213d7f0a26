import random
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from retentive import InvalidInputError
from retentive.search.bounds import time_range
from retentive.types.times import as_moment, orders_of

MORNING = datetime(2024, 5, 20, 7, 30, tzinfo=UTC)
LOS_ANGELES = ZoneInfo("America/Los_Angeles")


@pytest.mark.parametrize(
    "written",
    [
        "2024-05-20 09:30 UTC+2",
        "2024-05-20 09:30 (GMT+02:00)",
        "2024-05-20 13:00 UTC+5:30",
        "2024-05-20 00:30 GMT\N{MINUS SIGN}7",
        "Mon May 20 2024 09:30:00 GMT+0200",
        "Mon May 20 2024 09:30:00 GMT+0200 (Central European Summer Time)",
        "Mon, 20 May 2024 03:30:00 EDT",
        "20 May 2024 9:30 CEST",
        "2024-05-20 07:30:00 UTC",
        "2024-05-20 07.30",
        "20.05.2024 07.30.00",
        "20. 5. 2024 7h30",
        "5/20/2024, 7:30:00\N{NARROW NO-BREAK SPACE}AM",
        "5/20/24 7:30",
        "2024/05/20 07:30",
        "2024.05.20 07:30",
        "2024-05-20T07:30:00.000Z",
        "20240520T073000Z",
        "20240520073000",
        202405200730,
        1716190200,
        "1716190200000",
        1716190200000000000,
    ],
)
def test_a_moment_is_read_however_it_is_written(written):
    assert as_moment(written) == MORNING


@pytest.mark.parametrize(
    "written", ["2024-05-20", 20240520, "20240520", "20 May 2024", "20/05/2024", date(2024, 5, 20)]
)
def test_a_day_starts_in_the_zone(written):
    assert as_moment(written, zone=LOS_ANGELES) == datetime(2024, 5, 20, tzinfo=LOS_ANGELES)


@pytest.mark.parametrize("written", ["24-05-20", "05/04/2024", "14/03/24", 45432, "45432.39", "2024-05-20 09:30 IST"])
def test_what_could_be_two_dates_is_refused(written):
    with pytest.raises(InvalidInputError, match="ambiguous"):
        as_moment(written)


@pytest.mark.parametrize("written", ["", "May 20", "2024", "31/02/2024", "20241340", float("nan"), float("inf"), True])
def test_what_is_no_date_is_refused(written):
    with pytest.raises(InvalidInputError, match="not a date"):
        as_moment(written)


def test_a_date_is_read_rightly_or_refused_and_its_neighbours_settle_it():
    chance = random.Random(0)
    forms = [
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%y %H.%M",
        "%y-%m-%d %H:%M",
        "%m-%d-%y %H:%M",
        "%d %b %Y %H:%M",
    ]
    read = 0
    for _ in range(300):
        form = chance.choice(forms)
        moments = [MORNING - timedelta(minutes=chance.randrange(5_000_000)) for _ in range(chance.choice([1, 40]))]
        try:
            moment = as_moment(f"{moments[0]:{form}}", orders=orders_of(f"{each:{form}}" for each in moments))
        except InvalidInputError as error:
            assert "ambiguous" in str(error)
        else:
            read += 1
            assert moment == moments[0]
    assert read > 150


@pytest.mark.parametrize(
    ("written", "first", "last"), [("2024-02", 1, 29), ("Feb 2024", 1, 29), ("2024-02-10", 10, 10)]
)
def test_a_range_covers_whole_days_of_the_zone(written, first, last):
    start, end = time_range(written, written, LOS_ANGELES)
    assert start == datetime(2024, 2, first, tzinfo=LOS_ANGELES)
    assert end == datetime(2024, 2, last, 23, 59, 59, 999999, tzinfo=LOS_ANGELES)


def test_a_range_is_counted_back_from_today():
    start, end = time_range("3 days ago", "Yesterday", UTC)
    assert (end - start).days == 2
    assert timedelta(0) < datetime.now(UTC) - end <= timedelta(days=1, minutes=1)
    with pytest.raises(InvalidInputError, match="is after until"):
        time_range("today", "last year", UTC)
