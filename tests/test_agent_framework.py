import pytest
from agent_framework import Agent, ContextProvider, Message, tool
from agent_framework.openai import OpenAIChatCompletionClient

from retentive import ToolCall
from retentive_integrations.agent_framework import RetentiveProvider
from support import statuses


@pytest.fixture
def client(provider):
    return OpenAIChatCompletionClient(model="gpt-4o", base_url=provider.url, api_key="none")


def pay(amount: int) -> str:
    """Pay."""
    return f"Paid {100 // amount}"


@pytest.mark.parametrize("include_reasoning", [True, False])
async def test_similar_runs_are_shown_unless_turned_off(memory, client, provider, include_reasoning):
    memory.traces.record("Pay the gas bill", [ToolCall("pay", {"amount": 1})], success=True)
    providers = [RetentiveProvider(memory, include_reasoning=include_reasoning)]
    await Agent(client, context_providers=providers).run("Pay the gas bill")
    assert ("pay(amount)" in provider.seen()) is include_reasoning


async def test_a_tool_that_raises_is_a_failed_call(memory, client):
    await Agent(client, tools=[pay], context_providers=[RetentiveProvider(memory)]).run('call pay {"amount": 0}')
    assert statuses(memory) == [("completed", ["error"])]


async def test_an_approval_is_one_run_and_no_failure(memory, client, provider):
    tools = [tool(pay, approval_mode="always_require")]
    agent = Agent(client, tools=tools, context_providers=[RetentiveProvider(memory)])
    session = agent.create_session()
    [request] = (await agent.run('call pay {"amount": 5}', session=session)).user_input_requests
    assert statuses(memory) == [("running", ["pending"])]
    await agent.run(Message("user", [request.to_function_approval_response(True)]), session=session)
    assert "Paid 20" in provider.seen() and provider.refused == []
    assert statuses(memory) == [("completed", ["success"])] and memory.stats().messages == 4


async def test_what_another_provider_adds_is_sent_but_not_stored(memory, client, provider):
    class Clock(ContextProvider):
        async def before_run(self, *, context, **others):
            context.extend_messages(self, [Message("user", ["It is noon"])])

    providers = [RetentiveProvider(memory, user=lambda session: "bob"), Clock("clock")]
    await Agent(client, tools=[pay], context_providers=providers).run('call pay {"amount": 5}')
    assert provider.seen().count("It is noon") == 1 and memory.bind(user="bob").stats().messages == 4
