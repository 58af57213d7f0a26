import asyncio
import os
import sys

from mcp import Client, StdioServerParameters


def test_a_server_keeps_to_its_project_and_names_it(open_memory, folder):
    memory = open_memory(embedder=False)
    blog = memory.bind(project="blog", isolate_projects=True)
    blog.remember("Test with npm", key="test-command")
    flags = ["--store", str(folder), "--user", "ada", "--embedder", "none", "--project", "shop", "--isolate-projects"]
    serve = "from retentive_integrations.mcp.command import main; main()"
    server = StdioServerParameters(command=sys.executable, args=["-c", serve, *flags], env=dict(os.environ))

    async def write_and_search():
        async with Client(server) as client:
            fact = {"memory_type": "knowledge_base", "content": "Test with pytest", "key": "test-command"}
            await client.call_tool("memory_write", fact)
            return await client.call_tool("memory_search", {"query": "test", "scope": "all"})

    [found] = asyncio.run(write_and_search()).structured_content["results"]
    assert found["project"] == "shop" and "pytest" in found["snippet"]
    assert blog.get(key="test-command").text == "Test with npm"
