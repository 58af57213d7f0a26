import random
from datetime import date

import pytest
from google.adk.errors import StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.events import Event, EventActions
from google.adk.memory import InMemoryMemoryService, SqliteMemoryService
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.sessions import InMemorySessionService, Session
from google.adk.sessions.base_session_service import GetSessionConfig
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai import types

from retentive import InvalidInputError, NotFoundError, UserRequiredError
from retentive_integrations.google_adk import RetentiveMemoryService, RetentiveSessionService
from support import remains

ADA = {"app_name": "shop", "user_id": "ada"}
SECRET = "sk-proj-" + "a1B2c3D4e5" * 5
VALUES = [None, 0, 0.1 + 0.2, "", "né\n", SECRET, [1, {"a": None}], {"password": "hunter22"}, 2**70, True]
SAYABLE = [value for value in VALUES if value not in (SECRET, {"password": "hunter22"})]
KEYS = ["a", "b", "api_key", "app:a", "app:b", "user:a", "user:b", "temp:a"]


def said(text, author="user", **fields):
    content = types.UserContent(text) if author == "user" else types.ModelContent(text)
    return Event(author=author, content=types.Content(role=content.role, parts=content.parts), **fields)


def random_state(seeded):
    return {key: seeded.choice(VALUES) for key in seeded.sample(KEYS, seeded.randrange(4))}


def random_event(seeded, step):
    parts = [
        types.Part(text=f"Step {step} {seeded.choice(SAYABLE)}"),
        types.Part(text="Hmm", thought=True, thought_signature=seeded.randbytes(40)),
        types.Part.from_bytes(data=seeded.randbytes(90), mime_type="image/png"),
        types.Part(function_call={"id": f"c{step}", "name": "find", "args": {"what": seeded.choice(SAYABLE)}}),
        types.Part(function_response={"id": f"c{step - 1}", "name": "find", "response": {"got": [1, None]}}),
    ]
    author = seeded.choice(["user", "clerk"])
    content = types.Content(
        role="user" if author == "user" else "model", parts=seeded.sample(parts, seeded.randrange(3))
    )
    return Event(
        author=author,
        invocation_id=f"i{step // 3}",
        content=seeded.choice([content, content, None]),
        partial=seeded.random() < 0.1,
        branch=seeded.choice([None, None, "all.one"]),
        long_running_tool_ids=seeded.choice([None, {"x", "y"}]),
        actions=EventActions(state_delta=random_state(seeded), artifact_delta={"a.txt": step}),
    )


def seen(session):
    return session and (session.app_name, session.user_id, session.id, session.state, session.events)


@pytest.mark.parametrize("seed", range(2))
async def test_random_operations_give_what_adks_own_session_services_give(memory, tmp_path, seed):
    services = [RetentiveSessionService(memory), InMemorySessionService(), SqliteSessionService(str(tmp_path / "db"))]
    seeded, times = random.Random(seed), [0.0]

    async def act(service, action, who, id, state, event, config):
        match action:
            case "create":
                try:
                    return seen(await service.create_session(**who, session_id=id, state=state))
                except AlreadyExistsError:
                    return "exists"
            case "append":
                if session := await service.get_session(**who, session_id=id):
                    return await service.append_event(session, event.model_copy(deep=True)), seen(session)
            case "delete":
                await service.delete_session(**who, session_id=id)
            case "list":
                listed = [await service.list_sessions(**who), await service.list_sessions(app_name=who["app_name"])]
                return [list(map(seen, each.sessions)) for each in listed], await service.get_user_state(**who)
        return seen(await service.get_session(**who, session_id=id, config=config))

    for step in range(150):
        [action] = seeded.choices(["create", "append", "get", "list", "delete"], [8, 20, 8, 4, 1])
        who = {"app_name": seeded.choice(["a", "a/b"]), "user_id": seeded.choice(["ada", "bob"])}
        id, state, event = seeded.choice(["c", "b/c"]), random_state(seeded), random_event(seeded, step)
        times.append(event.timestamp)
        config = GetSessionConfig(
            num_recent_events=seeded.choice([None, None, 0, 2]), after_timestamp=seeded.choice([None, *times[::20]])
        )
        ours, *theirs = [await act(service, action, who, id, state, event, config) for service in services]
        assert theirs == [ours, ours], (step, action)


