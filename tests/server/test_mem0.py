import pytest

from serving import client_of, key_for, ok
from support import assistant, user


@pytest.fixture
def mem0(open_memory):
    return client_of(open_memory(user=None, embedder=None))


def add(client, text, **more):
    return ok(client.post("/v3/memories/add/", json={"messages": [user(text), assistant("Noted.")], **more}))["results"]


def found(client, query, **filters):
    results = ok(client.post("/v3/memories/search/", json={"query": query, "filters": filters}))["results"]
    return [each["memory"] for each in results]


def listed(client, filters):
    return sorted(each["memory"] for each in ok(client.post("/v3/memories/", json={"filters": filters}))["results"])


def test_a_message_with_no_statement_is_still_found(mem0):
    add(mem0, "Check whether invoice 4471 was paid", user_id="ada")
    [hit] = ok(mem0.post("/v3/memories/search/", json={"query": "invoice 4471", "user_id": "ada"}))["results"]
    assert ok(mem0.get(f"/v1/memories/{hit['id']}/"))["memory"] == "Check whether invoice 4471 was paid"


def test_a_search_leads_with_the_sentence_that_bears_on_it(mem0):
    add(mem0, "I am vegetarian. I live in Lisbon.", user_id="ada")
    firsts = [found(mem0, query, user_id="ada")[0] for query in ("Lisbon", "Which city is home?", "vegetarian")]
    assert firsts == ["I live in Lisbon.", "I live in Lisbon.", "I am vegetarian."]


def test_what_was_taken_back_is_not_returned(mem0):
    add(mem0, "I live in Berlin.", user_id="ada", timestamp=1_700_000_000)
    add(mem0, "I no longer live in Berlin, I have moved to Paris.", user_id="ada")
    for memories in (found(mem0, "Do I live in Berlin?", user_id="ada"), listed(mem0, {"user_id": "ada"})):
        assert memories == ["I no longer live in Berlin, I have moved to Paris."]


def test_an_update_that_extends_a_statement_keeps_its_id_its_owners_and_the_rest_of_the_message(mem0):
    tea, _ = add(mem0, "I love green tea. I live in Oslo.", user_id="a/b é", agent_id="chef")
    ok(mem0.put(f"/v1/memories/{tea['id']}/", json={"text": "I love green tea. And cake.", "metadata": {"n": 1}}))

    now = ok(mem0.get(f"/v1/memories/{tea['id']}/"))

    assert (now["id"], now["agent_id"], now["metadata"]) == (tea["id"], "chef", {"n": 1})
    assert listed(mem0, {"user_id": "a/b é"}) == ["I live in Oslo.", "I love green tea. And cake."]


def test_a_refused_update_changes_nothing(mem0):
    [tea] = add(mem0, "I love green tea.", user_id="ada")
    assert mem0.put(f"/v1/memories/{tea['id']}/", json={"expiration_date": "garbage"}).status_code == 400
    assert listed(mem0, {"user_id": "ada"}) == [tea["memory"]]
    assert ok(mem0.get("/api/v1/memories?user=ada"))["items"] == []


def test_two_agents_each_keep_the_same_fact(mem0):
    for agent in "aba":
        ok(
            mem0.post(
                "/v3/memories/add/", json={"messages": "By post", "user_id": "ada", "agent_id": agent, "infer": False}
            )
        )
    assert [listed(mem0, {"user_id": "ada", "agent_id": agent}) for agent in "ab"] == [["By post"]] * 2


def test_filters_select_and_an_unknown_one_is_refused(mem0):
    for text, ids in (("A", {"user_id": "ada", "agent_id": "x"}), ("B", {"user_id": "ada"}), ("C", {"user_id": "bob"})):
        body = {"messages": text, "infer": False, "metadata": {"n": ord(text)}, "timestamp": ord(text) * 10**7}
        ok(mem0.post("/v3/memories/add/", json=body | ids))

    assert listed(mem0, {"AND": [{"user_id": "ada"}, {"agent_id": "*"}]}) == ["A"]
    assert listed(mem0, {"user_id": "ada", "NOT": [{"agent_id": "x"}]}) == ["B"]
    assert listed(mem0, {"OR": [{"user_id": "bob"}, {"agent_id": "x"}, {"user_id": "ada"}]}) == ["A", "B", "C"]
    assert listed(mem0, {"user_id": {"in": ["ada", "bob"]}, "metadata": {"n": {"gt": 65}}}) == ["B", "C"]
    assert listed(mem0, {"user_id": "*", "created_at": {"gte": "1991-01-01"}}) == ["C"]
    for wrong in ({"colour": "red"}, {"user_id": {"like": "a"}}, {"created_at": {"gt": "soon"}}, {"AND": [1]}):
        assert mem0.post("/v3/memories/", json={"filters": wrong}).status_code == 400


def test_deleting_all_takes_only_what_was_named(mem0):
    add(mem0, "I live in Oslo.", user_id="ada", run_id="one")
    add(mem0, "I am vegetarian.", user_id="ada", run_id="two")
    for query in (
        "",
        "user_id=",
        "user_id=ada&metadata=x",
        "filters={'AND': []}",
        "user_id=ada&filters=[object Object]",
    ):
        assert mem0.delete(f"/v1/memories/?{query}").status_code == 400

    ok(mem0.delete("/v1/memories/?run_id=one"))

    assert listed(mem0, {"user_id": "ada"}) == ["I am vegetarian."]


def test_a_users_key_needs_no_user_id_and_a_wildcard_means_that_user(mem0):
    add(mem0, "I live in Oslo.", user_id="bob")
    mem0.headers.update(key_for(mem0, user="ada"))
    assert add(mem0, "I am vegetarian.")[0]["user_id"] == "ada"
    assert listed(mem0, {"user_id": "*"}) == ["I am vegetarian."]
