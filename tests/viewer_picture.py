"""Takes docs/viewer.png, of a small store that is written here: `python tests/viewer_picture.py`."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect, sync_playwright

from serving import OPERATOR, ok, served

PICTURE = Path(__file__).parents[1] / "docs" / "viewer.png"
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SAID = [
    ("weekend-plans", "2026-01-10", "I live in Leeds. Is there a good walk nearby?"),
    ("dinner-ideas", "2026-02-03", "I am allergic to peanuts. What can I cook tonight?"),
    ("code-review", "2026-03-12", "I work as a data engineer at a hospital. Please keep your answers short."),
    ("birthday", "2026-04-21", "My daughter Mia turns six in June. Any ideas for a party?"),
    ("moving-house", "2026-05-18", "I no longer live in Leeds. Which boxes should be unpacked first?"),
]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


def main():
    with TemporaryDirectory() as folder, served(Path(folder, "store")) as api, chromium() as browser:
        api.params = {"user": "ada"}
        for thread, day, text in SAID:
            message = {"role": "user", "content": text, "at": f"{day}T10:00:00Z"}
            ok(api.post(f"/api/v1/threads/{thread}/messages", json={"messages": [message]}))
        allergy = next(hit for hit in ok(api.get("/api/v1/statements"))["items"] if "peanuts" in hit["text"])
        ok(api.patch(f"/api/v1/statements/{allergy['statement']}", json={"pinned": True}))

        page = browser.new_page(viewport={"width": 1280, "height": 720}, device_scale_factor=1.5, locale="en-GB")
        page.goto(f"{api.url}/#/known?user=ada")
        page.get_by_label("Key").fill(OPERATOR)
        page.keyboard.press("Enter")
        expect(page.locator("[aria-busy=false]")).to_have_count(2)
        page.screenshot(path=PICTURE, animations="disabled")


if __name__ == "__main__":
    main()