@pytest.mark.parametrize("seed", range(2))
async def test_a_search_finds_what_adks_own_memory_services_find_and_keeps_their_walls(memory, tmp_path, seed):
    services = [RetentiveMemoryService(memory), InMemoryMemoryService(), SqliteMemoryService(tmp_path / "db")]
    seeded, sessions = random.Random(seed), {}
    words = ["kite", "otter", "violin", "glacier", "saffron", "tractor", "lantern", "pelican"]
    for step in range(30):
        app, user, id = key = seeded.choice("ab"), seeded.choice(["ada", "bob"]), seeded.choice("12")
        session = sessions.setdefault(key, Session(app_name=app, user_id=user, id=id))
        session.events.append(said(f"{seeded.choice(words)} {app}{user} n{step}", seeded.choice(["user", "clerk"])))
        word, found = seeded.choice(words), []
        for service in services:
            await service.add_session_to_memory(session)
            entries = (await service.search_memory(app_name=app, user_id=user, query=word)).memories
            found.append({(entry.author, entry.content.parts[0].text) for entry in entries})
        assert found[1] == found[2] == {each for each in found[0] if word in each[1]}
        assert all(f" {app}{user} " in text for _, text in found[0])
    assert sum(memory.bind(user=user).stats().messages for user in ("ada", "bob")) == 30
    await services[2].close()


async def test_a_stale_or_deleted_session_is_refused_and_nothing_is_written(memory):
    service = RetentiveSessionService(memory)
    session = await service.create_session(**ADA, state={"day": date(2026, 1, 2)})
    stale = await service.get_session(**ADA, session_id=session.id)
    await service.append_event(session, said("First"))
    with pytest.raises(StaleSessionError):
        await service.append_events(stale, [said("Second", state={"app:a": 1, "user:a": 1})])
    again = await service.get_session(**ADA, session_id=session.id)
    assert again.state == {"day": "2026-01-02"} and len(again.events) == memory.stats().messages == 1
    await service.delete_session(**ADA, session_id=session.id)
    with pytest.raises(SessionNotFoundError):
        await service.append_event(session, said("Third"))
    assert memory.threads() == []
    with pytest.raises(UserRequiredError):
        await service.create_session(app_name="shop", user_id=" ")


async def test_deleting_a_session_and_erasing_a_user_take_it_off_the_disk(memory, folder):
    def on_disk(word):
        return remains(folder, word)

    service = RetentiveSessionService(memory)
    for id in ("walrus", "narwhal"):
        session = await service.create_session(**ADA, session_id=id, state={"pet": id, "user:pet": "axolotl"})
        await service.append_events(session, [said(f"My {id}"), said(f"Your {id}", "clerk", branch="all.one")])
    assert on_disk("walrus")
    await service.delete_session(**ADA, session_id="walrus")
    assert not on_disk("walrus") and on_disk("narwhal") and await service.get_user_state(**ADA) == {"pet": "axolotl"}
    memory.erase()
    assert not on_disk("narwhal") and not on_disk("axolotl") and (await service.list_sessions(**ADA)).sessions == []


