"""A user with one of everything, and a way to read all of it back."""

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph

from retentive import Message, ToolCall
from retentive_integrations.langgraph import RetentiveSaver, RetentiveStore
from support import assistant, call, result, user


def shout(text: str) -> str:
    """Say it loudly.

    Args:
        text: What to say
    """
    return text.upper()


def graph(memory):
    answer = StateGraph(MessagesState).add_node("answer", lambda state: {"messages": [AIMessage("ok", id="a")]})
    return answer.add_edge(START, "answer").compile(checkpointer=RetentiveSaver(memory))


def populate_thread(memory, thread, word):
    """Every piece of text holds `word`."""
    talk = memory.thread(thread)
    talk.add([user(f"{word} opening"), assistant(f"{word} abandoned")])
    talk.sync([user(f"{word} opening"), assistant(None, call("c", "find", what=word)), result("c", f"{word} found")])
    talk.add(Message("assistant", f"{word} answer", metadata={"note": word}, native={"other": {"raw": word}}))
    talk.compact(keep_last=1)
    memory.bind(thread=thread).remember(f"{word} draft", key="draft", scope="session")
    memory.bind(thread=thread).remember(f"{word} final", key="draft", scope="session")
    calls = [ToolCall("find", {"what": word}, result=word)]
    trace = memory.traces.record(f"{word} task", calls, outcome=word, success=True, thread=thread)
    graph(memory).invoke({"messages": [f"{word} checkpointed"]}, {"configurable": {"thread_id": thread}})
    return trace


def populate(memory, word):
    trace = populate_thread(memory, "t", word)
    memory.remember(f"{word} old", key="fact", title=word, tags=[word], metadata={word: word})
    memory.remember(f"{word} new", key="fact")
    memory.after_run(memory.before_run(f"{word} new fact?", thread="run"), f"{word} reply")
    with memory.before_run(f"{word} order", thread="run") as run:
        for id, outcome in (
            ("a", f"Error: {word} is closed"),
            ("b", f"{word} done"),
            ("c", f"Error: {word} is closed"),
        ):
            run.record([assistant(None, call(id, "order", shop=f"{word} {id}")), result(id, outcome)])
    memory.toolbox.create(shout)
    memory.toolbox.add({"name": f"{word}_tool", "description": word, "parameters": {"type": "object"}})
    RetentiveStore(memory).put(("notes", word), word, {"text": word})
    return trace


def contents(memory):
    threads = {name: memory.thread(name) for name in sorted(memory.threads())}
    states = graph(memory).get_state_history({"configurable": {"thread_id": "t"}})
    return {
        "memories": [memory.versions(record.id) for record in memory.list(scope="all")],
        "threads": {
            name: (thread.history(), thread.summaries(), thread.window(2000)) for name, thread in threads.items()
        },
        "expansions": [memory.expand(summary.id) for thread in threads.values() for summary in thread.summaries()],
        "traces": memory.traces.list(),
        "tools": [(tool.schema, tool.source) for tool in memory.toolbox.list()],
        "items": [item.dict() for item in RetentiveStore(memory).search(())],
        "checkpoints": [(state.config, state.values) for state in states],
    }
