"""Windows over coding agents' transcripts, beside trimming and LangChain's clearing of old tool results.

python benchmarks/coding.py coding.jsonl
"""

import argparse
import json
import re
import tempfile
from collections import defaultdict
from itertools import takewhile
from statistics import fmean, median

from common import print_table, read_lines, timed
from retentive import Memory
from retentive.testing.messages import is_paired, size, text_in

MESSAGES = 500
NAME = re.compile(r"[\w.-]+(?:/[\w.-]+)+|\b[a-z]+(?:_[a-z\d]+)+\b|\b[a-z]+(?:[A-Z][a-z\d]*)+\b")
FENCE = re.compile(r"```bash\n(.*?)\n```", re.DOTALL)
MEASURES = ("Task", "Names", "Edit text", "Files", "Prefix kept", "Cached", "Tokens sent")


def arguments(message):
    return [json.loads(call["function"]["arguments"]) for call in message.get("tool_calls") or ()]


def action(message):
    given = [value for each in arguments(message) for value in each.values() if isinstance(value, str)]
    return "\n".join(given or FENCE.findall(text_in(message)))


def readable(messages):
    """The messages' text, with the calls' arguments as they read and not as JSON."""
    return "\n".join(f"{text_in(message)}\n{action(message) if arguments(message) else ''}" for message in messages)


def score(messages, windows, budget, found):
    """`windows` has one for each assistant message, taken just before it."""
    issue = re.search(r"<pr_description>(.*?)</pr_description>", text_in(messages[0]), re.DOTALL)
    task = set(issue[1].split()) if issue and size([{"content": issue[1]}]) < budget / 4 else set()
    moments = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    for at, window, previous in zip(moments, windows, [[], *windows], strict=False):
        if size(messages[:at]) <= budget:
            continue
        earlier, shown = readable(messages[:at]), readable(window)
        cached = [one for one, _ in takewhile(lambda pair: pair[0] == pair[1], zip(previous, window, strict=False))]
        names = [name for name in NAME.findall(action(messages[at])) if name in earlier]
        edits = [each["oldText"] for each in arguments(messages[at]) if each.get("oldText", "\0") in earlier]
        written = (
            each for message in messages[:at] for each in arguments(message) if each.keys() & {"newText", "content"}
        )
        files = {each["path"].rpartition("/")[2] for each in written if "path" in each}
        found["Over budget"].append(size(window) > budget)
        found["Badly paired"].append(not is_paired(window))
        found["Task"] += [len(task & set(shown.split())) >= 0.95 * len(task)] if task else []
        found["Names"] += [all(name in shown for name in names)] if names else []
        found["Edit text"] += [old in shown for old in edits]
        found["Files"] += [fmean(name in shown for name in files)] if files else []
        found["Prefix kept"].append(len(cached) == len(previous))
        found["Cached"].append(size(cached))
        found["Tokens sent"].append(size(window))


def retentive(memory, messages, budget):
    thread, windows = memory.thread("t"), []
    for start, at in steps(messages):
        thread.add(messages[start:at])
        windows.append([message.to_openai() for message in thread.window(budget)])
    return windows


def steps(messages):
    moments = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    return zip([0, *moments], moments, strict=False)


def trimmed(history, budget):
    sizes = [size([message]) for message in history]
    starts = (at for at, message in enumerate(history) if message["role"] != "tool")
    return next((history[at:] for at in starts if sum(sizes[at:]) <= budget), [])


def drop_oldest(_, messages, budget):
    return [trimmed(messages[:at], budget) for _, at in steps(messages)]


def keep_first(_, messages, budget):
    first = messages[:1] if size(messages[:1]) <= budget / 2 else []
    return [first + trimmed(messages[len(first) : at], budget - size(first)) for _, at in steps(messages)]


def clear_results(_, messages, budget):
    """`ContextEditingMiddleware`'s edit, with its defaults. It keeps to no budget, so the oldest are then dropped."""
    from langchain.agents.middleware import ClearToolUsesEdit
    from langchain_core.messages import convert_to_messages

    converted, windows = convert_to_messages([m | {"content": text_in(m)} for m in messages]), []
    for _, at in steps(messages):
        edited = converted[:at]
        ClearToolUsesEdit(trigger=budget).apply(edited, count_tokens=lambda _, at=at: size(messages[:at]))
        pairs = zip(messages[:at], edited, strict=True)
        windows.append(
            trimmed([m | {"content": new.content} if m["role"] == "tool" else m for m, new in pairs], budget)
        )
    return windows


METHODS = {
    "Retentive": retentive,
    "Drop the oldest": drop_oldest,
    "Keep the first, drop the oldest": keep_first,
    "LangChain's clearing, then drop the oldest": clear_results,
}


def cost_by_step(memory, transcripts, budget):
    """The mean time of a window, folds included, around steps 100 and 2,000 of one thread."""
    lap = [m for messages in transcripts if "tool_calls" in messages[1] for m in messages[1:] if m["role"] != "user"][
        :400
    ]
    lap, thread, times = (
        lap[: max(at for at, m in enumerate(lap) if m["role"] == "assistant")],
        memory.thread("long"),
        [],
    )
    thread.add({"role": "user", "content": "Port the theme system, and keep the tests passing."})
    laps = []
    while len(times) < 2000:
        laps.append(len(times))
        for start, at in steps([*lap, {"role": "assistant"}]):
            thread.add(lap[start:at])
            times.append(timed(thread.window, budget))
    # The same steps are compared, since each lap repeats them.
    first, last = times[50 : laps[1]], times[laps[-1] + 50 :]
    return [
        [name, 1000 * median(each), 1000 * fmean(each)] for name, each in (("about 100", first), ("about 2,000", last))
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("coding")
    parser.add_argument("--budget", type=int, default=8000)
    parser.add_argument("--quick", action="store_true", help="only Retentive's figures")
    options = parser.parse_args()
    transcripts = [
        [m for m in line["messages"][:MESSAGES] if m["role"] != "system"] for line in read_lines(options.coding)
    ]
    rows = []
    with tempfile.TemporaryDirectory() as store, Memory(store, embedder=False) as memory:
        for name, method in list(METHODS.items())[: 1 if options.quick else None]:
            found = defaultdict(list)
            for number, messages in enumerate(transcripts):
                windows = method(memory.bind(user=f"u{number}"), messages, options.budget)
                score(messages, windows, options.budget, found)
            means = [fmean(found[measure]) for measure in MEASURES]
            faults = sum(found["Over budget"]) + sum(found["Badly paired"])
            rows.append([name, faults, *means[:-2], means[-2] / means[-1], round(means[-1])])
        print_table(["Method", "Over budget or badly paired", *MEASURES], rows)
        if not options.quick:
            print_table(["Step", "Median ms", "Mean ms"], cost_by_step(memory, transcripts, options.budget))


if __name__ == "__main__":
    main()
