import pytest

from retentive import InvalidInputError, RetentiveWarning
from support import assistant, texts, user


def test_a_run_in_a_tenant_is_told_of_its_users_past_outside_and_one_call_moves_that(memory, recwarn):
    memory.remember("Allergic to peanuts")
    memory.thread("t").add([user("Hello"), assistant("Hi")])
    inside = memory.bind(tenant="acme")
    inside.bind(user="bob").before_run("Hello", thread="t")
    assert not recwarn
    with pytest.warns(RetentiveWarning, match="move_into_tenant"):
        inside.before_run("Back again", thread="new")

    assert inside.move_into_tenant() > 0 == inside.move_into_tenant()
    assert texts(inside.list()) == ["Allergic to peanuts"] and texts(inside.thread("t").history()) == ["Hello", "Hi"]
    assert set(inside.threads()) == {"t", "new"} and memory.users() == []


def test_a_move_that_clashes_changes_nothing(memory):
    inside = memory.bind(tenant="acme")
    memory.remember("Oslo", key="city")
    inside.remember("Bergen", key="city")
    with pytest.raises(InvalidInputError, match="'city'"):
        inside.move_into_tenant()
    with pytest.raises(InvalidInputError, match="Name the user and the tenant"):
        memory.move_into_tenant()
    assert texts([memory.get(key="city"), inside.get(key="city")]) == ["Oslo", "Bergen"]
