"""Printing. Stored text is never read as markup and cannot send control characters to the terminal."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from retentive.command_line import note
from retentive.types.text import cell, printable

if TYPE_CHECKING:
    from rich.table import Table

    from retentive.search.indexing.indexer import Progress

_UNWRAPPED = 2000


@dataclass(frozen=True)
class Result:
    """A command's outcome, as data for JSON and as a view for the terminal."""

    data: object
    """What `--json` prints."""
    view: "str | Table"
    failed: bool = False

    def print(self, *, as_json: bool) -> None:
        """Prints the result as JSON or as its view."""
        if as_json:
            from pydantic_core import to_jsonable_python

            print(json.dumps(to_jsonable_python(self.data), indent=2))
        elif isinstance(self.view, str):
            print(printable(self.view))
        else:
            _print_table(self.view)


def _print_table(grid: "Table") -> None:
    from rich.console import Console

    if sys.stdout.isatty():
        Console().print(grid)
    else:  # one line per row, for grep
        with (console := Console(width=_UNWRAPPED)).capture() as captured:
            console.print(grid)
        print(*map(str.rstrip, captured.get().splitlines()), sep="\n")


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "Nothing found.") -> "Table | str":
    """Builds a table, or returns `empty` if there are no rows.

    Only the last column wraps, so ids can be copied whole.
    """
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False, header_style="bold", show_header=any(columns))
    for index, column in enumerate(columns, 1):
        grid.add_column(column, no_wrap=index < len(columns), overflow="fold")
    for row in rows:
        grid.add_row(*(Text(cell(value)) for value in row))
    return grid if grid.row_count else empty


def in_project(text: str, project: str | None) -> str:
    """Puts the name of an item's project, if it has one, ahead of its text."""
    return f"[{project}] {text}" if project else text


def counted(counts: Mapping[str, int]) -> str:
    """Formats the counts that are not zero as one line."""
    return ", ".join(f"{what}: {count:,}" for what, count in counts.items() if count).capitalize()


def working(label: str) -> AbstractContextManager[object]:
    """Shows a spinner while the block runs, if standard error is a terminal."""
    from rich.console import Console

    return Console(stderr=True).status(label)


@contextmanager
def progress_bar(label: str) -> Iterator["Progress"]:
    """Yields a callback that shows progress on standard error."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (progress.TextColumn(label), progress.BarColumn(), progress.MofNCompleteColumn())
    with progress.Progress(*columns, progress.TimeRemainingColumn(), console=console, transient=True) as bar:
        task = bar.add_task(label, total=None)

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)
            if not console.is_terminal and total > 1000:
                note(f"{label} {done}/{total}")

        yield advance
