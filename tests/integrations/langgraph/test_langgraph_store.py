import time

import pytest
from langchain.agents import create_agent
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp
from langmem import create_manage_memory_tool, create_search_memory_tool

from retentive import InvalidInputError
from retentive_integrations.langgraph import RetentiveStore
from scripted_langchain import Scripted, calling, on


@pytest.fixture
def store(memory):
    return RetentiveStore(memory)


def keys(items):
    return [item.key for item in items]


async def test_an_item_is_put_overwritten_and_deleted(store):
    await store.aput(("a", "b"), "k", {"n": 1})
    first = store.get(("a", "b"), "k")
    _, second = store.batch([PutOp(("a", "b"), "k", {"n": 2}), GetOp(("a", "b"), "k")])
    assert (second.value, second.created_at) == ({"n": 2}, first.created_at) and second.updated_at > first.updated_at
    await store.adelete(("a", "b"), "k")
    assert store.get(("a", "b"), "k") is None and store.list_namespaces() == []
    with pytest.raises(InvalidNamespaceError):
        store.batch([PutOp(("a.b",), "k", {})])


def test_a_prefix_matches_whole_labels_literally(store):
    for label in ("a_b", "a-b", "a_bc", "a%"):
        store.put(("t", label), label, {"text": "kite"})
    assert keys(store.search(("t", "a_b"))) == keys(store.search(("t", "a_b"), query="kite")) == ["a_b"]
    assert len(store.search(())) == 4


@pytest.mark.parametrize(
    ("filter", "found"),
    [
        ({"n": 2}, "b"),
        ({"n": {"$gt": 1, "$lte": 3}}, "bc"),
        ({"n": {"$ne": 2}}, "acd"),
        ({"deep": {"tags": ["x"]}}, "c"),
        ({"day": {"$lt": "2024-06-01"}}, "d"),
    ],
)
def test_filters(store, filter, found):
    values = {"a": {"n": 1}, "b": {"n": 2}, "c": {"n": 3, "deep": {"tags": ["x"]}}, "d": {"day": "2024-05-02"}}
    store.batch([PutOp(("t",), key, value) for key, value in values.items()])
    for query in (None, "x"):
        assert "".join(sorted(keys(store.search(("t",), filter=filter, query=query)))) == found
    with pytest.raises(InvalidInputError, match=r"\$in"):
        store.search(("t",), filter={"n": {"$in": [1]}})


def test_pages_cover_everything_once(store):
    store.batch([PutOp(("t",), str(number), {"text": f"kite {number}"}) for number in range(7)])
    for query in (None, "kite"):
        pages = [keys(store.search(("t",), query=query, limit=3, offset=offset)) for offset in (0, 3, 6)]
        assert sorted(key for page in pages for key in page) == list("0123456")


def test_namespaces_are_listed(store):
    for namespace in (("a", "b", "c"), ("a", "d", "c"), ("e",)):
        store.put(namespace, "k", {})
    assert store.list_namespaces(prefix=("a", "*"), suffix=("c",), offset=1) == [("a", "d", "c")]
    assert store.list_namespaces(max_depth=1) == [("a",), ("e",)]


def test_search_ranks_by_the_indexed_fields(real):
    store = RetentiveStore(real, index={"fields": ["text"]})
    store.put(("t",), "food", {"text": "Loves ramen", "note": "cars"})
    store.put(("t",), "car", {"text": "Loves noodles", "note": "Drives a Volvo"}, index=["note"])
    store.put(("t",), "hidden", {"text": "Favourite noodle dish"}, index=False)
    found = store.search(("t",), query="favourite noodle dish")
    assert keys(found) == ["food", "car", "hidden"] and found[0].score > found[1].score and found[2].score is None
    assert real.search("ramen", scope="all") == []


def test_an_item_expires_unless_reading_renews_it(memory, monkeypatch):
    store, start = RetentiveStore(memory, ttl={"default_ttl": 10}), time.time()
    store.put(("t",), "read", {})
    store.put(("t",), "unread", {})
    store.put(("t",), "lasting", {}, ttl=None)
    monkeypatch.setattr(time, "time", lambda: start + 540)
    assert store.get(("t",), "read") and store.get(("t",), "unread", refresh_ttl=False)
    monkeypatch.setattr(time, "time", lambda: start + 660)
    assert sorted(keys(store.search(("t",)))) == ["lasting", "read"]


def test_items_belong_to_the_user_that_the_namespace_names(memory):
    store = RetentiveStore(memory, user=lambda namespace: namespace[1])
    store.put(("notes", "bob"), "k", {"text": "mine"})
    assert keys(RetentiveStore(memory.bind(user="bob")).search(())) == keys(store.search(("notes", "bob"))) == ["k"]
    assert store.search(("notes",)) == []


def test_langmems_tools_work_unchanged(real):
    namespace = ("memories", "{user_id}")
    tools = [create_manage_memory_tool(namespace), create_search_memory_tool(namespace)]
    script = [calling("manage_memory", content="Prefers dark mode"), "ok", calling("search_memory", query="theme")]
    agent = create_agent(Scripted(script=script), tools, store=RetentiveStore(real))
    agent.invoke({"messages": ["remember"]}, on("a", "bob"))
    assert "Prefers dark mode" in agent.invoke({"messages": ["theme?"]}, on("b", "bob"))["messages"][2].text
