"""The viewer, in a real browser against a real server."""

import json
import os
import re
import shutil
from pathlib import Path
from urllib.parse import urlencode
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from serving import OPERATOR, ok, served
from viewer_picture import chromium

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")]

PATIENCE_MS = 30_000
HOSTILE = '<img src="//elsewhere.invalid/a" onerror="alert(1)"><script>alert(2)</script>\u202e'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The operator's client. The "browser" that `--open` starts writes its link to the pipe `opened`."""
    folder = tmp_path_factory.mktemp("viewer")
    os.mkfifo(opened := folder / "opened")
    opener = folder / "browser"
    opener.write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    opener.chmod(0o700)
    with served(folder / "store", "--open", env={"BROWSER": str(opener)}) as client:
        client.link_with_ticket = opened.read_text().strip()
        yield client


@pytest.fixture(scope="module")
def tab(server):
    """One page for all the tests, which keeps in `faults` its errors and its requests to any other host."""

    def check(request):
        if not request.url.removeprefix("blob:").startswith(f"{server.url}/"):
            page.faults.append(request.url)

    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as browser:
        page = browser.new_page(locale="en-GB")
        page.faults = []
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: message.type == "error" and page.faults.append(message.text))
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.on("request", check)
        yield page


class Viewer:
    """The tab, and a user in the store for this test alone."""

    def __init__(self, page, server):
        self.page, self.server, self.user = page, server, f"ada-{uuid4().hex[:6]}"
        self.dialog, self.rows = page.get_by_role("dialog"), page.locator("main .row")
        self.notice, self.heading = page.locator("#notice"), page.locator("h1")
        self.expected_statuses = []

    def api(self, method, route, body=None, **names):
        params = {name: value for name, value in ({"user": self.user} | names).items() if value}
        return ok(self.server.request(method, f"/api/v1/{route}", json=body, params=params))

    def say(self, *texts, thread="monday", **names):
        """Stores a conversation in which the user and the assistant take turns."""
        messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
        self.api("POST", f"threads/{thread}/messages", {"messages": messages}, **names)

    def stored(self, thread="monday"):
        entries = self.api("GET", f"threads/{thread}/messages")["items"]
        return [entry["message"]["text"] for entry in entries if not entry["forgotten"]]

    def open(self, screen, key=OPERATOR, **values):
        self.page.goto(f"{self.server.url}/#/{screen}?{urlencode({'user': self.user} | values)}")
        self.sign_in(key)
        self.settle()

    def sign_in(self, key):
        self.page.get_by_label("Key").fill(key)
        self.page.keyboard.press("Enter")

    def settle(self):
        expect(self.page.get_by_role("navigation", name="Screens")).to_be_visible()
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)

    def follow(self, link):
        self.page.get_by_role("link", name=link, exact=True).click()

    def press(self, button, within=None):
        (within or self.page).get_by_role("button", name=button, exact=True).click()

    def confirm(self, button, said):
        self.press(button, self.dialog)
        expect(self.notice).to_contain_text(said)
        self.settle()

    def row(self, text):
        return self.rows.filter(has=self.page.locator(":scope > .stored, .selectable", has_text=text))

    def sees(self, text):
        expect(self.page.locator("main")).to_contain_text(text)


@pytest.fixture
def viewer(tab, server):
    tab.set_viewport_size({"width": 1200, "height": 700})
    yield (viewer := Viewer(tab, server))
    tab.evaluate("dispatchEvent(new Event('sign-out'))")
    tab.unroute_all()
    faults, tab.faults = tab.faults, []
    assert [fault for fault in faults if not any(f"status of {n}" in fault for n in viewer.expected_statuses)] == []


def test_a_ticket_signs_in_once_and_leaves_the_url(viewer):
    page, viewer.expected_statuses = viewer.page, [401]
    page.goto(viewer.server.link_with_ticket)
    expect(viewer.heading).to_have_text("Users")
    assert "ticket" not in page.url
    viewer.press("Sign out")
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0

    page.goto(viewer.server.link_with_ticket)
    viewer.sees("has been used")
    viewer.sign_in("a guess")
    viewer.sees("not valid here")


