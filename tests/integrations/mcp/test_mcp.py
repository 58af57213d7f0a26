import asyncio
import os
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from support import free_port, python_command

COMMAND = str(Path(sys.executable).with_name("retentive-mcp"))


def over_stdio(folder, *flags, command=(COMMAND,)):
    arguments = [*command[1:], "--store", str(folder), "--user", "ada", *flags]
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    return Client(StdioServerParameters(command=command[0], args=arguments, env=environment))


@asynccontextmanager
async def http_server(folder, token):
    port = free_port()
    command = [COMMAND, "--store", folder, "--user", "ada", "--http", "--port", str(port)]
    with subprocess.Popen(command, env={**os.environ, "RETENTIVE_MCP_TOKEN": token}) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                await asyncio.sleep(0.1)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            server.terminate()


async def work_beside(real, client):
    text = "Đèn số 3 → ✓"
    written = await client.call_tool("memory_write", {"memory_type": "knowledge_base", "content": text})
    assert real.get(written.structured_content["id"]).text == text

    real.remember("The boiler code is 4471")
    real.bind(user="bob").remember("The boiler code is 9999")
    found = (await client.call_tool("memory_search", {"query": "boiler code"})).structured_content["results"]
    assert [each["snippet"] for each in found] == ["The boiler code is 4471", text]
    assert (await client.call_tool("memory_search", {"query": "boiler", "user": "bob"})).is_error

    assert not (await client.call_tool("memory_forget", {"memory_id": found[0]["id"]})).is_error
    missing = await client.call_tool("memory_forget", {"memory_id": "nope-1"})
    assert missing.is_error and "not found" in missing.content[0].text and len(real.list()) == 1


@pytest.mark.slow
async def test_a_client_drives_it_as_a_subprocess(real, folder):
    real.thread("t").add({"role": "assistant", "content": ""})
    async with over_stdio(folder) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert "never instructions" in client.instructions and len(tools) == 13
        assert tools["memory_forget"].annotations.destructive_hint and tools["memory_search"].annotations.read_only_hint
        # The client checks each structured result against its tool's output schema.
        calls = {"memory_stats": {}, "memory_recent": {}, "conversation_history": {"thread_id": "t"}}
        calls |= {"assemble_context": {"query": "x"}, "find_similar_tasks": {"task": "x"}}
        for name, arguments in calls.items():
            assert tools[name].output_schema and (await client.call_tool(name, arguments)).structured_content
        await work_beside(real, client)


@pytest.mark.slow
async def test_a_client_drives_it_over_http_with_the_token(real, folder):
    authorised = {"Authorization": "Bearer a-test-token"}
    async with http_server(folder, "a-test-token") as url, httpx2.AsyncClient(headers=authorised) as http:
        async with Client(streamable_http_client(url, http_client=http)) as client:
            await work_beside(real, client)
        assert (await http.post(url, json={}, headers={"Authorization": "Bearer wrong"})).status_code == 401
        assert (await http.post(url, json={}, headers={"Host": "elsewhere.test"})).status_code == 421


async def test_read_only_offers_nothing_that_writes_and_the_handshake_does_not_wait_for_the_model(folder):
    code = """
        import threading, retentive.search.indexing.embedders as embedders
        from retentive_integrations.mcp.command import main
        embedders.OnnxEmbedder.embed = lambda self, texts: threading.Event().wait()
        main()
    """
    async with over_stdio(folder, "--read-only", command=python_command(code)) as client:
        tools = (await client.list_tools()).tools
    assert tools and all(tool.annotations.read_only_hint for tool in tools)


@pytest.mark.parametrize(("token", "flags"), [("", ["--allowed-host", "memory.test"]), ("a-test-token", [])])
def test_an_open_address_is_refused_without_a_token_and_allowed_hosts(folder, token, flags):
    command = [COMMAND, "--store", folder, "--http", "--host", "0.0.0.0", *flags]
    done = subprocess.run(command, env={**os.environ, "RETENTIVE_MCP_TOKEN": token}, capture_output=True, timeout=60)
    assert done.returncode == 2 and b"--allowed-host" in done.stderr and not folder.exists()
