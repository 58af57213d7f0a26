import json

import pytest
from google.adk import Agent, Runner, Workflow
from google.adk.agents import ParallelAgent, RunConfig, SequentialAgent
from google.adk.apps import App
from google.adk.sessions import InMemorySessionService
from google.adk.tools import AgentTool, FunctionTool, LongRunningFunctionTool, load_memory, preload_memory
from google.genai import types

from adk_driver import GoogleADK, gemini
from retentive.testing import look_up
from retentive.testing.harness import order, statuses
from retentive.testing.messages import size
from retentive_integrations.google_adk import RetentiveMemoryService, RetentivePlugin, RetentiveSessionService

WHO = {"user_id": "ada", "session_id": "s"}


@pytest.fixture
def agent(provider):
    model = gemini(provider.url)
    return lambda name="clerk", **settings: Agent(name=name, model=model, **{"tools": [look_up]} | settings)


def runner_for(memory, agent, plugin=True, sessions=True, **options):
    return Runner(
        app=App(name="shop", root_agent=agent, plugins=[RetentivePlugin(memory, **options)] * plugin),
        session_service=RetentiveSessionService(memory) if sessions else InMemorySessionService(),
        memory_service=RetentiveMemoryService(memory),
        auto_create_session=True,
    )


async def say(runner, *parts, session="s"):
    run = runner.run_async(user_id="ada", session_id=session, new_message=types.UserContent(list(parts)))
    return [event async for event in run]


def answer(call, **response):
    return types.Part(function_response={"id": call.id, "name": call.name, "response": response})


def largest(provider):
    return max(size([each for each in request if each["role"] != "system"]) for request in provider.requests)


@pytest.mark.parametrize(("plugin", "sessions"), [(True, True), (True, False), (False, True), (False, False)])
async def test_any_mix_of_the_three_stores_each_message_once(memory, provider, agent, plugin, sessions):
    runner = runner_for(memory, agent(tools=[look_up, preload_memory]), plugin, sessions)
    for text in ("I fly a kite. " + order("A1") + order("A2"), "Thanks", "Thanks"):
        await say(runner, text)
        await runner.memory_service.add_session_to_memory(
            await runner.session_service.get_session(app_name="shop", **WHO)
        )
    assert memory.threads() == ["shop/s"] and len(memory.thread("shop/s").history()) == memory.stats().messages == 9
    assert statuses(memory) == [("completed", calls) for calls in (["success"] * 2, [], [])] * plugin
    await say(runner, "Where is my kite?", session="next")
    assert "user: I fly a kite" in provider.seen().partition("<PAST_CONVERSATIONS>")[2]


async def test_the_budget_holds_inside_one_tool_loop_and_signatures_go_back(memory, provider, agent):
    provider.script = lambda _: (
        [("look_up", {"code": f"A{n}", "lines": 30})] if (n := len(provider.requests)) < 12 else "Ok"
    )
    await say(runner_for(memory, agent(), max_tokens=1500), "Check every order")
    assert provider.refused == [] and largest(provider) <= 1500 and "Check every order" in provider.seen()
    assert "thoughtSignature" in json.dumps(provider.bodies[-1]) and "skip_thought" not in json.dumps(provider.bodies)
    assert statuses(memory) == [("completed", ["success"] * 11)]


