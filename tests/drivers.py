"""A real agent in each framework, on that framework's real client, as a `retentive.testing.Driver`."""

import asyncio
import json
from contextlib import aclosing

from retentive.testing import PNG, PNG_URL, SYSTEM, look_up

CLAUDE = "claude-sonnet-4-6"


class LangGraph:
    def __init__(self, memory, url, anthropic=False, **options):
        from langchain.agents import create_agent
        from langchain_anthropic import ChatAnthropic
        from langchain_openai import ChatOpenAI

        from retentive_integrations.langgraph import RetentiveMiddleware

        model = (ChatAnthropic if anthropic else ChatOpenAI)(
            model=CLAUDE if anthropic else "gpt-4o", base_url=url, api_key="none", max_retries=0
        )
        self.agent = create_agent(
            model, [look_up], system_prompt=SYSTEM, middleware=[RetentiveMiddleware(memory, **options)]
        )

    async def say(self, text, thread, user=None, image=False):
        blocks = [{"type": "image_url", "image_url": {"url": PNG_URL}}, {"type": "text", "text": text}]
        request = {"messages": [("user", blocks if image else text)]}
        await self.agent.ainvoke(request, {"configurable": {"thread_id": thread, "user_id": user}})

    async def stream(self, text, thread):
        config = {"configurable": {"thread_id": thread}}
        async with aclosing(self.agent.astream({"messages": [text]}, config, stream_mode="messages")) as chunks:
            async for chunk in chunks:
                yield chunk


class PydanticAI:
    def __init__(self, memory, url, anthropic=False, **options):
        from pydantic_ai import Agent
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.anthropic import AnthropicProvider
        from pydantic_ai.providers.openai import OpenAIProvider

        from retentive_integrations.pydantic_ai import RetentiveCapability

        if anthropic:
            model = AnthropicModel(CLAUDE, provider=AnthropicProvider(base_url=url, api_key="none"))
        else:
            model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=url, api_key="none"))
        self.agent = Agent(
            model, system_prompt=SYSTEM, tools=[look_up], capabilities=[RetentiveCapability(memory, **options)]
        )

    async def say(self, text, thread, user=None, image=False):
        from pydantic_ai import BinaryContent

        prompt = [BinaryContent(PNG, media_type="image/png"), text] if image else text
        await self.agent.run(prompt, conversation_id=thread, user_id=user)

    async def stream(self, text, thread):
        async with self.agent.run_stream(text, conversation_id=thread) as response:
            async for chunk in response.stream_text(debounce_by=None):
                yield chunk


class LlamaIndex:
    def __init__(self, memory, url, **options):
        from llama_index.core.agent.workflow import FunctionAgent
        from llama_index.llms.openai import OpenAI

        self.memory, self.options = memory, options
        llm = OpenAI("gpt-4o", api_base=url, api_key="none")
        self.build = lambda tools: FunctionAgent(llm=llm, tools=tools, system_prompt=SYSTEM)

    async def say(self, text, thread, user=None, image=False):
        async for _ in self.stream(text, thread, user, image):
            pass

    async def stream(self, text, thread, user=None, image=False):
        from llama_index.core.llms import ChatMessage, ImageBlock, TextBlock

        from retentive_integrations.llama_index import RetentiveMemory, cap_outputs, memory_tools

        memory = RetentiveMemory.from_memory(self.memory.bind(user=user), thread=thread, **self.options)
        tools = [*cap_outputs([look_up], memory, memory.max_tokens // 10), *memory_tools(memory)]
        request = ChatMessage(blocks=[ImageBlock(image=PNG)] * image + [TextBlock(text=text)])
        handler = self.build(tools).run(request, memory=memory)
        try:
            async with aclosing(memory.record(handler)) as events:
                async for event in events:
                    yield event
        except GeneratorExit:
            await handler.cancel_run()
            raise


class AgentFramework:
    def __init__(self, memory, url, anthropic=False, **options):
        from agent_framework import Agent
        from agent_framework.anthropic import AnthropicClient
        from agent_framework.openai import OpenAIChatCompletionClient

        from retentive_integrations.agent_framework import RetentiveProvider

        client = (AnthropicClient if anthropic else OpenAIChatCompletionClient)(
            model=CLAUDE if anthropic else "gpt-4o", base_url=url, api_key="none"
        )
        self.agent = Agent(client, SYSTEM, tools=[look_up], context_providers=[RetentiveProvider(memory, **options)])

    async def say(self, text, thread, user=None, image=False):
        from agent_framework import Content, Message

        session = self.agent.create_session(session_id=thread)
        session.state["user_id"] = user
        await self.agent.run(Message("user", [Content.from_data(PNG, "image/png")] * image + [text]), session=session)

    async def stream(self, text, thread):
        async with self.agent.run(text, session=self.agent.create_session(session_id=thread), stream=True) as updates:
            async for update in updates:
                yield update


class NoFramework:
    """The loop in docs/frameworks.md."""

    def __init__(self, memory, url, **options):
        from openai import OpenAI

        self.memory, self.options, self.client = memory, options, OpenAI(base_url=url, api_key="none", max_retries=0)

    async def say(self, text, thread, user=None, image=False):
        await asyncio.to_thread(self.turn, text, thread, user, image)

    def turn(self, text, thread, user, image):
        blocks = [{"type": "image_url", "image_url": {"url": PNG_URL}}, {"type": "text", "text": text}]
        memory = self.memory.bind(user=user, thread=thread)
        tools = {tool.name: tool for tool in memory.tools()} | {"look_up": look_up}
        with memory.before_run({"role": "user", "content": blocks if image else text}, **self.options) as run:
            while True:
                messages = [{"role": "system", "content": SYSTEM}, *(each.to_openai() for each in run.window())]
                reply = self.client.chat.completions.create(model="gpt-4o", messages=messages).choices[0].message
                run.record(reply)
                for call in reply.tool_calls or ():
                    result = tools[call.function.name](**json.loads(call.function.arguments))
                    run.record({"role": "tool", "tool_call_id": call.id, "content": result})
                if not reply.tool_calls:
                    return


FRAMEWORKS = [LangGraph, PydanticAI, LlamaIndex, AgentFramework]
