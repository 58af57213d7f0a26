import json
import stat

import pytest

from coding_logs import Log
from retentive import InvalidInputError, Memory
from retentive_integrations.coding_agents.account import Account, account_folder
from retentive_integrations.coding_agents.installing import install, uninstall
from support import retentive

THEIRS = {"hooks": [{"type": "command", "command": "notify-send done"}]}
SETTINGS = {"model": "opus", "env": {"NAME": "Zoë"}, "hooks": {"Stop": [THEIRS], "Notification": []}}


@pytest.fixture
def settings(home):
    (home / ".claude").mkdir()
    return home / ".claude/settings.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_keeps_the_users_settings_is_safe_to_repeat_and_restores_them_to_the_byte(settings, home, encoding):
    original = json.dumps(SETTINGS, indent="\t", ensure_ascii=False).replace("\n", "\r\n").encode(encoding)
    (kept := home / "dotfiles.json").write_bytes(original)
    kept.chmod(0o640)
    settings.symlink_to(kept)

    first, installed = install("claude-code", embedder="none"), settings.read_bytes()
    again = install("claude-code")

    assert "Added" in first[0] and "already" in again[0] and settings.read_bytes() == installed
    now = json.loads(installed)
    assert now["env"] == SETTINGS["env"] and now["hooks"]["Stop"][0] == THEIRS and len(now["hooks"]["Stop"]) == 2
    uninstall("claude-code")
    assert settings.is_symlink() and kept.read_bytes() == original and stat.S_IMODE(kept.stat().st_mode) == 0o640
    assert [each.name for each in account_folder().iterdir()] == ["settings.json"]


def test_an_exclusion_outlasts_the_removal(home):
    install("codex", embedder="none", exclude=[str(home / "private")])
    uninstall("codex")
    assert f"Left out: {home / 'private'}" in install("codex")


def test_what_the_user_changed_meanwhile_outlasts_the_removal(settings):
    install("claude-code", embedder="none")
    changed = json.loads(settings.read_bytes()) | {"model": "sonnet"}
    changed["hooks"]["Stop"][0]["hooks"] += THEIRS["hooks"]
    settings.write_text(json.dumps(changed))
    uninstall("claude-code")
    assert json.loads(settings.read_bytes()) == {"model": "sonnet", "hooks": {"Stop": [THEIRS]}}


def test_both_agents_share_a_store_and_a_file_that_was_made_is_removed(home, folder, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home / "codex"))
    monkeypatch.chdir(folder.parent)
    install("claude-code", store=folder.name, embedder="none")
    assert "/hooks" in install("codex")[-1] and (home / "codex/hooks.json").exists()

    uninstall("codex")

    account = Account.load(account_folder())
    assert (account.store, list(account.installed)) == (str(folder), ["claude-code"])
    assert not (home / "codex/hooks.json").exists() and "no hooks" in uninstall("codex")[0]


@pytest.mark.parametrize("text", ['{"model": ', "[]", '{"hooks": []}', '{"hooks": {"Stop": "x"}}', "// mine\n{}"])
def test_settings_that_cannot_be_read_are_left_alone(settings, text):
    settings.write_text(text)
    with pytest.raises(InvalidInputError, match="Nothing was changed"):
        install("claude-code", embedder="none")
    assert settings.read_text() == text and not account_folder().exists()


def test_with_no_terminal_it_asks_nothing_and_imports_only_when_told(home, folder):
    for project in ("shop", "private/diary"):
        Log(home / ".claude/projects" / project, home / project).asks(f"Tidy the {project}").answers("Done.")
    flags = ["--store", folder, "--embedder", "none", "--exclude", home / "private"]

    assert "--import-logs" in retentive("install", "claude-code", *flags, input="")
    assert "Imported 2 new messages" in retentive("install", "claude-code", "--import-logs")

    with Memory(folder, embedder=False) as memory:
        assert memory.projects() == [str(home / "shop")]
    assert "claude-code, codex" in retentive("install", "cursor", expect=2)
