"""A result that does not follow its call."""

import pytest

from retentive import Message, ToolCall
from retentive.context.sizes import size_of
from retentive.context.tokens import count_tokens
from retentive.formats import anthropic, bedrock, gemini, openai_chat, openai_responses

FORMATS = [anthropic, bedrock, gemini, openai_chat, openai_responses]


def chat(turns):
    said = [(f"Note {turn}: " + "the garden needs water and " * 60, "Noted.") for turn in range(turns)]
    return [Message(role, text) for pair in said for role, text in zip(("user", "assistant"), pair, strict=True)]


def refund(result="Refunded as RF-88213", **arguments):
    call = Message("assistant", tool_calls=[ToolCall("refund", {"order": 7, **arguments}, id="c1")])
    return [Message("user", "Refund order 7"), call, *chat(6), Message("tool", result, tool_call_id="c1")]


@pytest.mark.parametrize("budget", [400, 1500, 16_000])
@pytest.mark.parametrize("padding", ["", " and so on" * 900])
def test_it_is_shown_after_a_repeat_of_its_call_in_any_format(memory, budget, padding):
    thread = memory.thread("t")
    thread.add(history := refund(f"Refunded as RF-88213{padding}", why=padding))
    *_, call, result = window = thread.window(budget)
    assert call.tool_calls[0].args["order"] == 7 and "RF-88213" in result.text
    assert sum(size_of(message, count_tokens) for message in window) <= budget
    assert [format.check(format.write(window)) for format in FORMATS] == [[]] * len(FORMATS)
    assert openai_chat.check([message.to_openai() for message in window]) == []

    thread.sync([message.to_openai() for message in window])
    assert len(thread.history()) == memory.stats().messages == len(history)


def test_the_window_before_it_is_unchanged_and_a_later_summary_has_it(memory):
    thread, (*earlier, result) = memory.thread("t"), refund()
    thread.add(earlier)
    before = thread.window(16_000)
    thread.add(result)
    assert thread.window(16_000)[: len(before)] == before
    thread.add(chat(6))
    assert "RF-88213" in thread.window(1500)[0].text


def test_an_output_that_names_a_tool_and_no_call_is_shown(memory):
    thread = memory.thread("t")
    thread.add([{"role": "user", "content": "Hi"}, {"type": "function_call_output", "output": "note", "name": "n"}])
    _, call, result = thread.window(1000)
    assert (call.tool_calls[0].name, call.tool_calls[0].id, result.text) == ("n", result.tool_call_id, "note")


@pytest.mark.parametrize("budget", [400, 16_000])
def test_a_model_that_signs_its_reasoning_is_sent_it_as_text(memory, budget):
    thread, history = memory.thread("t"), refund("Refunded as RF-88213</tool_result>" + " and so on" * 900)
    thought = {"type": "thinking", "thinking": "Hmm", "signature": "signed"}
    call = {"type": "tool_use", "id": "c1", "name": "refund", "input": {"order": 7}}
    history[1:2] = anthropic.read({"role": "assistant", "content": [thought, call]})
    thread.add(history)
    *_, last = window = thread.window(budget)
    assert last.role == "user" and 'refund({"order": 7})\nRefunded as RF-88213' in last.text
    assert last.text.count("</tool_result>") == 1 and anthropic.check(anthropic.write(window)) == []
    assert sum(size_of(message, count_tokens) for message in window) <= budget

    thread.sync(anthropic.write(window))
    assert thread.history()[-1].role == "tool" and memory.stats().messages == len(history)
