"""Tools by need: how often the right tool is sent, what the schemas cost, and how often the set changes."""

import argparse
import json
import random
import tempfile
from pathlib import Path
from statistics import fmean

from retentive import Memory, Message, Tool, ToolCall, ToolChooser
from retentive.context.tokens import count_tokens
from retentive.tools.schema import read_schema

FOLLOW_UPS = ["Yes, go ahead.", "Thanks, that is what I needed.", "Hmm, can you try that again?"]
TASKS_PER_THREAD = 5


def tokens(tools):
    return count_tokens(json.dumps([tool.to_openai() for tool in tools]))


def measure(memory, tools, requests, max_tools):
    """Each request opens a thread. Then they are put five to a thread, each with its call and a follow-up."""
    chooser = ToolChooser(max_tools)

    def say(thread, text):
        memory.thread(thread).add(Message("user", text))
        return chooser.choose(memory, tools, thread)

    def is_sent(request, sent):
        return request["tool"] in {tool.name for tool in sent}

    first = [say(f"alone-{number}", request["query"]) for number, request in enumerate(requests)]
    later, changed_by_task, changed_by_follow_up = [], [], []
    for number, request in enumerate(requests):
        thread = f"long-{number // TASKS_PER_THREAD}"
        before, sent = chooser.choose(memory, tools, thread), say(thread, request["query"])
        if number % TASKS_PER_THREAD:
            later.append((request, sent))
            changed_by_task.append(sent != before)
        call = Message("assistant", "", tool_calls=[ToolCall(request["tool"], id=f"c{number}")])
        memory.thread(thread).add([call, Message("tool", "Done.", tool_call_id=f"c{number}")])
        before = chooser.choose(memory, tools, thread)
        changed_by_follow_up.append(say(thread, FOLLOW_UPS[number % len(FOLLOW_UPS)]) != before)
    return {
        "Right tool sent, first request": f"{fmean(map(is_sent, requests, first)):.3f}",
        "Right tool sent, later request": f"{fmean(is_sent(*each) for each in later):.3f}",
        "Schema tokens, first request": f"{fmean(map(tokens, first)):,.0f}",
        "Schema tokens, later request": f"{fmean(tokens(sent) for _, sent in later):,.0f}",
        "Set changes, on an unrelated request": f"{fmean(changed_by_task):.2f}",
        "Set changes, on a follow-up": f"{fmean(changed_by_follow_up):.2f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools")
    parser.add_argument("--requests", type=int, default=200)
    parser.add_argument("--max-tools", type=int, default=20)
    options = parser.parse_args()
    data = json.loads(Path(options.tools).read_bytes())
    tools = [
        Tool(name=name, description=text, parameters=fields) for name, text, fields in map(read_schema, data["tools"])
    ]
    requests = random.Random(0).sample(data["queries"], options.requests)
    print(f"All {len(tools)} tools: {tokens(tools):,} tokens")
    for name, embedder in (("Default embedder", None), ("Keywords alone", False)):
        with tempfile.TemporaryDirectory() as store, Memory(store, embedder=embedder) as memory:
            print(name, json.dumps(measure(memory, tools, requests, options.max_tools), indent=2), flush=True)


if __name__ == "__main__":
    main()
