import io
import json
import pickle
from html.parser import HTMLParser

import pytest

from populated import populate
from retentive import InvalidInputError, NotFoundError, ToolCall, plots
from retentive.testing.messages import size
from support import assistant, call, result, user

HOSTILE = '<script>alert(1)</script><img src=x onerror="x">" onclick="x \x1b[2J $\\frac{$'


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def hostile(memory):
    memory.remember(HOSTILE, title=HOSTILE, key=HOSTILE, tags=[HOSTILE])
    thread = memory.thread(HOSTILE)
    thread.add([user(HOSTILE, name=HOSTILE), assistant(HOSTILE, call("c", HOSTILE, a=HOSTILE)), result("c", HOSTILE)])
    thread.add_summary(HOSTILE, [thread.history()[0].id])
    memory.traces.record(HOSTILE, [ToolCall(HOSTILE, {"a": HOSTILE}, result=HOSTILE, duration=1)], outcome=HOSTILE)
    memory.space.store.report(HOSTILE, ValueError())
    return memory


def test_stored_text_stays_text_in_every_view(hostile):
    thread, traces = hostile.thread(HOSTILE), hostile.traces.list()
    lists = [hostile.search("alert"), hostile.list(), thread.history(), thread.window(900), thread.summaries(), traces]
    for shown in (*lists, *(each[0] for each in lists), thread, hostile.context("alert", HOSTILE), hostile.stats()):
        page = Page(shown)
        assert "<script>alert(1)" in page.text and "\x1b" not in page.text + repr(shown)
        assert page.tags.isdisjoint({"script", "img"}) and page.attributes <= {"class", "style", "title"}


def test_nor_does_it_upset_a_plot(hostile):
    for figure in (
        plots.memory_map(hostile),
        plots.tool_reliability(hostile),
        plots.window_sizes(hostile.thread(HOSTILE)),
    ):
        figure.savefig(image := io.BytesIO())
        assert image.getvalue().startswith(b"\x89PNG")


def test_a_context_accounts_for_its_tokens_and_for_what_it_dropped(memory):
    memory.remember_many(f"kettle number {number}" for number in range(9))
    context = memory.context("kettle", max_tokens=90)
    text, spent = Page(context).text, sum(hit.tokens for hit in context.items)
    for part in (f"Relevant Knowledge {spent}", f"frame {context.tokens - spent}", "no room in the budget"):
        assert part in text
    assert (
        repr(context)
        == f"Context({context.tokens} of 90 tokens, {len(context.items)} kept, {9 - len(context.items)} dropped)"
    )


def test_a_summary_unfolds_and_is_still_plain_data(memory):
    said = memory.thread("t").add([user("First words"), assistant("Second words")])
    summary = memory.thread("t").add_summary("Brief", [each.id for each in said])
    assert "Second words" in Page(summary).text and summary.originals() == said
    copy = pickle.loads(pickle.dumps(summary))
    assert copy == summary
    with pytest.raises(NotFoundError, match="expand"):
        copy.originals()


def test_the_plotted_windows_are_those_that_were_sent(memory):
    thread, sent = memory.thread("t"), []
    for number in range(30):
        thread.add(user(f"Order {number}: " + "please look into it " * 8))
        sent.append(size([message.to_openai() for message in thread.window(400)]))
        thread.add(assistant("Done."))
    _, window, compactions, _ = plots.window_sizes(thread).axes[0].lines
    assert list(window.get_ydata()) == sent and len(compactions.get_xdata()) == len(thread.summaries()) > 1


def test_an_empty_memory_shows_and_tabulates_and_has_nothing_to_plot(memory):
    assert Page(memory.stats()).text and Page(memory.thread("t")).text and Page(memory.context("x")).text
    assert memory.search("x")._repr_html_() is None and memory.to_pandas("messages").empty
    for plot, subject in (
        (plots.memory_map, memory),
        (plots.tool_reliability, memory),
        (plots.window_sizes, memory.thread("t")),
    ):
        with pytest.raises(InvalidInputError):
            plot(subject)


def test_any_of_the_data_becomes_a_table_with_vectors_only_on_request(memory):
    populate(memory, "kestrel")
    memory.bind(user="bob").remember("quagga")
    counts = {"memories": 2, "messages": 14, "summaries": 1, "traces": 3, "tool_calls": 4, "tools": 2, "items": 1}
    assert {what: len(memory.to_pandas(what)) for what in counts} == counts
    calls = memory.to_arrow("tool_calls").to_pylist()
    [called] = [each for each in calls if each["thread"] == "t"]
    assert (called["name"], json.loads(called["args"]), called["status"]) == ("find", {"what": "kestrel"}, "success")
    assert memory.to_arrow("Tool_Calls").to_pylist() == calls
    everything = memory.to_pandas()
    assert "vector" not in everything and "quagga" not in set(everything.text) and str(everything["at"].dt.tz) == "UTC"
    assert {len(vector) for vector in memory.to_pandas(vectors=True).vector} == {64}
    for results in (memory.search("kestrel"), memory.list(), memory.thread("t").history(), memory.traces.list()):
        assert list(results.to_pandas().id) == [each.id for each in results]
    with pytest.raises(InvalidInputError, match="messages"):
        memory.to_arrow("chats")
