import json
import os
import shutil
import subprocess
import sys

import pytest

from serving import ok, served
from support import ROOT, run_python, user


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=400, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def uv(*arguments):
    return run(sys.executable, "-m", "uv", *arguments)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_works_outside_the_checkout(tmp_path, source):
    if source == "wheel":
        uv("build", "--out-dir", tmp_path, ROOT)
        [package] = tmp_path.glob("*.whl")
    elif shutil.which("git") and (ROOT / ".git").exists():
        package = f"retentive @ git+{ROOT.as_uri()}"
    else:
        pytest.skip("needs git and a clone")
    scripts = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin")
    uv("venv", "--python", sys.executable, scripts.parent)
    uv("pip", "install", "--python", scripts.parent, package)
    (tmp_path / "chat.json").write_text(json.dumps([user("My bike is a green Brompton")]))

    run(scripts / "retentive", "import", "chat.json", cwd=tmp_path)
    assert "Brompton" in run(scripts / "retentive", "search", "bicycle", cwd=tmp_path)
    installed = uv("pip", "list", "--python", scripts.parent)
    assert not [
        name
        for name in ("torch", "langchain", "llama", "pydantic-ai", "openai", "anthropic", "google-adk", "mcp")
        if name in installed
    ]
    assert "Brompton" in run(scripts / "retentive", "context", "what bike do I have?", cwd=tmp_path)
    for extra in ("langgraph", "openai-agents", "anthropic"):
        code = f"import retentive_integrations.{extra.replace('-', '_')}"
        missing = subprocess.run([scripts / "python", "-c", code], capture_output=True, text=True)
        assert f"retentive[{extra}]" in missing.stderr
    assert (
        "retentive[server]" in subprocess.run([scripts / "retentive", "serve"], capture_output=True, text=True).stderr
    )


@pytest.mark.slow
def test_the_server_extra_alone_serves_the_api_and_the_page(tmp_path):
    uv("build", "--wheel", "--out-dir", tmp_path, ROOT)
    [wheel] = tmp_path.glob("*.whl")
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv", f"{wheel}[server]")

    with served(tmp_path / "store", command=[tmp_path / "venv/bin/retentive"], env={"PYTHONPATH": ""}) as client:
        ok(client.post("/api/v1/memories?user=ada", json={"text": "My bike is a green Brompton"}))
        assert "Brompton" in client.post("/api/v1/search?user=ada", json={"query": "bicycle"}).text
        assert "memory_search" in client.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).text
        files = [path for path in (ROOT / "core/retentive/server/static").rglob("*") if path.is_file()]
        served_as = [str(path.relative_to(ROOT / "core/retentive/server")) for path in files]
        assert [client.get(path).content for path in served_as] == [path.read_bytes() for path in files]
        assert "<title>" in client.get("/").text


def test_importing_and_asking_for_help_load_nothing_heavy():
    code = """
        from retentive.cli import main
        try:
            main()
        except SystemExit:
            print({"lancedb", "pyarrow", "onnxruntime", "torch", "tiktoken"} & set(sys.modules))
    """
    assert run_python(code, "--help").endswith("set()\n")


@pytest.mark.slow
def test_the_demo_shows_what_the_later_processes_were_given():
    _, first, *later = run(sys.executable, ROOT / "examples/demo.py").split("\n--- ")
    assert "<memory>" not in first
    assert [act.partition(",")[0] for act in later] == [
        "PydanticAI",
        "LlamaIndex",
        "Agent Framework",
        "Google ADK",
        "OpenAI Agents SDK",
        "Anthropic",
    ]
    for act in later:
        assert "allergic to peanuts" in act and "## Similar Past Tasks" in act
        told, _, tasks = act.partition("<memory>")[2].partition("</memory>")[0].partition("## Similar Past Tasks")
        assert (told + tasks).count("allergic to peanuts") == 1
        assert "## Past Conversations" not in told
        assert "Note to the kitchen: peanut allergy" in act.partition("Agent:")[2]
