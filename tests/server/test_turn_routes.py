import json

import pytest

from retentive import StoreError, formats
from serving import client_of, ok
from support import assistant, call, result, texts, user

TURNS = "/api/v1/turns"
ROUND = [assistant(None, call("c", city="Oslo")), result("c", "Rain")]
ONCE = {"Idempotency-Key": "attempt"}


@pytest.fixture
def workers(open_memory):
    clients = [client_of(open_memory(user=None)) for _ in range(2)]
    for client in clients:
        client.params = {"user": "ada"}
    return clients


def test_what_was_told_in_one_turn_is_in_the_window_of_another(ada):
    turn = ok(ada.post(TURNS, json={"messages": "I am allergic to peanuts."}))
    ok(ada.post(f"{TURNS}/{turn['id']}/finish", json={"messages": "Noted."}))

    later = ok(ada.post(TURNS, json={"messages": "Suggest a snack", "explain": True}))

    assert "allergic to peanuts" in later["messages"][0]["content"] and later["messages"][-1] == user("Suggest a snack")
    assert later["thread"] != turn["thread"] and later["recalled"]["items"][0]["reason"] == "profile"


def test_any_worker_serves_any_step(workers, memory):
    one, other = workers
    id = ok(one.post(TURNS, json={"messages": "Weather?", "thread": "t"}))["id"]
    timed = [{"name": "lookup", "args": {"city": "Oslo"}, "id": "c", "duration": 1.5}]

    step = ok(other.post(f"{TURNS}/{id}/steps", json={"messages": ROUND, "tool_calls": timed}))
    ok(one.post(f"{TURNS}/{id}/finish", json={"messages": "Wet.", "success": True}))

    assert step["messages"] == [user("Weather?"), *ROUND]
    trace = memory.traces.get(id)
    assert (trace.status, trace.success, trace.outcome) == ("completed", True, "Wet.")
    assert [(each.result, each.duration) for each in trace.tool_calls] == [("Rain", 1.5)]
    assert other.post(f"{TURNS}/{id}/steps", json={"messages": ROUND}).status_code == 409


def test_turns_that_overlap_on_a_thread_each_keep_their_own_window_and_trace(workers, memory):
    one, other = workers
    first, second = (ok(one.post(TURNS, json={"messages": text, "thread": "t"}))["id"] for text in ("A?", "B?"))

    assert ok(other.post(f"{TURNS}/{first}/steps", json={"messages": ROUND}))["messages"] == [user("A?"), *ROUND]
    ok(other.post(f"{TURNS}/{second}/finish", json={"messages": "B."}))
    ok(other.post(f"{TURNS}/{first}/finish", json={"messages": "A."}))

    assert [(each.task, len(each.tool_calls)) for each in memory.traces.list()] == [("B?", 0), ("A?", 1)]
    assert {"A.", "B."} < set(texts(memory.thread("t").history()))


@pytest.mark.parametrize("thread", ["t", None])
def test_no_retry_is_doubled_however_late_it_comes(workers, memory, thread):
    memory.remember("Weather matters to me", pinned=True)
    begin = {"json": {"messages": "Weather?", "thread": thread, "explain": True}, "headers": ONCE}
    turns = [ok(worker.post(TURNS, **begin)) for worker in workers]
    id, thread = turns[0]["id"], turns[0]["thread"]
    for worker in workers:
        ok(worker.post(f"{TURNS}/{id}/steps", json={"messages": ROUND}, headers=ONCE))
    ok(workers[0].post(f"{TURNS}/{id}/finish", json={"messages": "Wet."}))
    ok(workers[0].post(TURNS, json={"messages": "Thanks", "thread": thread}, headers=ONCE))

    ok(workers[1].post(f"{TURNS}/{id}/finish", json={"messages": "Wet."}))
    assert ok(workers[1].post(TURNS, **begin))["id"] == id

    assert turns[0]["messages"] == turns[1]["messages"] and "matters" in turns[1]["recalled"]["text"]
    assert texts(memory.thread(thread).history()) == ["Weather?", "", "Rain", "Wet.", "Thanks"]
    assert [each.status for each in memory.traces.list()] == ["running", "completed"]


def test_a_step_that_truly_repeats_is_kept(workers, memory):
    id = ok(workers[0].post(TURNS, json={"messages": "Wait for rain", "thread": "t"}))["id"]
    for attempt in "ab":
        ok(workers[0].post(f"{TURNS}/{id}/steps", json={"messages": ROUND}, headers={"Idempotency-Key": attempt}))
    assert len(memory.thread("t").history()) == 5


