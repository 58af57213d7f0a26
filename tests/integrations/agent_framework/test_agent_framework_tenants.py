"""One Agent Framework agent serves several tenants, on the record and off it."""

import pytest
from agent_framework import Agent, AgentSession
from agent_framework.openai import OpenAIChatCompletionClient

from retentive_integrations.agent_framework import RetentiveProvider


@pytest.mark.parametrize(("key", "resolver"), [("tenant_id", None), ("org", lambda session: session.state["org"])])
async def test_the_session_names_the_tenant(memory, provider, key, resolver):
    client = OpenAIChatCompletionClient(model="scripted", api_key="none", base_url=provider.url)
    session = AgentSession(session_id="t")
    session.state.update({"user_id": "bob", key: "acme"})
    await Agent(client, context_providers=[RetentiveProvider(memory, tenant=resolver)]).run("Hello", session=session)
    assert (memory.bind(tenant="acme", user="bob").threads(), memory.users()) == (["t"], [])


async def test_the_session_makes_one_run_incognito(memory, provider):
    client = OpenAIChatCompletionClient(model="scripted", api_key="none", base_url=provider.url)
    agent, session = Agent(client, context_providers=[RetentiveProvider(memory)]), AgentSession(session_id="t")
    for text, incognito in (("I keep a quokka", True), ("Hello", False)):
        session.state["retentive_incognito"] = incognito
        await agent.run(text, session=session)
    assert [each.text for each in memory.thread("t").history() if each.role == "user"] == ["Hello"]
