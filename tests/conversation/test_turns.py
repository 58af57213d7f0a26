from copy import deepcopy

from retentive import Message
from retentive.conversation.turns import TurnPlanner, TurnState
from retentive.storage.batch import Batch

REQUEST = Message("user", "Log in with password=hunter22", id="1")


def advance(memory, *messages):
    planner = TurnPlanner("t", TurnState(), lambda result: False)
    return memory.space.write(lambda batch: planner.advance(batch, messages, "whole"))


def test_a_plan_changes_nothing_but_its_batch(memory):
    planner = TurnPlanner("t", TurnState(), lambda result: False)
    before = deepcopy(planner.turn)
    with memory.space.read() as partition:
        plans = [planner.advance(Batch(partition, memory.space.store.sanitizer), [REQUEST], "new") for _ in "12"]
    assert [plan.how for plan in plans] == ["new", "new"] and planner.turn == before and memory.threads() == []
    assert [message.text for message in plans[1].turn.unmasked.values()] == [REQUEST.text]


def test_a_plan_says_whether_the_turn_is_new_resumed_or_retried(memory):
    first, again = advance(memory, REQUEST), advance(memory, REQUEST)
    planner = TurnPlanner("t", first.turn, lambda result: False)
    memory.space.write(lambda batch: planner.finish(batch, [], "The model is down"))
    retry = advance(memory, REQUEST)
    later = advance(memory, REQUEST, Message("assistant", "Done"), Message("user", "Thanks"))

    assert [each.how for each in (first, again, retry, later)] == ["new", "resumed", "retried", "new"]
    assert first.turn.trace == retry.turn.trace != later.turn.trace and later.turn.unmasked == {}
