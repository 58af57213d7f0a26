"""One PydanticAI agent serves several tenants, on the record and off it."""

from types import SimpleNamespace

import pytest
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

from retentive_integrations.pydantic_ai import RetentiveCapability


@pytest.mark.parametrize(
    ("deps", "resolver"),
    [({"tenant_id": "acme"}, None), (SimpleNamespace(tenant_id="acme"), None), ("ACME", str.lower)],
)
async def test_the_deps_name_the_tenant(memory, deps, resolver):
    agent = Agent(TestModel(call_tools=[]), capabilities=[RetentiveCapability(memory, tenant=resolver)])
    await agent.run("Hello", deps=deps, user_id="bob", conversation_id="t")
    assert (memory.bind(tenant="acme", user="bob").threads(), memory.users()) == (["t"], [])


async def test_the_deps_make_one_run_incognito(memory):
    agent = Agent(TestModel(call_tools=[]), capabilities=[RetentiveCapability(memory)])
    off = await agent.run("I keep a quokka", deps={"retentive_incognito": True}, conversation_id="t")
    assert memory.threads() == []
    await agent.run("Hello", message_history=off.all_messages(), conversation_id="t")
    assert [each.text for each in memory.thread("t").history() if each.role == "user"] == ["Hello"]
