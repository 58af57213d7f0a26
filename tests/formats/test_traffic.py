"""Conversations that providers really accepted."""

import json
import warnings

import pytest

from retentive import formats
from retentive.formats import as_messages

FORMATS = ("openai_chat", "openai_responses", "anthropic", "gemini", "bedrock")
pytestmark = pytest.mark.filterwarnings("ignore::retentive.errors.RetentiveWarning")


@pytest.fixture(params=FORMATS)
def recorded(request, data):
    """A format, and its conversations."""
    rows = map(json.loads, (data / "traffic.jsonl").read_text().splitlines())
    conversations = [row["messages"] for row in rows if row["format"] == request.param]
    assert conversations
    return getattr(formats, request.param), conversations


def test_each_passes_its_checker_and_returns_as_it_came(recorded):
    format, conversations = recorded
    for wire in conversations:
        assert format.check(wire) == []
        with warnings.catch_warnings(action="error"):
            assert format.write(format.read(wire)) == wire


def test_each_is_recognised_without_naming_its_format(recorded):
    format, conversations = recorded
    for wire in conversations:
        said = [(m.role, m.text, m.media, m.tool_calls, m.tool_call_id) for m in format.read(wire)]
        assert [(m.role, m.text, m.media, m.tool_calls, m.tool_call_id) for m in as_messages(wire)] == said
        # Plain text fits several formats, and is then read as chat completions.
        if any((message.native or {}).keys() - {"openai"} for message in as_messages(wire)):
            assert format.write(as_messages(wire)) == wire


@pytest.mark.parametrize("target", FORMATS)
def test_each_crosses_with_its_text_calls_and_results(recorded, target):
    format, conversations = recorded
    target = getattr(formats, target)
    for wire in conversations:
        before = format.read(wire)
        written = target.write(before)
        assert target.check(written) == []
        after = target.read(written)
        text = "\n".join(message.text for message in after)
        assert all(message.text.strip() in text for message in before)
        assert calls_of(after) == calls_of(before)
        assert sum(m.role == "tool" for m in after) == sum(m.role == "tool" for m in before)


def calls_of(messages):
    return [(call.name, call.args) for message in messages for call in message.tool_calls]


@pytest.fixture
def threads(recorded, open_memory):
    """Each conversation, and its thread in a store that was closed and opened again."""
    format, conversations = recorded
    with open_memory(embedder=False) as memory:
        for number, wire in enumerate(conversations):
            memory.thread(f"t{number}").add(format.read(wire))
    memory = open_memory(embedder=False)
    return format, [(wire, memory.thread(f"t{number}")) for number, wire in enumerate(conversations)]


def test_history_returns_each_as_it_came(threads):
    format, stored = threads
    for wire, thread in stored:
        assert format.write(thread.history()) == wire


def test_a_roomy_window_returns_each_as_it_came(threads):
    format, stored = threads
    for wire, thread in stored:
        assert format.write(thread.window(1_000_000)) == wire


def test_tight_windows_pass_the_checker(threads):
    format, stored = threads
    for _, thread in stored:
        for budget in (200, 600):
            assert format.check(format.write(thread.window(budget))) == []
