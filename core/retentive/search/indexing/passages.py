"""Cutting long text into passages that an embedder reads whole."""

_WHOLE, _LONGEST, _OVERLAP = 800, 640, 100
_BREAKS = ("\n\n", "\n", "}, ", ". ", "。", ", ", " ")


def passages(text: str) -> list[tuple[int, int]]:
    """Returns the start and end of each passage.

    They overlap within a paragraph, so a phrase across a cut is whole in one.
    """
    spans, start = [], 0
    while len(text) - start > _WHOLE:
        end = _break_before(text, start + _LONGEST // 2, start + _LONGEST)
        spans.append((start, end))
        start = end if text.endswith("\n\n", 0, end) else _break_after(text, end - _OVERLAP, end)
    return [*spans, (start, len(text))]


def _break_before(text: str, earliest: int, latest: int) -> int:
    return next((at + len(mark) for mark in _BREAKS if (at := text.rfind(mark, earliest, latest)) >= 0), latest)


def _break_after(text: str, earliest: int, end: int) -> int:
    latest = end - _OVERLAP // 2
    return next((at + len(mark) for mark in _BREAKS if (at := text.find(mark, earliest, latest)) >= 0), earliest)
