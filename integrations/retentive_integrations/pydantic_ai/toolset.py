"""Retentive's tools as a PydanticAI toolset."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Unpack

from pydantic_ai import FunctionToolset, RunContext, ToolFailed
from pydantic_ai import Tool as AgentTool

from retentive import Memory, Tool
from retentive.adapters import INCOGNITO, AdapterBase, Options, run_tenant

UserResolver = Callable[[Any], str | None]
"""Takes the run's deps, and returns its user, or else its tenant."""


class RetentiveToolset(FunctionToolset[Any]):
    """A toolset of the memory tools and any toolbox tools. They learn the user and the conversation from the run."""

    _IN_CAPABILITY = False

    def __init__(
        self,
        memory: Memory,
        *,
        user: UserResolver | None = None,
        tenant: UserResolver | None = None,
        **options: Unpack[Options],
    ) -> None:
        self.adapter = (AdapterBase if self._IN_CAPABILITY else AdapterBase.for_tools)(memory, **options)
        self._resolver, self._tenant_resolver = user, tenant
        tools = (*self.adapter.tools, *(self.adapter.search_tools if self._IN_CAPABILITY else ()))
        super().__init__([self._agent_tool(tool) for tool in tools], id="retentive")

    def memory_of(self, ctx: RunContext[Any]) -> Memory:
        """Returns the memory of the run's user."""
        tenant = run_tenant(
            _field(ctx.deps, "tenant_id"), self._tenant_resolver and partial(self._tenant_resolver, ctx.deps)
        )
        return self.adapter.for_user(
            ctx.user_id,
            self._resolver and partial(self._resolver, ctx.deps),
            tenant=tenant,
            incognito=_field(ctx.deps, INCOGNITO),
        )

    def _agent_tool(self, tool: Tool) -> AgentTool[Any]:
        async def call(ctx: RunContext[Any], /, **arguments: Any) -> str:
            reply = await tool.acall(arguments, self.adapter.tool_context(self.memory_of(ctx), ctx.conversation_id))
            if reply.failed:
                raise ToolFailed(reply.text)  # a second ModelRetry would end the run
            return reply.text

        return AgentTool.from_schema(call, tool.name, tool.description, tool.parameters, takes_ctx=True)


class CapabilityToolset(RetentiveToolset):
    """The capability's toolset. Only its hooks can leave tools out, so only this one has the search for them."""

    _IN_CAPABILITY = True


def _field(deps: object, name: str) -> Any:
    return deps.get(name) if isinstance(deps, Mapping) else getattr(deps, name, None)
