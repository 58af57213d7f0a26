"""`retentive serve`, with the real clients of what it serves."""

import os
import re
import shutil
import socket
import stat
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from serving import OPERATOR, bearer, key_for, ok, served
from support import ROOT, retentive

pytestmark = pytest.mark.slow

CLIENTS, INSTALLED = Path(__file__).parent / "clients", Path(sys.prefix)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with served(tmp_path_factory.mktemp("served") / "store") as client:
        yield client
        assert "Traceback" not in client.log()


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=400, **options)
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-4000:]
    return done.stdout


def run_typescript(source, folder, environment):
    """Checks its types against the pinned packages, and runs it."""
    if not (packages := INSTALLED / "node/node_modules").exists():
        pytest.skip("needs the packages of tests/server/clients/package.json, which .ci/run installs")
    (folder / "node_modules").symlink_to(packages)
    (folder / "program.mts").write_text(source)
    flags = ["--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022", "--types", "node"]
    run(packages / ".bin/tsc", *flags, "program.mts", cwd=folder)
    return run("node", "program.mjs", cwd=folder, env=environment)


def without_telemetry(home):
    return {"PATH": os.environ["PATH"], "HOME": str(home), "MEM0_TELEMETRY": "false"}


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/server.md").read_text("utf-8"), re.DOTALL)


def test_mem0s_python_client_works(server, tmp_path):
    if not (python := INSTALLED / "mem0/bin/python").exists():
        pytest.skip("needs an environment with tests/server/clients/requirements.txt, which .ci/run makes")
    run(python, CLIENTS / "mem0_client.py", server.url, OPERATOR, env=without_telemetry(tmp_path))


def test_mem0s_typescript_client_works(server, tmp_path):
    environment = without_telemetry(tmp_path) | {"HOST": server.url, "KEY": OPERATOR}
    run_typescript((CLIENTS / "mem0_client.ts").read_text(), tmp_path, environment)


def test_the_manuals_examples_run(server, provider, tmp_path):
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    environment = {"PATH": os.environ["PATH"], "RETENTIVE_URL": server.url, "RETENTIVE_TOKEN": OPERATOR}
    commands = "".join(each for each in examples("sh") if each.startswith("curl"))
    printed = run("bash", "-ec", commands.replace("curl ", "curl --fail-with-body "), env=environment, cwd=tmp_path)
    [program] = examples("typescript")

    answer = run_typescript(program, tmp_path, environment | {"OPENAI_BASE_URL": provider.url})

    assert "rtv_" in printed and answer == "Noted, thank you.\n" and "allergic to peanuts" in provider.seen()
    assert ok(server.get("/api/v1/traces?user=grace"))["items"][0]["outcome"] == "Noted, thank you."


async def test_mcp_serves_each_key_its_own_user(server):
    async def call(headers, name, arguments, query=""):
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False) as http,
            Client(streamable_http_client(f"{server.url}/mcp{query}", http_client=http)) as client,
        ):
            assert name in [tool.name for tool in (await client.list_tools()).tools]
            return (await client.call_tool(name, arguments)).content[0].text

    dora, emil = (key_for(server, user=name) for name in ("dora", "emil"))
    await call(dora, "memory_write", {"memory_type": "knowledge_base", "content": "The gate code is on the fridge"})

    assert "fridge" not in await call(emil, "memory_search", {"query": "gate code"})
    assert "fridge" in await call(bearer(OPERATOR), "memory_search", {"query": "gate code"}, "?user=dora")
    assert server.post("/mcp?user=dora", headers=emil, json={}).status_code == 403


def test_schemathesis_finds_no_server_error(tmp_path):
    (tmp_path / "schemathesis.toml").write_text('[parameters]\nuser = "ada"\n')
    with served(tmp_path / "store", "--embedder", "none") as client:
        checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
        flags = ["--checks", checks, "--phases", "examples,fuzzing", "--max-examples", 10, "--seed", 1]
        flags += ["--header", f"Authorization: Bearer {OPERATOR}", "--suppress-health-check", "all"]
        run(INSTALLED / "bin/schemathesis", "run", f"{client.url}/openapi.json", *flags, cwd=tmp_path)
        assert "Traceback" not in client.log()


def test_a_key_is_made_and_kept_for_the_account_and_the_browser_is_not_shown_it(tmp_path):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/part && mv {tmp_path}/part {tmp_path}/opened\n')
    browser.chmod(0o700)
    account = {"RETENTIVE_TOKEN": "", "XDG_CONFIG_HOME": str(tmp_path / "config"), "BROWSER": str(browser)}
    with served(tmp_path / "store", "--embedder", "none", "--open", env=account) as client:
        kept, deadline = tmp_path / "config/retentive/token", time.monotonic() + 60
        while not (tmp_path / "opened").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        page, _, ticket = (tmp_path / "opened").read_text().strip().partition("#ticket=")
        key = ok(client.post("/api/v1/sign-in", headers=bearer(ticket)))["secret"]

        assert page == client.url + "/" and key == kept.read_text().strip() != ticket
        assert stat.S_IMODE(kept.stat().st_mode) == 0o600 and str(kept) in client.log() and key not in client.log()
    with served(tmp_path / "store", "--embedder", "none", env=account) as client:
        assert ok(client.get("/api/v1/me", headers=bearer(key)))["role"] == "operator"


def test_what_stops_it_from_starting_is_explained(folder):
    environment = os.environ | {"RETENTIVE_TOKEN": "short"}
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "--port" in retentive("serve", "--store", folder, "--port", port, expect=2, env=environment)
    assert "at least 24" in retentive("serve", "--store", folder, "--host", "0.0.0.0", expect=2, env=environment)
    assert not folder.exists()