def test_an_empty_store_says_how_to_begin_and_then_imports_exports_and_erases(viewer):
    page = viewer.page
    for tenant in viewer.api("GET", "tenants", user=None)["items"]:
        viewer.api("POST", "erase", user=None, tenant=tenant, all_users=True)
    for user in viewer.api("GET", "users", user=None)["items"]:
        viewer.api("POST", "erase", user=user)
    viewer.open("users", user="")
    viewer.sees("Nothing is stored yet")

    viewer.follow("Import a file")
    chat = json.dumps([{"role": "user", "content": "I am allergic to peanuts."}]).encode()
    page.get_by_label("File", exact=True).set_input_files(
        {"name": "chat.json", "mimeType": "text/json", "buffer": chat}
    )
    page.get_by_label("For the user").fill(viewer.user)
    viewer.press("Import")
    viewer.sees("Imported 1 message")
    viewer.follow(f"See {viewer.user}")
    expect(viewer.row("peanuts")).to_be_visible()

    viewer.follow("Data")
    with page.expect_download() as download:
        viewer.press("Export")
    assert "peanuts" in Path(download.value.path()).read_text()

    viewer.press("Erase everything")
    viewer.dialog.get_by_label("to confirm").fill("someone else")
    viewer.press("Erase", viewer.dialog)
    expect(viewer.dialog).to_contain_text("Nothing was erased")
    viewer.dialog.get_by_label("to confirm").fill(viewer.user)
    viewer.confirm("Erase", "Erased 1 conversation")
    viewer.sees("Nothing is stored yet")


def test_what_is_known_is_traced_pinned_corrected_disowned_and_forgotten(viewer):
    page = viewer.page
    viewer.say("I live in Leeds. I am allergic to peanuts.", "So you are allergic to peanuts.")
    viewer.say("I no longer live in Leeds.", thread="friday")
    viewer.open("known")
    expect(viewer.row("I live in Leeds.")).to_contain_text(re.compile("taken back by.*I no longer"))

    viewer.row("peanuts").get_by_role("link", name="in monday").click()
    expect(page.locator(".source")).to_contain_text("I live in Leeds. I am allergic")
    page.reload()
    expect(page.locator(".source")).to_be_focused()
    page.go_back()

    viewer.press("Pin", viewer.row("peanuts"))
    expect(viewer.row("peanuts")).to_contain_text("Pinned")
    viewer.press("Disown", viewer.row("no longer"))
    expect(viewer.row("no longer")).to_have_count(0)
    viewer.press("Undo")
    viewer.press("Correct", viewer.row("no longer"))
    viewer.dialog.get_by_label("Text").fill("I live in York.")
    viewer.confirm("Save", "Corrected")
    assert viewer.stored("friday") == ["I live in York."]

    viewer.press("Forget", viewer.row("peanuts"))
    viewer.dialog.get_by_text("See those replies").click()
    expect(viewer.dialog).to_contain_text("So you are allergic")
    viewer.dialog.get_by_label("Also forget").check()
    viewer.confirm("Forget", "Forgotten")
    assert viewer.stored() == ["I live in Leeds."]
    expect(page.locator("main")).not_to_contain_text("peanuts")


def test_the_keyboard_is_enough_and_cancelling_changes_nothing(viewer):
    page, keyboard, focused = viewer.page, viewer.page.keyboard, viewer.page.locator(":focus")

    def tab_to(text):
        for _ in range(60):
            keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == text:
                return
        raise AssertionError(f"Tab never reaches {text}")

    viewer.say("I am vegetarian. I am allergic to peanuts.")
    page.goto(f"{viewer.server.url}/#/users")
    expect(page.get_by_label("Key")).to_be_focused()
    keyboard.type(f"{OPERATOR}\n")
    viewer.settle()
    tab_to(viewer.user)
    keyboard.press("Enter")
    expect(focused).to_have_text("What is known")
    viewer.settle()
    tab_to("Pin")
    keyboard.press("Enter")
    expect(focused).to_have_text("Unpin")

    tab_to("Forget")
    for cancel in ("Enter", "Escape"):
        keyboard.press("Enter")
        expect(focused).to_have_text("Cancel")
        keyboard.press(cancel)
        expect(page.locator("dialog")).to_have_count(0)
        expect(focused).to_have_text("Forget")
    assert viewer.stored() == ["I am vegetarian. I am allergic to peanuts."]

    keyboard.press("Enter")
    expect(focused).to_have_text("Cancel")
    tab_to("Forget")
    keyboard.press("Enter")
    expect(viewer.rows).to_have_count(1)
    expect(viewer.row("vegetarian")).to_be_focused()


