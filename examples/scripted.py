"""A stand-in for a chat model in each framework, so that the examples need no key.

It knows only what its prompt says: it books a table, and mentions peanuts if, and only if, it is shown them.
"""

import json
import re


def decide(texts, after_tool):
    """The answer, or the arguments of `book_table`."""
    if after_tool:
        return texts[-1]
    city, day = re.search(r" in (\w+) for (\w+)", texts[-1]).groups()
    return {"city": city, "day": day, "note": "peanut allergy" if any("peanuts" in text for text in texts) else ""}


def langchain_model():
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult

    class Scripted(BaseChatModel):
        _llm_type = property(lambda self: "scripted")

        def bind_tools(self, tools, **options):
            return self

        def _generate(self, messages, **options):
            reply = decide([message.text for message in messages], messages[-1].type == "tool")
            calls = [] if isinstance(reply, str) else [{"name": "book_table", "args": reply, "id": "call-1"}]
            return ChatResult(generations=[ChatGeneration(message=AIMessage("" if calls else reply, tool_calls=calls))])

    return Scripted()


def pydantic_ai_model():
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def answer(messages, info):
        parts = [part for message in messages for part in message.parts if hasattr(part, "content")]
        reply = decide([str(part.content) for part in parts], parts[-1].part_kind == "tool-return")
        return ModelResponse([TextPart(reply) if isinstance(reply, str) else ToolCallPart("book_table", reply)])

    return FunctionModel(answer)


def google_adk_model():
    from google.adk.models import BaseLlm, LlmResponse
    from google.genai import types

    class Scripted(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            parts = [part for content in llm_request.contents for part in content.parts if not part.function_call]
            texts = [part.text or part.function_response.response["result"] for part in parts]
            reply = decide(texts, parts[-1].function_response)
            part = reply if isinstance(reply, str) else types.Part.from_function_call(name="book_table", args=reply)
            usage = types.GenerateContentResponseUsageMetadata()  # ADK warns of a reply that has none
            yield LlmResponse(content=types.ModelContent([part]), usage_metadata=usage)

    return Scripted(model="scripted")


def llama_index_model():
    from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock
    from llama_index.core.llms.mock import MockFunctionCallingLLM

    def answer(messages, **options):
        reply = decide([message.content or "" for message in messages], messages[-1].role == "tool")
        if isinstance(reply, str):
            return ChatMessage(reply, role="assistant")
        call = ToolCallBlock(tool_call_id="call-1", tool_name="book_table", tool_kwargs=reply)
        return ChatMessage(role="assistant", blocks=[call])

    return MockFunctionCallingLLM(response_generator=answer, is_chat_model=True)


def openai_agents_model():
    from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

    def answer(call):
        reply = decide(
            [str(item.get("content") or item.get("output")) for item in call.input], "output" in call.input[-1]
        )
        return [assistant_message(reply) if isinstance(reply, str) else function_call("book_table", reply, call_id="1")]

    return ScriptedModel([ModelStep.respond(answer)] * 2)


def anthropic_client():
    import httpx2
    from anthropic import Anthropic, DefaultHttpxClient

    def answer(request):
        contents = [message["content"] for message in json.loads(request.content)["messages"]]
        blocks = [block for each in contents for block in ([{"text": each}] if isinstance(each, str) else each)]
        results = [block["content"] for block in blocks if block.get("type") == "tool_result"]
        reply = decide(results[:1] or [block["text"] for block in blocks], bool(results))
        if results:
            content, ending = [{"type": "text", "text": reply}], "end_turn"
        else:
            note = {"command": "create", "path": "/memories/bookings.md", "file_text": ", ".join(reply.values())}
            calls = {"book_table": reply, "memory": note}
            content = [{"type": "tool_use", "id": name, "name": name, "input": given} for name, given in calls.items()]
            ending = "tool_use"
        frame = {"id": "1", "type": "message", "role": "assistant", "model": "scripted", "stop_reason": ending}
        return httpx2.Response(
            200, json={**frame, "content": content, "usage": {"input_tokens": 0, "output_tokens": 0}}
        )

    return Anthropic(api_key="none", http_client=DefaultHttpxClient(transport=httpx2.MockTransport(answer)))


def agent_framework_client():
    from agent_framework import (
        BaseChatClient,
        ChatMiddlewareLayer,
        ChatResponse,
        Content,
        FunctionInvocationLayer,
        Message,
    )

    class Scripted(FunctionInvocationLayer, ChatMiddlewareLayer, BaseChatClient):
        async def _inner_get_response(self, *, messages, **options):
            parts = [part for message in messages for part in message.contents]
            reply = decide([str(part.text or part.result) for part in parts], parts[-1].type == "function_result")
            content = (
                reply if isinstance(reply, str) else Content.from_function_call("call-1", "book_table", arguments=reply)
            )
            return ChatResponse(messages=[Message("assistant", [content])])

    return Scripted()
