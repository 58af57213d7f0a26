import io
import json
import zipfile

import pytest

from retentive import ToolCall
from serving import key_for, ok
from support import assistant, retentive, texts, user

V1 = "/api/v1"


def shown(page):
    return [item["text"] for item in page["items"]]


def test_a_statement_is_listed_pinned_corrected_and_forgotten_alone(ada):
    ok(ada.post(f"{V1}/threads/a/b/messages", json={"messages": [user("I live in Lisbon. I am vegetarian.")]}))
    diet, home = ok(ada.get(f"{V1}/statements"))["items"]
    assert (home["text"], home["thread"], home["in_profile"]) == ("I live in Lisbon.", "a/b", True)

    ok(ada.patch(f"{V1}/statements/{diet['statement']}", json={"disowned": True}))
    assert shown(ok(ada.get(f"{V1}/profile"))) == ["I live in Lisbon."]
    ok(ada.patch(f"{V1}/statements/{diet['statement']}", json={"pinned": True}))
    ok(ada.patch(f"{V1}/memories/{home['statement']}", json={"text": "I live in Porto."}))
    diet, home = ok(ada.get(f"{V1}/statements"))["items"]
    assert diet["pinned"] and "Porto" in ok(ada.post(f"{V1}/context", json={"query": "Where do I live?"}))["text"]

    ok(ada.post(f"{V1}/forget", json={"ids": [home["statement"]]}))
    [entry] = ok(ada.get(f"{V1}/threads/a%2Fb/messages"))["items"]
    assert "vegetarian" in entry["message"]["text"] and "Porto" not in entry["message"]["text"]


def test_a_memory_is_saved_once_versioned_found_and_forgotten(ada):
    first, again = (ok(ada.post(f"{V1}/memories", json={"text": "Seat 3A", "tags": ["air"]})) for _ in range(2))
    path = f"{V1}/memories/{first['id']}"
    for _ in range(2):
        ok(ada.patch(path, json={"text": "Seat 4C"}))

    assert again["id"] == first["id"] and shown(ok(ada.get(f"{path}/versions"))) == ["Seat 3A", "Seat 4C"]
    assert shown(ok(ada.post(f"{V1}/search", json={"query": "seat", "tags": ["air"]}))) == ["Seat 4C"]
    assert shown(ok(ada.post(f"{V1}/search", json={"query": "seat", "tags": ["sea"]}))) == []
    assert ok(ada.get(f"{V1}/items/{first['id']}"))["text"] == "Seat 4C"
    ok(ada.delete(path))
    assert ada.get(path).status_code == 404


@pytest.mark.parametrize("path", ["memories", "threads", "threads/long/messages", "traces", "users"])
def test_pages_cover_a_list_once(api, store, memory, path):
    memory.remember_many(f"Note {number}" for number in range(7))
    memory.thread("long").add([user(f"Line {number}") for number in range(7)])
    for number in range(7):
        memory.traces.record(f"Task {number}")
    for number in range(6):
        memory.thread(f"t{number}").add(user("Hi"))
        store.bind(user=f"u{number}").remember("Hi")

    items, offset = [], 0
    while offset is not None:
        page = ok(api.get(f"{V1}/{path}", params={"user": "ada", "limit": 3, "offset": offset}))
        items, offset = items + page["items"], page["next_offset"]

    assert items == ok(api.get(f"{V1}/{path}?user=ada"))["items"] and len(items) == 7


def test_a_retried_trace_or_batch_of_messages_is_stored_once(api, memory):
    once = {"params": {"user": "ada"}, "headers": {"Idempotency-Key": "k"}}
    for _ in range(2):
        ok(api.post(f"{V1}/threads/t/messages", json={"messages": [user("Hi"), user("Hi")]}, **once))
        ok(api.post(f"{V1}/traces", json={"task": "Count", "tool_calls": [{"name": "add", "result": 2}]}, **once))
    assert texts(memory.thread("t").history()) == ["Hi", "Hi"] and len(memory.traces.list()) == 1


def test_lessons_and_tools_are_served(api, memory):
    calls = [ToolCall("get", {"id": 1}, result="Error: id must be text"), ToolCall("get", {"id": "1"}, result="ok")]
    memory.traces.record("Get it", calls)
    api.params = {"user": "ada"}

    [lesson] = ok(api.get(f"{V1}/lessons"))["items"]
    arguments = {"memory_type": "workflow", "content": "Ids are text"}
    reply = ok(api.post(f"{V1}/tools/memory_write", json={"arguments": arguments}))

    assert (lesson["tool"], lesson["recovered"]) == ("get", 1) and not reply["failed"], reply
    assert "memory_write" in [tool["name"] for tool in ok(api.get(f"{V1}/tools"))]
    assert texts(memory.list()) == ["Ids are text"]


