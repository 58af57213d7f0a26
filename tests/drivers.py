"""A real agent in each framework, on that framework's real client, as a `retentive.testing.TransparentDriver`."""

import asyncio
import json
from collections import defaultdict
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import cache

from pydantic import BaseModel

from openai_agents_driver import OpenAIAgents
from retentive.testing import PNG, PNG_URL, SYSTEM, Medium, look_up

CLAUDE = "claude-sonnet-4-6"
IMAGE = Medium("image/png", PNG)


class Answer(BaseModel):
    answer: str


def around(adapters, other, setup):
    """Lists another middleware on the side of the adapter that the setup names."""
    return [*adapters, other] if setup.endswith("_after") else [other, *adapters]


class LangGraph:
    def __init__(self, memory, url, anthropic=False, setup=None, **options):
        from langchain.agents import create_agent, middleware
        from langchain.agents.structured_output import ProviderStrategy
        from langchain_anthropic import ChatAnthropic
        from langchain_core.messages import AIMessage, HumanMessage
        from langchain_openai import ChatOpenAI
        from langgraph.checkpoint.memory import InMemorySaver

        from retentive_integrations.langgraph import RetentiveMiddleware

        anthropic = anthropic or setup == "reasoning"
        model = (ChatAnthropic if anthropic else ChatOpenAI)(
            model=CLAUDE if anthropic else "gpt-4o", base_url=url, api_key="none", max_retries=0
        )
        layers, tools = [RetentiveMiddleware(memory, **options)] if memory else [], [look_up]

        @middleware.wrap_model_call
        async def edit(request, handler):
            return await handler(request.override(messages=[HumanMessage("2+2"), AIMessage("4"), *request.messages]))

        match setup:
            case "retry":
                layers.insert(0, middleware.ModelRetryMiddleware(retry_on=(Exception,), initial_delay=0, jitter=False))
            case "approval":
                layers.append(middleware.HumanInTheLoopMiddleware({"look_up": True}))
            case "edit_before" | "edit_after":
                layers = around(layers, edit, setup)
            case "summarise_before" | "summarise_after":
                summariser = middleware.SummarizationMiddleware(
                    model, trigger=("messages", 6), keep=("messages", 2), summary_prompt="Summarise: {messages}"
                )
                layers = around(layers, summariser, setup)
            case "handoff":
                other = create_agent(model, middleware=layers)

                async def helper(task: str) -> str:
                    """Asks a colleague."""
                    return (await other.ainvoke({"messages": [task]}))["messages"][-1].text

                tools.append(helper)
        needs_state = not memory or setup in ("approval", "summarise_before", "summarise_after")
        self.agent = create_agent(
            model,
            tools,
            system_prompt=SYSTEM,
            middleware=layers,
            checkpointer=InMemorySaver() if needs_state else None,
            response_format=ProviderStrategy(Answer) if setup == "structured" else None,
        )

    async def say(self, text, thread, user=None, image=False):
        blocks = [{"type": "image_url", "image_url": {"url": PNG_URL}}, {"type": "text", "text": text}]
        await self.turn(blocks if image else text, thread, user)

    async def show(self, media, text, thread):
        kinds = {"image/png": "image", "audio/mpeg": "audio", "application/pdf": "file"}
        blocks = [
            {"type": kinds[each.media_type], "base64": each.base64, "mime_type": each.media_type, "filename": "a"}
            for each in media
        ]
        await self.turn([*blocks, {"type": "text", "text": text}], thread)

    async def turn(self, content, thread, user=None):
        from langgraph.types import Command

        config = {"configurable": {"thread_id": thread, "user_id": user}}
        state = await self.agent.ainvoke({"messages": [("user", content)]}, config)
        for pause in state.get("__interrupt__", ()):
            decisions = [{"type": "approve"} for _ in pause.value["action_requests"]]
            await self.agent.ainvoke(Command(resume={"decisions": decisions}), config)

    async def stream(self, text, thread):
        config = {"configurable": {"thread_id": thread}}
        async with aclosing(self.agent.astream({"messages": [text]}, config, stream_mode="messages")) as chunks:
            async for chunk in chunks:
                yield chunk