async def test_after_a_transfer_the_other_agents_work_is_quoted_and_within_the_budget(memory, provider, agent):
    runner = runner_for(memory, agent(sub_agents=[agent("helper")]), max_tokens=2000)
    await say(runner, order("A1", 900))
    await say(runner, 'call transfer_to_agent {"agent_name": "helper"}')
    assert "[clerk] `look_up` tool returned" in provider.seen() and largest(provider) <= 2000
    for turn in range(8):
        await say(runner, order(f"B{turn}", 30))
    assert provider.refused == [] and largest(provider) <= 2000 and "<summary" in provider.seen()
    assert sum(message.role == "user" for message in memory.thread("shop/s").history()) == 10


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
async def test_parallel_agents_each_get_their_own_results_within_the_budget(memory, provider, agent):
    memory.remember("Works in Oslo", pinned=True)
    both = ParallelAgent(name="both", sub_agents=[agent("one"), agent("two")])
    steps = SequentialAgent(name="steps", sub_agents=[both, agent("gather")])
    await say(runner_for(memory, steps, max_tokens=2000), order("A1", 900))
    assert "[one] `look_up` tool returned" in provider.seen() and "[two] `look_up` tool returned" in provider.seen()
    assert provider.refused == [] and len(provider.requests) == 5 and largest(provider) <= 2000
    assert [provider.seen(at).count("parcel 0:") for at in range(4)].count(1) == 2
    assert all("Works in Oslo" in provider.seen(at) for at in range(4))
    assert memory.stats().messages == 8 and statuses(memory)[0][0] == "completed"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
async def test_an_agent_that_asks_for_no_history_gets_none(memory, provider, agent):
    steps = SequentialAgent(name="steps", sub_agents=[agent("one"), agent("two", include_contents="none")])
    runner = runner_for(memory, steps, max_tokens=1500, recall_tokens=0)
    for code in ("A1", "A2"):
        await say(runner, order(code, 900))
    assert provider.refused == [] and "A1" not in provider.seen() and "[one] said" in provider.seen()


async def test_the_nodes_of_a_workflow_get_what_was_recalled_in_every_turn(memory, provider, agent):
    memory.remember("Works in Oslo", pinned=True)
    runner = runner_for(memory, Workflow(name="steps", edges=[("START", agent("one"), agent("two"))]))
    for code in ("A1", "A2"):
        await say(runner, order(code))
    assert provider.refused == [] and {provider.seen(at).count("Oslo") for at in range(len(provider.requests))} == {1}
    assert statuses(memory) == [("completed", ["success"])] * 2


async def test_a_task_agents_conversation_is_one_thread_and_is_not_recalled_to_it(memory, provider, agent):
    runner = runner_for(memory, agent(sub_agents=[agent("helper", mode="task")]))
    for text in ('call helper {"request": "Count"}', order("A1")):
        await say(runner, text)
    assert len(memory.threads()) == 2 and provider.seen().count("Order A1") == 1 and provider.refused == []


async def test_load_memory_does_not_find_its_own_call(memory, provider, agent):
    runner = runner_for(memory, agent(tools=[load_memory]), plugin=False)
    await say(runner, "I fly a kite")
    await say(runner, 'call load_memory {"query": "kite"}', session="next")
    assert "I fly a kite" in provider.seen() and "load_memory(" not in provider.seen()


async def test_an_agent_used_as_a_tool_does_not_speak_for_the_user_and_goes_with_the_session(memory, agent):
    runner = runner_for(memory, agent(tools=[AgentTool(agent("helper"))]))
    await say(runner, 'Please\ncall helper {"request": "Hi"}')
    assert memory.stats().messages == 6 and [status for status, _ in statuses(memory)] == ["completed"] * 2
    await runner.session_service.delete_session(app_name="shop", **WHO)
    assert memory.threads() == [] and memory.traces.list() == []


async def test_a_call_that_waits_for_approval_keeps_its_trace_open(memory, provider, agent):
    memory.remember("Works in Oslo", pinned=True)
    runner = runner_for(memory, agent(tools=[FunctionTool(look_up, require_confirmation=True)]))
    *_, asking = (call for event in await say(runner, order("A1")) for call in event.get_function_calls())
    assert statuses(memory) == [("running", ["pending"])]
    await say(runner, answer(asking, confirmed=True))
    assert "Order A1" in provider.seen() and "Oslo" in provider.seen()
    assert statuses(memory) == [("completed", ["success"])] and memory.stats().messages == 4


