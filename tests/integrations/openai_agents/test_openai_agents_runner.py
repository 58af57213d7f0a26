import json

import agents
import pytest
from agents.extensions.handoff_filters import remove_all_tools

from openai_agents_driver import OpenAIAgents
from retentive import InvalidInputError
from retentive.testing.harness import long_conversation, order, statuses
from retentive_integrations.openai_agents import RetentiveRunner, RetentiveSession


@pytest.fixture
def agent(provider):
    return OpenAIAgents(None, provider.url).agent


@pytest.fixture(params=["retentive", "sqlite", "none"])
def where(request, memory):
    """The options that put a run in the thread "t"."""
    sessions = {"retentive": RetentiveSession(memory, "t"), "sqlite": agents.SQLiteSession("t")}
    return {"session": sessions[request.param]} if request.param in sessions else {"thread": "t"}


def roles(memory):
    return [message.role[0] for message in memory.thread("t").history()]


@pytest.mark.parametrize("filtering", ["none", "tools", "nested"])
async def test_a_handoff_keeps_recall_the_tools_and_the_agents_identity(memory, provider, agent, where, filtering):
    memory.remember("Works in Oslo", pinned=True)
    helper = agents.Agent("helper", model=agent.model)
    agent.handoffs = [agents.handoff(helper, input_filter=remove_all_tools if filtering == "tools" else None)]
    provider.script = lambda messages: "Done." if len(provider.requests) > 1 else [("transfer_to_helper", {})]
    runner, config = RetentiveRunner(memory), {"nest_handoff_history": filtering == "nested"}
    result = await runner.run(agent, "Count them", run_config=config, **where)

    assert result.last_agent is helper and provider.seen().count("Works in Oslo") == 1
    assert provider.seen().count("Count them") == 1
    assert ("function_call" in [each.get("type") for each in provider.bodies[-1]["input"]]) == (filtering == "none")
    assert "memory_search" in [tool["name"] for tool in provider.bodies[-1]["tools"]]
    await runner.run(helper, "Thanks", **where)
    dropped = filtering == "tools" and isinstance(where.get("session"), RetentiveSession)  # as from any session
    assert roles(memory) == list("uaua" if dropped else "uataua") and provider.seen().count("Count them") == 1
    assert [status for status, _ in statuses(memory)] == ["completed"] * 2


async def test_history_passed_by_hand_may_lack_what_a_handoff_took_out(memory, provider, agent):
    agent.handoffs = [agents.handoff(agents.Agent("helper", model=agent.model), input_filter=remove_all_tools)]
    provider.script = lambda messages: "Done." if len(provider.requests) > 1 else [("transfer_to_helper", {})]
    runner = RetentiveRunner(memory, recall_tokens=0)
    history = (await runner.run(agent, "Count them", thread="t")).to_input_list()
    await runner.run(agent, [*history, {"role": "user", "content": "Thanks"}], thread="t")
    assert provider.seen().split("\n")[1:] == ["Count them", "Done.", "Thanks"]


async def test_the_memory_tools_are_added_once_and_are_off_in_other_runs(memory, provider, agent):
    for options in ({}, {}, {"read_only": True}):
        await RetentiveRunner(memory, **options).run(agent, "Hi")
    await agents.Runner.run(agent, "Hi")
    first, second, read_only, plain = ([tool["name"] for tool in body["tools"]] for body in provider.bodies)
    assert first == second and len(set(first)) == len(first) and set(read_only) < set(first) and plain == ["look_up"]


@pytest.mark.parametrize("approved", [True, False])
async def test_an_approval_saved_as_json_goes_on_with_the_same_trace(memory, provider, where, approved):
    def new_agent():
        return OpenAIAgents(None, provider.url, "approval").agent

    result = await RetentiveRunner(memory).run(new_agent(), order("A1") + "call memory_stats {}", **where)
    assert statuses(memory)[0][0] == "running"
    agent = new_agent()
    state = await agents.RunState.from_json(agent, json.loads(json.dumps(result.to_state().to_json())))
    (state.approve if approved else state.reject)(state.get_interruptions()[0])
    await RetentiveRunner(memory).run(agent, state, **where)

    assert roles(memory) == list("uatta") and [each["role"][0] for each in provider.requests[-1]] == list("suatt")
    assert statuses(memory) == [("completed", ["success" if approved else "denied", "success"])]


async def test_reasoning_items_survive_folding(memory, provider):
    await long_conversation(OpenAIAgents(memory, provider.url, "reasoning", max_tokens=1500))
    assert provider.refused == [] and memory.thread("t").summaries()
    assert provider.bodies[-1]["input"][-3]["type"] == "reasoning"


async def test_a_failure_that_was_solved_before_comes_with_its_fix(memory, provider, agent, where):
    installed = []

    @agents.function_tool
    def shell(command: str) -> str:
        if command.startswith("pip"):
            installed.append(command)
        return "ok" if installed else "ModuleNotFoundError: No module named 'yaml'"

    agent.tools = [shell]
    steps = [[("shell", {"command": each})] for each in ("python app.py", "pip install pyyaml", "python app.py")]
    replies = iter([*steps, "Done.", steps[0], "Stuck."])
    provider.script = lambda messages: next(replies)
    await RetentiveRunner(memory).run(agent, "Start the app", thread="earlier")
    installed.clear()
    await RetentiveRunner(memory).run(agent, "Something else", **where)
    assert "pip install pyyaml" in provider.requests[-1][-1]["content"]
    assert "pyyaml" not in memory.thread("t").history()[2].text


