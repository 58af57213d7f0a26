"""One PydanticAI agent serves several tenants."""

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
