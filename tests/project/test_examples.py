"""The guides' examples do what the guides say."""

import io
import json
import runpy

import pytest

from support import ROOT


def example(name):
    return runpy.run_path(str(ROOT / "examples" / name))


def test_the_assistant_knows_its_user_and_forgets_on_request(capsys):
    example("assistant.py")["main"]()
    *_, baking, tyres, managing = capsys.readouterr().out.split("\n\n")
    assert "My daughter can't have sesame." in baking
    assert "nissan leaf" in tyres
    assert "from 'monday'" in managing
    assert "Left: 0" in managing


@pytest.mark.slow
def test_long_work_keeps_its_task_and_is_told_a_known_fix(capsys):
    script = example("long_work.py")
    script["main"]()
    first, _, second = capsys.readouterr().out.partition("In a fresh checkout")
    assert script["TASK"] in first
    assert "pip install pyyaml" in second


@pytest.mark.parametrize("backend", ["folder", "postgres"])
def test_the_service_keeps_tenants_apart(backend, request, tmp_path, open_memory):
    location = request.getfixturevalue("postgres").url() if backend == "postgres" else str(tmp_path)
    app = example("service.py")["create_app"](open_memory(location, user=None, embedder=None, require_user=True))

    def send(tenant, method="POST", **body):
        data = json.dumps(body).encode()
        environ = {"REQUEST_METHOD": method, "CONTENT_LENGTH": len(data), "wsgi.input": io.BytesIO(data)}
        [reply] = app(environ | {"HTTP_X_TENANT": tenant, "HTTP_X_USER": "ada"}, lambda *_: None)
        return json.loads(reply)

    send("acme", thread="a", text="I'm allergic to peanuts.")
    assert send("acme", thread="b", text="Suggest a snack") == {"recalled": ["I'm allergic to peanuts."]}
    assert send("globex", thread="b", text="Suggest a snack") == {"recalled": []}
    assert "error" in send("", thread="b", text="Suggest a snack")
    send("acme", "DELETE")
    assert send("acme", thread="c", text="Suggest a snack") == {"recalled": []}
