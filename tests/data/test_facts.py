from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from retentive import AsyncMemory, InvalidInputError, Memory, NotFoundError, Thread, UserRequiredError
from retentive.api.aio import AsyncThread, AsyncTraces
from retentive.data.traces.traces import Traces
from retentive.types import CATEGORIES, KINDS
from support import WordEmbedder, texts, user


def test_a_record_comes_back_with_every_detail(stored, open_memory, location):
    record = stored.remember(
        "Prefers aisle seats",
        title="Seat",
        key="seat",
        category="preference",
        tier="archive",
        tags=["travel", "o'clock"],
        metadata={"rows": [1, 2.5, None]},
        at="2024-05-20T09:30:00+02:00",
        discovered="2024-05-01",
        expires="2999-01-01",
        pinned=True,
    )
    stored.close()

    reopened = open_memory(location)
    assert reopened.get(record.id) == reopened.get(key="seat") == record
    assert (record.at, record.discovered) == (datetime(2024, 5, 20, 7, 30, tzinfo=UTC), date(2024, 5, 1))
    assert record.metadata == {"rows": [1, 2.5, None]}


def test_a_key_is_replaced_and_keeps_its_versions(stored):
    first = stored.remember("Pump A runs at 40 rpm", key="a", tags="pumps")
    other = stored.remember("Pump B runs at 40 rpm", key="b")
    second = stored.remember("Pump A runs at 55 rpm", key="a")

    assert (second.id, second.version, second.tags) == (first.id, 2, ("pumps",))
    assert stored.versions(first.id) == [first, second]
    assert set(texts(stored.search("pump rpm"))) == {second.text, other.text}


def test_saying_the_same_again_changes_nothing(memory):
    first = memory.remember("Likes tea")
    assert memory.remember("Likes tea") == first
    assert memory.remember_many(["Likes jam", "Likes jam"])[0].id == memory.remember("Likes jam").id
    assert memory.remember("Likes tea", kind="persona").id != first.id
    assert len(memory.list()) == 3


def test_update_and_forget(stored):
    record = stored.remember("Lives in Lisbon", title="Home")
    updated = stored.update(record.id, text="Lives in Oslo", title=None)
    assert (updated.id, updated.text, updated.title) == (record.id, "Lives in Oslo", None)
    assert stored.remember("Lives in Oslo").id == record.id

    stored.forget(record.id)
    assert (stored.get(record.id), stored.list(), stored.search("Lives")) == (None, [], [])
    for attempt in (stored.forget, stored.versions, lambda id: stored.update(id, "x")):
        with pytest.raises(NotFoundError, match="not found"):
            attempt(record.id)


def test_an_update_cannot_take_anothers_key(memory):
    memory.remember("one", key="a")
    with pytest.raises(InvalidInputError, match="has the key"):
        memory.update(memory.remember("two").id, key="a")


def test_every_kind_and_category_is_listed_counted_and_searched(memory):
    for kind in KINDS:
        memory.remember(f"a note of kind {kind}", kind=kind)
    for category in CATEGORIES:
        memory.remember(f"about {category}", category=category, kind="skills")

    for kind in set(KINDS) - {"skills"}:
        assert texts(memory.list(kind)) == texts(memory.search("note", kind=kind)) == [f"a note of kind {kind}"]
    assert texts(memory.list(limit=2)) == ["about identity", "about note"]
    assert memory.stats().kinds == dict.fromkeys(KINDS, 1) | {"skills": 7}


def test_entities_carry_a_name_and_a_type(memory):
    memory.remember("Makes the pumps", kind="entity", name="Acme", entity_type="Company")
    assert memory.search("Acme")[0].title == "Acme (company)"
    assert memory.stats().entity_types == {"company": 1}


def test_scopes_decide_who_sees_a_record(memory):
    here = memory.bind(agent="support", project="shop", thread="t1")
    for scope in ("global", "project", "agent", "session"):
        here.remember(f"colour for {scope}", key="colour", scope=scope)

    assert here.get(key="colour").scope == "session"
    assert here.bind(thread="t2").get(key="colour").scope == "agent"
    assert memory.bind(project="shop").get(key="colour").scope == "project"
    assert texts(memory.search("colour")) == ["colour for global"]
    assert texts(here.search("colour", scope="agent")) == ["colour for agent"]
    assert len(here.search("colour")) == len(memory.search("colour", scope="all")) == 4
    with pytest.raises(InvalidInputError, match=r"bind\(agent="):
        memory.remember("x", scope="agent")


def test_a_working_memory_stays_in_its_thread_until_promoted(memory):
    record = memory.bind(thread="t1").remember("Draft total is 42", tier="working")
    assert abs(record.expires - record.at - timedelta(days=1)) < timedelta(minutes=1)
    assert memory.bind(thread="t2").search("draft total") == []

    assert memory.update(record.id, tier="durable").expires is None
    assert len(memory.bind(thread="t2").search("draft total")) == 1


