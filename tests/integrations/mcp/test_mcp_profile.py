import sys
from pathlib import Path

import pytest
from mcp import Client, MCPError, StdioServerParameters

from retentive_integrations.mcp.server import build_server
from support import user

PROFILE = "memory://profile"


async def read_profile(client):
    [content] = (await client.read_resource(PROFILE)).contents
    return content.text


async def test_a_read_only_server_has_the_profile_as_a_tool_and_a_resource(real, folder):
    real.bind(user="bob").thread("t").add(user("I'm allergic to latex."))
    command = str(Path(sys.executable).with_name("retentive-mcp"))
    arguments = ["--store", str(folder), "--user", "ada", "--read-only"]
    async with Client(StdioServerParameters(command=command, args=arguments)) as client:
        assert [str(each.uri) for each in (await client.list_resources()).resources] == [PROFILE]
        assert await read_profile(client) == ""

        real.thread("t").add(user("Long day. I'm allergic to sesame."))
        profile = await read_profile(client)
        assert "sesame" in profile and profile == real.profile().text
        data = (await client.call_tool("memory_profile", {})).structured_content
        assert (data["items"], data["context"]) == (1, profile)
        with pytest.raises(MCPError, match="no resource"):
            await client.read_resource("memory://other")


async def test_a_server_without_the_tool_has_no_resource(memory):
    async with Client(build_server(memory.tools())) as client:
        assert (await client.list_resources()).resources == []
        with pytest.raises(MCPError, match="no resource"):
            await read_profile(client)
