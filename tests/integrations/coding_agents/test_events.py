"""What the server answers to each event, without a process in between."""

import json
import time

import pytest

from coding_logs import Log
from retentive_integrations.coding_agents import hook
from retentive_integrations.coding_agents.account import Account
from retentive_integrations.coding_agents.capturing import Capturer
from retentive_integrations.coding_agents.events import Event, Responder


@pytest.fixture
def send(real, tmp_path, monkeypatch):
    """Sends an event as the hook does, in a project that has a convention."""
    monkeypatch.setattr(hook, "start_server", lambda folder: None)
    (account := Account(excluded=["/srv/secret"])).save(folder := tmp_path / "account")
    real.bind(project="/srv/shop", isolate_projects=True).remember("Packages are installed with pnpm here.")
    (capturer := Capturer(real, account, folder)).start()
    responder = Responder(real, account, folder, capturer)

    def send(event, seconds=60):
        hook.handle("codex", str(folder), json.dumps(event).encode())
        return responder.context_for(Event(**event), time.time() + seconds)

    yield send
    capturer.stop()


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "logs", "/srv/shop")


def test_a_brief_that_came_too_late_is_owed_and_a_session_keeps_its_project(send, log):
    assert send(log.event("SessionStart", source="startup"), seconds=-1) == ""
    assert "pnpm" in send(log.event("PostToolUse", cwd="/srv/blog", tool_input={"command": "ls"}))
    assert send(log.event("SessionStart", source="resume")) == ""


def test_an_excluded_session_stays_out_wherever_its_agent_goes(send, log, real, tmp_path):
    secret, helper = Log(tmp_path / "logs", "/srv/secret"), Log(tmp_path / "logs", "/srv/shop")
    resumed = Log(tmp_path / "logs", "/srv/secret")
    send(secret.event("SessionStart", source="startup"))
    send(secret.asks("Hide the merger").event("Stop", cwd="/srv/shop"))
    send(secret.event("SubagentStop", cwd="/srv/shop", agent_transcript_path=str(helper.asks("Find it").path)))
    send(resumed.asks("Hide the merger").event("Stop", cwd="/srv/shop"))

    assert send(secret.event("SessionStart", source="compact", cwd="/srv/shop")) == ""
    assert "pnpm" in send(log.event("SessionStart", source="startup")) and real.threads() == []


def test_a_compaction_brings_back_what_it_dropped(send, log):
    send(log.event("SessionStart", source="startup"))
    send(log.asks("Make the cart total include tax").edits("cart.py").event("PreCompact"))
    told = send(log.event("SessionStart", source="compact"))
    assert "pnpm" in told and "Changed: cart.py" in told


def test_a_sub_agent_is_briefed_for_itself_and_only_the_users_prompts_are_recalled_for(send, log):
    for fields in ({"prompt": "Install lodash", "agent_id": "a"}, {"prompt": "<task-notification>Install lodash"}):
        assert send(log.event("UserPromptSubmit", **fields)) == ""
    assert "pnpm" in send(log.event("UserPromptSubmit", prompt="Install lodash"))
    assert ["pnpm" in send(log.event("SubagentStart", agent_id=id)) for id in "aba"] == [True, True, False]


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_recorded_events_are_all_understood(send, data, agent):
    events = [json.loads(line) for line in (data / f"hooks/{agent}.jsonl").read_text().splitlines()]
    told = {event["hook_event_name"] for event in events if send(event | {"cwd": "/srv/shop"})}
    assert told == {"SessionStart", "SubagentStart"}
