import json

import pytest
from typer.testing import CliRunner

from retentive.cli import app
from support import on_disk, remains, user


@pytest.fixture
def run(real, folder):
    real.thread("t").add(user("Long day. I'm allergic to sesame. Any film ideas?", id="m1"))
    real.close()

    def invoke(*arguments, user="ada"):
        done = CliRunner().invoke(app, [*arguments, "--store", str(folder), "--user", user], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    return invoke


def test_the_profile_is_one_users_as_text_or_json_within_a_budget(run):
    shown = run("profile")
    assert "I'm allergic to sesame." in shown and "film" not in shown
    assert [(item["id"], item["reason"]) for item in json.loads(run("profile", "--json"))["items"]] == [
        ("m1", "profile")
    ]
    assert "sesame" not in run("profile", "--max-tokens", "10")
    assert run("profile", user="bob") == "Nothing stands about this user yet.\n"


def test_an_id_from_the_profile_forgets_its_message(run, folder):
    [item] = json.loads(run("profile", "--json"))["items"]
    assert on_disk(folder, "sesame")
    run("forget", item["ref"])
    assert "sesame" not in run("profile") and not remains(folder, "sesame")
