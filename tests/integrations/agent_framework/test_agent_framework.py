import pytest
from agent_framework import Agent, Content, ContextProvider, Message, chat_middleware, tool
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


@pytest.mark.parametrize("propagate", [False, True])
async def test_a_sub_agent_has_its_callers_user_and_a_thread_of_its_own(memory, client, provider, propagate):
    helper = Agent(client, name="helper", context_providers=[RetentiveProvider(memory)])
    tools = [helper.as_tool(propagate_session=propagate)]
    agent = Agent(client, tools=tools, context_providers=[RetentiveProvider(memory)])
    for name, task in (("bob", "Bob has diabetes"), ("cy", "who has diabetes?")):
        provider.requests.clear()
        session = agent.create_session(session_id="t")
        session.state["user_id"] = name
        await agent.run(f'call helper {{"task": "{task}"}}', session=session)
        assert [message.role for message in memory.bind(user=name).thread("t").history()] == [
            "user",
            "assistant",
            "tool",
            "assistant",
        ]
    assert "Bob has" not in str(provider.requests) and "interrupted" not in str(provider.requests)
    assert memory.users() == ["bob", "cy"]


async def test_what_a_middleware_rewrites_is_sent_as_rewritten_and_stored_once(memory, client, provider):
    @chat_middleware
    async def hide(context, call_next):
        context.messages = [
            Message("user", [each.text.replace("a@b.org", "[email]")]) if each.role == "user" else each
            for each in context.messages
        ]
        await call_next()

    agent = Agent(client, middleware=[hide], context_providers=[RetentiveProvider(memory)])
    session = agent.create_session()
    for request in ("Mail a@b.org", "Again, a@b.org"):
        await agent.run(request, session=session)
    assert provider.seen() == "Mail [email]\nNoted, thank you.\nAgain, [email]"
    assert memory.stats().messages == 4


async def test_a_run_is_completed_when_history_is_saved_after_each_call(memory, client):
    options = {"context_providers": [RetentiveProvider(memory)], "require_per_service_call_history_persistence": True}
    agent = Agent(client, tools=[pay], **options)
    session = agent.create_session()
    for request in ("Hello", 'call pay {"amount": 5}'):
        await agent.run(request, session=session)
    assert statuses(memory) == [("completed", []), ("completed", ["success"])] and memory.stats().messages == 6


async def test_a_system_message_and_another_role_keep_their_places(memory, client, provider):
    agent = Agent(client, context_providers=[RetentiveProvider(memory)])
    said = [("user", "a"), ("assistant", "b"), ("system", "C"), ("developer", "D"), ("user", "e")]
    for request in ([Message(role, [text]) for role, text in said], "f"):
        await agent.run(request, session=agent.create_session(session_id="t"))
    assert [(each["role"], each["content"]) for each in provider.requests[-1][:5]] == said
    assert memory.thread("t").history()[-1].input_tokens == 1


async def test_server_side_tools_and_unknown_content_are_stored_whole(memory):
    contents = [
        Content.from_mcp_server_tool_call("s1", "tides", arguments={"port": "Oslo"}),
        Content.from_mcp_server_tool_result("s1", output=[Content.from_text("High at noon")]),
        Content.from_hosted_vector_store("vs_1"),
        Content.from_text("Noon."),
    ]
    history = RetentiveProvider(memory)
    await history.save_messages("t", [Message("assistant", contents)])
    [stored], [loaded] = memory.thread("t").history(), await history.get_messages("t")
    assert [(call.name, call.result) for call in stored.server_calls] == [("tides", "High at noon")]
    assert (stored.text, stored.media) == ("Noon.", 1)
    assert [each.to_dict() for each in loaded.contents] == [each.to_dict() for each in contents]
