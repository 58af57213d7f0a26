import public_api

REMEDY = "Run: PYTHONPATH=tests python tests/public_api.py"


def test_nothing_that_was_released_has_changed_and_all_that_is_public_is_pinned():
    pinned, current = set(public_api.PINS.read_text("utf-8").splitlines()), set(public_api.pins())
    assert pinned - current == set(), "This would break programs written against a release."
    assert current - pinned == set(), REMEDY


def test_the_reference_is_up_to_date():
    assert public_api.REFERENCE.read_text("utf-8") == public_api.reference(), REMEDY
