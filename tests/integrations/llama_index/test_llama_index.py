import json
import time
from io import BytesIO

import pytest
from llama_index.core import Document, SummaryIndex
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent
from llama_index.core.base.llms.types import ThinkingBlock
from llama_index.core.chat_engine import (
    CondensePlusContextChatEngine,
    CondenseQuestionChatEngine,
    ContextChatEngine,
    SimpleChatEngine,
)
from llama_index.core.llms import ChatMessage, ImageBlock, TextBlock
from llama_index.core.memory import Memory as StockMemory
from llama_index.core.workflow import Context
from llama_index.llms.openai import OpenAI

from retentive.testing.messages import text_in
from retentive_integrations.llama_index import (
    RetentiveBlock,
    RetentiveMemory,
    RetentivePostprocessor,
    RetentiveToolRetriever,
    cap_outputs,
)
from support import run_python, texts


@pytest.fixture
def llm(provider):
    return OpenAI("gpt-4o", api_base=provider.url, api_key="none", max_retries=0)


def scripted(provider, *replies):
    remaining = iter(replies)
    provider.script = lambda messages: next(remaining)


def weather(city: str) -> str:
    """Get the weather.

    Args:
        city: Where
    """
    time.sleep(0.05)
    if city == "Atlantis":
        raise LookupError("no such city")
    return f"Sunny in {city}"


ENGINES = {
    "simple": SimpleChatEngine.from_defaults,
    "context": lambda **options: ContextChatEngine.from_defaults(retriever(), **options),
    "condense": lambda **options: CondensePlusContextChatEngine.from_defaults(retriever(), **options),
}


def retriever():
    return SummaryIndex.from_documents([Document(text="A manual.")]).as_retriever()


@pytest.mark.parametrize("engine", ENGINES)
async def test_chat_engines_recall_and_record_sync_and_async(real, llm, provider, engine):
    real.remember("Lives in Lisbon")
    chat = ENGINES[engine](llm=llm, memory=RetentiveMemory.from_memory(real, thread="t"))
    chat.chat("Where do I live?")
    first = provider.requests[-1]
    assert "Lives in Lisbon" in text_in(first[-3]) and text_in(first[-1]) == "Where do I live?"
    await chat.achat("Thanks")
    assert provider.requests[-1][: len(first)] == first
    assert [m.role for m in real.thread("t").history()] == ["user", "assistant"] * 2 and real.stats().messages == 4
    assert [trace.status for trace in real.traces.list()] == ["completed"] * 2


@pytest.mark.parametrize("recorded", [False, True])
async def test_a_react_agents_calls_reach_its_trace(memory, llm, provider, recorded):
    steps = [f'Thought: Look.\nAction: weather\nAction Input: {{"city": "{city}"}}' for city in ("Atlantis", "Oslo")]
    scripted(provider, *steps, "Thought: Done.\nAnswer: Sunny")
    chat = RetentiveMemory.from_memory(memory, thread="t")
    handler = ReActAgent(llm=llm, tools=[weather]).run("Weather?", memory=chat)
    if recorded:
        assert [event async for event in chat.record(handler)]
    await handler
    failed, worked = memory.traces.latest().tool_calls
    assert (failed.args, worked.result) == ({"city": "Atlantis"}, "Sunny in Oslo")
    assert not recorded or (failed.status == "error" and worked.duration > 0.03)


async def test_a_handoff_is_one_run(memory, llm, provider):
    scripted(provider, [("handoff", {"to_agent": "b", "reason": "theirs"})], [("weather", {"city": "Oslo"})], "Sunny.")
    agents = [FunctionAgent(name=name, description=name, llm=llm, tools=[weather]) for name in "ab"]
    await AgentWorkflow(agents, root_agent="a").run("Weather?", memory=RetentiveMemory.from_memory(memory, thread="t"))
    [trace] = memory.traces.list()
    assert (trace.status, [call.name for call in trace.tool_calls]) == ("completed", ["handoff", "weather"])
    assert provider.refused == [] and memory.stats().messages == 6


async def test_it_survives_context_serialisation(open_memory, llm, provider):
    memory = open_memory(embedder=False)
    agent = FunctionAgent(llm=llm)
    context = Context(agent)
    await agent.run("one", ctx=context, memory=RetentiveMemory.from_memory(memory, thread="t"))
    saved = json.dumps(context.to_dict())
    await agent.run("two", ctx=Context.from_dict(agent, json.loads(saved)))
    code = """
        import asyncio, json
        from llama_index.core.agent.workflow import FunctionAgent
        from llama_index.core.llms.mock import MockFunctionCallingLLM
        from llama_index.core.workflow import Context

        async def main():
            agent = FunctionAgent(llm=MockFunctionCallingLLM())
            await agent.run("three", ctx=Context.from_dict(agent, json.loads(sys.argv[1])))

        asyncio.run(main())
    """
    run_python(code, saved)
    assert texts(memory.thread("t").history())[::2] == ["one", "two", "three"]


