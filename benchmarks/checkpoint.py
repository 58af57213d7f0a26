"""Disk and time of a `create_agent` thread with one tool call a turn, beside LangGraph's own savers.

python benchmarks/checkpoint.py

It starts a PostgreSQL server, so `initdb` and `pg_ctl` must be on the PATH.
"""

import argparse
import random
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from statistics import median
from uuid import uuid4

import lancedb  # noqa: F401  # both savers' imports stay out of the timing
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from common import folder_mb, print_table
from postgres_server import PostgresServer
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
def retentive(place):
    with Memory(place) as memory:
        yield RetentiveSaver(memory)


def sqlite(folder):
    return SqliteSaver.from_conn_string(f"{folder}/checkpoints.sqlite")


@contextmanager
def postgres(url):
    with PostgresSaver.from_conn_string(url) as saver:
        saver.setup()
        yield saver


def seconds(opening, turns):
    """From opening to closing."""
    dice = random.Random(0)
    prompts = ["".join(dice.choices("abcdefghijklmnopqrstuvwxyz     ", k=500)) for _ in range(turns)]
    started = time.perf_counter()
    with opening as saver:
        agent = create_agent(OneCallATurn(), [look_up], checkpointer=saver)
        for prompt in prompts:
            agent.invoke({"messages": [prompt]}, {"configurable": {"thread_id": "t"}})
    return time.perf_counter() - started


def in_a_folder(open_saver, turns):
    with tempfile.TemporaryDirectory() as folder:
        took = seconds(open_saver(folder), turns)
        return folder_mb(folder), took


def on_a_server(server, open_saver, turns):
    server.execute(f"CREATE DATABASE {(database := f'd{uuid4().hex}')}")
    took = seconds(open_saver(server.address(database)), turns)
    [(size,)] = server.execute("SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables", database)
    return float(size) / 1e6, took


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--longest", type=int, default=1000, help="turns of Retentive's longest thread, or 0 for none")
    options = parser.parse_args()
    with PostgresServer() as server:
        savers = {
            "SqliteSaver": partial(in_a_folder, sqlite),
            "RetentiveSaver, folder": partial(in_a_folder, retentive),
            "PostgresSaver": partial(on_a_server, server, postgres),
            "RetentiveSaver, PostgreSQL": partial(on_a_server, server, retentive),
        }
        rounds = [{name: measure(100) for name, measure in savers.items()} for _ in range(3)]
    rows = [[name, 100, *map(median, zip(*(each[name] for each in rounds), strict=True))] for name in savers]
    if options.longest:
        rows.append(["RetentiveSaver, folder", options.longest, *in_a_folder(retentive, options.longest)])
    print_table(["Saver", "Turns", "MB on disk", "Seconds"], rows, 2)


if __name__ == "__main__":
    main()
