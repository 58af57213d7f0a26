"""Every route of the description is walked with keys that must not reach it."""

import re

import pytest

from retentive import ToolCall
from retentive.server import gate
from retentive.server.mem0.memories import Mem0View
from serving import OPERATOR, bearer, client_of, key_for, ok
from support import on_disk, user

MARKER = "zanzibar"
VICTIM = {"user": "ada", "tenant": "acme"}
BODIES = {
    "begin_turn": {"messages": "Where do I live?", "thread": "t", "explain": True},
    "record_step": {"messages": [user("More")]},
    "choose_for_statement": {"pinned": True},
    "add_messages": {"messages": [user("More")]},
    "compact_thread": {"keep_last": 0},
    "record_trace": {"task": "Other"},
    "find_similar_traces": {"task": "Travel"},
    "grade_trace": {"success": False},
    "call_tool": {"arguments": {"query": "live"}},
    "import_file": [user("More")],
    "create_key": VICTIM,
    "mem0_add": {"messages": "More", "user_id": "ada"},
    "mem0_search": {"query": "Where do I live?", "filters": {"user_id": "ada"}, "threshold": 0},
    "mem0_get_all": {"filters": {"user_id": "*"}},
    **dict.fromkeys(["get_context", "search", "find_matching"], {"query": "live"}),  # noqa: RUF024
    **dict.fromkeys(["remember", "correct", "mem0_update"], {"text": "Other"}),  # noqa: RUF024
}


@pytest.fixture
def api(open_memory):
    return client_of(open_memory(user=None, embedder=None))


@pytest.fixture
def victim(open_memory):
    return open_memory(embedder=None, **VICTIM)


@pytest.fixture
def requests(api, victim):
    """A valid request for each route, which names the victim and their things. Those that destroy come last."""
    fact = victim.remember(f"I live near {MARKER}")
    victim.traces.record(f"Travel to {MARKER}", [ToolCall("book", result=f"Error: {MARKER} is full")])
    turn = victim.before_run(f"I live in {MARKER}.", thread="t").trace_id
    key = ok(api.post("/api/v1/keys", json=VICTIM))["key"]["id"]
    ids = {"turns": turn, "traces": turn, "keys": key, "statements": victim.statements()[0].statement}
    ids |= {"threads": "t", "tools": "memory_search", "items": fact.id, "memories": fact.id}
    found = []
    for path, methods in ok(api.get("/openapi.json"))["paths"].items():
        native = path.startswith("/api/")
        id = ids.get(path.split("/")[3]) if native else Mem0View(victim).present(fact).id
        for method, operation in methods.items():
            name = operation["operationId"]
            body = {"ids": [victim.remember(f"Spare {MARKER}").id]} if name == "forget_many" else BODIES.get(name, {})
            request = {"method": method, "url": re.sub(r"\{\w+\}", str(id), path)}
            request |= {"json": body} if "requestBody" in operation else {}
            found.append((name, request | {"params": VICTIM if native else {"user_id": "ada"}}))
    destroys = ("erase", "mem0_delete_all")
    return dict(sorted(found, key=lambda each: (each[0] in destroys, each[1]["method"] == "delete")))


def test_no_route_but_the_liveness_check_answers_without_a_valid_key(api, requests):
    api.headers.pop("Authorization")
    others = [{"method": "post", "url": "/mcp"}, {"method": "get", "url": "/unknown"}]
    for headers in ({}, bearer(OPERATOR + "x"), bearer("rtv_" + "a" * 53), {"Authorization": f"Basic {OPERATOR}"}):
        for request in [*requests.values(), *others]:
            expected = 200 if request["url"] == "/api/v1/live" else 401
            assert api.request(**request, headers=headers).status_code == expected, request
    assert [api.get(path).status_code for path in ("/", "/openapi.json", "/static/../../api/v1/me")] == [200, 200, 401]


@pytest.mark.slow
@pytest.mark.parametrize("grant", [{"user": "bob", "tenant": "acme"}, {"user": "ada"}, {"tenant": "rival"}], ids=str)
def test_another_key_can_neither_read_nor_change_a_user(api, victim, requests, grant, tmp_path):
    def everything():
        victim.export(tmp_path / "export")
        return sorted((tmp_path / "export").read_text().splitlines()), ok(api.get("/api/v1/keys"))

    key, beyond_any_user = key_for(api, **grant), ("is_live", "who_am_i", "get_health")
    before = everything()
    for name, request in requests.items():
        named = api.request(**request, headers=key)
        if request["url"].startswith("/api/") and name not in beyond_any_user:
            assert named.status_code == 403 or (name == "list_users" and "ada" not in named.text), name
        variants = ({}, {"user": "ada"}, {"all_users": True}, {"shared": True})
        for response in (named, *(api.request(**request | {"params": each}, headers=key) for each in variants)):
            assert response.status_code < 500 and MARKER not in response.text, name
    assert everything() == before


def test_the_walk_is_of_requests_that_work_with_the_right_key(api, requests):
    own, seen = key_for(api, **VICTIM), set()
    for name, request in requests.items():
        response = api.request(**request, headers=own)
        assert response.status_code not in (400, 422), (name, response.text)
        seen |= {name} if MARKER in response.text else set()
    assert seen >= {"begin_turn", "search", "get_profile", "list_statements"}


