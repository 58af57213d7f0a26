"""What a provider would have accepted, it still accepts."""

import base64
import itertools
import json
import random
import struct
import zlib

import pytest

from retentive import Message, RetentiveWarning, ToolCall
from retentive.context.sizes import size_of
from retentive.context.tokens import count_tokens
from support import assistant, call, result, texts, user

CHANCE = "A" * 200 + "-sk-" + "Qx7" * 12 + "B" * 200


def encoded(data):
    return base64.b64encode(data).decode()


def png(width, height):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height) + bytes(100)


def attached(data, media_type):
    return {"type": "image_url", "image_url": {"url": f"data:{media_type};base64,{encoded(data)}"}}


def tokens(window):
    return sum(size_of(message, count_tokens) for message in window)


def alternates(window):
    pairs = itertools.pairwise(message.role for message in window)
    return not {("user", "user"), ("assistant", "assistant"), ("tool", "user")} & set(pairs)


@pytest.mark.parametrize(
    ("data", "media_type", "least", "most"),
    [
        (png(64, 64), "image/png", 85, 300),
        (png(4000, 3000), "image/png", 1500, 1700),
        (b"\xff\xd8\xff\xe0\0\x04ab\xff\xc0\0\x11\x08" + struct.pack(">HH", 750, 1000) + bytes(99), "", 1000, 1010),
        (b"%PDF-1.4 /Type /Pages " + b"<< /Type /Page >>" * 10, "application/pdf", 23_000, 23_100),
        (b"%PDF-1.7 <</Type/ObjStm>>stream\n" + zlib.compress(b"<</Type/Page>>" * 3), "application/pdf", 6900, 7000),
        (bytes(960_000), "audio/mpeg", 1900, 2000),
    ],
    ids=["icon", "photo", "jpeg", "pdf", "packed pdf", "a minute of audio"],
)
def test_media_cost_what_their_size_says(data, media_type, least, most):
    assert least <= size_of(Message.from_openai(user([attached(data, media_type)])), count_tokens) <= most


@pytest.mark.parametrize(
    ("content", "budget"),
    [
        ([attached(png(4000, 3000), "image/png")] * 8, 16_000),
        ([attached(random.Random(0).randbytes(50_000), "image/jpeg")], 2000),
        ("Proofread this " + "word " * 8100, 16_000),
        ("Proofread this " + "word " * 15_000, 16_000),
    ],
    ids=["eight images", "one image", "half the budget", "nearly all of it"],
)
def test_a_request_that_fits_is_sent_whole(open_memory, content, budget):
    memory = open_memory(embedder=False)
    memory.remember("Likes kites " * 100, pinned=True)
    memory.thread("t").add([user("chat " * 400), assistant("chat " * 400)] * 12)
    window = memory.before_run(user(content), thread="t", max_tokens=budget).window()
    assert window[-1].to_openai() == user(content) and tokens(window) <= budget and alternates(window)


def test_a_request_that_cannot_fit_is_previewed_with_a_warning(memory):
    image = attached(png(64, 64), "image/png")
    with pytest.warns(RetentiveWarning, match="preview"):
        [shown] = memory.before_run(user([image, {"type": "text", "text": "word " * 3000}]), max_tokens=2000).window()
    assert shown.to_openai()["content"][0] == image and "memory_read" in shown.to_openai()["content"][1]["text"]


def test_a_thread_that_fits_has_no_previews(memory):
    history = memory.thread("t").add([user("go"), assistant(None, call("a")), result("a", "row " * 800)])
    assert memory.thread("t").window(1000) == history


def test_roles_alternate_and_no_bridge_is_stored(memory):
    memory.remember("Works in Oslo", pinned=True)
    for number in range(25):
        run = memory.before_run(f"Request {number} " + "word " * 20, thread="t", max_tokens=400)
        window = run.window()
        assert alternates(window) and tokens(window) <= 400
        reply = assistant(None, call("c")) if number % 4 == 1 else assistant("Done.")
        memory.after_run(run, [*(message.to_openai() for message in window), reply])
    assert len(memory.thread("t").history()) == 50


def test_a_block_joined_to_its_request_is_not_stored_again(memory):
    memory.remember("Works in Oslo", pinned=True)
    earlier = [user("Hello"), assistant("Hi")]
    memory.thread("t").add(earlier)
    run = memory.before_run("Where do I work?", thread="t")
    memory.after_run(run, [*earlier, user(f"{run.context.text}\n\nWhere do I work?"), assistant("Oslo")])
    assert texts(memory.thread("t").history()) == ["Hello", "Hi", "Where do I work?", "Oslo"]


def test_a_signed_call_keeps_its_signature_when_its_argument_is_cut(memory):
    args = {"path": "a.txt", "text": "word " * 9000}
    part = {"functionCall": {"name": "write", "args": args}, "thoughtSignature": CHANCE}
    calling = Message("assistant", tool_calls=[ToolCall("write", args, id="c")], native={"any": {"parts": [part]}})
    thread = memory.thread("t")
    thread.add([user("Write it"), calling, result("c", "ok")])
    window = thread.window(2000)
    [shown] = window[1].native["any"]["parts"]
    assert shown["thoughtSignature"] == CHANCE and len(json.dumps(shown)) < 6000 and tokens(window) <= 2000
    assert shown["functionCall"]["args"] == window[1].tool_calls[0].args
    assert thread.sync(window)[1].tool_calls[0].args == args


def test_unsigned_reasoning_outlasts_a_fold(memory):
    thread = memory.thread("t")
    thread.add(user("Check every bay"))
    for number in range(30):
        thread.add(
            [assistant(None, call("c", bay=number)) | {"reasoning_content": "next bay"}, result("c", "ok " * 30)]
        )
        calling = [message.to_openai() for message in thread.window(600) if message.tool_calls]
        assert calling and all(message["reasoning_content"] == "next bay" for message in calling)
    assert thread.summaries()


def test_server_side_tools_are_counted_folded_searched_and_traced(memory):
    run = memory.before_run("Read these pages", thread="t", max_tokens=2000)
    for number in range(5):
        page = f"Page {number} is about heron{number}. " + "word " * 3000
        fetch = ToolCall("web_fetch", {"url": f"https://example.org/{number}"}, result=page, id=f"s{number}")
        run.record(Message("assistant", "Read.", server_calls=[fetch], native={"any": [{"type": "x", "page": page}]}))
    run.finish()
    assert len(json.dumps([message.native or message.text for message in run.window()]).split()) < 2000
    assert "heron3" in memory.search("heron3")[0].text
    assert [each.name for each in memory.traces.list()[0].tool_calls] == ["web_fetch"] * 5


def test_an_inline_system_prompt_outlasts_a_fold(memory):
    thread = memory.thread("t")
    thread.add([Message("system", "Be brief", inline=True), *[user("word " * 30), assistant("ok")] * 20])
    window = thread.window(300)
    assert window[0].text == "Be brief" and "earlier messages" in window[1].text and tokens(window) <= 300


@pytest.mark.parametrize("ratio", [1.0, 1.6])
def test_the_budget_holds_in_the_providers_own_tokens(memory, ratio):
    sizes = []
    for number in range(40):
        with memory.before_run(f"Request {number} " + "word " * 60, thread="t", max_tokens=1500) as run:
            sizes.append(int(tokens(run.window()) * ratio))
            run.record(Message("assistant", "Done.", input_tokens=sizes[-1] + 5000))  # with the tools' schemas
    assert 1300 < max(sizes) <= 1500
    memory.thread("new").add([user("word " * 60), assistant("ok")] * 19)
    assert tokens(memory.thread("new").window(1500)) * ratio <= 1500