async def test_the_late_result_of_a_long_running_tool_reaches_the_model(memory, provider, agent):
    memory.remember("Works in Oslo", pinned=True)
    runner = runner_for(memory, agent(tools=[LongRunningFunctionTool(look_up)]))
    [call] = (await say(runner, order("A1")))[0].get_function_calls()
    await say(runner, answer(call, result="Delivered at last"))
    assert provider.refused == [] and "Delivered at last" in provider.seen() and "Oslo" in provider.seen()


@pytest.mark.parametrize("turn", [0, 1])
async def test_what_was_rewound_or_forgotten_is_not_sent(memory, provider, agent, turn):
    runner = runner_for(memory, agent())
    turns = [await say(runner, text) for text in ("A walrus", "A narwhal")]
    memory.forget(memory.thread("shop/s").history()[0].id)
    await runner.rewind_async(**WHO, rewind_before_invocation_id=turns[turn][0].invocation_id)
    await say(runner, "Which animal?")
    assert "narwhal" not in provider.seen() and "walrus" not in provider.seen()
    assert len(provider.requests[-1]) == 2 + 2 * turn


async def test_a_failed_result_comes_with_the_fix_that_worked_before(memory, provider, agent):
    def script(messages):
        last = messages[-1]
        code = "bad" if last["role"] == "user" else "A7" if last["content"].startswith("Error") else None
        return [("look_up", {"code": code})] if code else "Found."

    provider.script, runner = script, runner_for(memory, agent())
    await say(runner, "Find my parcel")
    await say(runner, "Something else entirely", session="next")
    failed = provider.requests[-2][-1]["content"]
    assert failed.startswith("Error: no such order") and "A7" in failed and provider.refused == []


async def test_a_tool_that_raises_fails_its_call_and_the_run(memory, agent):
    def explode():
        """Fails."""
        raise ValueError("Boom")

    with pytest.raises(ValueError, match="Boom"):
        await say(runner_for(memory, agent(tools=[explode])), "call explode {}")
    assert statuses(memory) == [("failed", ["error"])]


async def test_max_tools_leaves_out_the_tools_that_are_not_needed(memory, provider, agent):
    def named(name):
        def tool(text: str):
            return text

        tool.__name__, tool.__doc__ = name, f"Feeds the {name}."
        return tool

    tools = list(map(named, ["otter", "walrus", "pelican", "heron", "badger"]))
    await say(runner_for(memory, agent(tools=tools), max_tools=2, include_base_tools=False), "Feed the walrus")
    sent = [each["name"] for each in provider.bodies[0]["tools"][0]["functionDeclarations"]]
    assert "walrus" in sent and len(sent) <= 3


async def test_one_run_can_be_incognito(memory, provider):
    agent = type("Stored", (GoogleADK,), {"stores_sessions": True})(memory, provider.url)
    await agent.say("Hello", "t")
    asking = {"user_id": "ada", "session_id": "t", "new_message": types.UserContent("I keep a quokka")}
    async for _ in agent.runner.run_async(
        **asking, run_config=RunConfig(custom_metadata={"retentive_incognito": True})
    ):
        pass
    assert "quokka" in provider.seen() and "Hello" in provider.seen()
    await agent.say("Thanks", "t")
    assert "quokka" not in provider.seen() + str(memory.space.store.cached_rows(memory.space.owner))


@pytest.mark.parametrize("stores_sessions", [False, True])
async def test_a_signed_call_that_is_redacted_is_still_accepted(memory, provider, stores_sessions):
    agent = type("Driver", (GoogleADK,), {"stores_sessions": stores_sessions})(memory, provider.url)
    [told] = memory.thread("earlier").add({"role": "user", "content": "I have gout."})
    provider.script = lambda messages: "Done." if provider.requests[1:] else [("memory_search", {"query": "gout"})]
    await agent.say("What do you know?", "t")
    memory.forget(told.id)
    await agent.say("Thanks", "t")
    assert provider.refused == [] and "gout" not in json.dumps(provider.bodies[-1])
