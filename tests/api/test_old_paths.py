"""Data that names Retentive's own classes, as earlier versions wrote it."""

import json
import pickle

import pytest
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.llms.mock import MockFunctionCallingLLM
from llama_index.core.workflow import Context

import retentive
from retentive import Message, RunOptions, ToolContext
from support import TESTS, texts

RELEASED = TESTS / "fixtures/release-0.1"


def echo(context: ToolContext, text: str) -> str:
    """Say it back.

    Args:
        text: What to say
    """
    return Message("user", text).text


def test_old_tool_source_loads(memory):
    memory.import_files(RELEASED / "tool.jsonl", trust=True)
    assert "from retentive.records.message import" in memory.toolbox.get("note").source
    assert memory.tools(["note"], trust_source=True)[-1](text="hi") == "hi"


def test_new_tool_source_names_only_public_paths(memory):
    imports = [line for line in memory.toolbox.create(echo).source.splitlines() if line.startswith("from ")]
    assert sorted(imports) == ["from retentive import Message", "from retentive import ToolContext"]


def test_old_pickles_load():
    hits, records, messages, traces, stats, options = pickle.loads((RELEASED / "results.pickle").read_bytes())
    assert texts([hits[0], records[0], messages[0]]) == ["Lives in Oslo", "Lives in Oslo", "one"]
    assert (traces[0].task, stats.memories, options) == ("one", 1, RunOptions())


@pytest.mark.parametrize("path", ["api.requests.RequestEvaluation", "data.traces.lessons.Lesson"])
def test_classes_that_have_moved_since_the_second_release_unpickle(path):
    module, _, name = path.rpartition(".")
    assert pickle.loads(f"cretentive.{module}\n{name}\n.".encode()) is getattr(retentive, name)


async def test_an_old_llama_index_context_loads(open_memory, folder):
    saved = (RELEASED / "llama-index-context.json").read_text()
    memory, careless = open_memory(), open_memory(redact=False)
    agent = FunctionAgent(llm=MockFunctionCallingLLM())
    context = Context.from_dict(agent, json.loads(saved.replace('\\"store\\"', f'\\"{folder}\\"')))
    await agent.run("password=hunter22", ctx=context)
    assert memory.thread("t").history()[0].text == careless.thread("t").history()[0].text == "password=[REDACTED]"
