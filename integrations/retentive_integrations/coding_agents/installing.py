"""Installing the hooks, importing past logs, and removing the hooks again."""

import importlib
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from retentive import InvalidInputError
from retentive.adapters import load_embedder, needs_extra
from retentive_integrations.coding_agents.account import LAST_EVENTS, SETTINGS, Account, account_folder
from retentive_integrations.coding_agents.agent_settings import AgentSettings, hook_command
from retentive_integrations.coding_agents.agents import Agent, agent_named
from retentive_integrations.coding_agents.capturing import capture
from retentive_integrations.coding_agents.daemon import stop_server


def install(
    name: str,
    *,
    store: str | None = None,
    user: str | None = None,
    embedder: str | None = None,
    exclude: Sequence[str] = (),
    include: Sequence[str] = (),
) -> list[str]:
    """Sets an agent's hooks up, and says what changed and what is left to do. An option that is not given stays."""
    agent, folder = agent_named(name), account_folder()
    with needs_extra("server"):
        importlib.import_module("fastapi"), importlib.import_module("uvicorn")
    before = Account.load(folder)
    settings = settings_of(agent, agent.home / agent.settings_name, folder)
    settings.commands()  # refuses a file that cannot be read, before anything is changed
    account = replace(
        before,
        store=store or before.store,
        user=user or before.user,
        embedder=embedder or before.embedder,
        excluded=sorted({*before.excluded, *map(_real, exclude)} - set(map(_real, include))),
        installed=before.installed | {agent.name: str(settings.file)},
    )
    account.note_caches()
    with account.open() as memory:
        load_embedder(memory)  # downloads it now, when there is someone to tell if that fails
        shown, health = memory.path, memory.stats().health
    # The hooks run in other folders and without the shell's variables. A URL is shown without its password.
    given = account.store or os.environ.get("RETENTIVE_STORE", "")
    account.store = given if "://" in given else shown
    account.save(folder)
    if replace(account, installed={}) != replace(before, installed={}):
        stop_server(folder)
    is_changed = settings.add(agent, hook_command(agent, folder))
    return [
        f"Added hooks for {', '.join(agent.events)} to {settings.file}. Its other settings are as they were."
        if is_changed
        else f"The hooks are in {settings.file} already.",
        f"Memories go to {shown}" + (f", for the user {account.user}." if account.user else "."),
        *(f"Left out: {each}" for each in account.excluded),
        *([f"The store is {health}"] if health != "ok" else ()),
        f"Left for you: {agent.approval} `retentive doctor` says whether they work.",
    ]


def uninstall(name: str) -> list[str]:
    """Removes an agent's hooks, and with the last agent's the server and its notes. The store and options stay."""
    agent, folder = agent_named(name), account_folder()
    account = Account.load(folder)
    settings = settings_of(agent, Path(account.installed.pop(name, agent.home / agent.settings_name)), folder)
    said = [
        f"Removed the hooks from {settings.file}." if settings.remove() else f"{settings.file} has no hooks of ours."
    ]
    if account.installed:
        account.save(folder)
        (folder / LAST_EVENTS / name).unlink(missing_ok=True)
    elif folder.exists():
        account.save(folder)  # so that no hook starts another server meanwhile
        stop_server(folder)
        for each in (each for each in folder.iterdir() if each.name != SETTINGS):
            shutil.rmtree(each) if each.is_dir() else each.unlink()
        said.append(f"What was remembered is still in the store, which {folder / SETTINGS} names.")
    return said


def past_logs(name: str) -> list[Path]:
    """Lists an agent's logs, oldest first."""
    return agent_named(name).past_logs()


def import_logs(logs: Sequence[Path], progress: Callable[[int, int], object]) -> list[str]:
    """Stores past logs as the hooks would have, and says how that went."""
    account, stored, said = Account.load(account_folder()), 0, []
    with account.open() as memory:
        before = memory.stats().messages
        for done, log in enumerate(logs, 1):
            try:
                stored += capture(memory, account, log)
            except (InvalidInputError, OSError) as error:
                said.append(f"Left out: {log}: {error}")
            progress(done, len(logs))
        new = memory.stats().messages - before
    skipped = len(logs) - stored - len(said)
    others = f" {skipped:,} more are of excluded projects, or hold no session." if skipped else ""
    return [f"Imported {new:,} new messages from {stored:,} logs.{others}", *said]


def settings_of(agent: Agent, file: Path, folder: Path) -> AgentSettings:
    return AgentSettings(file, folder / f"{agent.name}.original")


def _real(folder: str) -> str:
    return str(Path(folder).expanduser().resolve())
