"""Cutting long text into passages that an embedder reads whole."""

from collections.abc import Callable
from itertools import pairwise

from retentive.types.sections import section_starts

_WHOLE, _LONGEST, _SHORTEST, _OVERLAP = 800, 640, 40, 100
_BREAKS = ("\n\n", "\n", "}, ", ". ", "。", ", ", " ")


def passages(text: str, fits: Callable[[str], bool] = bool, embedded: int | None = None) -> list[tuple[int, int]]:
    """Returns the start and end of each passage. Each of the first `embedded` is shortened until it `fits`.

    They overlap within a paragraph, so a phrase across a cut is whole in one.
    """
    spans: list[tuple[int, int]] = []
    start = 0
    while True:
        end, overlap = len(text), _OVERLAP
        if end - start > _WHOLE:
            end = _break_before(text, start + _LONGEST // 2, start + _LONGEST)
        while (embedded is None or len(spans) < embedded) and end - start > _SHORTEST and not fits(text[start:end]):
            longest = (end - start) * 4 // 5
            end, overlap = _break_before(text, start + longest // 2, start + longest), longest * _OVERLAP // _LONGEST
        spans.append((start, end))
        if end == len(text):
            return spans
        start = end if text.endswith("\n\n", 0, end) else _break_after(text, end - overlap, end)


def passages_by_section(text: str, fits: Callable[[str], bool] = bool) -> list[tuple[int, int]]:
    """Cuts a document as `passages` does, and also at each heading."""
    return [
        (first + start, first + end)
        for first, last in pairwise([*section_starts(text), len(text)])
        for start, end in passages(text[first:last], fits)
    ]


def _break_before(text: str, earliest: int, latest: int) -> int:
    return next((at + len(mark) for mark in _BREAKS if (at := text.rfind(mark, earliest, latest)) >= 0), latest)


def _break_after(text: str, earliest: int, end: int) -> int:
    latest = (earliest + end) // 2
    return next((at + len(mark) for mark in _BREAKS if (at := text.find(mark, earliest, latest)) >= 0), earliest)
