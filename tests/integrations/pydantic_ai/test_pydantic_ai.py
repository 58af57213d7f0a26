from itertools import pairwise

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelRetry, RunContext, Tool, ToolFailed
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.durable_exec import DurabilityEngineSpec
from pydantic_ai.messages import (
    CompactionPart,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    NativeToolCallPart,
    NativeToolReturnPart,
    TextPart,
    UserPromptPart,
)
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.models.test import TestModel
from pydantic_ai.providers.openai import OpenAIProvider

from retentive import UserRequiredError
from retentive.adapters import BRIDGE
from retentive_integrations.pydantic_ai import RetentiveCapability, RetentiveToolset
from support import statuses, texts


@pytest.fixture
def model(provider):
    return OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=provider.url, api_key="none"))


def act(how: str) -> str:
    """Do something.

    Args:
        how: In what way
    """
    if fault := {"retry": ModelRetry, "fail": ToolFailed, "crash": RuntimeError}.get(how):
        raise fault("not like that")
    return "done"


def test_the_toolset_alone_gives_memory_and_toolbox_tools_for_the_user_in_the_deps(memory, model, provider):
    memory.shared.toolbox.create(act)
    agent = Agent(model, toolsets=[RetentiveToolset(memory, tools=["act"], user=lambda deps: deps["name"])])
    order = 'call memory_write {"memory_type": "skills", "content": "Whistling"} call act {"how": "well"}'
    agent.run_sync(order, deps={"name": "bob"})
    assert texts(memory.bind(user="bob").list()) == ["Whistling"] and "done" in provider.seen()
    with pytest.raises(UserRequiredError):
        agent.run_sync(order, deps={"name": None})


def test_retries_failures_and_crashes_get_the_right_status(memory, model):
    agent = Agent(model, tools=[act], capabilities=[RetentiveCapability(memory)])
    agent.run_sync('call act {"how": "retry"} call act {"how": "fail"} call act {"how": "well"}')
    agent.run_sync('call act {"wrong": 1}')
    with pytest.raises(RuntimeError):
        agent.run_sync('call act {"how": "crash"}')
    assert statuses(memory) == [
        ("completed", ["error", "error", "success"]),
        ("completed", ["error"]),
        ("failed", ["error"]),
    ]


@pytest.mark.parametrize(("approved", "status"), [(True, "success"), (False, "denied")])
def test_an_approval_is_one_run_and_no_failure(memory, model, approved, status):
    agent = Agent(
        model,
        tools=[Tool(act, requires_approval=True)],
        output_type=[str, DeferredToolRequests],
        capabilities=[RetentiveCapability(memory)],
    )
    paused = agent.run_sync('call act {"how": "well"}')
    assert statuses(memory) == [("running", ["pending"])]
    answers = DeferredToolResults(approvals={paused.output.approvals[0].tool_call_id: approved})
    agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=answers)
    assert statuses(memory) == [("completed", [status])] and memory.stats().messages == 4


def test_history_that_is_passed_back_is_compacted_through_the_hook_and_stored_once(memory, model, provider):
    memory.remember("A pinned note", pinned=True)
    agent = Agent(
        model, system_prompt="Be brief", tools=[act], capabilities=[RetentiveCapability(memory, max_tokens=1200)]
    )
    history = []
    for turn in range(14):
        result = agent.run_sync(f"request {turn} " * 20 + 'call act {"how": "well"}', message_history=history)
        history = ModelMessagesTypeAdapter.validate_json(result.all_messages_json())
    [thread] = memory.threads()
    assert any(isinstance(part, CompactionPart) for message in history for part in message.parts)
    assert len(history) < 30 and len(memory.thread(thread).history()) == memory.stats().messages == 56
    assert all(provider.seen(index).count("Be brief") == 1 for index in range(28))


def test_compaction_that_the_application_asks_for_is_served(memory, model, provider):
    def tidy(ctx: RunContext) -> str:
        """Tidy up."""
        ctx.request_compaction()
        return "tidied"

    agent = Agent(model, tools=[tidy], capabilities=[RetentiveCapability(memory)])
    agent.run_sync("My code is K7QX2M", conversation_id="t")
    agent.run_sync("call tidy {}", conversation_id="t")
    assert "<summary id=" in provider.seen() and "K7QX2M" in provider.seen()
    assert len(memory.thread("t").history()) == memory.stats().messages == 6


