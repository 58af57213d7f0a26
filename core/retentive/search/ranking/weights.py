"""What each signal is worth. `benchmarks/fit.py` prints the fitted part of this table."""

from collections.abc import Mapping

Weights = Mapping[str, float]

FITTED: dict[str, Weights] = {
    "match": {"meaning": 0.52, "wording": 0.18},
    "neighbours": {
        "previous_meaning": 0.21,
        "next_meaning": 0.15,
        "earlier_meaning": 0.19,
        "later_meaning": 0.1,
        "earlier_wording": 0.07,
        "question_before": 0.14,
        "keywords_with_previous": 1.07,
        "keywords_nearby": 3.05,
    },
    "thread": {"thread_wording": 2.19},
    "speaker": {"speaker_named": 0.86, "speaker_named_first": 1.33},
    "time": {"in_period": 2.29, "near_period": 2.31},
    "answer type": {"tells_when": 1.62, "tells_a_name": 1.74, "tells_a_number": 1.18},
    "substance": {"names": 0.44, "first_person": 0.29, "time_word": 0.51, "ends_in_question": -0.41, "new_words": 0.56},
}
"""Fitted on conversations, by group."""

CHOSEN: Weights = {
    "identifier": 100,
    "only_time": 1000,
    "remembered": 8,
    "archived": -3,
    "digest": -3,
    "bare_call": -4,
    "said_by_user": 0.5,
    "same_question": 0.3,
    "answers_same_question": 0.9,
    "non_answer": -3,
    "shared": -2,
    "reranker": 1.0,
}
"""Set by judgement and held by tests, since the conversations that were fitted on have no such cases."""

DEFAULT: Weights = {name: weight for group in (*FITTED.values(), CHOSEN) for name, weight in group.items()}
STANDALONE: Weights = {"meaning": 1.0, "wording": 0.3}
"""For tools and tasks, which stand alone and are not conversation."""
