import json

import pytest

from retentive import InvalidInputError, Memory, NotFoundError

SAID = [
    {"role": "user", "content": "My dentist is Dr Okafor.", "tags": ["health"], "metadata": {"channel": "sms"}},
    {"role": "assistant", "content": "Noted: Okafor is your dentist.", "metadata": {"channel": "web", "n": {"a": 1}}},
    {"role": "user", "content": "I drive a green Skoda."},
]


@pytest.fixture
def said(memory):
    return memory.thread("t").add(SAID)


def call(memory, name, **arguments):
    [tool] = memory.tools([name], include_base_tools=False)
    return tool.function(tool.context, **arguments)


@pytest.mark.parametrize(
    ("filters", "wanted"),
    [
        ({"role": "assistant"}, [1]),
        ({"tags": "health"}, [0]),
        ({"metadata": {"channel": "sms"}}, [0]),
        ({"metadata": {"n": {"a": 1}}}, [1]),
        ({"metadata": {"n": {"a": True}}}, []),
    ],
)
def test_search_and_list_agree_on_filters(memory, said, filters, wanted):
    ids = [said[at].id for at in wanted]
    assert [hit.id for hit in memory.search("dentist", **filters)] == ids
    assert [record.id for record in memory.list("conversational", **filters)] == ids


def test_a_rare_value_is_found_behind_many_better_hits(memory):
    memory.remember_many(f"Invoice {number} is overdue." for number in range(120))
    rare = memory.remember("The kettle is broken.", metadata={"rooms": ["kitchen", "hall"]})
    assert [hit.id for hit in memory.search("overdue invoice", 3, metadata={"rooms": "hall"})] == [rare.id]
    with pytest.raises(InvalidInputError, match="no filter 'colour'"):
        memory.search("kettle", colour="red")


def test_pages_cover_everything_once(memory, said):
    memory.remember_many(f"Note {number}" for number in range(8))
    kinds = ["conversational", "knowledge_base"]
    pages = [record.id for offset in range(0, 12, 4) for record in memory.list(kinds, 4, offset=offset)]
    assert pages == [record.id for record in memory.list(kinds)]
    assert len(set(pages)) == 11
    assert call(memory, "memory_list", role="user", limit=1)["next_offset"] == 1


def test_a_corrected_message_is_what_is_recalled(memory, said):
    memory.update(said[0].id, "My dentist is Dr Varga.")
    memory.update(said[2].id, tags=["car"])
    assert [each.text for each in memory.thread("t").history()] == [
        "My dentist is Dr Varga.",
        *(each["content"] for each in SAID[1:]),
    ]
    assert [record.text for record in memory.list(role="user", tags="health")] == ["My dentist is Dr Varga."]
    assert [record.id for record in memory.list(role="user", tags="car")] == [said[2].id]
    block = memory.context("Who is my dentist?").text
    assert "Dr Varga" in block
    assert "Dr Okafor" not in block


def test_all_on_a_subject_is_shown_and_then_forgotten(memory, said, tmp_path):
    fact = memory.remember("Okafor's surgery is on Mill Lane.")
    memory.update(fact.id, "The surgery is on Mill Lane.")
    memory.update(said[0].id, "My dentist has retired.")
    found = memory.matching("okafor")
    with pytest.raises(NotFoundError):
        memory.forget([*found, "unknown"])
    assert memory.matching("okafor") == found
    memory.forget(found)
    memory.export(path := tmp_path / "all.jsonl")
    assert "Okafor" not in path.read_text()
    assert "Skoda" in path.read_text()


def test_the_tool_forgets_only_what_it_showed(memory, said):
    shown = call(memory, "memory_forget_matching", query="Okafor")
    assert shown["count"] == len(memory.matching("Okafor")) == 2
    later = memory.remember("Okafor moved to Leeds.")
    with pytest.raises(InvalidInputError, match="code"):
        call(memory, "memory_forget_matching", query="Okafor", confirm="yes")
    call(memory, "memory_forget_matching", query="Okafor", confirm=shown["confirm"])
    assert [hit.id for hit in memory.matching("Okafor")] == [later.id]


def test_a_past_run_tells_what_it_was_given_and_why(memory, said):
    run = memory.before_run("Who is my dentist?", thread="later")
    memory.after_run(run, "Dr Okafor.")
    [recall] = memory.thread("later").recalled()
    assert (recall.request.text, recall.context.text) == ("Who is my dentist?", run.context.text)
    assert {(hit.ref, hit.reason, hit.thread) for hit in recall.context.items} == {
        (hit.ref, hit.reason, "t") for hit in run.context.items
    }
    assert said[0].id in call(memory, "memory_recalled", thread_id="later")["context"]
    memory.forget(said[0].id)
    assert memory.thread("later").recalled() == []


def test_a_title_goes_with_the_message_that_it_sums_up(memory, tmp_path):
    (path := tmp_path / "a.json").write_text(json.dumps({"thread": "t", "title": "Dentists", "messages": SAID}))
    memory.import_files(path)
    memory.forget(memory.matching("Skoda"))
    assert memory.thread("t").title == "Dentists"
    memory.forget(memory.matching("Okafor"))
    assert memory.thread("t").title is None


def test_tools_show_details_and_days_of_the_handles_zone(tmp_path):
    with Memory(tmp_path, timezone="America/Los_Angeles") as memory:
        memory.thread("t").add({"role": "user", "content": "The boiler leaks.", "at": "2024-06-11T19:30-07:00"})
        fact = memory.remember("Call the plumber.", title="Boiler", tags=["home"], at="2024-06-12")
        [hit] = call(memory, "memory_search", query="boiler", since="2024-06-11", until="2024-06-11")["results"]
        assert hit["date"] == "2024-06-11"
        assert "2024-06-11 19:30 user:" in call(memory, "conversation_history", thread_id="t")["text"]
        about = json.dumps(call(memory, "memory_read", memory_id=fact.id)["about"])
        assert all(detail in about for detail in ("Boiler", "home", "2024-06-12 00:00", "global"))
