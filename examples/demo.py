"""A LangGraph agent is told something. Agents in other frameworks, each in a new process, know it.

python examples/demo.py                           # scripted models: no key needed
python examples/demo.py --model openai:gpt-5-mini # a real one, with each framework's package for it installed
"""

import argparse
import asyncio
import subprocess
import sys
import tempfile
from importlib import import_module

import scripted
from retentive import Memory


def book_table(city: str, day: str, note: str = "") -> str:
    """Book a restaurant table."""
    return f"Booked in {city} for {day}, reference TBL-{sum(map(ord, city))}. Note to the kitchen: {note or 'none'}."


def langgraph(memory, model, request):
    from langchain.agents import create_agent

    from retentive_integrations.langgraph import RetentiveMiddleware

    agent = create_agent(model or scripted.langchain_model(), [book_table], middleware=[RetentiveMiddleware(memory)])
    return agent.invoke({"messages": [request]})["messages"][-1].text


def pydantic_ai(memory, model, request):
    from pydantic_ai import Agent

    from retentive_integrations.pydantic_ai import RetentiveCapability

    agent = Agent(model or scripted.pydantic_ai_model(), tools=[book_table], capabilities=[RetentiveCapability(memory)])
    return agent.run_sync(request).output


def llama_index(memory, model, request):
    from llama_index.core.agent.workflow import FunctionAgent

    from retentive_integrations.llama_index import RetentiveMemory

    async def run():
        agent = FunctionAgent(llm=llama_model(model) if model else scripted.llama_index_model(), tools=[book_table])
        return await agent.run(request, memory=RetentiveMemory.from_memory(memory))

    return asyncio.run(run())


def agent_framework(memory, model, request):
    from agent_framework import Agent

    from retentive_integrations.agent_framework import RetentiveProvider

    name = name_at("openai", model)
    client = (
        import_module("agent_framework.openai").OpenAIChatClient(model=name)
        if name
        else scripted.agent_framework_client()
    )
    agent = Agent(client, tools=[book_table], context_providers=[RetentiveProvider(memory)])

    async def run():
        return await agent.run(request, session=agent.create_session())

    return asyncio.run(run()).text


def openai_agents(memory, model, request):
    from agents import Agent, RunConfig, function_tool

    from retentive_integrations.openai_agents import RetentiveRunner

    model = name_at("openai", model) or scripted.openai_agents_model()
    agent = Agent("Concierge", model=model, tools=[function_tool(book_table)])
    return RetentiveRunner(memory).run_sync(agent, request, run_config=RunConfig(tracing_disabled=True)).final_output


def anthropic(memory, model, request):
    from anthropic import Anthropic, beta_tool

    from retentive import formats
    from retentive_integrations.anthropic import RetentiveMemoryTool

    name = name_at("anthropic", model)
    client = Anthropic() if name else scripted.anthropic_client()
    with memory.before_run(request) as run:
        reply = client.beta.messages.tool_runner(
            model=name or "scripted",
            max_tokens=1024,
            messages=formats.anthropic.write(run.window()),
            tools=[beta_tool(book_table), RetentiveMemoryTool(memory)],
        ).until_done()
        run.record(formats.anthropic.read(reply))
    notes = [f"\nIts memory tool wrote {each.key}: {each.text}" for each in memory.list() if each.kind == "file"]
    return reply.content[-1].text + "".join(notes)


def name_at(provider, model):
    """Returns the model's name if it is this provider's. Otherwise the step runs on a script."""
    if model and not model.startswith(f"{provider}:"):
        print(f"({model} is not one of {provider}'s, so this step is scripted.)")
        return None
    return model and model.partition(":")[2]


def llama_model(model):
    provider, _, name = model.partition(":")
    package = import_module(f"llama_index.llms.{provider}")
    return next(value for key, value in vars(package).items() if key.lower() == provider.replace("_", ""))(model=name)


def google_adk(memory, model, request):
    from google.adk import Agent, Runner
    from google.adk.apps import App

    from retentive_integrations.google_adk import RetentivePlugin, RetentiveSessionService

    name = model and (model.partition(":")[2] if model.startswith("google") else model.replace(":", "/", 1))
    agent = Agent(name="host", model=name or scripted.google_adk_model(), tools=[book_table])
    app = App(name="tables", root_agent=agent, plugins=[RetentivePlugin(memory)])
    runner = Runner(app=app, session_service=RetentiveSessionService(memory))
    return asyncio.run(runner.run_debug(request, user_id=memory.user, quiet=True))[-1].content.parts[-1].text


ACTS = {
    "LangGraph": (langgraph, "Book me a table in Porto for Friday. I'm allergic to peanuts, so the kitchen must know."),
    "PydanticAI": (pydantic_ai, "Book me a table in Lisbon for Sunday. What am I allergic to, again?"),
    "LlamaIndex": (llama_index, "Book me a table in Faro for Monday, and mind my allergy."),
    "Agent Framework": (agent_framework, "Book me a table in Coimbra for Wednesday."),
    "Google ADK": (google_adk, "Book me a table in Braga for Tuesday."),
    "OpenAI Agents SDK": (openai_agents, "Book me a table in Evora for Thursday."),
    "Anthropic": (anthropic, "Book me a table in Sintra for Saturday, and keep a note of it."),
}


def act(framework, store, model):
    agent, request = ACTS[framework]
    print(f"\n--- {framework}, in a new process and a new thread ---\nUser: {request}")
    with Memory(store, user="ada") as memory:
        answer = agent(memory, model, request)
        window = memory.thread(memory.threads()[0]).window(16_000)
    recalled = [message.text for message in window if message.metadata.get("retentive") == "recalled"]
    print("The model was given:", *recalled or ["nothing from memory"], f"Agent: {answer}", sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", metavar="PROVIDER:NAME", help="a real chat model, in place of the scripted ones")
    parser.add_argument("--act", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.act:
        try:
            return act(*options.act, options.model)
        except ImportError as error:
            sys.exit(f"{error}\nInstall {options.act[0]}'s package for {options.model} into .venv, and run this again.")
    with tempfile.TemporaryDirectory() as store:
        for framework in ACTS:
            if code := subprocess.run([sys.executable, __file__, *sys.argv[1:], "--act", framework, store]).returncode:
                sys.exit(code)
    return None


if __name__ == "__main__":
    main()