class PydanticAI:
    def __init__(self, memory, url, anthropic=False, setup=None, **options):
        from pydantic_ai import Agent, DeferredToolRequests, NativeOutput, Tool
        from pydantic_ai.capabilities import AbstractCapability, ProcessHistory
        from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.models.fallback import FallbackModel
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.anthropic import AnthropicProvider
        from pydantic_ai.providers.openai import OpenAIProvider

        from retentive_integrations.pydantic_ai import RetentiveCapability

        if anthropic or setup == "reasoning":
            model = AnthropicModel(CLAUDE, provider=AnthropicProvider(base_url=url, api_key="none"))
        else:
            model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=url, api_key="none"))
        layers, tools, output = [RetentiveCapability(memory, **options)] if memory else [], [look_up], str

        class Edit(AbstractCapability):
            async def before_model_request(self, ctx, request_context):
                example = [ModelRequest.user_text_prompt("2+2"), ModelResponse([TextPart("4")])]
                return replace(request_context, messages=[*example, *request_context.messages])

        def summarise(messages):
            starts = [at for at, each in enumerate(messages) if each.parts[-1].part_kind == "user-prompt"]
            summary = ModelRequest.user_text_prompt("Earlier, they asked about orders.")
            return [summary, *messages[starts[-1] :]] if len(messages) > 4 else messages

        match setup:
            case "structured":
                output = NativeOutput(Answer)
            case "retry":
                model = FallbackModel(model, model)
            case "approval":
                tools, output = [Tool(look_up, requires_approval=True)], [str, DeferredToolRequests]
            case "edit_before" | "edit_after":
                layers = around(layers, Edit(), setup)
            case "summarise_before" | "summarise_after":
                layers = around(layers, ProcessHistory(summarise), setup)
            case "handoff":
                other = Agent(model, capabilities=layers)

                async def helper(task: str) -> str:
                    """Asks a colleague."""
                    return (await other.run(task)).output

                tools.append(helper)
        self.agent = Agent(model, system_prompt=SYSTEM, tools=tools, capabilities=layers, output_type=output)
        self.histories = {}
        self.keeps_history = not memory or setup in ("summarise_before", "summarise_after")

    async def say(self, text, thread, user=None, image=False):
        await self.show([IMAGE] * image, text, thread, user)

    async def show(self, media, text, thread, user=None):
        from pydantic_ai import BinaryContent, DeferredToolRequests, DeferredToolResults

        prompt = [*(BinaryContent(each.data, media_type=each.media_type) for each in media), text] if media else text
        ids = {"conversation_id": thread, "user_id": user}
        result = await self.agent.run(prompt, message_history=self.histories.get(thread), **ids)
        if isinstance(result.output, DeferredToolRequests):
            answers = DeferredToolResults(approvals={call.tool_call_id: True for call in result.output.approvals})
            result = await self.agent.run(message_history=result.all_messages(), deferred_tool_results=answers, **ids)
        self.keep(thread, result)

    async def stream(self, text, thread):
        history = self.histories.get(thread)
        async with self.agent.run_stream(text, conversation_id=thread, message_history=history) as response:
            async for chunk in response.stream_text(debounce_by=None):
                yield chunk
        self.keep(thread, response)

    def keep(self, thread, result):
        if self.keeps_history:
            self.histories[thread] = result.all_messages()


@cache
def with_one_tool_at_a_time(workflow):
    """LlamaIndex sends the results of parallel calls in the order that they finish, which no two runs need share."""
    from llama_index.core.agent.workflow import ToolCall, ToolCallResult
    from llama_index.core.workflow import Context, step

    class InOrder(workflow):
        @step(num_workers=1)
        async def call_tool(self, ctx: Context, ev: ToolCall) -> ToolCallResult:
            return await super().call_tool(ctx, ev)

    return InOrder


