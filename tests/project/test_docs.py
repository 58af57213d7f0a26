"""Each page's Python examples run, in order, and its links lead somewhere."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from support import ROOT, retentive, run_python, user

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
FIRST_RELEASE = "180f417"
RELEASED_PAGES = [
    "README.md",
    "docs/agent-framework.md",
    "docs/compaction.md",
    "docs/concepts.md",
    "docs/frameworks.md",
    "docs/guarantees.md",
    "docs/langgraph.md",
    "docs/llama-index.md",
    "docs/notebooks.md",
    "docs/pydantic-ai.md",
    "docs/reasoning.md",
    "docs/recall.md",
    "docs/tools.md",
]
RUNNER = """
    import ast, asyncio, contextlib, io, re

    def without_ids(text):
        return re.sub(r"\\[[a-z2-7]{10}\\]", "[id]", text)

    async def main():
        scope = {"__name__": "__main__"}
        for code, shown in re.findall(r"```python\\n(.*?)```(?:\\s*```text\\n(.*?)```)?", sys.stdin.read(), re.DOTALL):
            compiled = compile(code, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                if awaitable := await asyncio.to_thread(eval, compiled, scope):
                    await awaitable
            assert not shown or without_ids(printed.getvalue()) == without_ids(shown), printed.getvalue()

    asyncio.run(main())
"""


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=lambda page: page.name
)
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, provider):
    run_examples(page.read_text("utf-8"), tmp_path, provider)


@pytest.mark.release
@pytest.mark.parametrize("page", RELEASED_PAGES)
def test_the_examples_of_the_first_release_run_unchanged(page, tmp_path, provider):
    if not shutil.which("git"):
        pytest.skip("needs git")
    shown = subprocess.run(["git", "show", f"{FIRST_RELEASE}:{page}"], cwd=ROOT, capture_output=True, encoding="utf-8")
    if shown.returncode:
        pytest.skip("needs a clone with the project's history")
    run_examples(shown.stdout, tmp_path, provider)


def run_examples(text, folder, provider):
    assert "```python" in text
    environment = {"OPENAI_BASE_URL": provider.url, "OPENAI_API_BASE": provider.url, "OPENAI_API_KEY": "none"}
    environment |= {"GOOGLE_GEMINI_BASE_URL": provider.url, "GOOGLE_API_KEY": "none"}
    environment |= {"ANTHROPIC_BASE_URL": provider.url, "ANTHROPIC_API_KEY": "none"}
    environment["OPENAI_AGENTS_DISABLE_TRACING"] = "1"  # or the SDK would send its spans to OpenAI
    run_python(RUNNER, input=text, cwd=folder, env=os.environ | environment)
    assert provider.refused == []


@pytest.mark.slow
def test_the_command_lines_examples_run(tmp_path):
    (tmp_path / "chats.jsonl").write_text(json.dumps([user("I live in Lisbon")]))
    (tmp_path / "notes.md").write_text("Prefers aisle seats")
    lines = re.findall(r"^retentive (.*)", (ROOT / "docs/cli.md").read_text("utf-8"), re.MULTILINE)
    printed = [retentive(*shlex.split(line), cwd=tmp_path) for line in lines]
    assert "Lisbon" in printed[1] and "Erased" in printed[-2]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_link_is_broken(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
