"""Users' histories with the requests that rest on them."""

import json
import random
from pathlib import Path

from retentive import Message

UNTIDY = {half: Path(__file__).parent / f"untidy/{half}.jsonl" for half in ("tuning", "held-out")}
"""Model-written and model-labelled. Each half has the requests of three users, whose threads are in histories.jsonl."""


def read_users(path):
    users = _lines(path)
    if path in UNTIDY.values():
        threads = {user["user"]: user["threads"] for user in _lines(path.with_name("histories.jsonl"))}
        return [user | {"threads": threads[user["user"]]} for user in users]
    return users


def store_user(memory, name, user):
    memory = memory.bind(user=f"{name}-{user['user']}")
    if not memory.threads():
        for thread, messages in user["threads"].items():
            memory.thread(thread).add(Message(each["role"], each["text"], at=each["at"]) for each in messages)
    return memory


def unrelated_requests(path):
    """Returns 200 requests to measure with, and the others to fit on."""
    texts = [request["query"] for request in json.loads(Path(path).read_bytes())["queries"]]
    measured = random.Random(0).sample(texts, 200)
    return [{"text": text} for text in measured], [{"text": text} for text in texts if text not in measured]


def _lines(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines() if line.strip()]