def test_traces_are_listed_without_their_results_on_request(api, memory):
    memory.traces.record("Get it", [ToolCall("get", {"id": 1}, result="Error: no such parcel")])
    whole, brief = (api.get(f"{V1}/traces?user=ada{query}") for query in ("", "&results=false"))
    [call] = ok(brief)["items"][0]["steps"][0]["tool_calls"]
    assert (call["args"], call["status"]) == ({"id": 1}, "error")
    assert "parcel" in whole.text and "parcel" not in brief.text


def test_an_isolated_project_is_listed_and_kept_apart(api):
    api.params = {"user": "ada"}
    inside = {"project": "garden", "isolate_projects": True}
    ok(api.post(f"{V1}/threads/t/messages", params=inside, json={"messages": [user("Plant the beans")]}))
    assert ok(api.get(f"{V1}/projects"))["items"] == ["garden"]
    assert [len(ok(api.get(f"{V1}/threads", params=where))["items"]) for where in (inside, {})] == [1, 0]


def test_a_user_is_exported_erased_and_imported_again(api, memory):
    memory.thread("t").add([user("My bike is green"), assistant("Nice")])
    own = key_for(api, user="ada")

    export = api.get(f"{V1}/export", headers=own).content
    assert ok(api.post(f"{V1}/erase", headers=own))["messages"] == 2 and memory.threads() == []
    ok(api.post(f"{V1}/import", content=export, headers=own))

    assert texts(memory.thread("t").history()) == ["My bike is green", "Nice"]


@pytest.mark.parametrize("query", ["", "all_users=true", "user=ada&all_users=true", "user=ada&project=garden"])
def test_an_erasure_that_could_mean_two_things_is_refused(api, memory, query):
    memory.remember("Keep me")
    assert api.post(f"{V1}/erase?{query}").status_code == 400 and len(memory.list()) == 1


def test_an_import_reports_progress_and_leaves_no_file(api, memory, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(uploads := tmp_path / "uploads"))
    uploads.mkdir()

    def reports(content, name):
        response = api.post(f"{V1}/import", params={"user": "ada", "filename": name, "progress": True}, content=content)
        return list(map(json.loads, response.text.splitlines()))

    *_, last = reports(json.dumps([user("Hi"), assistant("Hello")]), "../../chat.json")
    *_, failed = reports('{"torn', "log.json")

    assert last["imported"]["messages"] == 2 and last["done"] == last["total"] > 0
    assert "log.json" in failed["error"]["detail"] and str(uploads) not in failed["error"]["detail"]
    assert list(uploads.iterdir()) == [] and not (tmp_path / "chat.json").exists()


def test_an_upload_is_known_by_its_name_and_replaces_the_one_before(api, memory, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(uploads := tmp_path / "uploads"))
    uploads.mkdir()

    for text in ("First draft", "Second draft"):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr("in/notes.md", text)
            archive.writestr("torn.json", '{"torn')
        for name, content in {"notes.md": text, "old/notes.md": text, "all.zip": packed.getvalue()}.items():
            report = ok(api.post(f"{V1}/import", params={"user": "ada", "filename": name}, content=content))

    assert sorted((each.source, each.key, each.text) for each in memory.list()) == [
        (name, f"file:{name}", "Second draft") for name in ("all.zip/in/notes.md", "notes.md", "old/notes.md")
    ]
    [[reason]] = report["imported"]["reasons"].values()
    assert reason.startswith("all.zip") and str(uploads) not in api.get(f"{V1}/export?user=ada").text


def test_an_upload_with_no_name_replaces_no_other(api, memory):
    for text in ("Tea", "Coffee", "Tea"):
        ok(api.post(f"{V1}/import?user=ada", content=text))
    assert sorted(texts(memory.list())) == ["Coffee", "Tea"]


@pytest.mark.parametrize("name", [".", "/", " ", "a\0b.md", "~nobody/a.md", "n" * 5000])
def test_an_odd_name_for_an_upload_is_taken_or_refused(api, name):
    assert api.post(f"{V1}/import", params={"user": "ada", "filename": name}, content="Tea").status_code in (200, 400)


def test_a_request_that_names_no_user_goes_to_nobody(api, store):
    refused = api.post(f"{V1}/memories?user_id=ada", json={"text": "Hi"})
    assert refused.status_code == 400 and "?user=" in refused.text and store.users() == []


def test_the_command_line_prints_the_same_json(ada, folder):
    ok(ada.post(f"{V1}/threads/t/messages", json={"messages": [user("I live in Lisbon.")]}))
    ok(ada.post(f"{V1}/memories", json={"text": "Seat 3A"}))
    for command, path in (("list", "memories"), ("threads", "threads"), ("statements", "statements")):
        served = ok(ada.get(f"{V1}/{path}"))["items"]
        assert served == json.loads(retentive(command, "--store", folder, "--user", "ada", "--json")) != []
