"""The memory tools, for an agent to be offered. They are those of MCP, with the same schemas."""

from fastapi import APIRouter
from pydantic import Field

from retentive import NotFoundError
from retentive.adapters import served_tools
from retentive.server.access import UserMemory
from retentive.server.schemas import Body, Json, ResponseBody

router = APIRouter(tags=["tools"])


class ToolSchema(ResponseBody):
    """A tool, as a model is told of it."""

    name: str
    description: str
    parameters: Json


class ToolRequest(Body):
    """A model's call of a memory tool."""

    arguments: Json = Field(default_factory=dict)
    thread: str | None = None
    """The conversation that it is called in."""


class ToolReply(ResponseBody):
    """A tool's answer."""

    text: str
    """Give this to the model, also when the call `failed`."""
    data: Json | None
    failed: bool


@router.get("/tools")
def list_tools(memory: UserMemory) -> list[ToolSchema]:
    """Lists the tools with which a model searches, reads and changes the memory."""
    return [ToolSchema(**tool.schema) for tool in served_tools(memory)]


@router.post("/tools/{name}")
def call_tool(name: str, body: ToolRequest, memory: UserMemory) -> ToolReply:
    """Runs a memory tool."""
    tools = {tool.name: tool for tool in served_tools(memory.bind(thread=body.thread))}
    if name not in tools:
        raise NotFoundError(f"There is no tool {name!r:.80}. Use one of: {', '.join(tools)}.")
    reply = tools[name].call(body.arguments)
    return ToolReply(text=reply.text, data=None if reply.data is None else dict(reply.data), failed=reply.failed)