def test_an_expired_record_is_gone(memory):
    record = memory.remember("Sanitizer code is 7", key="gate", expires=timedelta(seconds=-1), pinned=True)
    assert (memory.get(record.id), memory.get(key="gate"), memory.list(), memory.search("gate")) == (None, None, [], [])
    assert (memory.context("gate").text, memory.stats().memories) == ("", 0)
    assert memory.remember("Sanitizer code is 8", key="gate").version == 1


@pytest.mark.parametrize("other", ["bob", "Ada", "ad_", "ada%", "ada' OR '1'='1", "ada/../ada", "default"])
def test_nothing_crosses_between_users(memory, other):
    record = memory.remember("Passport 123", key="passport", pinned=True)
    memory.thread("t1").add(user("My passport is 123"))
    stranger = memory.bind(user=other)

    assert stranger.search("passport", scope="all") == stranger.list() == stranger.thread("t1").history() == []
    assert stranger.get(record.id) is stranger.get(key="passport") is None
    assert stranger.context("passport", thread="t1").text == ""
    with pytest.raises(NotFoundError):
        stranger.forget(record.id)


def test_everyone_reads_the_shared_space_and_no_user_changes_it(memory):
    policy = memory.shared.remember("Refunds take 5 days", key="refunds")
    bob = memory.bind(user="bob")

    assert bob.get(key="refunds") == policy
    assert [(hit.id, hit.shared) for hit in bob.search("refunds")] == [(policy.id, True)]
    with pytest.raises(InvalidInputError, match="shared"):
        bob.forget(policy.id)
    bob.remember("Refunds are instant for me", key="refunds")
    assert memory.get(key="refunds") == policy


def test_require_user_refuses_the_default_user(open_memory):
    memory = open_memory(user=None, require_user=True)
    for attempt in (memory.list, lambda: memory.remember("x"), lambda: memory.before_run("x")):
        with pytest.raises(UserRequiredError, match="bind"):
            attempt()
    memory.shared.remember("fine")
    assert texts(memory.bind(user="ada").search("fine")) == ["fine"]


@pytest.mark.parametrize(
    ("details", "complaint"),
    [
        ({"kind": "facts"}, "knowledge_base"),
        ({"colour": "red"}, "no colour"),
        ({"at": "03/04/2024"}, "2024-03-04 or 2024-04-03"),
        ({"at": "May 20"}, "not a date"),
        ({"metadata": {"x": float("nan")}}, "nan"),
        ({"metadata": {"x": object()}}, "object"),
        ({"metadata": [1]}, "metadata"),
        ({"key": " "}, "empty"),
    ],
)
def test_bad_details_are_refused_by_name(memory, details, complaint):
    with pytest.raises(InvalidInputError, match=complaint):
        memory.remember("x", **details)
    assert memory.list() == []


def test_a_datetime_in_metadata_becomes_iso_text_for_the_same_instant(memory):
    moment = datetime(2025, 10, 26, 2, 30, tzinfo=ZoneInfo("Europe/Paris"), fold=1)
    assert memory.remember("x", metadata={"when": moment}).metadata == {"when": "2025-10-26T02:30:00+01:00"}


def test_changing_a_result_does_not_change_the_store(memory):
    metadata = {"list": [1]}
    record = memory.remember("x", metadata=metadata)
    [message] = memory.thread("t").add(user("y", metadata=metadata))
    for changed in (metadata, record.metadata, message.metadata, memory.thread("t").history()[0].metadata):
        changed["list"].append(2)
    assert memory.get(record.id).metadata == memory.thread("t").history()[0].metadata == {"list": [1]}


def test_a_file_is_kept_by_reference_and_searchable(memory, tmp_path):
    path = tmp_path / "manual.md"
    path.write_text("# Manual\n\n" + "Nothing to see here. " * 200 + "\n\nBleed the radiator monthly.", "utf-16")
    record = memory.add_file(path)

    [hit] = memory.search("bleed radiator", kind="file")
    assert (record.source, hit.id, hit.title) == (str(path), record.id, "manual.md")
    assert "Bleed the radiator monthly." in hit.text and len(hit.text) < 900
    path.write_text("New edition")
    assert memory.add_file(path).id == record.id


async def test_async_memory_offers_the_whole_interface(folder):
    for blocking, twin in ((Memory, AsyncMemory), (Thread, AsyncThread), (Traces, AsyncTraces)):
        assert {name for name in vars(blocking) if name[0] != "_"} <= set(dir(twin))
    async with AsyncMemory(folder, user="ada", embedder=WordEmbedder()) as memory:
        await memory.remember("Likes tea")
        await memory.thread("t").sync([user("tea time")])
        assert len(await memory.search("tea")) == 2
        assert await memory.bind(user="bob").search("tea") == []


def test_new_text_does_not_inherit_the_dates_of_the_old(memory):
    memory.remember("10% off", key="promo", expires=timedelta(hours=1), discovered="2020-01-01", at="2020-01-01")
    record = memory.remember("Free shipping", key="promo")
    assert (record.expires, record.discovered) == (None, None) and record.at.year > 2020