async def test_a_tenants_sessions_and_app_state_stay_in_the_tenant(memory):
    acme, globex, outside = (RetentiveSessionService(memory.bind(tenant=name)) for name in ("acme", "globex", None))
    await outside.create_session(app_name="shop", user_id="eve", state={"app:outside": 1})
    await acme.append_event(await acme.create_session(**ADA, session_id="s"), said("kite", state={"app:plan": "pro"}))
    assert (await acme.create_session(app_name="shop", user_id="bob")).state == {"app:plan": "pro"}
    assert (await globex.list_sessions(app_name="shop")).sessions == []
    assert (await globex.create_session(**ADA, session_id="s")).state == {}
    for tenant, count in (("acme", 1), ("globex", 0), (None, 0)):
        found = await RetentiveMemoryService(memory.bind(tenant=tenant)).search_memory(**ADA, query="kite")
        assert len(found.memories) == count
    memory.bind(tenant="acme").erase(all_users=True)
    assert (await acme.create_session(**ADA, session_id="s")).state == {}


async def test_events_lose_their_secrets_and_what_is_forgotten_or_corrected(memory):
    service = RetentiveSessionService(memory)
    session = await service.create_session(**ADA, session_id="s")
    call = types.Part(function_call={"id": "c", "name": "log_in", "args": {"password": "hunter22", "key": SECRET}})
    told = said("I have gout. My gate code is 2210.")
    answer = Event(author="clerk", content=types.ModelContent([call]), actions=EventActions(state_delta={"a": "kept"}))
    await service.append_events(session, [told, answer])
    memory.forget(next(hit for hit in memory.statements() if "gout" in hit.text))
    memory.update(told.id, "My gate code is 4471.")

    stored = await service.get_session(**ADA, session_id="s")
    assert stored.events[0].content.parts[0].text == "My gate code is 4471." and stored.state == {"a": "kept"}
    assert stored.events[1].content.parts[0].function_call.args == {"password": "[REDACTED]", "key": "[REDACTED]"}


async def test_a_session_comes_back_from_an_export(memory, open_memory, tmp_path):
    service = RetentiveSessionService(memory)
    session = await service.create_session(**ADA, session_id="s", state={"token": SECRET, "user:a": 1})
    await service.append_events(session, [said(f"Use {SECRET}"), said("Done", "clerk")])
    assert SECRET not in memory.thread("shop/s").history()[0].text
    (copy := open_memory(tmp_path / "copy")).import_files(memory.export(tmp_path / "out.jsonl").path)
    session.events[0].content.parts[0].text = "Use [REDACTED]"
    assert seen(await RetentiveSessionService(copy).get_session(**ADA, session_id="s")) == seen(session)
    assert [finding for finding in copy.doctor() if not finding.ok] == []


async def test_memories_are_added_replaced_and_deleted_and_other_frameworks_are_heard(memory):
    async def texts(query, **who):
        return {each.content.parts[0].text: each for each in (await service.search_memory(**who, query=query)).memories}

    service = RetentiveMemoryService(memory)
    memory.thread("elsewhere").add({"role": "user", "content": "A blue kite"})
    await service.add_events_to_memory(**ADA, events=[said("A green kite")], custom_metadata={"from": "mail"})
    for text in ("A pink kite", "A red kite"):
        await service.add_memory(**ADA, memories=[MemoryEntry(id="m", content=types.UserContent(text))])
    found = await texts("kite", **ADA)
    assert found.keys() == {"A blue kite", "A green kite", "A red kite"}
    assert found["A green kite"].custom_metadata == {"from": "mail"}
    assert (await texts("kite", app_name="bank", user_id="ada")).keys() == {"A blue kite"}
    for entry in found.values():
        await service.delete_memory(**ADA, memory_id=entry.id)
    assert await texts("kite", **ADA) == {}
    with pytest.raises(InvalidInputError, match="needs some text"):
        await service.add_memory(**ADA, memories=[MemoryEntry(content=types.Content())])


async def add(service, text, id=None, app="a"):
    entry = MemoryEntry(id=id, content=types.UserContent(text))
    await service.add_memory(app_name=app, user_id="ada", memories=[entry])


async def found(service, app="a"):
    entries = (await service.search_memory(app_name=app, user_id="ada", query="tea")).memories
    return {entry.id: entry.content.parts[0].text for entry in entries}


