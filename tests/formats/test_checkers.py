"""Each checker accepts a sound exchange, and names what is wrong with each broken copy of it."""

import pytest

from retentive import Message, ToolCall
from retentive.formats import anthropic, bedrock, gemini, openai_chat, openai_responses

EXCHANGE = [
    Message("user", "Look it up"),
    Message("assistant", tool_calls=[ToolCall("find", {"q": 1}, id="c1")]),
    Message("tool", "found", tool_call_id="c1"),
]
ALL = [openai_chat, openai_responses, anthropic, gemini, bedrock]
REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}
DOCUMENT = {"document": {"format": "pdf", "name": "a.pdf", "source": {"bytes": b"x"}}}


@pytest.mark.parametrize("format", ALL)
def test_calls_and_results_must_pair(format):
    ask, call, result = format.write(EXCHANGE)
    assert format.check([ask, call, result]) == []
    for broken in ([], [ask, call], [ask, result], [ask, call, ask], [ask, call, result, result], [ask, {"x": 1}], [3]):
        assert format.check(broken), broken
    assert "role" in format.check([{**ask, "role": "robot"}])[0]


@pytest.mark.parametrize(
    ("format", "break_it", "reason"),
    [
        (openai_chat, lambda w: w[0].update(name="Ada Lovelace"), "name"),
        (openai_chat, lambda w: w[0].update(content=None), "needs content"),
        (openai_chat, lambda w: w[1].update(tool_calls=[]), "must not be empty"),
        (openai_chat, lambda w: w[1]["tool_calls"][0]["function"].update(arguments={}), "string"),
        (openai_chat, lambda w: w[1]["tool_calls"][0]["function"].update(name="a b"), "tool name"),
        (openai_chat, lambda w: w[2].update(content=[{"type": "image_url"}]), "image_url"),
        (openai_responses, lambda w: w.append(REASONING), "followed"),
        (openai_responses, lambda w: w.insert(1, REASONING) or w.insert(1, REASONING), "more than once"),
        (openai_responses, lambda w: w[0].update(content=[{"type": "output_text"}]), "output_text"),
        (openai_responses, lambda w: w[1].update(call_id="c" * 65), "call id"),
        (openai_responses, lambda w: w[2].update(output={}), "string or a list"),
        (openai_responses, lambda w: w[2].update(type="custom_tool_call_output"), "no custom_tool call"),
        (anthropic, lambda w: w[0].update(content=" "), "empty"),
        (anthropic, lambda w: w[1]["content"][0].update(id="a.b"), "call id"),
        (anthropic, lambda w: w[1]["content"].insert(0, {"type": "thinking", "thinking": "x"}), "signature"),
        (anthropic, lambda w: w[2]["content"].insert(0, {"type": "text", "text": "x"}), "before all else"),
        (anthropic, lambda w: w.extend(w[1:]), "more than once"),
        (anthropic, lambda w: w.append({"role": "assistant", "content": "So "}), "white space"),
        (gemini, lambda w: w.pop(0), "directly after the user"),
        (gemini, lambda w: w[0].update(parts=[]), "no parts"),
        (gemini, lambda w: w[0]["parts"][0].update(inlineData={}), "one kind"),
        (gemini, lambda w: w[2]["parts"][0]["functionResponse"].update(response="x"), "object"),
        (bedrock, lambda w: w.insert(0, w[0]), "alternate"),
        (bedrock, lambda w: w.pop(0), "first"),
        (bedrock, lambda w: w[0].update(content="Hi"), "wrong type"),
        (bedrock, lambda w: w[0].update(content=[{"text": " "}]), "blank"),
        (bedrock, lambda w: w[0].update(content=[DOCUMENT]), "text block"),
        (bedrock, lambda w: w[0]["content"].append(DOCUMENT), "named"),
        (bedrock, lambda w: w[1]["content"][0]["toolUse"].update(toolUseId="a b"), "call id"),
    ],
)
def test_a_broken_rule_is_named(format, break_it, reason):
    wire = format.write(EXCHANGE)
    break_it(wire)
    assert reason in " ".join(format.check(wire))


def test_the_stricter_rules_are_options():
    assert "call id" in openai_chat.check(openai_chat.write(EXCHANGE), mistral=True)[0]
    wire = gemini.write(EXCHANGE)
    assert gemini.check(wire, signatures=True) == []
    del wire[1]["parts"][0]["thoughtSignature"]
    assert gemini.check(wire) == []
    assert "signature" in gemini.check(wire, signatures=True)[0]
