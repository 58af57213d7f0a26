import warnings

import pytest

from pasts import OLD_TASKS, tell
from retentive import RetentiveWarning

THINGS = ["Toaster", "Kühlschrank", "Rasenmäher", "Staubsauger", "Drucker", "Wecker"]
GERMAN = [
    form.format(thing)
    for thing in THINGS
    for form in ("Unser {} ist seit gestern kaputt.", "Wo kann ich einen gebrauchten {} verkaufen?")
]
ASKED = "Welche Geräte muss ich noch reparieren lassen?"


def test_a_past_that_the_embedder_cannot_read_is_warned_of(real):
    tell(real, *GERMAN)
    with pytest.warns(RetentiveWarning, match="paraphrase-multilingual"):
        real.context(ASKED)


def test_a_few_sentences_in_another_language_are_no_cause(real):
    tell(real, *OLD_TASKS, *GERMAN[:2], *(f"I have owned {count} bicycles" for count in range(2, 14)))
    with warnings.catch_warnings():
        warnings.simplefilter("error", RetentiveWarning)
        assert "kaputt" not in real.context("Wie hoch ist der Eiffelturm?").text
