"""Drives the makers' own Claude Code and Codex against a scripted model: `real_agents.py NODE_MODULES FOLDER`.

It refuses to run unless the network has only loopback, and gives each program a new home folder and nothing else.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

from scripted_model import scripted_model

from retentive import Memory
from retentive.types.recalled import NOTICE

PROGRAMS = {
    "claude-code": "@anthropic-ai/claude-code-linux-*/claude",
    "codex": "@openai/codex-linux-*/vendor/*/bin/codex",
}
CONVENTION = "we always use pnpm in this repo, never npm"
FAILING = "sh build.sh"
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


class Machine:
    """An account with both agents."""

    def __init__(self, modules, folder):
        self.modules, self.home = modules, folder / "home"
        (self.home / "tmp").mkdir(parents=True)
        self.environment = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "SHELL": "/bin/bash", "LANG": "C.UTF-8"}
        self.environment |= dict.fromkeys(("TMPDIR", "CLAUDE_CODE_TMPDIR"), f"{self.home}/tmp")

    def run(self, *command, cwd=None, **variables):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 120}
        done = subprocess.run(
            list(map(str, command)), cwd=cwd or self.home, env=self.environment | variables, **options
        )
        assert done.returncode == 0, (command, done.stdout, done.stderr)
        return done.stdout

    def retentive(self, *arguments):
        caches = {name: os.environ[name] for name in ("HF_HOME", "TIKTOKEN_CACHE_DIR")}
        return self.run(sys.executable, "-m", "retentive", *arguments, **caches, HF_HUB_OFFLINE="1")

    def repository(self, name):
        (folder := self.home / name).mkdir()
        (folder / "build.sh").write_text('[ -d out ] || { echo "error: the output folder is missing"; exit 1; }\n')
        for arguments in ("init", "add .", "-c user.name=a -c user.email=a@example.com commit -m Begin"):
            self.run("git", *arguments.split(), cwd=folder)
        return folder

    def session(self, agent, folder, prompt, commands=(), flags=()):
        """Has an agent run the commands for a prompt, and returns all that its model was last sent."""
        [program] = self.modules.glob(PROGRAMS[agent])
        with scripted_model(commands) as (url, bodies):
            if agent == "claude-code":
                quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}
                arguments = ["--allowedTools", "Bash", *flags, "-p", "--", prompt]
                self.run(program, *arguments, cwd=folder, ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY="none", **quiet)
            else:
                provider = f'{{name="test", base_url="{url}/v1", env_key="OPENAI_API_KEY", wire_api="responses"}}'
                settings = ["model=gpt-5.5", "model_provider=test", f"model_providers.test={provider}"]
                settings += ["analytics.enabled=false", "check_for_update_on_startup=false"]
                arguments = [part for each in settings for part in ("-c", each)]
                arguments += ["--sandbox", "workspace-write", "--dangerously-bypass-hook-trust", prompt]
                self.run(program, "exec", *arguments, cwd=folder, OPENAI_API_KEY="none")
        self.wait_until_stored()
        return bodies[-1]

    def wait_until_stored(self):
        """The hooks never wait for that, so on a busy machine the next session could begin too soon."""
        deadline = time.monotonic() + 100
        for file in (self.home / ".local/state/retentive/coding-agents/logs").glob("*.json"):
            while (log := Path((note := json.loads(file.read_bytes()))["path"])).exists():
                if note.get("size") == log.stat().st_size:
                    break
                assert time.monotonic() < deadline, note
                time.sleep(0.1)


def main(machine):
    shop, blog = machine.repository("shop"), machine.repository("blog")
    machine.run("git", "worktree", "add", worktree := machine.home / "shop-elsewhere", cwd=shop)
    machine.retentive("doctor")  # which starts the server, and waits for it

    asked = f"Get the build going. By the way, {CONVENTION}."
    machine.session("claude-code", shop, asked, [FAILING, "mkdir out", FAILING])
    # A hook that is late says nothing, and the next event makes up for it, so each session has a few.
    same, other = (machine.session("codex", each, "Add lodash", [FAILING] * 3) for each in (worktree, blog))

    assert same.count(CONVENTION) == 1, same[-3000:]
    assert "failed like this before, and it worked after `mkdir out`" in same, same[-3000:]
    assert "output folder is missing" in other and CONVENTION not in other and NOTICE not in other
    assert "worked after `mkdir out`" in machine.session(
        "claude-code", worktree, "Tidy the build script", [FAILING] * 3
    )
    machine.session("claude-code", worktree, "/compact", flags=["--continue"])
    assert "Task: Tidy the build script" in machine.session(
        "claude-code", worktree, "go on", ["true"] * 3, ["--continue"]
    )


def check_store(machine):
    with Memory(machine.home / "store", embedder=False) as memory:
        assert memory.projects() == [str(machine.home / name) for name in ("blog", "shop")]
        assert memory.import_files([machine.home / ".claude/projects", machine.home / ".codex/sessions"]).messages == 0
        assert not any(NOTICE in each.text for each in memory.list("conversational"))


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run this under `unshare --net`."
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sh22x", b"lo", IFF_UP))
    account = Machine(*map(Path, sys.argv[1:]))
    for name in PROGRAMS:
        account.retentive("install", name, "--store", account.home / "store")
    try:
        account.environment["RETENTIVE_STORE"] = str(account.home / "store")
        main(account)
    finally:
        for name in PROGRAMS:
            account.retentive("uninstall", name)
    check_store(account)