def test_a_fact_is_added_and_keeps_its_versions(viewer):
    viewer.open("facts")
    viewer.press("Add a fact")
    viewer.dialog.get_by_label("Text").fill("The gate code is 2210.")
    viewer.confirm("Save", "Saved")
    viewer.press("Correct")
    viewer.dialog.get_by_label("Text").fill("The gate code is 4471.")
    viewer.press("Save")
    viewer.page.get_by_text("2 versions").click()
    expect(viewer.row("4471")).to_contain_text("2210")


def test_search_filters_and_forgets_a_selection_or_a_subject(viewer):
    page = viewer.page
    viewer.say("My kayak is red.", "A red kayak is easy to see.", "The kayak leaks.", "Try tape.", "Tea, please.")
    viewer.open("search", q="kayak")
    page.get_by_text("Filters").click()
    page.get_by_label("Said by").select_option("assistant")
    viewer.press("Search")
    expect(viewer.row("My kayak")).to_have_count(0)
    viewer.row("easy to see").get_by_role("checkbox").check()
    viewer.press("Forget 1 selected")
    viewer.confirm("Forget", "Forgot 1 item")

    page.go_back()
    expect(viewer.row("My kayak")).to_be_visible()
    viewer.press("Forget the subject")
    viewer.confirm("Forget", "Forgot 2 items")
    assert viewer.stored() == ["Try tape.", "Tea, please."]


def test_a_conversation_shows_recalls_folds_and_tool_calls_and_teaches_a_lesson(viewer):
    page = viewer.page
    viewer.say("I am allergic to peanuts.")
    turn = viewer.api("POST", "turns", {"thread": "a/b?", "messages": "Order me a snack"})["id"]
    for id, shop, result in (("1", "corner", "Error: the shop is closed"), ("2", "market", "Ordered")):
        call = {"id": id, "type": "function", "function": {"name": "order", "arguments": json.dumps({"shop": shop})}}
        step = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": id, "content": result}]
        viewer.api("POST", f"turns/{turn}/steps", {"messages": step})
    viewer.api("POST", f"turns/{turn}/finish", {"messages": [{"role": "assistant", "content": "It is on its way."}]})
    viewer.say(*(f"Line {number}" for number in range(50)), thread="a/b%3F")
    summary = viewer.api("POST", "threads/a/b%3F/compact", {"keep_last": 2})

    viewer.open("lessons")
    expect(viewer.rows).to_contain_text(re.compile("the shop is closed.*Got past 1 time", re.S))
    viewer.follow("Runs")
    viewer.rows.locator("summary", has_text="tool call").click()
    viewer.rows.locator("ol.steps summary").first.click()
    expect(viewer.rows.locator("ol.steps details").first).to_contain_text("the shop is closed")
    viewer.press("It worked")
    expect(viewer.rows).to_contain_text("Success")

    viewer.follow("Conversations")
    viewer.follow("Order me a snack")
    for label, shown in (("Given", "allergic to peanuts"), ("Folded", summary["text"][:40]), ("corner", '"shop"')):
        details = page.locator("details", has=page.locator("summary", has_text=label)).first
        details.locator("summary").first.click()
        expect(details).to_contain_text(shown)
    page.get_by_role("link", name="Later").first.click()
    viewer.sees("51 to 56")

    viewer.press("Erase")
    viewer.confirm("Erase", "Erased 1 conversation")
    expect(viewer.rows).to_have_count(1)


def test_a_request_shows_the_scores_of_what_is_and_is_not_recalled(viewer):
    viewer.say("I am allergic to peanuts.", "Noted.", "The printer upstairs has jammed.")
    viewer.open("recall")
    viewer.page.keyboard.type("Suggest a snack\n")
    expect(viewer.page.get_by_role("region", name="Recalled")).to_contain_text(re.compile(r"peanuts\.[01]\.\d\d"))
    expect(viewer.page.get_by_role("region", name="Left out")).to_contain_text(re.compile(r"jammed\.0\.\d\dNot rel"))


def test_a_users_key_shows_only_that_user_until_it_is_revoked(viewer):
    page, viewer.expected_statuses = viewer.page, [401]
    viewer.say("I am vegetarian.")
    viewer.say("I have gout.", user="grace")
    viewer.open("keys", user="")
    viewer.press("Make a key")
    viewer.dialog.get_by_label("User").fill(viewer.user)
    viewer.press("Make it")
    secret = page.get_by_label("Key", exact=True).input_value()
    viewer.press("Done")
    viewer.press("Sign out")

    viewer.open("known", key=secret, user="grace")
    expect(viewer.rows).to_contain_text(["I am vegetarian."])
    expect(page.locator("body")).not_to_contain_text(re.compile("gout|grace|All users|Keys"))
    viewer.api("DELETE", f"keys/{viewer.api('GET', 'keys')['items'][0]['id']}")
    viewer.follow("Conversations")
    viewer.sees("no longer valid")
    expect(page.locator("body")).not_to_contain_text(viewer.user)


