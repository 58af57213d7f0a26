"""Disk and time of a `create_agent` thread with one tool call a turn, beside LangGraph's SqliteSaver.

python benchmarks/checkpoint.py
"""

import argparse
import random
import tempfile
import time
from contextlib import contextmanager
from statistics import median

import lancedb  # noqa: F401  # both savers' imports stay out of the timing
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver

from common import folder_mb, print_table
from retentive import Memory
from retentive_integrations.langgraph import RetentiveSaver


class OneCallATurn(BaseChatModel):
    @property
    def _llm_type(self):
        return "one call a turn"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, **options):
        call = {"name": "look_up", "args": {"number": len(messages)}, "id": f"call-{len(messages)}"}
        reply = AIMessage("", tool_calls=[call]) if messages[-1].type == "human" else AIMessage("It is on its way.")
        return ChatResult(generations=[ChatGeneration(message=reply)])


def look_up(number: int) -> str:
    """Look an order up."""
    return f"Order {number} has been shipped."


@contextmanager
def retentive(folder):
    with Memory(folder) as memory:
        yield RetentiveSaver(memory)


def sqlite(folder):
    return SqliteSaver.from_conn_string(f"{folder}/checkpoints.sqlite")


def measure(open_saver, turns):
    """Megabytes after closing, and seconds from opening to closing."""
    dice = random.Random(0)
    prompts = ["".join(dice.choices("abcdefghijklmnopqrstuvwxyz     ", k=500)) for _ in range(turns)]
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        with open_saver(folder) as saver:
            agent = create_agent(OneCallATurn(), [look_up], checkpointer=saver)
            for prompt in prompts:
                agent.invoke({"messages": [prompt]}, {"configurable": {"thread_id": "t"}})
        return folder_mb(folder), time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--longest", type=int, default=1000, help="turns of Retentive's longest thread")
    options = parser.parse_args()
    savers = {"SqliteSaver": sqlite, "RetentiveSaver": retentive}
    rounds = [{name: measure(saver, 100) for name, saver in savers.items()} for _ in range(3)]
    rows = [[name, 100, *map(median, zip(*(each[name] for each in rounds), strict=True))] for name in savers]
    rows.append(["RetentiveSaver", options.longest, *measure(retentive, options.longest)])
    print_table(["Saver", "Turns", "MB on disk", "Seconds"], rows, 2)


if __name__ == "__main__":
    main()
