"""Users' histories with the requests that rest on them."""

import json
import random
from itertools import pairwise
from pathlib import Path

from common import read_lines
from history_files import read_history_file
from retentive.formats import as_messages

UNTIDY = Path(__file__).with_name("untidy.jsonl")
"""Three users who type as people do. It is model-written and model-labelled, and nothing is fitted on it."""


def read_users(path):
    """Reads users in the layout of preferences.jsonl, of two-users.json or of examples/README.md."""
    path = Path(path)
    if path.suffix == ".txt":
        return [_with_stale(user) for user in read_history_file(path)]
    return _two_users(json.loads(path.read_bytes())) if path.suffix == ".json" else read_lines(path)


def _with_stale(user):
    stale = [{"value": old, "sentence": new} for old, new in user["withdrawals"]]
    return user | {"requests": [each | {"stale": stale if each["needs"] else []} for each in user["requests"]]}


def _two_users(data):
    def request(given):
        before = [each["content"] for each in given["before"]]
        return {
            "text": given["text"],
            "at": data["now"],
            "before": before,
            "thread": given["thread"],
            "needs": given["needs"],
        }

    return [
        {
            "user": name,
            "threads": {
                thread["id"]: [each | {"text": each["content"] or ""} for each in thread["messages"]]
                for thread in user["threads"]
            },
            "requests": [request(each) for each in data["requests"] if each["user"] == name],
        }
        for name, user in data["users"].items()
    ]


def store_user(memory, user, *, turn_by_turn=False):
    """Stores a user's past: a thread at a time, or as an agent's runs would."""
    for name, thread in user["threads"].items():
        messages = as_messages(
            {key: each[key] for key in each if key != "text"} | {"content": each["text"]} for each in thread
        )
        if turn_by_turn:
            _run_through(memory, name, messages)
        elif messages:
            memory.thread(name).add(messages)
    for fact in user.get("facts", ()):
        memory.remember(fact["text"], kind=fact["kind"], at=fact["at"])
    return memory


def _run_through(memory, thread, messages):
    starts = [at for at, message in enumerate(messages) if message.role == "user"]
    if opening := messages[: min(starts, default=len(messages))]:
        memory.thread(thread).add(opening)
    for start, end in pairwise([*starts, len(messages)]):
        memory.after_run(memory.before_run(messages[start], thread=thread), messages[start + 1 : end])


def unrelated_requests(path):
    """Returns 200 requests to measure with, and the others to fit on."""
    texts = [request["query"] for request in json.loads(Path(path).read_bytes())["queries"]]
    measured = random.Random(0).sample(texts, 200)
    return [{"text": text} for text in measured], [{"text": text} for text in texts if text not in measured]
