"""A real agent with many tools of its own, in each framework."""

import asyncio
from itertools import product

import pytest

from retentive.testing import ScriptedProvider


def many_tools():
    def tool(verb, thing):
        def run() -> str:
            return f"Did {verb} the {thing}."

        run.__name__, run.__doc__ = f"{verb}_{thing}", f"{verb} one {thing}"
        return run

    things = ("invoice", "parcel", "ticket", "coupon", "booking", "recipe", "voucher", "lease")
    return [tool(*job) for job in product(("cancel", "print", "export", "rename"), things)]


async def langgraph(memory, url, request, **options):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    from retentive_integrations.langgraph import RetentiveMiddleware

    model = ChatOpenAI(model="gpt-4o", base_url=url, api_key="none")
    agent = create_agent(model, many_tools(), middleware=[RetentiveMiddleware(memory, **options)])
    await agent.ainvoke({"messages": [("user", request)]}, {"configurable": {"thread_id": "t"}})


async def pydantic_ai(memory, url, request, **options):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    from retentive_integrations.pydantic_ai import RetentiveCapability

    model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=url, api_key="none"))
    agent = Agent(model, tools=many_tools(), capabilities=[RetentiveCapability(memory, **options)])
    await agent.run(request, conversation_id="t")


async def agent_framework(memory, url, request, **options):
    from agent_framework import Agent
    from agent_framework.openai import OpenAIChatCompletionClient

    from retentive_integrations.agent_framework import RetentiveProvider

    client = OpenAIChatCompletionClient(model="gpt-4o", base_url=url, api_key="none")
    agent = Agent(client=client, tools=many_tools(), context_providers=[RetentiveProvider(memory, **options)])
    await agent.run(request, session=agent.create_session(session_id="t"))


async def llama_index(memory, url, request, **options):
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.llms.openai import OpenAI

    from retentive_integrations.llama_index import RetentiveMemory, RetentiveToolRetriever

    chat = RetentiveMemory.from_memory(memory, thread="t")
    retriever = RetentiveToolRetriever(chat, tools=many_tools(), **options)
    agent = FunctionAgent(llm=OpenAI("gpt-4o", api_base=url, api_key="none"), tool_retriever=retriever, streaming=False)
    await agent.run(request, memory=chat)


def sent(provider):
    return [[tool["function"]["name"] for tool in body["tools"]] for body in provider.bodies]


@pytest.mark.parametrize("ask", [langgraph, pydantic_ai, agent_framework, llama_index])
def test_an_agent_is_sent_a_few_tools_and_can_call_one_that_it_finds(memory, ask):
    replies = iter([[("find_tools", {"query": "print a recipe"})], [("print_recipe", {})], "Done.", "Welcome."])
    with ScriptedProvider(lambda messages: next(replies)) as provider:
        for request in ("Please cancel my parcel", "Many thanks"):
            asyncio.run(ask(memory, provider.url, request, max_tools=15))
    first, found, called, next_turn = sent(provider)
    assert {"cancel_parcel", "find_tools"} <= set(first) and "print_recipe" not in first and len(first) <= 18
    assert "print_recipe" in found and found[: len(first)] == first
    assert found == called == next_turn
    assert "print_recipe: " in provider.seen(1) and "Did print the recipe." in provider.seen(2)


@pytest.mark.parametrize("ask", [langgraph, pydantic_ai, agent_framework])
def test_an_agents_own_tools_are_untouched_without_the_option(memory, ask):
    with ScriptedProvider() as provider:
        asyncio.run(ask(memory, provider.url, "Please cancel my parcel", include_base_tools=False))
    assert sent(provider) == [[tool.__name__ for tool in many_tools()]]
