"""An ordinary user's turns, and a past of any length for them."""

import time
from datetime import datetime, timedelta
from functools import cache
from itertools import cycle, islice
from pathlib import Path

from common import read_lines, timed
from retentive import Message, ToolCall
from retentive.search.indexing.embedders import OnnxEmbedder

MODEL_SECONDS = 0.05
_PER_THREAD, _PER_TRACE = 500, 10


class RememberingEmbedder(OnnxEmbedder):
    """The default embedder, run once for each text. It stands in while a long past is stored."""

    def embed(self, texts):
        return [_vector(text) for text in texts]

    def word_states(self, words):
        return _states(tuple(words))


@cache
def _vector(text):
    return OnnxEmbedder().embed([text])[0]


@cache
def _states(words):
    return OnnxEmbedder().word_states(words).astype("float16")


class Script:
    """What the user has said and will ask. The past is that of life.jsonl's users, one after another and over again."""

    def __init__(self, data):
        users = read_lines(Path(data, "life.jsonl"))
        self.past = [each for user in users for thread in user["threads"].values() for each in thread]
        self.answers = [each["text"] for each in self.past if each["role"] == "assistant"]
        users = read_lines(Path(data, "preferences.jsonl"))
        self.requests = [request["text"] for user in users for request in user["requests"]]

    def exchange(self, number):
        """Returns a request and its answer."""
        return self.requests[number % len(self.requests)], self.answers[number % len(self.answers)]

    def store_past(self, memory, count):
        """Stores `count` messages, and a trace for every tenth."""
        first = datetime.now() - timedelta(minutes=count)
        said = (
            Message(each["role"], each["text"], at=first + timedelta(minutes=number))
            for number, each in enumerate(islice(cycle(self.past), count))
        )
        while messages := list(islice(said, _PER_THREAD)):
            memory.thread(f"past {messages[0].at}").add(messages)
            for message in messages[::_PER_TRACE]:
                memory.traces.record(message.text, [ToolCall("look_up", {"about": message.text[-30:]}, result="ok")])


def turn(memory, thread, request, answer, pause=MODEL_SECONDS):
    """Takes a turn with one tool call, leaving a pause for each model call. Returns the seconds that Retentive took."""
    started = time.perf_counter()
    run = memory.before_run(request, thread=thread)
    run.window()
    waited = timed(time.sleep, pause)
    run.record(Message("assistant", tool_calls=[ToolCall("look_up", {"about": request[-30:]}, id="c")]))
    run.record(Message("tool", f"Found: {answer[:80]}", tool_call_id="c"))
    run.window()
    waited += timed(time.sleep, pause)
    memory.after_run(run, answer)
    return time.perf_counter() - started - waited
