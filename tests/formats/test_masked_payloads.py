import base64
import json

import pytest

from retentive import Memory
from retentive.formats import anthropic, bedrock, gemini, openai_chat, openai_responses
from retentive.storage.secrets import MASK
from support import remains

KEY = "sk-proj-" + "Qx7" * 12
SECRETS = (KEY, "hunterxx", "918273645")
DATA = [
    {"type": "db", "password": "hunterxx"},
    {"type": "key", "id": KEY, "encrypted": {"value": KEY}, KEY: 1},
    {"type": "receipt", "signature": "abc", "note": KEY},
    {"api_key": ["hunterxx"], "password": 918273645, "Authorization": "hunterxx"},
    {"note": f"密钥是{KEY}", "log": "sent\nBearer hunterxx12345678"},
]


@pytest.fixture
def memory(tmp_path):
    with Memory(tmp_path, user="ada", embedder=False) as opened:
        yield opened


def exchange(provider, data, call_id="c1"):
    text = json.dumps(data)
    if provider is gemini:
        return [
            {"role": "user", "parts": [{"text": "Go"}]},
            {"role": "model", "parts": [{"functionCall": {"name": "f", "args": data}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": data}}]},
        ]
    if provider is bedrock:
        return [
            {"role": "user", "content": [{"text": "Go"}]},
            {"role": "assistant", "content": [{"toolUse": {"toolUseId": call_id, "name": "f", "input": data}}]},
            {"role": "user", "content": [{"toolResult": {"toolUseId": call_id, "content": [{"json": data}]}}]},
        ]
    call = {"id": call_id, "type": "function", "function": {"name": "f", "arguments": text}}
    return [
        {"role": "user", "content": "Go"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": text},
    ]


def stored(memory, provider, messages, name="t"):
    thread = memory.thread(name)
    thread.add(provider.read(messages))
    return provider.write(thread.window(8000))


@pytest.mark.parametrize("provider", [openai_chat, gemini, bedrock])
def test_secrets_in_a_tools_data_never_reach_the_disk(memory, tmp_path, provider):
    for index, data in enumerate(DATA):
        assert provider.check(stored(memory, provider, exchange(provider, data), f"t{index}")) == []
        assert json.loads(memory.thread(f"t{index}").history()[1].tool_calls[0].arguments)
    assert [secret for secret in SECRETS if remains(tmp_path, secret)] == []


def test_json_that_only_mentions_secrets_is_unchanged(memory):
    data = {"password": ["is too short"], "min_password": 8, "next_page_token": "abc123" * 4, "TOKEN": 50256}
    assert stored(memory, openai_chat, exchange(openai_chat, data)) == exchange(openai_chat, data)


def test_an_applications_pattern_spares_the_id_in_a_bedrock_result(tmp_path):
    messages = exchange(bedrock, {"a": 1}, "abcde12345")
    with Memory(tmp_path, user="ada", embedder=False, redact=[r"\b[a-z0-9]{10}\b"]) as memory:
        assert stored(memory, bedrock, messages) == messages


def test_a_cited_passage_is_masked(memory):
    def conversation(key):
        cited = {"type": "text", "text": "There", "citations": [{"type": "char_location", "cited_text": key}]}
        return [{"role": "user", "content": "Where?"}, {"role": "assistant", "content": [cited]}]

    assert stored(memory, anthropic, conversation(KEY)) == conversation(MASK)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def data_url(text):
    return f"data:text/plain;base64,{encoded(text)}"


@pytest.mark.parametrize("form", ["The key is {}.", "{}", "{}\nis the key"])
@pytest.mark.parametrize(
    ("provider", "block"),
    [
        (anthropic, lambda t: {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": t}}),
        (anthropic, lambda t: {"type": "search_result", "source": "a", "content": [{"type": "text", "text": t}]}),
        (openai_chat, lambda t: {"type": "file", "file": {"filename": "a.txt", "file_data": data_url(t)}}),
        (openai_responses, lambda t: {"type": "input_file", "filename": ".env", "file_data": encoded(t)}),
        (gemini, lambda t: {"inlineData": {"mimeType": "text/csv", "data": encoded(t)}}),
        (bedrock, lambda t: {"document": {"format": "txt", "name": "a", "source": {"bytes": t.encode()}}}),
        (bedrock, lambda t: {"document": {"format": "txt", "name": "a", "source": {"text": t}}}),
    ],
)
def test_an_attached_text_is_masked_and_its_own_turn_still_sees_it(memory, provider, block, form):
    def request(key):
        return [{"role": "user", "parts" if provider is gemini else "content": [block(form.format(key))]}]

    long_key = KEY + "Qx7" * 12  # long enough to pass for base64
    with memory.before_run(provider.read(request(long_key)), "t", recall_tokens=0) as run:
        assert provider.write(run.window()) == request(long_key)
    assert provider.write(memory.thread("t").history()) == request(MASK)


def test_a_pdf_and_a_signed_link_are_not_masked(memory):
    pdf = {"type": "base64", "media_type": "application/pdf", "data": encoded(f"%PDF-1.4\n({KEY}) Tj")}
    link = {"type": "url", "url": f"https://example.org/a.png?api_key={KEY}"}
    messages = [{"role": "user", "content": [{"type": "document", "source": pdf}, {"type": "image", "source": link}]}]
    assert stored(memory, anthropic, messages) == messages


def test_a_reply_that_was_only_reasoning_about_a_secret_leaves_no_empty_turn(memory):
    thought = {"reasoningContent": {"reasoningText": {"text": KEY, "signature": "signed"}}}
    asked = {"role": "user", "content": [{"text": "Go"}]}
    written = stored(memory, bedrock, [asked, {"role": "assistant", "content": [thought]}, asked])
    assert written == [{"role": "user", "content": [{"text": "Go"}, {"text": "Go"}]}]
