"""Reading each format's awkward corners, and the SDKs' own objects."""

import pytest

from retentive import Message
from retentive.adapters import HIDDEN_REASONING, read_content
from retentive.errors import InvalidInputError
from retentive.formats import anthropic, as_messages, bedrock, gemini, openai_chat, openai_responses

BYTES = bytes(range(256))
TEXT = {"type": "text", "text": "Both done?"}
AWKWARD = {
    anthropic: [
        {"role": "user", "content": "Go"},
        {"role": "user", "content": [], "unknown": None},
        {"role": "assistant", "content": [{"type": "tool_use", "id": i, "name": "f", "input": {}} for i in "ab"]},
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "b", "is_error": True, "content": "no"},
                TEXT,
                {"type": "tool_result", "tool_use_id": "a"},
                {"type": "hologram"},
            ],
        },
    ],
    gemini: [
        {"parts": [{"inline_data": {"mime_type": "image/png", "data": BYTES}}]},
        {"role": "model", "parts": [{"function_call": {"name": "f"}, "thought_signature": BYTES}] * 2},
        {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {"error": "no"}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {"n": [BYTES]}}}, {"text": "Well?"}]},
    ],
    bedrock: [
        {"role": "user", "content": [{"image": {"format": "png", "source": {"bytes": BYTES}}}, {"cachePoint": {}}]},
        {"role": "assistant", "content": [{"reasoningContent": {"redactedContent": BYTES}}]},
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "a", "name": "f", "input": {}}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "a", "content": [{"json": {}}], "status": "error"}}]},
    ],
}


@pytest.mark.parametrize("format", AWKWARD)
def test_awkward_conversations_return_from_the_store_without_naming_their_format(format, open_memory):
    thread = open_memory(embedder=False).thread("t")
    thread.add(AWKWARD[format])
    history = thread.history()
    assert format.write(history) == AWKWARD[format]
    results = [message for message in history if message.role == "tool"]
    assert (results[0].name, results[0].status) == ("f", "error")
    assert sorted(m.tool_call_id for m in results) == [call.id for m in history for call in m.tool_calls]


def test_server_tools_are_read_without_their_ciphertext():
    hit = {"type": "web_search_result", "title": "Tides", "url": "https://example.org", "encrypted_content": "Eq0"}
    call = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "tides"}}
    result = {"type": "web_search_tool_result", "tool_use_id": "s", "content": [hit]}
    [message] = anthropic.read({"role": "assistant", "content": [call, result, TEXT]})
    [search] = message.server_calls
    assert (search.name, search.args, search.result) == ("web_search", {"query": "tides"}, "Tides\nhttps://example.org")
    assert (message.text, message.media, message.tool_calls) == ("Both done?", 0, ())

    [message] = openai_responses.read({"type": "mcp_call", "id": "m", "name": "f", "arguments": "{}", "error": "down"})
    assert [(call.name, call.result, call.status) for call in message.server_calls] == [("f", "down", "error")]

    parts = [
        {"executableCode": {"code": "print(4)"}},
        {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "4"}},
    ]
    [message] = gemini.read({"role": "model", "parts": parts})
    assert [(call.args, call.result) for call in message.server_calls] == [({"code": "print(4)"}, "4")]


def test_blocks_of_unknown_type_are_never_text():
    blocks = [{"type": "media", "data": "AAAA"}, {"type": "video_url"}, {"type": "text-plain", "text": "a file"}]
    blocks += [{"document": {"source": {}}}, {"type": "reasoning_content", "reasoning_content": {"text": "Hm"}}, TEXT]
    assert read_content(blocks) == ("Both done?", "Hm", 4)


def test_only_read_marks_system_text_as_inline():
    wire = {"role": "developer", "content": "Be brief"}
    assert [each.read(wire)[0].inline for each in (openai_chat, openai_responses)] == [True, True]
    assert not Message.from_openai(wire).inline
    assert not as_messages(wire)[0].inline


def test_a_log_s_fields_are_not_sent():
    [message] = as_messages({"role": "user", "parts": [{"text": "Hi"}], "id": "m1", "at": "2024-05-20"})
    assert (message.id, message.at.year) == ("m1", 2024)
    assert gemini.write([message]) == [{"role": "user", "parts": [{"text": "Hi"}]}]


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"role": "assistant", "text": "typo"}, "'text'"),
        ({"type": "function_call", "call_id": "c", "name": "f"}, "'arguments'"),
        ({"role": "user", "content": [{"type": "tool_result"}]}, "'tool_use_id'"),
        ({"role": "user", "parts": 3}, "wrong type"),
        ({"choices": []}, "empty"),
        ("Hi", "not str"),
    ],
)
def test_what_fits_no_format_is_refused_by_name(given, named):
    with pytest.raises(InvalidInputError, match=named):
        as_messages(given)


def test_openai_s_completions():
    from openai.types.chat import ChatCompletion

    def completion(**said):
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **said}}
        return ChatCompletion.construct(id="r", choices=[choice], usage={"prompt_tokens": 9})

    refused = completion(refusal="I can't.")
    assert [(m.text, m.input_tokens, m.id) for m in as_messages(refused)] == [("I can't.", 9, None)]
    [spoken] = as_messages(completion(audio={"id": "a", "data": "AAAA", "transcript": "Hello"}).choices[0].message)
    assert (spoken.text, spoken.media) == ("Hello", 1)


def test_openai_s_responses():
    from openai.types.responses import Response

    said = {"type": "output_text", "text": "Looking.", "annotations": []}
    output = [
        {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "gAAA"},
        {"type": "message", "id": "msg", "role": "assistant", "status": "completed", "content": [said]},
        {"type": "function_call", "id": "fc", "call_id": "c", "name": "f", "arguments": "{ }"},
    ]
    response = Response.construct(id="r", object="response", output=output, usage={"input_tokens": 9})
    [message] = as_messages(response)
    assert (message.text, message.reasoning, message.input_tokens) == ("Looking.", HIDDEN_REASONING, 9)
    assert as_messages(response.output) == [message]
    assert openai_responses.write([message]) == output


def test_anthropic_s_messages():
    from anthropic.types import Message as Reply

    content = [{"type": "thinking", "thinking": "Hm", "signature": "s"}, TEXT]
    usage = {"input_tokens": 2, "cache_read_input_tokens": 7, "output_tokens": 1}
    reply = Reply.construct(id="m", type="message", role="assistant", content=content, usage=usage)
    [message] = as_messages(reply)
    assert (message.reasoning, message.input_tokens) == ("Hm", 9)
    assert as_messages(reply.content) == as_messages({"role": "assistant", "content": reply.content}) == [message]
    assert anthropic.write([message]) == [{"role": "assistant", "content": content}]


def test_google_s_responses():
    from google.genai import types

    content = types.Content(role="model", parts=[types.Part(text="Hi", thought_signature=BYTES)])
    usage = {"prompt_token_count": 9}
    [message] = as_messages(types.GenerateContentResponse(candidates=[{"content": content}], usage_metadata=usage))
    assert (message.text, message.reasoning, message.input_tokens) == ("Hi", HIDDEN_REASONING, 9)
    assert as_messages(content) == [message]
    assert types.Content(**gemini.write([message])[0]) == content


def test_bedrock_s_responses():
    said = {"role": "assistant", "content": [{"text": "Hi"}]}
    [message] = as_messages({"output": {"message": said}, "usage": {"inputTokens": 2, "cacheReadInputTokens": 7}})
    assert (message.input_tokens, bedrock.write([message])) == (9, [said])