async def test_set_and_reset_touch_only_the_active_window(real, llm, provider):
    chat, agent = RetentiveMemory.from_memory(real, thread="t"), FunctionAgent(llm=llm)
    given = [
        ChatMessage("Be brief", role="system"),
        ChatMessage("I live in Lisbon"),
        ChatMessage("Ok", role="assistant"),
    ]
    await agent.run("Hello", chat_history=given, memory=chat)
    await agent.run("Hello again", chat_history=chat.get(), memory=chat)
    assert provider.seen().count("Be brief") == 1 and real.stats().messages == len(chat.get_all()) == 7

    chat.reset()
    assert chat.get() == []
    await agent.run("Where do I live?", memory=chat)
    assert "I live in Lisbon" in text_in(provider.requests[-1][0]) and len(provider.requests[-1]) == 3


async def test_the_block_recalls_for_the_stock_memory_and_keeps_what_overflows(real, llm, provider):
    real.remember("Lives in Lisbon")
    stock = StockMemory.from_defaults("s", token_limit=400, memory_blocks=[RetentiveBlock.from_memory(real)])
    await FunctionAgent(llm=llm).run("Where do I live?", memory=stock)
    assert provider.requests[-1][0]["role"] == "user" and "Lives in Lisbon" in provider.seen()
    for _ in range(4):
        await FunctionAgent(llm=llm).run("filler " * 150, memory=stock)
    assert texts(real.thread("s").history())[0] == "Where do I live?"


async def test_the_toolbox_is_a_tool_retriever(real, llm, provider):
    real.toolbox.create(weather)
    real.toolbox.add({"name": "forecast", "description": "Only a schema, so it cannot be run"})
    agent = FunctionAgent(llm=llm, tool_retriever=RetentiveToolRetriever(real))
    await agent.run('call weather {"city": "Oslo"}')
    assert [tool["function"]["name"] for tool in provider.bodies[0]["tools"]] == ["weather"]
    assert "Sunny in Oslo" in provider.seen()


async def test_a_capped_tool_still_gets_its_context(memory, llm, provider):
    async def dump(ctx: Context) -> str:
        """Dump the log."""
        return "a line of the log\n" * 3000 * isinstance(ctx, Context)

    await FunctionAgent(llm=llm, tools=cap_outputs([dump], memory, 200)).run("call dump {}")
    assert "memory_read" in provider.seen() and len(provider.seen()) < 1200
    assert memory.list()[0].text.count("\n") == 3000


def test_signed_reasoning_comes_back_untouched(memory):
    thinking = ThinkingBlock(content="Hmm.", additional_information={"signature": "c2ln"})
    said = [ChatMessage("Hello"), ChatMessage(role="assistant", blocks=[thinking, TextBlock(text="Hi")])]
    RetentiveMemory.from_memory(memory, thread="t").put_messages(said)
    assert RetentiveMemory.from_memory(memory, thread="t").get() == said


def test_bytes_come_back_as_bytes(memory):
    raw = bytes(range(256))
    said = [ChatMessage(blocks=[ImageBlock(image=BytesIO(raw))], additional_kwargs={"thought_signatures": [raw]})]
    RetentiveMemory.from_memory(memory, thread="t").put_messages(said)
    [loaded] = RetentiveMemory.from_memory(memory, thread="t").get()
    assert loaded.blocks[0].resolve_image().read() == raw and loaded.additional_kwargs == {"thought_signatures": [raw]}


def test_a_system_message_keeps_its_place_and_the_input_may_be_a_message(memory):
    chat = RetentiveMemory.from_memory(memory, thread="t")
    for role, text in (("system", "A"), ("user", "b"), ("assistant", "c"), ("system", "D")):
        chat.put(ChatMessage(role=role, content=text))
    assert [message.content for message in chat.get(input=ChatMessage("e"))] == [*"AbcD"]


async def test_the_block_leaves_a_stored_system_message_first(memory):
    memory.remember("Lives in Lisbon", pinned=True)
    stock = StockMemory.from_defaults("s", memory_blocks=[RetentiveBlock.from_memory(memory)])
    await stock.aput_messages([ChatMessage(role="system", content="Be brief"), ChatMessage("Where?")])
    for sent in (await stock.aget(), await stock.aget()):
        assert [message.role for message in sent] == ["system", "user", "assistant", "user"]
        assert sent[0].content == "Be brief" and "Lisbon" in sent[1].content


def test_a_condense_question_engine_recalls_for_its_answer(memory, llm, provider):
    memory.remember("Lives in Lisbon", pinned=True)
    index = SummaryIndex.from_documents([Document(text="A manual.")])
    answering = index.as_query_engine(llm=llm, node_postprocessors=[RetentivePostprocessor.from_memory(memory)])
    chat = RetentiveMemory.from_memory(memory, thread="t")
    CondenseQuestionChatEngine.from_defaults(answering, llm=llm, memory=chat).chat("Where do I live?")
    assert "A manual." in provider.seen() and "Lisbon" in provider.seen()


def test_a_document_is_masked_if_it_is_text_and_an_image_never(open_memory):
    from llama_index.core.base.llms.types import DocumentBlock, ImageBlock

    from retentive.testing import PNG

    chat = RetentiveMemory.from_memory(open_memory(redact=[r"PIN-\d+", "AAAA"]), "t")
    text = DocumentBlock(data=b"The door has PIN-4471.", document_mimetype="text/plain")
    chat.put(ChatMessage(blocks=[text, ImageBlock(image=PNG)]))
    document, image = chat.get_all()[0].blocks
    assert (document.resolve_document().read(), image.resolve_image().read()) == (b"The door has [REDACTED].", PNG)
