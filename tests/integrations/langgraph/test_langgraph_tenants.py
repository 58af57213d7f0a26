"""One graph serves tenants whose user names and thread ids collide."""

import pytest
from langgraph.graph import START, MessagesState, StateGraph

from retentive import InvalidInputError, UserRequiredError
from retentive_integrations.langgraph import RetentiveSaver, RetentiveStore, record_node


def graph_on(memory, **options):
    def note(state, runtime):
        runtime.store.put(("notes",), state["messages"][-1].text, {})

    builder = StateGraph(MessagesState).add_sequence([note, ("record", record_node(memory, **options))])
    return builder.add_edge(START, "note").compile(
        RetentiveSaver(memory, **options), store=RetentiveStore(memory, **options)
    )


def config(tenant=None):
    return {"configurable": {"thread_id": "t", "user_id": "ada", "tenant_id": tenant}}


def texts(graph, config):
    return [message.text for message in graph.get_state(config).values.get("messages", [])]


@pytest.mark.parametrize("source", ["config", "context", "resolver"])
async def test_the_run_names_the_tenant(memory, source):
    graph = graph_on(memory, tenant=(lambda runtime: runtime.context["org"]) if source == "resolver" else None)
    for tenant in ("acme", "globex", "acme"):
        context = {"config": None, "context": {"tenant_id": tenant}, "resolver": {"org": tenant}}[source]
        await graph.ainvoke({"messages": [tenant]}, config(None if context else tenant), context=context)

    for tenant, said in (("acme", ["acme", "acme"]), ("globex", ["globex"]), (None, [])):
        within = memory.bind(tenant=tenant)
        assert texts(graph, config(tenant)) == [message.text for message in within.thread("t").history()] == said
        assert [item.key for item in RetentiveStore(within).search(("notes",))] == said[:1]
    assert texts(graph, next(graph.get_state_history(config("globex"))).config) == ["globex"]


def test_checkpoints_move_and_go_with_their_tenant(open_memory, tmp_path):
    graph = graph_on(root := open_memory(user=None))
    for tenant in ("acme", "globex"):
        graph.invoke({"messages": [tenant]}, config(tenant))
    root.bind(tenant="acme").export(file := tmp_path / "acme.jsonl", all_users=True)
    root.bind(tenant="initech").import_files(file, trust=True)
    assert root.bind(tenant="acme").erase(all_users=True).checkpoints
    assert [texts(graph, config(each)) for each in ("acme", "globex", "initech")] == [[], ["globex"], ["acme"]]


def test_a_run_cannot_name_an_empty_tenant_or_leave_the_handles(memory):
    with pytest.raises(UserRequiredError, match="tenant is empty"):
        graph_on(memory).invoke({"messages": ["Hi"]}, config(" "))
    with pytest.raises(InvalidInputError, match="cannot reach another"):
        graph_on(memory.bind(tenant="acme")).invoke({"messages": ["Hi"]}, config("globex"))
