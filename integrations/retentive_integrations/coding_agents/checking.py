"""Saying whether the installed hooks work, by running them."""

import json
import subprocess
import time
from pathlib import Path

from retentive import Finding, InvalidInputError
from retentive_integrations.coding_agents import hook
from retentive_integrations.coding_agents.account import LAST_EVENTS, Account, account_folder
from retentive_integrations.coding_agents.agents import Agent, agent_named
from retentive_integrations.coding_agents.installing import settings_of

_STARTING_SECONDS, _PAUSE_SECONDS = 60, 0.5


def examine() -> tuple[list[Finding], list[str]]:
    """Returns a finding for each agent that has hooks, and remarks on those that have never run them."""
    folder, findings, remarks = account_folder(), [], []
    for name, file in Account.load(folder).installed.items():
        agent = agent_named(name)
        problem = _problem(agent, Path(file), folder)
        findings.append(Finding(f"{agent.title}'s hooks", (problem,) if problem else ()))
        if not (problem or (folder / LAST_EVENTS / name).exists()):
            remarks.append(f"{agent.title} has not yet been heard from. {agent.approval}")
    return findings, remarks


def _problem(agent: Agent, file: Path, folder: Path) -> str | None:
    again = f"Run `retentive install {agent.name}`."
    try:
        commands = settings_of(agent, file, folder).commands()
    except InvalidInputError as error:
        return str(error)
    if missing := [event for event in agent.events if event not in commands]:
        return f"{file} lacks the hooks for {', '.join(missing)}. {again}"
    if json.loads(file.read_bytes()).get("disableAllHooks"):
        return f"{file} has disableAllHooks. Remove that."
    event = json.dumps({"hook_event_name": hook.PROBE, "session_id": "", "cwd": ""})
    deadline = time.monotonic() + _STARTING_SECONDS
    was_running = False
    while time.monotonic() < deadline:
        done = subprocess.run(commands["SessionStart"], shell=True, input=event, capture_output=True, text=True)
        if done.stderr:
            return f"The hook's command fails: {done.stderr.strip():.300}. {again}"
        if done.stdout:
            return None if done.stdout == "ok" else f"The hooks' store is {done.stdout}"
        time.sleep(_PAUSE_SECONDS)
        was_running, before = hook.running_server(str(folder)) is not None, was_running
        if before and not was_running:  # it started, and failed
            break
    last_words = "".join((folder / hook.LOG_FILE).read_text(errors="replace").splitlines()[-1:])
    return f"The hooks' server does not answer. Its log, {folder / hook.LOG_FILE}, ends: {last_words:.300}"
