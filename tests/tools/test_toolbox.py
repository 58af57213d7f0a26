import json
from enum import Enum

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolSearchMiddleware
from langchain_core.tools import tool as langchain_tool
from pydantic import BaseModel

from retentive import InvalidInputError, Message, ToolContext
from retentive.context.window.previews import preview_handle
from retentive_integrations.langgraph import RetentiveMiddleware, RetentiveToolRetriever
from scripted_langchain import Scripted, calling, on
from support import run_python


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


class Address(BaseModel):
    city: str


def ship(to: Address, items: list[str], speed: Speed = Speed.SLOW, note: str | None = None) -> dict:
    """Send a parcel.

    Args:
        to: Where
        items: What
        speed: How fast
        note: For the driver
    """
    return {"city": to.city, "items": items, "speed": speed.value}


def refund(order: str) -> str:
    """Refund an order.

    Parameters
    ----------
    order : str
        The order's code
    """
    return json.dumps({"refunded": order})


async def forecast(city: str) -> str:
    """Get the weather forecast.

    :param city: The city's name
    """
    return f"Rain in {city}"


def test_a_schema_comes_from_hints_and_any_style_of_docstring(memory):
    fields = memory.toolbox.create(ship).parameters
    assert fields["required"] == ["to", "items"] and fields["properties"]["speed"]["enum"] == ["slow", "fast"]
    assert memory.toolbox.create(refund).parameters["properties"]["order"]["description"] == "The order's code"
    assert memory.toolbox.create(forecast).parameters["properties"]["city"]["description"] == "The city's name"

    shipping, weather = memory.tools(["ship", "forecast"], include_base_tools=False)
    assert json.loads(shipping(to={"city": "Oslo"}, items=["a"], speed="fast"))["speed"] == "fast"
    assert weather(city="Oslo") == "Rain in Oslo"


def test_what_is_missing_or_taken_is_named(memory):
    def no_hint(city):
        """Do it.

        Args:
            city: Where
        """

    def no_description(city: str):
        """Do it."""

    def no_docstring(): ...

    def memory_search():
        """Mine."""

    memory.toolbox.create(refund)
    faults = {
        no_hint: "hint",
        no_description: "city",
        no_docstring: "docstring",
        refund: "taken",
        memory_search: "taken",
    }
    for function, says in faults.items():
        with pytest.raises(InvalidInputError, match=says):
            memory.toolbox.create(function)
    assert memory.toolbox.create(refund, update=True).name == "refund"


def test_a_first_parameter_can_be_given_the_run(memory):
    def by_name(agent) -> str:
        """Say who."""
        return f"{agent.memory.user}/{agent.thread}"

    def by_type(run: ToolContext) -> str:
        """Say who."""
        return f"{run.memory.user}/{run.thread}"

    names = [memory.shared.toolbox.create(function).name for function in (by_name, by_type)]
    model = Scripted(script=[calling("by_name"), calling("by_type", "c2")])
    agent = create_agent(model, middleware=[RetentiveMiddleware(memory, tools=names, include_base_tools=False)])
    state = agent.invoke({"messages": ["who?"]}, on("t", "bob"))
    assert [message.text for message in state["messages"] if message.type == "tool"] == ["bob/t", "bob/t"]
    assert [(tool.name, tool.args) for tool in model.offered] == [("by_name", {}), ("by_type", {})]


def test_a_long_result_is_capped_with_the_rest_behind_a_handle(memory):
    def dump() -> str:
        """Dump the log."""
        return "".join(f"line {number} is fine\n" for number in range(5000))

    memory.toolbox.create(dump)
    shown = memory.tools(["dump"], include_base_tools=False)[0]()
    handle = preview_handle(Message("tool", shown))
    assert len(shown) < 10_000 and memory.get(handle).text == dump()


def test_another_process_runs_stored_source_only_when_it_trusts_it(open_memory, folder):
    open_memory(embedder=False).toolbox.create(ship)
    code = """
        memory = Memory(sys.argv[1], user="ada", embedder=False)
        try:
            memory.tools(["ship"])
        except InvalidInputError as error:
            print(error)
        print(memory.tools(["ship"], trust_source=True)[-1](to={"city": "Oslo"}, items=[]))
    """
    refusal, shipped = run_python(code, folder).splitlines()
    assert "trust_source=True" in refusal and json.loads(shipped)["city"] == "Oslo"


def test_a_schema_cannot_bring_source_with_it(memory):
    tool = memory.toolbox.add({"name": "x", "description": "X", "parameters": {"type": "dict"}, "source": "1 / 0"})
    assert tool.source is None and tool.parameters["type"] == "object"


def test_tools_are_searched_and_browsed(real):
    for function in (ship, refund, forecast):
        real.toolbox.create(function)
    assert real.toolbox.search("will it be sunny tomorrow?", k=1)[0].name == "forecast"

    names = [f"toolbox_{verb}" for verb in ("search", "tree", "ls", "grep", "cat")]
    search, tree, ls, grep, cat = real.tools(names, include_base_tools=False)
    assert search.call({"query": "give the money back", "k": 1}).data["tools"] == ["refund: Refund an order."]
    assert "ship/ (1)" in tree() and "refund" not in ls(path="ship/") and "ship" in grep(pattern="DRIVER")
    assert "For the driver" in cat(name="ship")


@pytest.mark.filterwarnings("ignore:.*is in beta")
def test_the_toolbox_is_a_retriever_for_langchains_tool_search(real):
    tools = [langchain_tool(refund), langchain_tool(forecast)]
    search = ToolSearchMiddleware(retriever=RetentiveToolRetriever(real, k=1), searchable_tools=tools)
    model = Scripted(script=[calling(search.search_tool_name, query="will it be sunny?")])
    create_agent(model, tools, middleware=[search]).invoke({"messages": ["Weather?"]})
    assert {tool.name for tool in model.offered} == {search.search_tool_name, "forecast"}
