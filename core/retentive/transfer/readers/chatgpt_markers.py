"""The markers in ChatGPT's answers, which its app draws as names, links, formulas, citations and widgets.

A marker is U+E200, a kind, fields that each follow U+E202, and U+E201.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from retentive.transfer.input_file import InputFile

_MARKER = re.compile("\ue200([^\ue200\ue201]*)\ue201|\ue200(\\w*cite\ue202[\\w\ue202]*)\\Z")
"""An answer that was stopped may end in the middle of a citation."""
_SPAN_EDGES = re.compile("[\ue203-\ue206]")
_SOURCE_ID = re.compile(r"turn\d+\w*")
_CITATIONS = ("cite", "filecite")
_SHOWN_KEYS = ("name", "product_name", "title", "content")


def as_shown(file: InputFile, text: str, references: Any) -> str:
    """Replaces each marker with the words that the app shows for it. One that has none is counted as left out.

    `references` is the message's `content_references`, in which `alt` is the app's own text for a marker.
    """
    listed = [each for each in references if isinstance(each, dict)] if isinstance(references, list) else []

    def shown(marker: re.Match[str]) -> str:
        kind, *fields = (marker[1] or marker[2] or "").split("\ue202")
        alts = (each.get("alt") for each in listed if each.get("matched_text") == marker[0])
        words = "" if kind in _CITATIONS else _words(fields) or next(filter(_is_prose, alts), "")
        if not words:
            file.leave_out("citations in answers" if kind in _CITATIONS else f"markers of the type {kind!r}")
        return str(words)

    return _SPAN_EDGES.sub("", _MARKER.sub(shown, text))


def _is_prose(alt: object) -> bool:
    return isinstance(alt, str) and not alt.lstrip().startswith("![")


def _words(fields: list[str]) -> str:
    """Returns a marker's label, followed by its web address if it has one."""
    label, *rest = [words for field in fields if (words := _words_in_field(field))] or [""]
    return " ".join([label, *(f"({each})" if each.startswith("http") else each for each in rest)])


def _words_in_field(field: str) -> str:
    if field.lstrip().startswith(("[", "{")):
        try:
            return ", ".join(_names(json.loads(field, strict=False)))
        except (ValueError, RecursionError):
            return field
    return "" if _SOURCE_ID.match(field) else field


def _names(value: Any) -> Iterator[str]:
    """Yields the names in a field of JSON. An entity or a product is a list of its type or id, and then its name."""
    if isinstance(value, list):
        yield from [value[1]] if len(value) > 1 and isinstance(value[1], str) else ()
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key in _SHOWN_KEYS and isinstance(inner, str):
                yield inner
            elif key == "selections" and isinstance(inner, list):
                yield from (name for each in inner for name in _names(each))
            elif isinstance(inner, dict) or key == "selection":
                yield from _names(inner)