def test_a_key_is_stored_as_a_hash_and_revoked_for_every_worker(api, open_memory, folder):
    other = client_of(open_memory(user=None, embedder=None))
    made = ok(api.post("/api/v1/keys", json={"user": "ada", "name": "phone"}))
    key = bearer(made["secret"])
    assert ok(other.get("/api/v1/me", headers=key)) == {"role": "user", "key": made["key"]}
    assert other.get("/api/v1/me", headers=bearer(made["secret"][:-4] + "AAAA")).status_code == 401
    assert on_disk(folder, "phone") and not on_disk(folder, made["secret"][14:])

    ok(api.delete(f"/api/v1/keys/{made['key']['id']}"))

    assert other.get("/api/v1/me", headers=key).status_code == 401


def test_a_retry_makes_no_second_key(api):
    lost, kept = (ok(api.post("/api/v1/keys", json=VICTIM, headers={"Idempotency-Key": "k"})) for _ in range(2))
    assert len(ok(api.get("/api/v1/keys"))["items"]) == 1
    assert [api.get("/api/v1/me", headers=bearer(each["secret"])).status_code for each in (lost, kept)] == [401, 200]


def test_an_export_that_names_someone_else_goes_to_the_keys_own_user(api, victim):
    victim.remember("Planted")
    export = api.get("/api/v1/export", params=VICTIM).content
    victim.erase()
    for grant in ({"user": "bob"}, {"tenant": "rival"}):
        ok(api.post("/api/v1/import", content=export, headers=key_for(api, **grant)))
    assert victim.list() == [] and ok(api.get("/api/v1/tenants"))["items"] == ["rival"]


def test_only_the_operator_sees_the_stores_faults_and_size(store):
    store.space.store.faults.append("Recording failed: bob's disk")
    client = client_of(store)
    own = key_for(client, user="ada")
    assert "bob" in ok(client.get("/api/v1/health"))["problems"][0]
    assert ok(client.get("/api/v1/health", headers=own))["status"] == "degraded"
    stats = ok(client.get("/api/v1/stats", headers=own))
    assert stats["disk_bytes"] == 0 and "bob" not in str(stats)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "[::1]:8420"}, 200),
        ({"Host": "Memory.Example.com"}, 200),
        ({"Host": "evil.example"}, 421),
        ({"Host": "localhost.evil.example"}, 421),
        ({"Host": "evil.example@localhost"}, 421),
        ({"Origin": "http://localhost"}, 200),
        ({"Origin": "https://memory.example.com"}, 200),
        ({"Origin": "https://app.example.com"}, 200),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "https://evil.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
    ids=str,
)
def test_host_and_origin_are_checked(store, headers, status):
    client = client_of(store, allowed_hosts=("memory.example.com",), allowed_origins=("https://app.example.com",))
    response = client.get("/api/v1/me", headers=headers)
    assert [response.status_code, client.get("/", headers=headers).status_code] == [status, status]
    assert ("access-control-allow-origin" in response.headers) == ("app.example" in headers.get("Origin", ""))


def test_a_key_is_held_to_its_rate(api):
    limited, other = (key_for(api, user="ada", requests_per_minute=2) for _ in range(2))
    responses = [api.get("/api/v1/me", headers=key) for key in (limited, limited, limited, other)]
    assert [each.status_code for each in responses] == [200, 200, 429, 200]
    assert 0 < int(responses[2].headers["Retry-After"]) <= 60


@pytest.mark.parametrize("path", ["/api/v1/memories?user=ada", "/api/v1/import?user=ada"])
@pytest.mark.parametrize("in_chunks", [False, True])
def test_a_body_that_is_too_large_is_refused(api, monkeypatch, path, in_chunks):
    monkeypatch.setattr(gate, "BODY_BYTES", 100)
    monkeypatch.setattr(gate, "UPLOAD_BYTES", 100)
    body = b'{"text": "' + b"a" * 100 + b'"}'
    refused = api.post(path, content=iter([body]) if in_chunks else body, headers={"Content-Type": "application/json"})
    assert refused.status_code == 413 and ok(api.get("/api/v1/users"))["items"] == []


@pytest.mark.parametrize("depth", [100, 900, 100_000])
def test_deep_nesting_is_refused(api, depth):
    body = '{"text": "Hi", "metadata": {"a": ' + "[" * depth + "]" * depth + "}}"
    refused = api.post("/api/v1/memories?user=ada", content=body, headers={"Content-Type": "application/json"})
    assert refused.status_code in (400, 422)


def test_a_sign_in_ticket_works_once_and_for_nothing_else(store):
    client = client_of(store, sign_in_ticket="ticket")
    assert client.get("/api/v1/me", headers=bearer("ticket")).status_code == 401
    assert ok(client.post("/api/v1/sign-in", headers=bearer("ticket"))) == {"secret": OPERATOR}
    assert client.post("/api/v1/sign-in", headers=bearer("ticket")).status_code == 401