async def test_a_tool_that_raises_is_a_failed_call(memory, agent, where):
    @agents.function_tool
    def broken() -> str:
        raise ValueError("no")

    agent.tools = [broken]
    await RetentiveRunner(memory).run(agent, "call broken {}", **where)
    assert statuses(memory) == [("completed", ["error"])]


async def test_an_answer_that_a_guardrail_stopped_is_not_stored(memory, agent, where):
    agent.output_guardrails = [agents.OutputGuardrail(lambda *_: agents.GuardrailFunctionOutput(None, True))]
    with pytest.raises(agents.OutputGuardrailTripwireTriggered):
        await RetentiveRunner(memory).run(agent, "Hi", **where)
    assert roles(memory) == ["u"] and statuses(memory) == [("failed", [])]


async def test_an_agent_used_as_a_tool_is_sent_only_its_own_input(memory, provider, agent, where):
    memory.remember("Works in Oslo", pinned=True)
    agent.tools = [agents.Agent("helper", model=agent.model).as_tool("helper", "Helps.")]
    await RetentiveRunner(memory).run(agent, 'call helper {"input": "Count"}', **where)
    assert provider.seen(1) == "Count" and "Oslo" in provider.seen() and roles(memory) == list("uata")


async def test_history_passed_by_hand_is_stored_once_and_holds_no_recalled_block(memory, provider, agent):
    memory.remember("Works in Oslo", pinned=True)
    runner = RetentiveRunner(memory)
    history = (await runner.run(agent, order("A1"), thread="t")).to_input_list()
    await runner.run(agent, [*history, {"role": "user", "content": "Thanks"}], thread="t")
    assert "Oslo" not in json.dumps(history) and provider.seen().count("Order A1") == 1
    assert roles(memory) == list("uataua")


async def test_a_streamed_run_recalls_and_stores_its_request_once(memory, provider, agent, where):
    memory.remember("Works in Oslo", pinned=True)
    for _ in range(2):
        result = RetentiveRunner(memory).run_streamed(agent, order("A1"), **where)
        assert [event async for event in result.stream_events()]
    assert all(provider.seen(at).count("Oslo") == 1 for at in range(4)) and roles(memory) == list("uata" * 2)
    assert statuses(memory) == [("completed", ["success"])] * 2


async def test_a_conversation_that_openai_keeps_is_sent_only_what_is_new(memory, provider, agent):
    memory.remember("Works in Oslo", pinned=True)
    for text in (order("A1"), "Thanks"):
        await RetentiveRunner(memory).run(agent, text, conversation_id="t")
    assert [len(body["input"]) for body in provider.bodies] == [3, 1, 1] and "Oslo" in provider.seen(0)
    assert roles(memory) == list("uataua")


async def test_a_sessions_limit_holds_beside_the_window(memory, provider, agent):
    session, runner = RetentiveSession(memory, "t", session_settings={"limit": 2}), RetentiveRunner(memory)
    for text in ("One", order("A1"), "Three"):
        await runner.run(agent, text, session=session)
    assert provider.seen().split("\n")[1:] == ["Noted, thank you.", "Three"] and len(roles(memory)) == 8


def test_the_context_names_the_user_and_the_applications_hooks_still_run(memory, agent):
    class Hooks(agents.RunHooks):
        async def on_agent_end(self, context, agent, output):
            outputs.append(output)

    outputs, context = [], {"login": "bob", "tenant_id": "acme"}
    runner = RetentiveRunner(memory, user=lambda context: context["login"])
    runner.run_sync(agent, "Hi", thread="t", context=context, hooks=Hooks())
    assert roles(memory.bind(tenant="acme", user="bob")) == ["u", "a"] and len(outputs) == 1
    with pytest.raises(InvalidInputError, match="differ in their user"):
        runner.run_sync(agent, "Hi", session=RetentiveSession(memory, "t"), context=context)
    assert memory.threads() == []


async def test_a_session_of_another_kind_that_was_cleared_starts_afresh(memory, provider, agent):
    session, runner = agents.SQLiteSession("t"), RetentiveRunner(memory, recall_tokens=0)
    for text in ("One", "Two"):
        await runner.run(agent, text, session=session)
    memory.thread("t").compact(keep_last=1)
    await session.clear_session()
    await runner.run(agent, "Three", session=session)
    assert provider.seen().split("\n")[1:] == ["Three"]


async def test_a_session_can_be_rewritten_during_a_run(memory, agent):
    class Trimming(RetentiveSession):
        async def add_items(self, items):
            if items[-1].get("role") == "assistant":
                await self.clear_session()
            await super().add_items(items)

    session = Trimming(memory, "t")
    await RetentiveRunner(memory).run(agent, "Hi", session=session)
    assert [item["role"] for item in await session.get_items()] == ["assistant"]


async def test_one_run_can_be_incognito(memory, provider, agent, where):
    runner = RetentiveRunner(memory)
    await runner.run(agent, "Hello", **where)
    await runner.run(agent, "I keep a quokka", incognito=True, **where)
    assert "Hello" in provider.seen() and "quokka" in provider.seen()
    await runner.run(agent, "Thanks", **where)
    assert [each.text for each in memory.thread("t").history() if each.role == "user"] == ["Hello", "Thanks"]
