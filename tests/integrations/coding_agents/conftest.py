import huggingface_hub.constants
import pytest

from retentive_integrations.coding_agents.account import account_folder
from retentive_integrations.coding_agents.daemon import stop_server


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A throwaway home folder, so that no test can reach the real one's settings."""
    (home := tmp_path / "a home").mkdir()
    monkeypatch.setenv("HF_HOME", huggingface_hub.constants.HF_HOME)
    monkeypatch.setenv("HOME", str(home))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    yield home
    if account_folder().exists():
        stop_server(account_folder())
