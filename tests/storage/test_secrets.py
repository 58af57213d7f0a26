import json

import pytest

from retentive import InvalidInputError, Message, ToolCall
from retentive.storage.secrets import MASK, Masker
from retentive_integrations.langgraph import RetentiveStore
from support import assistant, call, on_disk, remains, result, user

BODY = "Qx7" * 12
KEY = f"sk-proj-{BODY}"


@pytest.mark.parametrize(
    "template",
    [
        *(f"<{prefix}{BODY}>" for prefix in ("sk-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "glpat-")),
        *(f"<{prefix}{BODY}>" for prefix in ("xoxb-", "hf_", "gsk_", "xai-", "lsv2_pt_", "npm_")),
        f"<AIza{BODY[:35]}>",
        f"<AKIA{BODY[:16].upper()}>",
        f"aws_secret_access_key = <{BODY}/abc>",
        f"<eyJ{BODY}.eyJ{BODY}.{BODY}>",
        f"<-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{BODY}==\n-----END RSA PRIVATE KEY----->",
        f"Authorization: Bearer <{BODY}>",
        "Authorization: Basic <YWRhOnB3>",
        "postgres://ada:<s3cr@t>@db.example.org/shop",
        '{"password": "<open sesame>"}',
        "my password is <hunter22>",
        "PGPASSWORD=<sunshine> psql",
        'my password is "<Hunter2!x>"',
        "**Password:** <Hunter2!x>",
        "Password:\t<Hunter2!x>",
        "Password:\n<Hunter2!x>",
        "os.environ['DB_PASSWORD'] = '<Hunter2x>'",
        "DB_PASS=<Hunter2x>",
        "mysql --password <Hunter2x>",
        f"Authorization: <{BODY}>",
        f"aws_secret_access_key = </{BODY}>",
        f'{{"token": "<{BODY}>"}}',
        f"?token=<{BODY}>&page=2",
    ],
)
def test_a_secret_is_masked_and_its_surroundings_are_kept(template):
    before, _, rest = template.partition("<")
    secret, _, after = rest.rpartition(">")
    assert Masker()(f"Use {before}{secret}{after} now.") == f"Use {before}{MASK}{after} now."


@pytest.mark.parametrize(
    "text",
    [
        "Order ZFA04Y for mia_li_3668, paid with credit_card_4421486",
        "123e4567-e89b-12d3-a456-426614174000",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "a risk-assessment-for-the-whole-department",
        "api_key = os.environ['KEY']",
        '{"token": "the", "max_token": 4096, "password": null}',
        "token = tokenizer_for_the_model(text)",
        "The password is wrong. See https://example.org:8080/a@b",
    ],
)
def test_what_only_resembles_a_secret_is_left_alone(text):
    assert Masker()(text) == text


def test_no_way_in_lets_a_secret_reach_the_disk(open_memory, folder, tmp_path):
    memory, carrier = open_memory(redact=[r"EMP-\d{6}"]), f"{KEY} EMP-123456"
    memory.remember(carrier, title=carrier, tags=[carrier], metadata={carrier: [carrier], "api_key": [BODY]})
    memory.remember("Login", metadata={"password": 123456, "token": BODY, "secret": BODY})
    exchange = [user(carrier), assistant(carrier, call("c", "use", key=carrier)), result("c", carrier)]
    memory.thread("t").add([*exchange, Message("user", "x", name=KEY, native={"any": {"deep": [carrier]}})])
    memory.thread("t").add_summary(carrier, [memory.thread("t").history()[0].id])
    memory.after_run(memory.before_run(carrier, thread="r"), exchange[1:], error=RuntimeError(carrier))
    memory.traces.record(carrier, [ToolCall("use", {"a": carrier}, result={"b": carrier})], metadata={"c": carrier})
    memory.toolbox.add({"name": "use", "description": carrier, "parameters": {"type": "object"}})
    RetentiveStore(memory).put(("notes",), "k", {"text": carrier})
    unmasked = open_memory(tmp_path / "plain", redact=False)
    assert unmasked.remember(f"Exported {carrier}").text.endswith(carrier)
    unmasked.export(tmp_path / "export.jsonl")
    (tmp_path / "log.json").write_text(json.dumps(exchange))
    (tmp_path / "notes.md").write_text(carrier)
    for name in ("export.jsonl", "log.json", "notes.md"):
        memory.import_files(tmp_path / name)
    with pytest.raises(InvalidInputError, match="looks like a secret"):
        memory.thread(KEY)

    assert on_disk(folder, MASK)
    assert [remains(folder, part) for part in (BODY, BODY.lower(), "123456")] == [[], [], []]


@pytest.mark.parametrize(
    "unit",
    [
        "sk-",
        "eyJa",
        "eyJaaaaaaaaa.",
        "://a:",
        "password=",
        "password is ",
        'token: "',
        "bearer a",
        "-----BEGIN ",
        "SG.a",
    ],
)
def test_text_that_keeps_nearly_matching_does_not_hang(unit):
    """Quadratic matching would take hours on this much."""
    assert Masker()(unit * (1_000_000 // len(unit)) + f" \n{KEY}").endswith(MASK)


@pytest.mark.parametrize(
    "text",
    [
        '"forgot_password": "Forgot your password?"',
        'pwd = "~" + pwd.slice(n)',
        '{"password": "Mot de passe", "api_key": "API key", "secret": "enter your secret"}',
        'password = "${DB_PASSWORD}"; api_key = "OPENAI_API_KEY"; pwd = "/home/ada"',
        'log("password: " + masked + " sent")',
        "password = self.password2",
        "data:image/png;base64," + "A" * 200 + f"-{KEY}",
    ],
)
def test_code_and_interface_strings_are_left_alone(text):
    assert Masker()(text) == text


def test_masking_spares_ids_and_structure(open_memory):
    memory = open_memory(redact=[r"\b[a-z0-9]{10}\b", r"\b(?:user|text|type|episodes|durable)\b"])
    first, second = memory.remember("one"), memory.remember("two")
    assert first.id != second.id and len(memory.list()) == 2
    said = user([{"type": "text", "text": "a text about abcdefghij"}])
    for _ in range(20):
        with memory.before_run(said, thread="t", max_tokens=200) as run:
            run.window()
            run.record([assistant(None, call("abcde12345", "fetchalarm")), result("abcde12345", "ok"), assistant("ok")])
    asked, calling, *_ = memory.thread("t").history()
    assert asked.to_openai() == user([{"type": "text", "text": f"a {MASK} about {MASK}"}])
    assert (calling.tool_calls[0].id, calling.tool_calls[0].name) == ("abcde12345", "fetchalarm")
    assert memory.thread("t").summaries() and memory.stats().health == "ok"


def test_opaque_content_is_never_masked(memory):
    blocks = [{"type": "x", "data": f"AAAA-{KEY}"}, {"type": "reasoning", "encrypted_content": KEY, "id": KEY}]
    native = {"any": {"content": [*blocks, {"type": "text", "text": f"It is {KEY}"}]}}
    [stored] = memory.thread("t").add(Message("assistant", f"It is {KEY}", media=1, native=native))
    assert stored.native == {"any": {"content": [*blocks, {"type": "text", "text": f"It is {MASK}"}]}}


def test_a_text_that_recurs_is_scanned_once_in_a_write_and_not_kept_after_it(open_memory, monkeypatch):
    scanned, mask = [], Masker.__call__
    monkeypatch.setattr(Masker, "__call__", lambda self, text: scanned.append(text) or mask(self, text))
    said, thread = "My locker is number 4471.", open_memory(embedder=False, redact=[r"\d{4}"]).thread("t")
    thread.add([Message("assistant", said, metadata={"draft": said})] * 2)
    assert scanned.count(said) == 1
    thread.add(Message("assistant", said))
    assert scanned.count(said) == 2
    assert "4471" not in repr(thread.history())
