"""A real agent with many tools of its own, in each framework."""

import asyncio
from itertools import product

import pytest

from retentive import RetentiveWarning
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


async def graph_nodes(memory, url, request, choose=True, **options):
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    from retentive_integrations.langgraph import recall_node

    model, recall = ChatOpenAI(model="gpt-4o", base_url=url, api_key="none"), recall_node(memory, **options)
    tools = [*many_tools(), *recall.tools]

    def answer(state):
        return {"messages": model.bind_tools(recall.choose_tools(tools) if choose else tools).invoke(state["messages"])}

    graph = StateGraph(MessagesState).add_node(recall).add_node(answer).add_node(ToolNode(tools))
    graph.add_edge(START, "recall").add_edge("recall", "answer").add_edge("tools", "recall")
    graph.add_conditional_edges("answer", tools_condition)
    await graph.compile().ainvoke({"messages": [("user", request)]}, {"configurable": {"thread_id": "t"}})


async def agents_sdk(memory, url, request, session=False, **options):
    import agents
    from openai import AsyncOpenAI

    from retentive_integrations.openai_agents import RetentiveRunner, RetentiveSession

    agents.set_tracing_disabled(True)
    model = agents.OpenAIChatCompletionsModel("gpt-4o", AsyncOpenAI(base_url=url, api_key="none"))
    agent = agents.Agent("clerk", model=model, tools=list(map(agents.function_tool, many_tools())))
    history = {"session": RetentiveSession(memory, "t")} if session else {"thread": "t"}
    await RetentiveRunner(memory, **options).run(agent, request, **history)
    assert len(await agent.get_all_tools(agents.RunContextWrapper(None))) == len(many_tools())


async def agents_session(memory, url, request, **options):
    await agents_sdk(memory, url, request, session=True, **options)


def sent(provider):
    return [[tool["function"]["name"] for tool in body["tools"]] for body in provider.bodies]


@pytest.mark.parametrize(
    "ask", [langgraph, pydantic_ai, agent_framework, llama_index, graph_nodes, agents_sdk, agents_session]
)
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


@pytest.mark.parametrize("ask", [langgraph, pydantic_ai, agent_framework, graph_nodes, agents_sdk])
def test_an_agents_own_tools_are_untouched_without_the_option(memory, ask):
    with ScriptedProvider() as provider:
        asyncio.run(ask(memory, provider.url, "Please cancel my parcel", include_base_tools=False))
    assert sent(provider) == [[tool.__name__ for tool in many_tools()]]


def test_a_call_to_a_tool_that_the_agents_sdk_was_not_sent_brings_that_tool(memory):
    replies = iter([[("print_recipe", {})], [("print_recipe", {})], "Done."])
    with ScriptedProvider(lambda messages: next(replies)) as provider:
        asyncio.run(agents_sdk(memory, provider.url, "Please cancel my parcel", max_tools=15))
    assert "print_recipe" not in sent(provider)[0] and "Did print the recipe." in provider.seen()


def test_an_option_that_can_have_no_effect_is_warned_of(memory):
    from retentive_integrations import langgraph, llama_index, pydantic_ai

    parts = (langgraph.memory_tools, llama_index.memory_tools, pydantic_ai.RetentiveToolset)
    for part in (*parts, llama_index.RetentiveBlock.from_memory, llama_index.RetentivePostprocessor.from_memory):
        with pytest.warns(RetentiveWarning, match="max_tools.* no effect"):
            part(memory, max_tools=5)
    replies = iter([[("print_recipe", {})], "Done."])
    with ScriptedProvider(lambda _: next(replies)) as provider, pytest.warns(RetentiveWarning, match="choose_tools"):
        asyncio.run(graph_nodes(memory, provider.url, "Print it", choose=False, max_tools=15))
