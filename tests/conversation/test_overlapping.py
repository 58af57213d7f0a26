"""Runs that overlap on one thread each keep their own turn."""

import pytest

from retentive.testing.messages import is_paired, size
from support import assistant, call, result, texts, user


@pytest.mark.parametrize("earlier_words", [1, 2000])
def test_a_request_is_not_folded_away_by_other_runs(memory, earlier_words):
    memory.thread("t").add([user("Hello"), assistant("Hi " * earlier_words)])
    mine = memory.before_run("Book a table, password=hunter22", thread="t", max_tokens=1000)
    for number in range(3):
        with memory.before_run(f"Summarise report {number}", thread="t", max_tokens=1000) as other:
            other.record(assistant("The report says many things. " * 100))
            other.window()
    assert mine.window()[-1].text == "Book a table, password=hunter22"

    mine.record([assistant(None, call("c1", "book")), result("c1", "Booked")])
    sent = [message.to_openai() for message in mine.window()]
    assert [each["content"] for each in sent[-3:]] == ["Book a table, password=hunter22", None, "Booked"]
    assert size(sent) <= 1000 and len(memory.thread("t").history()) == 11


def test_runs_that_take_turns_see_only_their_own_steps(memory):
    one, other = (memory.before_run(text, thread="t") for text in ("First", "Second"))
    one.record(assistant(None, call("a", "book")))
    other.record(assistant(None, call("b", "find")))
    one.record([result("a", "Booked"), user("And quickly")])
    other.record(result("b", "Found"))
    assert texts(one.window()) == ["First", "", "Booked", "And quickly"]
    assert texts(other.window()) == ["First", "Second", "", "Found"]
    assert is_paired([message.to_openai() for message in other.window()])


def test_a_request_outlasts_another_runs_new_branch(memory):
    memory.thread("t").add([user("Hello"), assistant("Hi")])
    mine = memory.before_run("Book a table", thread="t")
    memory.before_run("Anything", thread="t").advance(memory.thread("u").add([user("Start again")]), "whole")
    assert texts(mine.window()) == ["Hello", "Hi", "Book a table"]