class LlamaIndex:
    def __init__(self, memory, url, setup=None, include_base_tools=True, **options):
        from llama_index.core.memory import ChatMemoryBuffer
        from llama_index.llms.openai import OpenAI

        self.memory, self.setup, self.has_memory_tools, self.options = memory, setup, include_base_tools, options
        self.llm = OpenAI("gpt-4o", api_base=url, api_key="none")
        self.histories = defaultdict(lambda: ChatMemoryBuffer(token_limit=10**7, tokenizer_fn=str.split))

    def build(self, tools):
        from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent

        if not self.has_memory_tools:  # the run is to be compared with another
            AgentWorkflow, FunctionAgent = map(with_one_tool_at_a_time, (AgentWorkflow, FunctionAgent))
        agent = FunctionAgent(name="first", description="Answers", llm=self.llm, tools=tools, system_prompt=SYSTEM)
        if self.setup != "handoff":
            return agent
        helper = FunctionAgent(name="helper", description="Counts", llm=self.llm, system_prompt="Count.")
        return AgentWorkflow([agent, helper], root_agent="first")

    async def say(self, text, thread, user=None, image=False):
        await self.show([IMAGE] * image, text, thread, user)

    async def show(self, media, text, thread, user=None):
        async for _ in self.stream(text, thread, user, media):
            pass

    async def stream(self, text, thread, user=None, media=()):
        from llama_index.core.base.llms.types import AudioBlock, ChatMessage, DocumentBlock, ImageBlock, TextBlock

        from retentive_integrations.llama_index import RetentiveMemory, cap_outputs, memory_tools

        blocks = {
            "image/png": lambda data: ImageBlock(image=data),
            "audio/mpeg": lambda data: AudioBlock(audio=data, format="mp3"),
            "application/pdf": lambda data: DocumentBlock(data=data, document_mimetype="application/pdf"),
        }
        request = ChatMessage(blocks=[*(blocks[each.media_type](each.data) for each in media), TextBlock(text=text)])
        if self.memory:
            memory = RetentiveMemory.from_memory(self.memory.bind(user=user), thread=thread, **self.options)
            tools = cap_outputs([look_up], memory, memory.max_tokens // 10)
            tools += memory_tools(memory, include_base_tools=self.has_memory_tools)
        else:
            memory, tools = self.histories[thread], [look_up]
        handler = self.build(tools).run(request, memory=memory)
        try:
            async with aclosing(memory.record(handler) if self.memory else handler.stream_events()) as events:
                async for event in events:
                    yield event
        except GeneratorExit:
            await handler.cancel_run()
            raise
        await handler


class AgentFramework:
    def __init__(self, memory, url, anthropic=False, setup=None, **options):
        import agent_framework as framework
        from agent_framework import Agent, Message
        from agent_framework.openai import OpenAIChatCompletionClient

        from retentive_integrations.agent_framework import RetentiveProvider

        if anthropic or setup == "reasoning":
            from agent_framework.anthropic import AnthropicClient

            client = AnthropicClient(model=CLAUDE, base_url=url, api_key="none")
        else:
            client = OpenAIChatCompletionClient(model="gpt-4o", base_url=url, api_key="none")
        layers = [RetentiveProvider(memory, **options) if memory else framework.InMemoryHistoryProvider()]
        tools, settings = [look_up], {}

        @framework.chat_middleware
        async def edit(context, call_next):
            example = [Message("user", ["2+2"]), Message("assistant", ["4"])]
            context.messages = [*example, *context.messages]
            await call_next()

        @framework.chat_middleware
        async def retry(context, call_next):
            with suppress(Exception):
                await call_next()
                return
            await call_next()

        class Clock(framework.ContextProvider):
            async def before_run(self, *, context, **others):
                context.extend_messages(self, [Message("system", ["It is noon."])])
                context.extend_middleware(self.source_id, [edit])

        match setup:
            case "structured":
                settings = {"default_options": {"response_format": Answer}, "name": "clerk"}
            case "retry" | "edit_before":
                settings = {"middleware": [retry if setup == "retry" else edit]}
            case "edit_after":
                layers.append(Clock("clock"))
            case "approval":
                tools = [framework.tool(look_up, approval_mode="always_require")]
            case "summarise_after":
                strategy = framework.ToolResultCompactionStrategy(keep_last_tool_call_groups=0)
                layers.append(framework.CompactionProvider(before_strategy=strategy))
            case "handoff":
                tools.append(Agent(client, name="helper", context_providers=layers).as_tool())
                settings = {"name": "clerk"}
        self.agent = Agent(client, SYSTEM, tools=tools, context_providers=layers, **settings)
        self.sessions, self.keeps_history = {}, not memory

    def session(self, thread, user=None):
        session = self.agent.create_session(session_id=thread)
        session.state["user_id"] = user
        return self.sessions.setdefault(thread, session) if self.keeps_history else session

    async def say(self, text, thread, user=None, image=False):
        await self.show([IMAGE] * image, text, thread, user)

    async def show(self, media, text, thread, user=None):
        from agent_framework import Content, Message

        session, contents = (
            self.session(thread, user),
            [Content.from_data(each.data, each.media_type) for each in media],
        )
        response = await self.agent.run(Message("user", [*contents, text]), session=session)
        while waiting := response.user_input_requests:
            answers = [request.to_function_approval_response(True) for request in waiting]
            response = await self.agent.run(Message("user", answers), session=session)

    async def stream(self, text, thread):
        async with self.agent.run(text, session=self.session(thread), stream=True) as updates:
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


FRAMEWORKS = [LangGraph, PydanticAI, LlamaIndex, AgentFramework, OpenAIAgents]