def test_retry_feedback_reaches_the_model_without_starting_a_run(memory, model, provider):
    agent = Agent(model, capabilities=[RetentiveCapability(memory)])

    @agent.output_validator
    def fussy(output: str) -> str:
        if len(provider.requests) == 1:
            raise ModelRetry("Say it better")
        return output

    agent.run_sync("Hello")
    assert "Say it better" in provider.seen() and statuses(memory) == [("completed", [])]


async def test_a_history_built_from_new_messages_stays_whole_through_folds(memory, model):
    agent, history = Agent(model, capabilities=[RetentiveCapability(memory, max_tokens=1000)]), []
    for number in range(10):
        request = f"q{number} " + "I like walking by the sea. " * 30
        history += (await agent.run(request, message_history=history, conversation_id="t")).new_messages()
    assert memory.thread("t").summaries()
    assert [message.role for message in memory.thread("t").history()] == ["user", "assistant"] * 10


async def test_structured_output_is_the_answer_and_no_tool(memory):
    class City(BaseModel):
        name: str

    agent = Agent(TestModel(call_tools=[], custom_output_args={"name": "Oslo"}), output_type=City)
    await agent.run("Which city?", conversation_id="t", capabilities=[RetentiveCapability(memory)])
    trace = memory.traces.latest()
    assert (trace.outcome, trace.tool_calls) == ('{"name": "Oslo"}', ())
    assert texts(memory.search("final result processed city Oslo", 9, kind="tool_log")) == []
    assert "Oslo" in memory.context("Which city?").text and "final_result" not in memory.context("Which city?").text


@pytest.mark.parametrize("passes_history", [False, True])
async def test_what_a_history_processor_rewrites_is_stored_and_sent_once(memory, model, provider, passes_history):
    def shout(messages):
        return [
            ModelRequest([UserPromptPart(each.parts[0].content.upper())]) if each.kind == "request" else each
            for each in messages
        ]

    agent, history = Agent(model, capabilities=[RetentiveCapability(memory), ProcessHistory(shout)]), None
    for request in ("one", "two", "three"):
        result = await agent.run(request, conversation_id="t", message_history=history)
        history = result.all_messages() if passes_history else None
    assert texts(memory.thread("t").history())[::2] == ["ONE", "TWO", "THREE"] and memory.stats().messages == 6
    assert provider.seen().count("ONE") == 1


async def test_server_side_tools_are_counted_and_traced(memory):
    sent = []

    def fetch(messages, info):
        sent.append(len(ModelMessagesTypeAdapter.dump_json(messages)))
        id = f"s{len(sent)}"
        page = NativeToolReturnPart("web_fetch", {"content": "high tide at noon " * 750}, id)
        return ModelResponse([NativeToolCallPart("web_fetch", {"url": "https://a.test"}, id), page, TextPart("Noon.")])

    agent = Agent(FunctionModel(fetch), capabilities=[RetentiveCapability(memory, max_tokens=2000)])
    for turn in range(4):
        await agent.run(f"Question {turn}", conversation_id="t")
    reply = memory.thread("t").history()[1]
    assert reply.server_calls[0].result == "high tide at noon " * 750 and reply.input_tokens
    assert max(sent) < 15_000 and [call.name for call in memory.traces.latest().tool_calls] == ["web_fetch"]


async def test_roles_alternate_and_the_bridge_stays_out_of_a_compacted_history(memory, model, provider):
    memory.remember("A pinned note", pinned=True)
    agent, history = Agent(model, capabilities=[RetentiveCapability(memory, max_tokens=800)]), []
    for number in range(6):
        history = (await agent.run(f"q{number} " + "walk " * 150, message_history=history)).all_messages()
        assert BRIDGE not in str(history)
    assert "<summary" in provider.seen()
    for request in provider.requests:
        # PydanticAI follows a summary with notes of its own, as system messages where the model takes those.
        turns = [message["role"] for message in request if message["role"] != "system"]
        assert all(one != other for one, other in pairwise(turns))


def test_an_engine_that_replays_code_is_refused(memory):
    spec = DurabilityEngineSpec(engine_name="Temporal", durable_unit_noun="activity", durable_container_noun="workflow")
    assert "replayed" in RetentiveCapability(memory).durable_unsupported_reason(spec)
