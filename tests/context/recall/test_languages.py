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


def test_one_letter_to_translate_is_no_cause(real):
    tell(real, *OLD_TASKS, f"Please translate this letter: {' '.join(GERMAN)}")
    with warnings.catch_warnings():
        warnings.simplefilter("error", RetentiveWarning)
        assert not real.context("Wie hoch ist der Eiffelturm?").items