def test_tenants_projects_and_the_shared_space_are_picked(viewer):
    page = viewer.page
    viewer.say("I am vegetarian.", tenant="acme", project="kitchen", isolate_projects=True)
    viewer.say("I am colour-blind.", thread="friday", tenant="acme", project="shop", isolate_projects=True)
    viewer.api("POST", "memories", {"text": "The office shuts at six."}, user=None, tenant="acme", shared=True)
    viewer.open("users", user="")
    page.get_by_label("Find by name").fill("ACM")
    viewer.sees("No user has that")
    viewer.follow("acme")
    viewer.follow("Shared space")
    viewer.sees("The office shuts")
    viewer.follow("All users")
    viewer.follow(viewer.user)
    expect(viewer.rows).to_have_count(2)
    page.get_by_label("Project").select_option("kitchen")
    expect(viewer.rows).to_have_count(1)

    viewer.follow("Data")
    with page.expect_download() as download:
        viewer.press("Export")
    assert "colour-blind" in Path(download.value.path()).read_text()


def test_a_failure_can_be_retried_and_a_late_answer_is_dropped(viewer):
    page, held, viewer.expected_statuses = viewer.page, [], [503]
    viewer.say("I am vegetarian.")
    page.route("**/health?*", lambda route: route.fulfill(json={"problems": ["The disk is full."]}))
    page.route("**/statements?*", lambda route: route.fulfill(status=503, json={"detail": "It is failing."}), times=1)
    viewer.open("known")
    expect(page.locator("#health")).to_contain_text("The disk is full.")
    viewer.sees("It is failing.")
    viewer.press("Try again")
    expect(viewer.row("vegetarian")).to_be_visible()

    before = viewer.api("GET", "statements")
    page.route("**/statements?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/statements?*"):
        viewer.press("Pin")
    viewer.press("Disown")
    viewer.sees("Nothing is known yet")
    held[0].fulfill(json=before)
    expect(page.locator("[aria-disabled]")).to_have_count(0)
    page.evaluate("fetch('api/v1/live').then((response) => response.text())")  # it is answered after the late one
    expect(viewer.rows).to_have_count(0)


def test_hostile_text_is_only_text_and_no_screen_is_wider_than_a_phone(viewer):
    page, long_word = viewer.page, "W" * 60
    text, thread = f"I am allergic to <b>peanuts</b>. {HOSTILE}{long_word * 3}", f"<b>{long_word}"
    viewer.user = f"<b>&#{long_word}"
    viewer.say(text, "x" * 5000, thread=thread)
    fact = viewer.api("POST", "memories", {"text": text, "title": text[:90], "tags": ["<b>"], "pinned": True})
    call = {"name": "<b>", "args": {"path": text}, "result": f"Error: {text}", "status": "error"}
    viewer.api("POST", "traces", {"task": text, "tool_calls": [call]})
    viewer.api("POST", "keys", {"user": viewer.user})
    viewer.say("I am vegetarian.")
    listed = viewer.api("GET", "statements")  # no sentence that holds markup is taken for a statement
    listed["items"][0]["text"] = text
    page.route("**/statements?*", lambda route: route.fulfill(json=listed))
    page.set_viewport_size({"width": 390, "height": 800})
    viewer.open("data")

    screens = {screen: {} for screen in ("known", "facts", "conversations", "lessons", "runs", "data")}
    screens |= {"search": {"q": "peanuts"}, "recall": {"q": "peanuts"}, "item": {"id": fact["id"]}}
    screens |= {"users": {"user": ""}, "keys": {"user": ""}, "conversation": {"thread": thread}}
    for screen, values in screens.items():
        title = page.title()
        page.goto(f"{viewer.server.url}/#/{screen}?{urlencode({'user': viewer.user} | values)}")
        expect(page).not_to_have_title(title)
        viewer.settle()
        assert "<b>" in page.locator("main").text_content(), screen
        assert page.locator("main :is(img, script, b), #sidebar b").count() == 0, screen
        assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth"), screen

    expect(page.locator("main")).not_to_contain_text("x" * 1000)
    viewer.press("Show all 5,000 characters")
    viewer.sees("x" * 5000)
