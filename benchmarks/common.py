"""What the benchmarks share: reading the public data, timing, and printing tables."""

import json
import re
import time
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from retentive import Message, ToolCall
from vocabulary import use_installed_vocabulary

use_installed_vocabulary()
CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


@dataclass
class Conversation:
    user: str
    sessions: dict[str, list[Message]]
    questions: list[tuple[str, set[str]]]
    categories: list[int]

    @property
    def turns(self):
        return [turn for session in self.sessions.values() for turn in session]

    def store_in(self, memory):
        memory = memory.bind(user=self.user)
        for name, turns in self.sessions.items():
            memory.thread(name).add(turns)
        return memory

    def with_an_assistant(self):
        """Returns it as another user's, in which the second speaker has the assistant's role."""
        first = self.turns[0].name
        sessions = {
            name: [turn if turn.name == first else replace(turn, role="assistant") for turn in turns]
            for name, turns in self.sessions.items()
        }
        return replace(self, user=f"{self.user} with an assistant", sessions=sessions)


def read_locomo(path):
    """Reads `locomo10.json`, or any part of it. Evidence that names no turn is ignored."""
    conversations = []
    for sample in json.loads(Path(path).read_bytes()):
        log = sample["conversation"]
        sessions = {
            name: [_turn(turn, log[f"{name}_date_time"]) for turn in turns]
            for name, turns in log.items()
            if re.fullmatch(r"session_\d+", name)
        }
        conversation = Conversation(sample["sample_id"], sessions, [], [])
        ids = {turn.id for turn in conversation.turns}
        for item in sample["qa"]:
            evidence = ids.intersection(re.findall(r"D\d+:\d+", " ".join(item.get("evidence", []))))
            if evidence and item["category"] in CATEGORIES:
                conversation.questions.append((item["question"], evidence))
                conversation.categories.append(item["category"])
        conversations.append(conversation)
    return conversations


def _turn(turn, when):
    caption = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
    at = datetime.strptime(when, "%I:%M %p on %d %B, %Y")
    return Message("user", turn["text"] + caption, name=turn["speaker"], at=at, id=turn["dia_id"])


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines() if line.strip()]


def timed(function, *arguments, **options):
    """Seconds that one call took."""
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def whole_turn(memory, thread, request, reply):
    """before_run, two windows, one tool call and after_run."""
    run = memory.before_run(request, thread=thread, max_tokens=4000)
    run.window()
    call = ToolCall("look_up", {"topic": request[-20:]}, id="c")
    run.record([Message("assistant", "", tool_calls=[call]), Message("tool", f"Found: {reply[:60]}", tool_call_id="c")])
    run.window()
    memory.after_run(run, reply)


def folder_mb(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file()) / 1e6


def print_table(header, rows, digits=3):
    """As Markdown, ready for docs/benchmarks.md."""
    cells = [
        header,
        *([f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows),
    ]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |")
    print(flush=True)
