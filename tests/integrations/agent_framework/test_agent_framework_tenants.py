"""One Agent Framework agent serves several tenants."""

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
