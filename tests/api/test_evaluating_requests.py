import math

import pytest

from retentive import InvalidInputError, evaluate
from retentive.context.tokens import count_tokens
from support import user

MOVED = {"value": "Lisbon", "sentence": "I moved to Oslo"}


def test_each_figure_counts_only_the_requests_that_bear_on_it():
    contexts = {
        "half": "- No SESAME for her",
        "alone": "- I live in Lisbon",
        "paired": "- I live in Lisbon\n- I moved to Oslo",
        "noisy": "- I ski",
        "silent": "",
    }
    requests = [
        {"text": "half", "needs": ["sesame", {"value": "eggs"}]},
        {"text": "alone", "stale": [MOVED]},
        {"text": "paired", "needs": ["Oslo"], "stale": [MOVED]},
        {"text": "noisy"},
        {"text": "silent", "needs": []},
    ]
    result = evaluate(lambda text, at: contexts[text], requests)

    assert (result.needs_met, result.stale_alone, result.quiet) == (0.75, 0.5, 0.5)
    misses = [(each.request, each.unmet, each.stale_alone) for each in result.misses()]
    assert misses == [("half", ("eggs",), ()), ("alone", (), ("Lisbon",))]


@pytest.mark.parametrize(("context", "met"), [("- we moved to oslo", 1), ("- I moved\n- to Oslo", 0)])
def test_a_sentence_is_met_by_most_of_its_words_in_one_item(context, met):
    result = evaluate(lambda text, at: context, [{"text": "Where?", "needs": [{"sentence": "I moved to Oslo"}]}])
    assert result.needs_met == met and math.isnan(result.stale_alone) and math.isnan(result.quiet)


def test_a_memory_is_measured_within_the_budget_and_its_profile_counts_as_quiet(real):
    real.thread("t").add(user("My daughter can't have sesame."))
    requests = [{"text": "What should I bake for her class?", "needs": ["sesame"]}, {"text": "What is 17 times 23?"}]

    result = evaluate(real, requests)
    assert (result.needs_met, result.quiet) == (1, 1) and "sesame" in result.served[1].context
    assert evaluate(real, requests, max_tokens=10).needs_met == 0


def test_a_request_is_read_at_its_own_time(real):
    real.thread("t").add(user("The kestrel came back to the barn", at="2024-06-11"))
    request = {"text": "What did we discuss yesterday?", "needs": ["kestrel"]}
    result = evaluate(real, [request | {"at": "2024-06-12"}, request | {"at": "2024-09-12"}])
    assert [each.met for each in result.served] == [("kestrel",), ()]


@pytest.mark.parametrize(
    "malformed", [{"needs": ["a"]}, {"text": "a", "needs": [{}]}, {"text": "a", "stale": ["Lisbon"]}, "a"], ids=str
)
def test_a_malformed_request_is_refused(malformed):
    with pytest.raises(InvalidInputError):
        evaluate(lambda text, at: "", [{"text": "fine"}, malformed])


def test_noise_block_and_profile_are_reported_beside_needs_met(real):
    real.thread("own").add(user("My daughter can't have sesame."))
    filler = ["The ferry timetable is on page 12.", "I work as a bus driver in Hull."]
    real.thread("filler").add(map(user, filler))
    requests = [{"text": "Which page has the ferry timetable?"}]
    context = real.context(requests[0]["text"])

    result = evaluate(real, requests, filler=["filler"], profile=["SESAME", "Bergen"])
    assert result.block == context.tokens
    assert result.noise == sum(map(count_tokens, filler))
    assert (result.profile_held, result.profile_missed) == (("SESAME",), ("Bergen",))
    assert result.profile_junk == ("I work as a bus driver in Hull.",) and "profile 1 of 2 with 1 junk" in repr(result)
    assert math.isnan(evaluate(real, requests).noise)
    with pytest.raises(InvalidInputError, match="profile"):
        evaluate(lambda text, at: "", requests, profile=["sesame"])
