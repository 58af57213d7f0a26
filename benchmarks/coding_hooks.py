"""What a coding agent is handed when real sessions are replayed, and how long a hook takes.

    python benchmarks/coding_hooks.py DATA/projects [--show]

Each project's sessions are replayed in order. A log is stored only as far as the prompt that is being answered.
The hooks are then installed in a temporary home folder, on that store, and the prompts are sent through the command.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import mean, median
from unittest.mock import patch

from common import print_table, timed
from retentive import Memory
from retentive.adapters import CodingSession, project_of
from retentive.context.tokens import count_tokens
from retentive.transfer.readers.base import is_request
from retentive_integrations.coding_agents import checking, installing
from retentive_integrations.coding_agents.account import account_folder
from retentive_integrations.coding_agents.agent_settings import hook_command
from retentive_integrations.coding_agents.agents import AGENTS

ROUNDS = 5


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


def time_hooks(store, prompts, home):
    """Returns the seconds that each prompt's hook took, and those of a bare interpreter in between."""
    account = {"XDG_STATE_HOME": str(home / "state"), "CLAUDE_CONFIG_DIR": str(home / "claude")}
    with patch.dict(os.environ, account):
        installing.install("claude-code", store=str(store))
        try:
            command, pairs = hook_command(AGENTS["claude-code"], account_folder()), []

            def send(number, folder, prompt):
                event = {"hook_event_name": "UserPromptSubmit", "session_id": f"s{number}", "cwd": folder}
                subprocess.run(
                    command,
                    shell=True,
                    input=json.dumps(event | {"prompt": prompt}).encode(),
                    stdout=subprocess.DEVNULL,
                )

            cold = timed(send, 0, *prompts[0])
            assert all(finding.ok for finding in checking.examine()[0])
            for number, (folder, prompt) in enumerate(prompts * ROUNDS):
                time.sleep(0.05)
                pairs.append(
                    (timed(send, number, folder, prompt), timed(subprocess.run, [sys.executable, "-c", "pass"]))
                )
        finally:
            installing.uninstall("claude-code")
    return cold, *zip(*pairs, strict=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("projects", type=Path)
    parser.add_argument("--show", action="store_true", help="print all that is handed over, and do not time the hooks")
    options = parser.parse_args()
    tokens, prompts = defaultdict(list), []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        with Memory(scratch / "store") as memory:
            for log in sorted(options.projects.rglob("*.jsonl"), key=lambda log: first(log, "timestamp")):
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
            cold, hooks, bare = time_hooks(scratch / "store", prompts, scratch)
            row = ["A prompt's hook", *(1000 * each for each in (median(hooks), max(hooks), cold, median(bare)))]
            columns = ["", "Median, ms", "Slowest, ms", "With no server, ms", "python -c pass, ms", "Ratio"]
            print_table(columns, [[*row, median(hooks) / median(bare)]], 1)


if __name__ == "__main__":
    main()
