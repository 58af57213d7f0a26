"""What a coding agent is handed when real sessions are replayed, and how long a hook takes, and the server's size.

    python benchmarks/coding_hooks.py DATA/projects [--show] [--copies 100]

Each project's sessions are replayed in order. A log is stored only as far as the prompt that is being answered.
The hooks are then installed in a temporary home folder, on that store, and the prompts are sent through the command.
With --copies, the sessions are then taken that many times more, under new ids, by that one server.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import mean, median
from unittest.mock import patch

import psutil

from common import print_table, timed
from retentive import Memory
from retentive.adapters import CodingSession, project_of
from retentive.context.tokens import count_tokens
from retentive.transfer.readers.base import is_request
from retentive_integrations.coding_agents import checking, hook, installing
from retentive_integrations.coding_agents.account import account_folder, read_note
from retentive_integrations.coding_agents.agent_settings import hook_command
from retentive_integrations.coding_agents.agents import AGENTS

ROUNDS, SIZES_SHOWN = 5, 10
_UUID = re.compile(r"[0-9a-f]{8}(?=(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")


def replay(memory, log, scratch):
    """Yields each event of a session, what it was about, and what the agent was handed."""
    lines = log.read_text("utf-8").splitlines(keepends=True)
    records = list(map(json.loads, lines))
    with Memory(scratch / "whole", embedder=False) as whole:
        whole.import_files(log)
        messages = whole.thread(log.stem).history()
    session, growing = CodingSession(memory, project_of(folder_of(log)), log.stem), scratch / log.name
    calls = {call.id: call for message in messages for call in message.tool_calls}
    yield "A session's brief", log.stem, session.brief()
    for message in messages:
        if is_request(message):
            growing.write_text("".join(lines[: [each.get("uuid") for each in records].index(message.id)]), "utf-8")
            session.capture(growing)
            yield "A prompt", message.text, session.for_prompt(message.text)
        elif (call := calls.get(message.tool_call_id)) and call.name == "Bash":
            result = replace(call, result=message.text, status=message.status)
            yield "A command", call.arguments, session.for_result(result)
    session.capture(log)
    yield "A compaction at the end", log.stem, session.after_compaction()


def first(log, field):
    return next(filter(None, (json.loads(line).get(field) for line in log.read_text("utf-8").splitlines())))


def folder_of(log):
    return first(log, "cwd")


@contextmanager
def installed(store, home):
    """Yields a function that sends an event through the hook's command."""
    account = {"XDG_STATE_HOME": str(home / "state"), "CLAUDE_CONFIG_DIR": str(home / "claude")}
    with patch.dict(os.environ, account):
        installing.install("claude-code", store=str(store))
        command = hook_command(AGENTS["claude-code"], account_folder())

        def send(name, session, folder, **fields):
            event = {"hook_event_name": name, "session_id": session, "cwd": folder, **fields}
            subprocess.run(command, shell=True, input=json.dumps(event).encode(), stdout=subprocess.DEVNULL)

        try:
            yield send
        finally:
            installing.uninstall("claude-code")


def print_times(send, prompts):
    """Times each prompt's hook, with a bare interpreter in between."""

    def ask(number, folder, prompt):
        send("UserPromptSubmit", f"s{number}", folder, prompt=prompt)

    cold, hooks, bare = timed(ask, 0, *prompts[0]), [], []
    assert all(finding.ok for finding in checking.examine()[0])
    for number, (folder, prompt) in enumerate(prompts * ROUNDS):
        time.sleep(0.05)
        hooks.append(timed(ask, number, folder, prompt))
        bare.append(timed(subprocess.run, [sys.executable, "-c", "pass"]))
    row = ["A prompt's hook", *(1000 * each for each in (median(hooks), max(hooks), cold, median(bare)))]
    columns = ["", "Median, ms", "Slowest, ms", "With no server, ms", "python -c pass, ms", "Ratio"]
    print_table(columns, [[*row, median(hooks) / median(bare)]], 1)


def print_sizes(send, logs, prompts, copies, scratch):
    """Takes the sessions over and over, and follows the server's resident size."""
    server, rows = psutil.Process(hook.running_server(str(account_folder()))["pid"]), []
    for number in range(1, copies + 1):
        for log in logs:
            copy = scratch / _UUID.sub(f"{number:08x}", log.name)
            copy.write_text(_UUID.sub(f"{number:08x}", log.read_text("utf-8")), "utf-8")
            fields = {"transcript_path": str(copy), "source": "startup", "prompt": prompts[number % len(prompts)][1]}
            for name in ("SessionStart", "UserPromptSubmit", "SessionEnd"):
                send(name, copy.stem, folder_of(log), **fields)
        while not all("size" in read_note(note) for note in (account_folder() / hook.LOGS).glob("*.json")):
            time.sleep(0.1)
        if number == 1 or number % max(copies // SIZES_SHOWN, 1) == 0:
            megabytes = server.memory_info().rss / 2**20
            rows.append([str(number * len(logs)), megabytes, server.num_threads(), server.num_fds()])
    print_table(["Sessions", "Server, MB", "Threads", "Open files"], rows, 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("projects", type=Path)
    parser.add_argument("--show", action="store_true", help="print all that is handed over, and do not time the hooks")
    parser.add_argument("--copies", type=int, default=0)
    options = parser.parse_args()
    logs = sorted(options.projects.rglob("*.jsonl"), key=lambda log: first(log, "timestamp"))
    tokens, prompts = defaultdict(list), []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        with Memory(scratch / "store") as memory:
            for log in logs:
                for event, about, text in replay(memory, log, scratch):
                    tokens[event].append(count_tokens(text) if text else 0)
                    prompts += [(folder_of(log), about)] * (event == "A prompt")
                    if options.show and (text or event == "A prompt"):
                        print(f"\n=== {event}: {about!r:.200}\n{text}")
        rows = [
            [event, str(len(each)), str(sum(map(bool, each))), mean(each), max(each)] for event, each in tokens.items()
        ]
        print_table(["Event", "How many", "With any text", "Mean tokens", "Most tokens"], rows, 0)
        if not options.show:
            with installed(scratch / "store", scratch) as send:
                print_times(send, prompts)
                if options.copies:
                    print_sizes(send, logs, prompts, options.copies, scratch)


if __name__ == "__main__":
    main()