def test_a_write_that_the_store_did_not_take_is_not_acknowledged(api, store, memory, monkeypatch):
    def fail(*arguments):
        raise StoreError("The disk is full.")

    request = {"params": {"user": "ada"}, "json": {"messages": "Hello", "thread": "t"}, "headers": ONCE}
    with monkeypatch.context() as patch:
        patch.setattr(store.space.store.backend, "commit", fail)
        refused = api.post(TURNS, **request)
    ok(api.post(TURNS, **request))

    assert refused.status_code == 503 and refused.headers["Retry-After"]
    assert texts(memory.thread("t").history()) == ["Hello"] and len(memory.traces.list()) == 1


@pytest.mark.parametrize("name", ["openai_chat", "openai_responses", "anthropic", "gemini", "bedrock"])
def test_a_turn_goes_through_in_each_providers_format(workers, name):
    format = getattr(formats, name)
    request, *rest = format.write(formats.as_messages([user("Weather?"), *ROUND]))
    id = ok(workers[0].post(TURNS, json={"messages": [request], "format": name}))["id"]

    window = ok(workers[1].post(f"{TURNS}/{id}/steps", json={"messages": rest, "format": name}))["messages"]

    assert window == [request, *rest]


def test_real_requests_come_back_as_they_were_sent(api, data):
    for number, line in enumerate(map(json.loads, (data / "traffic.jsonl").read_text().splitlines())):
        name = line["format"].replace("-", "_")
        body = {"messages": line["messages"], "format": name, "max_tokens": 1_000_000, "recall_tokens": 0}
        assert ok(api.post(TURNS, params={"user": f"u{number}"}, json=body))["messages"] == line["messages"], number


def test_a_client_may_send_its_whole_history_with_its_system_prompt(workers, memory):
    history = [{"role": "system", "content": "Be brief."}, user("Hi")]
    for text in ("Weather?", "Thanks"):
        body = {"messages": history, "history": "whole", "thread": "t"}
        turn = ok(workers[0].post(TURNS, json=body))
        assert turn["messages"] == history
        ok(workers[1].post(f"{TURNS}/{turn['id']}/finish", json={"messages": [assistant("Yes")]}))
        history = [*history, assistant("Yes"), user(text)]
    assert texts(memory.thread("t").history()) == ["Be brief.", "Hi", "Yes", "Weather?", "Yes"]


def test_a_system_prompt_that_comes_with_every_request_is_in_the_window_once(workers):
    prompt = {"role": "system", "content": "Be brief."}
    for text in ("Hi", "Weather?"):
        turn = ok(workers[0].post(TURNS, json={"messages": [prompt, user(text)], "thread": "t"}))
        ok(workers[0].post(f"{TURNS}/{turn['id']}/finish", json={"messages": "Yes"}))
    assert turn["messages"] == [prompt, user("Hi"), assistant("Yes"), user("Weather?")]


def test_a_secret_reaches_the_model_in_its_turn_and_is_not_stored(workers, memory):
    asked = f"Log in with rtv_{'a1' * 25}"
    id = ok(workers[0].post(TURNS, json={"messages": asked, "thread": "t"}))["id"]
    assert ok(workers[0].post(f"{TURNS}/{id}/steps", json={"messages": ROUND}))["messages"][0] == user(asked)
    assert "a1a1" not in memory.thread("t").history()[0].text


def test_an_incognito_turn_recalls_and_stores_nothing(workers, memory):
    memory.remember("I hate rain", pinned=True)
    memory.thread("t").add([user("Hi"), assistant("Hello")])
    for said in ([user("Weather?")], [user("Weather?"), *ROUND]):
        turn = ok(workers[0].post(TURNS, json={"messages": said, "thread": "t", "incognito": True}))
        window = turn["messages"]
        assert window[0] == user("Hi") and window[-len(said) :] == said and "hate rain" in str(window)
        assert turn["id"] is None and window.count(user("Weather?")) == 1
    assert (memory.stats().messages, memory.threads(), memory.traces.list()) == (2, ["t"], [])


def test_half_an_emoji_does_not_cost_a_turn(workers):
    body = b'{"messages": [{"role": "user", "content": "Nice \\ud83d"}]}'
    turn = ok(workers[0].post(TURNS, content=body, headers={"Content-Type": "application/json"}))
    assert turn["messages"] == [user("Nice \ufffd")]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({"messages": []}, 400, "begins with a request"),
        ({"messages": "Hi", "max_tokens": 1}, 400, "max_tokens"),
        ({"messages": "Hi", "user": "bob"}, 422, "body.user"),
        ({"messages": [{"role": "wizard", "content": "Hi"}]}, 400, "wizard"),
    ],
)
def test_a_bad_turn_is_explained_and_stores_nothing(api, store, body, status, words):
    refused = api.post(TURNS, params={"user": "ada"}, json=body)
    assert refused.status_code == status and words in refused.json()["detail"] and store.users() == []
