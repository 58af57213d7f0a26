"""Tool statistics, lessons and similar tasks on agent transcripts, and tool search on a large toolbox.

python benchmarks/reasoning.py airline.jsonl tools.json [coding.jsonl]
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import fmean

from common import print_table, read_lines
from retentive import Memory


def same_task_in_top_3(memory, transcripts):
    """For each try in turn: the other tries of every task are stored, and its first user message is the query."""
    tries = {}
    for line in transcripts:
        request = next(message["content"] for message in line["messages"] if message["role"] == "user")
        tries.setdefault(line["task"], []).append(request)
    found = []
    for held_out in range(min(map(len, tries.values()))):
        traces = memory.bind(user=f"without try {held_out}").traces
        for task, requests in tries.items():
            for request in requests[:held_out] + requests[held_out + 1 :]:
                traces.record(request, metadata={"task": task})
        found.append(
            fmean(
                any(trace.metadata["task"] == task for trace in traces.similar(requests[held_out], k=3))
                for task, requests in tries.items()
            )
        )
    return found


def right_tool_in_top_5(memory, catalogue):
    memory.toolbox.add_many(catalogue["tools"])
    return fmean(
        request["tool"] in [tool.name for tool in memory.toolbox.search(request["query"], k=5)]
        for request in catalogue["queries"]
    )


def failures_in_coding(memory, transcripts):
    """Compares each call's status with the harness's own flag or exit code. Actions in text have no such label."""
    seen = {True: [], False: []}
    for line in transcripts:
        trace = memory.traces.from_messages(line["messages"], line["success"], line["thread"])
        for call in trace.tool_calls if line["form"] != "text" else ():
            seen[call.id in line["failed"]].append(call.status == "error")
    lessons = memory.traces.lessons()
    return [
        [f"Coding: failures seen, of {len(seen[True])}", fmean(seen[True])],
        [f"Coding: false alarms, of {len(seen[False])}", fmean(seen[False])],
        ["Coding: lessons", len(lessons)],
        ["Coding: lessons with a fix", sum(lesson.worked_next is not None for lesson in lessons)],
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("airline")
    parser.add_argument("tools")
    parser.add_argument("coding", nargs="?")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as store,
        Memory(store) as memory,
        Memory(store, embedder=False, user="a") as agent,
    ):
        agent.import_files([options.airline])
        stats, lessons = agent.traces.tool_stats().values(), agent.traces.lessons()
        by_try = same_task_in_top_3(memory, read_lines(options.airline))
        rows = [
            ["Tool calls", sum(each.calls for each in stats)],
            ["Failures", sum(each.failures for each in stats)],
            ["Lessons", len(lessons)],
            ["Same task in the top 3, last try as the query", by_try[-1]],
            ["Same task in the top 3, each try in turn", fmean(by_try)],
            ["Right tool in the top 5", right_tool_in_top_5(memory, json.loads(Path(options.tools).read_bytes()))],
        ]
        if options.coding:
            rows += failures_in_coding(agent.bind(user="coder"), read_lines(options.coding))
    print_table(["Measure", "Result"], rows)
    print(*lessons, sep="\n")


if __name__ == "__main__":
    main()
