import random
from itertools import product

import pytest

from retentive import InvalidInputError, Message, ToolCall, ToolChooser
from retentive.adapters import AdapterBase, names_in_choice
from support import WordEmbedder, user

JOBS = list(product(("cancel", "print", "export"), ("invoice", "parcel", "ticket", "coupon", "booking", "recipe")))
SCHEMAS = [{"name": f"{verb}_{thing}", "description": f"{verb} one {thing}"} for verb, thing in JOBS]


def names(chooser, memory, **options):
    return [tool.name for tool in chooser.choose(memory, SCHEMAS, "t", **options)]


def call(memory, name, result="Done.", **arguments):
    id = f"c{len(memory.thread('t').history())}"
    asking = Message("assistant", "", tool_calls=[ToolCall(name, arguments, id=id)])
    memory.thread("t").add([asking, Message("tool", result, tool_call_id=id)])


def toolbox_of(memory):
    for verb, thing in JOBS + [(verb, "voucher") for verb in ("cancel", "print", "export")]:

        def run() -> str:
            return "Done."

        run.__name__, run.__doc__ = f"{verb}_{thing}", f"{verb} one {thing}"
        memory.toolbox.create(run)
    return [tool.name for tool in memory.toolbox.list()]


class Failing(WordEmbedder):
    def embed(self, texts):
        if any("invoice" in text for text in texts):
            raise RuntimeError("429")
        return super().embed(texts)


@pytest.mark.parametrize("embedder", [WordEmbedder(), False, Failing()])
def test_the_fitting_tools_are_sent_and_a_found_one_joins_them(open_memory, embedder):
    memory, chooser = open_memory(embedder=embedder), ToolChooser(4)
    memory.thread("t").add(user("Please cancel my parcel"))
    search, *sent = chooser.choose(memory, SCHEMAS, "t")
    assert (search.name, sent[0].name, len(sent)) == ("find_tools", "cancel_parcel", 4)

    reply = search.call({"query": "print a recipe"})
    call(memory, "find_tools", reply.text, query="print a recipe")
    found = [line.partition(":")[0] for line in reply.data["tools"]]
    assert found[0] == "print_recipe" and set(found) <= set(names(ToolChooser(4), memory))


def test_few_tools_are_sent_as_given_and_a_forced_one_always(memory):
    memory.thread("t").add(user("Please cancel my parcel"))
    assert names(ToolChooser(), memory) == [each["name"] for each in SCHEMAS]
    assert names(ToolChooser(1), memory, keep="print_recipe") == ["find_tools", "cancel_parcel", "print_recipe"]
    with pytest.raises(InvalidInputError, match="max_tools"):
        ToolChooser(0)


@pytest.mark.parametrize("seed", range(3))
def test_the_set_only_grows_until_the_cap_keeps_what_was_called_and_is_the_same_anywhere(memory, seed):
    chance, chooser, before, called = random.Random(seed), ToolChooser(12), [], set()
    for _ in range(10):
        verb, thing = chance.choice(JOBS)
        memory.thread("t").add(user(f"{verb} the {thing}"))
        sent = names(chooser, memory)
        assert {f"{verb}_{thing}", *called} <= set(sent) and len(sent) <= 13
        assert len(sent) == 13 or sent[: len(before)] == before
        assert [each for each in sent if each in before] == [each for each in before if each in sent]
        if chance.random() < 0.5:
            called.add(f"{verb}_{thing}")
            call(memory, f"{verb}_{thing}")
        memory.thread("t").add(user("Yes, go ahead"))
        assert (before := names(chooser, memory)) == sent == names(ToolChooser(12), memory)


def test_an_adapter_narrows_a_large_toolbox_and_the_agents_own_tools_only_when_asked(memory):
    given = toolbox_of(memory)
    own = ToolChooser(50).choose(memory, [{"name": f"own{n}", "description": "Hum"} for n in range(30)], "t")
    for options, own_sent in (({}, 30), ({"max_tools": 5}, 0)):
        adapter = AdapterBase(memory, tools=given, **options)
        run = adapter.run(memory, str(own_sent))
        run.advance([Message("user", "cancel my parcel")])
        offered = [*own, *adapter.tools, *adapter.search_tools]
        sent = {tool.name for tool in adapter.narrowed(run, offered, lambda tool: tool)}
        assert sum(name.startswith("own") for name in sent) == own_sent
        assert {"cancel_parcel", "find_tools", "memory_search"} <= sent and "print_recipe" not in sent
    assert AdapterBase(memory, tools=given[:20]).search_tools == []


def test_a_run_recalls_only_tools_that_it_can_call_and_is_sent_them(memory):
    given = [name for name in toolbox_of(memory) if name != "cancel_parcel"]
    assert "cancel_parcel" in memory.context("cancel one parcel").text
    adapter = AdapterBase(memory, tools=given, max_tools=1)
    for thread, request in enumerate(("cancel one parcel", "print one recipe")):
        run = adapter.run(memory, str(thread))
        run.advance([Message("user", request)])
        listed = {hit.name for hit in run.context.items if hit.kind == "toolbox"}
        sent = adapter.narrowed(run, [*adapter.tools, *adapter.search_tools], lambda tool: tool)
        assert listed <= {tool.name for tool in sent} - {"cancel_parcel"}
    assert "print_recipe" in listed
    found = adapter.tools[0].call({"query": "cancel one parcel"}, adapter.tool_context(memory, "0"))
    assert "cancel_parcel" not in found.text


@pytest.mark.parametrize(
    "choice",
    ["pay", ["pay"], {"type": "function", "function": {"name": "pay"}}, {"mode": "auto", "allowed_tools": ["pay"]}],
)
def test_a_forced_tool_is_read_from_any_form_of_tool_choice(choice):
    assert "pay" in names_in_choice(choice)
