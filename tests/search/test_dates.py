from datetime import UTC, datetime

import pytest

from retentive.search.dates import read_periods
from support import assistant, texts, user

NOW = datetime(2024, 6, 13, 15, tzinfo=UTC)  # a Thursday


@pytest.mark.parametrize(
    ("phrase", "first", "after"),
    [
        ("yesterday", "2024-06-12", "2024-06-13"),
        ("the day before yesterday", "2024-06-11", "2024-06-12"),
        ("this morning", "2024-06-13", "2024-06-14"),
        ("last Tuesday", "2024-06-11", "2024-06-12"),
        ("last Thursday", "2024-06-06", "2024-06-07"),
        ("on Monday", "2024-06-10", "2024-06-11"),
        ("3 days ago", "2024-06-10", "2024-06-11"),
        ("two weeks ago", "2024-05-27", "2024-06-03"),
        ("last week", "2024-06-03", "2024-06-10"),
        ("last weekend", "2024-06-08", "2024-06-10"),
        ("last month", "2024-05-01", "2024-06-01"),
        ("in the last 10 days", "2024-06-03", "2024-06-14"),
        ("last year", "2023-01-01", "2024-01-01"),
        ("in May", "2024-05-01", "2024-06-01"),
        ("in December", "2023-12-01", "2024-01-01"),
        ("on 3 June 2023", "2023-06-03", "2023-06-04"),
        ("on June 3rd, 2023", "2023-06-03", "2023-06-04"),
        ("on 2023-06-03", "2023-06-03", "2023-06-04"),
        ("in Sept 2022", "2022-09-01", "2022-10-01"),
        ("before May 2024", "1970-01-02", "2024-05-01"),
        ("since May 20", "2024-05-20", "2024-06-14"),
        ("after 2022", "2023-01-01", "2024-06-14"),
        ("between 1 and 21 May", "2024-05-01", "2024-05-22"),
        ("between the first and the twentieth of May", "2024-05-01", "2024-05-21"),
        ("between March and May", "2024-03-01", "2024-06-01"),
        ("from 28 Dec to 3 Jan", "2023-12-28", "2024-01-04"),
        ("May 19-21", "2024-05-19", "2024-05-22"),
        ("Tuesday", "2024-06-11", "2024-06-12"),
        ("Q2", "2024-04-01", "2024-07-01"),
        ("in Q4 last year", "2023-10-01", "2024-01-01"),
        ("last spring", "2024-03-01", "2024-06-01"),
        ("in summer 2023", "2023-06-01", "2023-09-01"),
        ("in 2021", "2021-01-01", "2022-01-01"),
    ],
)
def test_a_time_in_a_query_is_read(phrase, first, after):
    start, end, _ = read_periods(f"what happened {phrase}?", NOW).periods[0]
    assert [f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d}" for at in (start, end)] == [first, after]


@pytest.mark.parametrize("query", ["may I march on?", "on 31 February 2023", "order 2023", "the last daylight"])
def test_other_words_are_not_times(query):
    assert read_periods(query, NOW).periods == []


def test_a_time_boosts_and_does_not_filter(real):
    for day in ("2024-05-02", "2024-06-11", "2024-06-12"):
        real.thread(day).add(user(f"We talked about the boiler, visit {day[-2:]}", at=day))
    for when, day in (("in May", "2024-05-02"), ("last Tuesday", "2024-06-11"), ("yesterday", "2024-06-12")):
        hits = real.search(f"boiler {when}", now=NOW)
        assert (hits[0].thread, len(hits)) == (day, 3)


def test_a_query_that_is_only_a_time_returns_that_days_conversation_in_the_handles_zone(open_memory):
    memory = open_memory(embedder=None, timezone="Asia/Tokyo")
    memory.thread("a").add(
        [user("Tiles or lino?", at="2024-06-10T16:00Z"), assistant("Tiles.", at="2024-06-10T16:01Z")]
    )
    memory.thread("b").add(user("What did we discuss last Tuesday, I wonder", at="2024-06-11T16:00Z"))

    assert texts(memory.search("what did we discuss last Tuesday", k=2, now=NOW)) == ["Tiles or lino?", "Tiles."]
    assert "Tuesday 2024-06-11:" in memory.context("what did we discuss last Tuesday?", now=NOW).text


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("the week before 16 May 2024", "2024-05-09", "2024-05-16"),
        ("two days after May 3, 2024", "2024-05-03", "2024-05-05"),
        ("the Sunday before 16 May 2024", "2024-05-09", "2024-05-16"),
    ],
)
def test_a_time_counted_from_a_date(text, first, last):
    [period] = read_periods(text, datetime(2024, 6, 12, tzinfo=UTC)).periods
    days = [f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d}" for moment in (period.start, period.end - 1)]
    assert days == [first, last]
