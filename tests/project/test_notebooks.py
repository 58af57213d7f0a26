import re

import nbformat
import pytest

from saved_notebooks import NOTEBOOKS, execute

pytestmark = pytest.mark.slow

DATE = r"(?:[A-Z][a-z]+day )?\d{4}-\d\d-\d\d"
VARYING = {
    rf"{DATE}[^<…\n]*…": "DATE…",  # where a caption is clipped depends on the length of the weekday's name
    DATE: "DATE",
    r"\b\d\d:\d\d(?::\d\d(?:\.\d+)?)?\b": "TIME",
    r"\b\d+(?:\.\d+)? m?s\b": "DURATION",
    r"\b\d+\.\d MB\b": "SIZE",
    r"(?:(?<=['\"\[])|(?<=&quot;)|(?<=<code>)|(?<=<small>))[a-z2-7]{10}(?=['\"\]<]|&quot;| ·)": "ID",
}


def masked(text):
    for pattern, name in VARYING.items():
        text = re.sub(pattern, name, text)
    return text


def shown(notebook):
    """Lists the lines of each output. An image counts only by its presence, since pixels depend on the fonts."""
    lines = []
    for number, cell in enumerate(notebook.cells):
        for output in cell.get("outputs", ()):
            if output.get("name") == "stderr":  # such as the progress of a first download
                continue
            for kind, content in sorted((output.get("data") or {"stdout": output.text}).items()):
                text = "" if kind.startswith("image/") else masked(content)
                lines += [(number, kind, line) for line in re.split(r"\n|(?<=</tr>)", text)]
    return lines


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_from_any_folder_and_shows_what_was_saved(path):
    saved = shown(nbformat.read(path, 4))
    assert saved and shown(execute(path)) == saved, "If the change is meant, run: make notebooks"


def test_only_what_varies_between_runs_is_masked():
    line = "Hit(0.90, 'qcltrtrpty', 'Friday 2026-12-25 14:52, 1.48 s, for a preference on Tuesday')"
    assert masked(line) == "Hit(0.90, 'ID', 'DATE TIME, DURATION, for a preference on Tuesday')"
