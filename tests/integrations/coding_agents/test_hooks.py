"""The installed command, its server, and each kind of fault that peers' hooks have shipped."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from unittest.mock import Mock

import httpx
import psutil
import pytest

from coding_logs import Log
from retentive import Memory
from retentive_integrations.coding_agents import daemon, hook
from retentive_integrations.coding_agents.account import Account, account_folder
from retentive_integrations.coding_agents.installing import install, uninstall
from support import retentive

pytestmark = pytest.mark.slow


@pytest.fixture
def command(home, folder):
    install("claude-code", store=str(folder), embedder="none", exclude=[str(home / "private")])
    return json.loads((home / ".claude/settings.json").read_bytes())["hooks"]["Stop"][0]["hooks"][0]["command"]


@pytest.fixture
def log(home):
    return Log(home / "logs", home / "shop")


def send(command, event):
    """Runs the hook as an agent does, which waits for its streams to close, and returns the context that it adds."""
    data = event if isinstance(event, bytes) else json.dumps(event).encode()
    done = subprocess.run(command, shell=True, input=data, capture_output=True, timeout=60)
    assert done.returncode == 0
    return json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"] if done.stdout else ""


def eventually(check):
    deadline = time.monotonic() + 120
    while not (found := check()):
        assert time.monotonic() < deadline, (account_folder() / hook.LOG_FILE).read_text()
        time.sleep(0.1)
    return found


def ready():
    server = hook.running_server(str(account_folder()))
    return server if server and server["ready"] else None


def is_listening(port):
    return any(each.laddr.port == port and each.status == "LISTEN" for each in psutil.net_connections("tcp"))


def servers():
    every = psutil.process_iter(["cmdline"])
    return [each.pid for each in every if (each.info["cmdline"] or [])[-2:] == [daemon.__name__, str(account_folder())]]


def test_simultaneous_starts_leave_one_private_server_and_what_it_missed_is_caught_up(command, log, home, folder):
    log.asks("Round the totals in the cart").answers("They are rounded.")
    secret = Log(home / "logs", home / "private/diary").asks("Write my diary")
    later = Log(home / "logs", log.cwd)
    events = [log.event("Stop"), secret.event("Stop"), *[later.event("SessionStart", source="startup")] * 4]
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda event: send(command, event), events)) == {""}
    server = eventually(ready)
    eventually(lambda: servers() == [server["pid"]])

    prompt = later.event("UserPromptSubmit", prompt="hello")
    assert "Round the totals" in eventually(lambda: send(command, prompt)) and send(command, prompt) == ""

    url, key = f"http://127.0.0.1:{server['port']}{hook.ROUTE}", {"Authorization": f"Bearer {server['key']}"}
    refusals = [
        httpx.post(url, headers=each, trust_env=False) for each in ({}, key | {"Origin": "https://evil.example"})
    ]
    assert [each.status_code for each in refusals] == [401, 403] and account_folder().stat().st_mode & 0o077 == 0
    assert "Claude Code's hooks  ok" in retentive("doctor")
    uninstall("claude-code")
    eventually(lambda: not servers())
    with Memory(folder, embedder=False) as memory:
        assert memory.threads() == [log.session]


def test_sessions_leave_no_connection_file_or_process_behind_in_the_server(command, log, home):
    def take_a_session():
        each = Log(home / "logs", log.cwd).asks("Run the tests").runs("make test", "1 passed").answers("They pass.")
        for name in ("SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"):
            send(command, each.event(name, source="startup", prompt="Run the tests"))

    take_a_session()
    server = psutil.Process(eventually(ready)["pid"])
    take_a_session()
    handles = server.num_fds()

    for _ in range(20):
        take_a_session()

    eventually(lambda: server.num_fds() <= handles + 5)
    eventually(lambda: servers() == [server.pid] and not server.children())


def test_a_killed_servers_port_is_not_spoken_to_and_the_next_server_repeats_no_line(command, log, home):
    send(command, log.asks("Round the totals in the cart").answers("They are rounded.").event("Stop"))
    killed, later = eventually(ready), Log(home / "logs", log.cwd)
    eventually(lambda: send(command, later.event("SessionStart", source="startup")))
    os.kill(killed["pid"], signal.SIGKILL)
    eventually(lambda: not (hook.running_server(str(account_folder())) or is_listening(killed["port"])))

    with socket.create_server(("127.0.0.1", killed["port"])) as stranger:
        assert send(command, later.event("UserPromptSubmit", prompt="My private prompt")) == ""
        assert eventually(ready)["port"] != killed["port"]
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()
    assert send(command, later.event("SessionStart", source="startup")) == ""


def test_a_deaf_server_lets_the_prompt_through_and_is_replaced(command, log):
    send(command, log.event("SessionEnd"))
    deaf = eventually(ready)["pid"]
    os.kill(deaf, signal.SIGSTOP)

    assert send(command, log.event("UserPromptSubmit", prompt="hello")) == ""

    eventually(lambda: (server := ready()) and servers() == [server["pid"]] != [deaf])


def test_an_older_server_gives_way_and_an_idle_one_ends(command, log):
    send(command, log.event("SessionEnd"))
    old = eventually(ready)
    hook.write_json(str(account_folder() / hook.SERVER_FILE), old | {"version": "0.2.10"})
    replace(Account.load(account_folder()), idle_seconds=3).save(account_folder())

    send(command, log.event("SessionEnd"))

    eventually(
        lambda: (server := ready()) and server["pid"] != old["pid"] and server["version"] == version("retentive")
    )
    eventually(lambda: not servers())


def test_bad_input_an_open_pipe_and_a_removed_package_block_no_prompt(command, log, home, folder):
    assert [send(command, data) for data in (b"", b"\xff", b"[]", b'{"hook_event_name": "SessionStart"}')] == [""] * 4
    with subprocess.Popen(command, shell=True, stdin=subprocess.PIPE) as waiting:
        assert waiting.wait(60) == 0
    moved = command.replace("/retentive_integrations/", "/gone/retentive_integrations/")
    assert send(moved, log.event("UserPromptSubmit", prompt="hello")) == ""

    settings = home / ".claude/settings.json"
    settings.write_text(settings.read_text().replace("/retentive_integrations/", "/gone/retentive_integrations/"))

    assert "Run `retentive install claude-code`" in retentive("doctor", "--store", folder, expect=1)


def test_the_server_is_started_with_no_console_window_where_there_are_such(tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "CREATE_NO_WINDOW", 0x08000000, raising=False)
    monkeypatch.setattr(subprocess, "Popen", popen := Mock())
    hook.start_server(str(tmp_path))
    assert popen.call_args.kwargs["creationflags"] == 0x08000000


def test_the_server_gets_one_heap_unless_its_user_chose_otherwise(tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", popen := Mock())
    monkeypatch.delenv("MALLOC_ARENA_MAX", raising=False)
    hook.start_server(str(tmp_path))
    monkeypatch.setenv("MALLOC_ARENA_MAX", "4")
    hook.start_server(str(tmp_path))
    assert [call.kwargs["env"]["MALLOC_ARENA_MAX"] for call in popen.call_args_list] == ["1", "4"]


def test_the_real_agents_share_what_they_learn(tmp_path):
    if not (modules := Path(sys.prefix) / "agents/node_modules").exists():
        pytest.skip("needs the packages of tests/integrations/coding_agents/package.json, which .ci/run installs")
    apart = ["unshare", *["--map-root-user"] * bool(os.getuid()), "--net"]
    if subprocess.run([*apart, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace of its own")
    caches = {name: os.environ[name] for name in ("HF_HOME", "TIKTOKEN_CACHE_DIR")}
    Memory(tmp_path / "download").search("the model is fetched while there is a network")

    scenario = [sys.executable, Path(__file__).with_name("real_agents.py"), modules, tmp_path / "scenario"]
    done = subprocess.run(
        [*apart, *scenario], env=caches | {"PATH": "/usr/bin:/bin"}, capture_output=True, text=True, timeout=500
    )

    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-6000:]
