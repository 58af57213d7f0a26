"""Every kind of message that the SDKs' own types allow: with only what is required, and with a secret in each text."""

import json
from collections.abc import Iterable, Sequence
from types import UnionType
from typing import Annotated, Literal, Required, Union, get_args, get_origin, get_type_hints

import pytest
from anthropic.types.beta import BetaContentBlockParam
from openai.types.chat import ChatCompletionMessageParam
from openai.types.responses import ResponseInputItemParam
from typing_extensions import is_typeddict

from retentive.formats import anthropic, gemini, openai_chat, openai_responses

KEY = "sk-proj-" + "Qx7" * 12
NOT_TEXT = ("id", "ids", "name", "type", "url", "signature", "status", "model", "reason", "format")


def examples(kind, every_field, name="", depth=0):
    """Returns values of a type, among which each member of each union appears."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Required, Annotated):
        return examples(arguments[0], every_field, name, depth)
    if origin is Literal:
        return [arguments[0]]
    if origin in (Union, UnionType):
        return [value for each in arguments for value in examples(each, every_field, name, depth)]
    if origin in (list, Iterable, Sequence):
        return [[value] for value in examples(arguments[0], every_field, name, depth)]
    if is_typeddict(kind) and depth < 4:
        hints = get_type_hints(kind, include_extras=True)
        wanted = {key: hint for key, hint in hints.items() if every_field or get_origin(hint) is Required}
        fields = {key: found for key, hint in wanted.items() if (found := examples(hint, every_field, key, depth + 1))}
        count = max(map(len, fields.values()), default=1)
        return [{key: found[at % len(found)] for key, found in fields.items()} for at in range(count)]
    if kind is str:
        is_text = every_field and not name.endswith(NOT_TEXT) and "encrypted" not in name
        return [f"The key is {KEY}" if is_text else "a1"]
    return {int: [1], float: [1.0], bool: [False], object: [{}]}.get(kind, [{}] if origin is dict else [])


def messages(provider, every_field):
    if provider is anthropic:
        blocks = [each for each in examples(BetaContentBlockParam, every_field) if "type" in each]
        users = ("tool_result", "image", "document", "search_result")
        return [{"role": "user" if each["type"] in users else "assistant", "content": [each]} for each in blocks]
    return examples(ChatCompletionMessageParam if provider is openai_chat else ResponseInputItemParam, every_field)


@pytest.mark.parametrize("provider", [anthropic, openai_chat, openai_responses])
def test_no_optional_field_is_demanded(memory, provider):
    # Chat Completions requires an assistant's content or its calls, which a type cannot say.
    given = [each for each in messages(provider, every_field=False) if each != {"role": "assistant"}]
    assert len(given) > 5
    for message in given:
        assert provider.write(provider.read(message)) == [message]
    memory.thread("t").add([each for each in given if each.keys() != {"id"}])  # an id alone shows no format
    assert memory.thread("t").window(100_000)


@pytest.mark.parametrize("provider", [anthropic, openai_chat, openai_responses])
def test_a_secret_is_masked_in_any_field_that_holds_text(memory, provider):
    given = [each for each in messages(provider, every_field=True) if "redacted_thinking" not in json.dumps(each)]
    assert sum(KEY in json.dumps(each) for each in given) > 5
    memory.thread("t").add([message for each in given for message in provider.read(each)])
    assert [each.native for each in memory.thread("t").history() if KEY in json.dumps(each.native)] == []


def test_an_output_needs_no_call():
    note = {"type": "function_call_output", "output": "note", "name": "n"}
    [read] = openai_responses.read(note)
    assert (read.role, read.text, read.name, read.tool_call_id) == ("tool", "note", "n", None)
    assert openai_responses.check([{"role": "user", "content": "Hi"}, note]) == []


@pytest.mark.parametrize(
    "content",
    [
        {"role": "model"},
        {"role": "model", "parts": [{"functionCall": {"partialArgs": [], "willContinue": True}}]},
        {"role": "user", "parts": [{"functionResponse": {"id": "c1", "response": {"output": "Done"}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "f"}}]},
        {"role": "model", "parts": [{"executableCode": {}}, {"codeExecutionResult": {}}]},
    ],
)
def test_every_field_of_geminis_is_optional(content):
    assert gemini.write(gemini.read(content)) == [content]


def test_the_assistant_may_speak_first_to_anthropic():
    greeting, request = {"role": "assistant", "content": "Welcome!"}, {"role": "user", "content": "Hi"}
    assert anthropic.check([greeting, request]) == []
    assert "system" in anthropic.check([{"role": "system", "content": "Be brief."}, request])[0]
