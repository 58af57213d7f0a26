import random

from hypothesis import given
from hypothesis import strategies as st

from retentive import ToolCall
from retentive.context.tokens import count_tokens, estimate_tokens
from support import assistant, user


def furnish(memory):
    memory.shared.remember("You are a terse release engineer.", kind="persona")
    memory.remember("Deploys go out through the blue cluster", title="Deploy target")
    memory.remember("The service that we deploy", kind="entity", name="Checkout", entity_type="service")
    memory.remember("To deploy: tag, build, then roll out", kind="workflow")
    memory.remember("The last deploy of the service was rolled back", kind="summary")
    memory.remember("deploy_service: deploy a service", kind="toolbox")
    memory.thread("old").add(user("We deploy the service on Tuesdays only", at="2024-05-21"))
    memory.thread("now").add([user("Morning!"), assistant("Hello.")])
    memory.traces.record("deploy the billing service", [ToolCall("roll_out", {}, result="ok")], success=True)


def test_each_section_appears_only_when_it_has_something(real):
    assert real.context("how do I deploy the service?").text == ""
    furnish(real)
    context = real.context("how do I deploy the service?", thread="now")

    assert [line[3:] for line in context.text.splitlines() if line.startswith("## ")] == [
        "Persona",
        "Recent Conversation",
        "Relevant Knowledge",
        "Related Entities",
        "Relevant Workflows",
        "Past Conversations",
        "Similar Past Tasks",
        "Tools",
        "Context Summaries",
    ]
    assert "Tuesday 2024-05-21:\n" in context.text
    assert all(f"[{hit.ref}]" in context.text and hit.reason for hit in context.items)


def test_a_context_never_exceeds_its_budget_and_accounts_for_the_rest(real):
    furnish(real)

    @given(st.integers(1, 400))
    def check(budget):
        context = real.context("how do I deploy the service?", thread="now", max_tokens=budget)
        assert context.tokens == count_tokens(context.text) <= budget
        assert all(hit.reason and hit.ref not in context.text for hit in context.dropped)

    check()
    assert "no room in the budget" in {hit.reason for hit in real.context("deploy the service", max_tokens=80).dropped}


def test_the_estimate_errs_high(airline):
    generator = random.Random(0)
    samples = [message["content"] or "" for line in airline for message in line["messages"]]
    samples += [generator.randbytes(200).hex(), "会议室在三楼。" * 20, "Đèn số 3 → ✓ 🎉" * 20, "Привет, как дела?"]
    assert [text for text in samples if estimate_tokens(text) < count_tokens(text)] == []


def test_the_calls_of_many_like_traces_do_not_fill_a_context(memory):
    for number in range(9):
        memory.traces.record("Refund", [ToolCall("refund", {"order": number}, result="refund sent")])
    assert [hit.kind for hit in memory.context("refund order").items].count("tool_log") == 3
