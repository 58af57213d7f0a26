"""Writing messages that came from elsewhere."""

import base64
import random
from dataclasses import replace

import pytest

from retentive import Message, ToolCall
from retentive.errors import InvalidInputError, RetentiveWarning
from retentive.formats import anthropic, bedrock, gemini, openai_chat, openai_responses

ALL = [openai_chat, openai_responses, anthropic, gemini, bedrock]
IDS = [None, "c1", "c1", "functions.find:0", "a b", "x" * 90, "toolu_01"]
pytestmark = pytest.mark.filterwarnings("ignore::retentive.errors.RetentiveWarning")


def conversation(rng):
    """Empty and repeated turns, odd names and ids, unanswered calls and stray results."""

    def text():
        return rng.choice(["", " ", "Fine. ", "word " * rng.randrange(1, 150)])

    messages = []
    for _ in range(rng.randrange(1, 9)):
        role = rng.choice(["user", "user", "assistant", "assistant", "assistant", "system", "tool"])
        number = rng.randrange(4) if role == "assistant" else 0
        calls = [
            ToolCall(rng.choice(["find", "my tool", "1st"]), {"q": text()}, id=rng.choice(IDS)) for _ in range(number)
        ]
        messages.append(Message(role, text(), rng.choice([None, "Ada Lovelace"]), tool_calls=calls))
        for call in rng.sample(calls, len(calls)):
            if rng.random() < 0.85:
                messages.append(Message("tool", text(), tool_call_id=call.id, status=rng.choice([None, "error"])))
    return [*messages, Message("user", "And now?")]


def assert_accepted_everywhere(messages):
    for target in ALL:
        assert target.check(target.write(messages)) == [], (target.__name__, messages)
    assert openai_chat.check(openai_chat.write(messages, mistral=True), mistral=True) == []


@pytest.mark.parametrize("source", ALL)
def test_random_conversations_are_accepted_whichever_payloads_are_dropped(source):
    for seed in range(40):
        rng = random.Random(seed)
        plain = conversation(rng)
        wire = source.write(plain)
        assert source.check(wire) == [], seed
        assert source.write(plain) == wire
        read = source.read(wire)
        assert source.write(read) == wire, seed
        assert_accepted_everywhere([replace(m, native=None) if rng.random() < 0.3 else m for m in read])


@pytest.mark.parametrize("source", ALL)
def test_random_windows_are_accepted(source, open_memory):
    memory = open_memory(embedder=False)
    for seed in range(5):
        rng = random.Random(seed)
        thread = memory.thread(f"t{seed}")
        thread.add(source.read(source.write(conversation(rng) + conversation(rng))))
        assert_accepted_everywhere(thread.window(rng.randrange(200, 1200)))


@pytest.mark.parametrize("source", ALL)
@pytest.mark.parametrize("target", ALL)
def test_images_and_documents_cross_byte_for_byte(source, target):
    image, pdf = random.Random(1).randbytes(301), random.Random(2).randbytes(302)
    parts = [{"inline_data": {"mime_type": "image/png", "data": image}}]
    parts += [{"inlineData": {"mimeType": "application/pdf", "data": base64.urlsafe_b64encode(pdf).decode()}}]
    wire = source.write(gemini.read({"role": "user", "parts": parts}))
    wire = target.write(source.read(wire))
    assert target.check(wire) == []
    *_, first, second = bedrock.write(target.read(wire))[0]["content"]
    assert (first["image"]["source"]["bytes"], second["document"]["source"]["bytes"]) == (image, pdf)


def test_one_warning_names_all_that_is_left_out():
    blocks = [
        {"type": "redacted_thinking", "data": "x"},
        {"type": "hologram", "text": "no"},
        {"type": "text", "text": "Hi"},
    ]
    with pytest.warns(RetentiveWarning, match=r"other types \(2\), reasoning \(2\)") as caught:
        wire = openai_chat.write(anthropic.read([{"role": "assistant", "content": blocks}] * 2))
    assert wire == [{"role": "assistant", "content": "Hi"}] * 2
    assert [warning.filename for warning in caught] == [__file__]


def test_new_ids_fit_openai_and_stay_the_same_as_a_conversation_grows():
    step = [Message("assistant", tool_calls=[ToolCall("f", id="x" * 41)]), Message("tool", "ok", tool_call_id="x" * 41)]
    assert len(openai_chat.write(step)[1]["tool_call_id"]) <= 40
    assert anthropic.write(step * 3)[:5] == anthropic.write(step * 2)


def test_a_name_is_made_acceptable():
    message = Message.from_openai({"role": "user", "content": "Hi", "name": "Ada Lovelace"})
    assert (message.name, message.to_openai()["name"]) == ("Ada Lovelace", "Ada_Lovelace")
    assert Message("user", "Hi", "José").to_openai()["name"] == "José"


def test_an_item_loses_its_id_with_its_reasoning():
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
    [message] = openai_responses.read([{"type": "reasoning", "id": "rs", "summary": []}, {**call, "id": "fc"}])
    without = replace(message, native={"openai_responses": message.native["openai_responses"][1:]})
    assert openai_responses.write([without]) == [call]


def test_a_built_in_call_whose_output_was_previewed_becomes_a_function():
    call = {"type": "shell_call", "call_id": "c", "action": {"commands": ["ls"]}}
    output = {"type": "shell_call_output", "call_id": "c", "output": [{"stdout": "a.py", "stderr": ""}]}
    asked, answer = openai_responses.read([call, output])
    assert (asked.tool_calls[0].name, answer.text) == ("shell", "a.py")
    wire = openai_responses.write([asked, replace(answer, native=None)])
    assert [item["type"] for item in wire] == ["function_call", "function_call_output"]


@pytest.mark.parametrize("format", ALL)
def test_write_takes_only_messages(format):
    with pytest.raises(InvalidInputError, match="read first"):
        format.write([{"role": "user", "content": "Hi"}])


@pytest.mark.parametrize("via", [bedrock, anthropic])
def test_bedrock_gets_a_reply_between_a_result_and_the_next_request(via):
    messages = [
        {"role": "user", "content": [{"text": "Go"}]},
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c1", "name": "f", "input": {}}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": "Done"}]}}]},
        {"role": "user", "content": [{"text": "Next"}]},
    ]
    given = bedrock.read(messages)
    if via is anthropic:
        given = anthropic.read(anthropic.write(given[:3])) + given[3:]
    assert bedrock.write(given) == [*messages[:3], {"role": "assistant", "content": [{"text": "OK."}]}, messages[3]]