async def test_two_apps_each_keep_a_memory_with_the_same_text(memory):
    service = RetentiveMemoryService(memory)
    for app in "abab":
        await add(service, "Likes tea", app=app)
    [in_a], [in_b] = await found(service), await found(service, "b")
    await service.delete_memory(app_name="a", user_id="ada", memory_id=in_a)
    await add(service, "Likes tea", app="b")
    assert (await found(service), await found(service, "b")) == ({}, {in_b: "Likes tea"})


@pytest.mark.parametrize("given", ["m1", "a/b%2F", None])
async def test_a_memory_has_one_id_in_and_out_and_only_its_app_can_use_it(memory, given):
    service = RetentiveMemoryService(memory)
    await add(service, "Likes tea", given)
    [id] = await found(service)
    assert id == (given or id)
    await add(service, "Likes green tea", id)
    [record] = memory.list()
    assert await found(service) == {id: "Likes green tea"}
    for name in (id, record.id):
        with pytest.raises(NotFoundError):
            await service.delete_memory(app_name="other", user_id="ada", memory_id=name)
    await add(service, "Hates tea", id, "other")
    assert await found(service) == {id: "Likes green tea"}
    await service.delete_memory(app_name="a", user_id="ada", memory_id=id)
    assert (await found(service), await found(service, "other")) == ({}, {id: "Hates tea"})


async def test_a_message_goes_by_its_events_id_and_is_not_rewritten_by_a_memory(memory):
    service, event = RetentiveMemoryService(memory), said("I like tea")
    await service.add_events_to_memory(app_name="a", user_id="ada", events=[event], session_id="s")
    assert await found(service) == {event.id: "I like tea"}
    with pytest.raises(NotFoundError):
        await service.delete_memory(app_name="other", user_id="ada", memory_id=event.id)
    await add(service, "Likes tea", event.id)
    assert await found(service) == {event.id: "Likes tea"} and memory.thread("a/s").history()[0].text == "I like tea"
    await service.delete_memory(app_name="a", user_id="ada", memory_id=event.id)
    assert await found(service) == {} and memory.search("tea") == []


async def test_memories_as_the_last_release_stored_them_are_found_replaced_and_deleted(memory):
    service, labels = RetentiveMemoryService(memory), {"adk_app": "a", "adk_author": None}
    keyed, plain = (
        memory.remember("Black tea", key="a/m1", metadata=labels),
        memory.remember("Iced tea", metadata=labels),
    )
    await add(service, "Iced tea")
    assert await found(service) == {"m1": "Black tea", plain.id: "Iced tea"}
    await add(service, "White tea", "m1")
    await add(service, "Mint tea", keyed.id)  # the id that its searches gave
    assert await found(service) == {"m1": "Mint tea", plain.id: "Iced tea"}
    for record in (keyed, plain):
        await service.delete_memory(app_name="a", user_id="ada", memory_id=record.id)
    assert memory.list() == []


async def test_a_copy_is_stale_even_after_an_event_that_was_made_before_the_last_update(memory):
    service, early = RetentiveSessionService(memory), said("Made first")
    one = await service.create_session(**ADA, session_id="s")
    await service.append_event(one, said("Stored first"))
    other = await service.get_session(**ADA, session_id="s")
    await service.append_event(one, early)
    with pytest.raises(StaleSessionError):
        await service.append_event(other, said("Stale"))
    await service.append_event(one, said("Current"))
    assert len((await service.get_session(**ADA, session_id="s")).events) == 3


async def test_a_secret_in_an_events_text_file_is_masked(memory):
    service, file = RetentiveSessionService(memory), types.Part.from_bytes(data=SECRET.encode(), mime_type="text/plain")
    await service.append_event(await service.create_session(**ADA, session_id="s"), said([file]))
    [event] = (await service.get_session(**ADA, session_id="s")).events
    assert event.content.parts[0].inline_data.data == b"[REDACTED]"
