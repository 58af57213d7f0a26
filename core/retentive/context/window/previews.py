"""Stand-ins for messages that are too large to show: the same shape, less of it, and a handle to the rest."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from retentive.context.sizes import size_of
from retentive.context.tokens import MANY_CHARS_PER_TOKEN, TokenCounter
from retentive.data.threads.entries import text_with_calls
from retentive.formats.native import rewritten
from retentive.types import Message
from retentive.types.plain import as_text
from retentive.types.trace import ToolCall
from retentive.workspace.outputs import parsed
from retentive.workspace.verdicts import tells_of_trouble

MARK = "retentive"
"""The metadata key on every message of a window that is not an original. Its value says what the message is."""
_NOTE = re.compile(r'\[Preview[^\]\n]{0,40}\. The rest: memory_read\(\\?"(\w+)\\?"\)\](?:$|")', re.MULTILINE)
_LEAST_CHARS, _SOME_CHARS, _DEEPEST = 8, 100, 12


def preview(message: Message, handle: str, max_tokens: int, count: TokenCounter) -> Message:
    """Shortens a message to `max_tokens`. If even the handle does not fit, the result is larger than that.

    It keeps the message's media, reasoning and signatures if they leave room for some of its text.
    """
    marked = replace(message, metadata={**message.metadata, MARK: "preview"})

    def fitted(at: Callable[[int], Message]) -> Message:
        return at(_largest(lambda chars: size_of(at(chars), count) <= max_tokens, max_tokens * MANY_CHARS_PER_TOKEN))

    if message.native and (message.media or message.role == "assistant"):
        with_payload = partial(_within_payload, marked, _note(handle))
        if size_of(with_payload(_SOME_CHARS), count) <= max_tokens:
            return fitted(with_payload)
    note = _note(handle, f", without its {message.media} attached" if message.media else "")
    text = text_with_calls(replace(message, tool_calls=())) if message.server_calls else message.text
    data, plain = parsed(text), replace(marked, native=None, reasoning="", media=0, server_calls=())

    def at(chars: int) -> Message:
        short = shorten_text(text, chars) if data is None else _shorten_json(data, chars)
        calls = [replace(call, args=_shorten(call.args, chars), raw_args=None) for call in message.tool_calls]
        return replace(plain, text=f"{short}\n{note}".lstrip("\n"), tool_calls=calls)

    return fitted(at)


def tabulated(message: Message, handle: str) -> Message | None:
    """Rewrites a JSON result with each list of like objects as a table, which loses nothing. None if it is not JSON."""
    if message.media or (data := parsed(message.text)) is None:
        return None
    try:
        text = json.dumps(_in_tables(data), ensure_ascii=False, separators=(",", ":"))
    except RecursionError:
        return None
    metadata = {**message.metadata, MARK: "preview"}
    return replace(message, text=f"{text}\n{_note(handle, ', whole, as tables')}", native=None, metadata=metadata)


def _in_tables(value: Any) -> Any:
    items = list(value.values()) if isinstance(value, dict) else value
    if not isinstance(items, list):
        return value
    rows = [dict(_columns(item)) for item in items if isinstance(item, dict)]
    if len(rows) < max(len(items), 3) or any(list(row) != list(rows[0]) for row in rows):
        shorter = list(map(_in_tables, items))
        return dict(zip(value, shorter, strict=True)) if isinstance(value, dict) else shorter
    if isinstance(value, dict) and list(value) not in ([row[name] for row in rows] for name in rows[0]):
        rows = [{"(key)": key, **row} for key, row in zip(value, rows, strict=True)]
    return {"columns": list(rows[0]), "rows": [list(map(_in_tables, row.values())) for row in rows]}


def _columns(row: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, cell in row.items():
        yield from (
            ((f"{name}.{key}", each) for key, each in cell.items())
            if cell and isinstance(cell, dict)
            else [(name, cell)]
        )


def preview_handle(message: Message) -> str | None:
    """Returns the id of the message that this one is a preview of, even if it has since lost its mark."""
    found = _NOTE.search(text_with_calls(message))
    return found[1] if found else None


def _note(handle: str, omitted: str = "") -> str:
    return f"[Preview{omitted}. The rest: memory_read({json.dumps(handle)})]"


def _within_payload(message: Message, note: str, chars: int) -> Message:
    """Shortens each long text where it stands in the payload, and leaves all else as it is."""

    def text(whole: str) -> str:
        if len(whole) <= chars + 2 * len(note) or whole in message.reasoning:
            return whole
        shortened[whole] = f"{shorten_text(whole, chars)}\n{note}"
        return shortened[whole]

    def data(value: Any) -> Any:
        if isinstance(value, str):
            return text(value) if (read := parsed(value)) is None else json.dumps(data(read), ensure_ascii=False)
        return _shorten(value, chars, ending=f"… {note}")

    def as_in_payload(whole: str) -> str:
        for long, short in shortened.items():
            whole = whole.replace(long, short)
        return whole

    def call(whole: ToolCall) -> ToolCall:
        return replace(whole, args=data(whole.args), raw_args=None, result=as_in_payload(as_text(whole.result)) or None)

    shortened: dict[str, str] = {}
    native = rewritten(message, text, data, metadata=False, for_good=False)
    calls, served = (list(map(call, each)) for each in (message.tool_calls, message.server_calls))
    return replace(message, text=as_in_payload(message.text), tool_calls=calls, server_calls=served, native=native)


def shorten_text(text: str, chars: int) -> str:
    """Keeps the start and the end, in whole lines where there are any, and the first errors in between."""
    if len(text) <= chars or chars < _LEAST_CHARS:
        return text if len(text) <= chars else ""
    head, tail = text[: chars // 2], text[len(text) - chars // 3 :]
    head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
    middle = text[len(head) : len(text) - len(tail)]
    errors, room = [], chars - len(head) - len(tail)
    for line in filter(tells_of_trouble, middle[:500_000].splitlines()):
        if len(line) > room:
            break
        errors += [line, "…"]
        room -= len(line) + 2
    return "\n".join((head, f"… {len(middle):,} characters left out …", *errors, tail))


def _shorten_json(data: Any, chars: int) -> str:
    return json.dumps(_shorten(data, chars), ensure_ascii=False, separators=(",", ":")) if chars >= _LEAST_CHARS else ""


def _shorten(value: Any, chars: int, depth: int = 0, ending: str = "…") -> Any:
    """Shortens JSON data.

    Short values stay whole and long ones share what is left. A list keeps its first items and counts the others.
    """
    if isinstance(value, str):
        return value if len(value) <= max(chars, 40) else f"{value[: max(chars, _LEAST_CHARS)]}{ending}"
    if not isinstance(value, dict | list):
        return value
    if depth >= _DEEPEST:
        return "…"
    if isinstance(value, list):
        kept: list[Any] = []
        room = chars
        for item in value:
            if room <= 0 or (kept and _length(item) > room):
                return [*kept, f"… {len(value) - len(kept)} more"]
            kept.append(_shorten(item, room, depth + 1, ending))
            room -= _length(kept[-1]) + 1
        return kept
    keys = list(value)[: max(chars // 16, 3)]
    lengths = {key: _length(value[key]) for key in keys}
    shortened, room = {}, chars - sum(len(key) + 4 for key in keys)
    for left, key in zip(range(len(keys), 0, -1), sorted(keys, key=lengths.__getitem__), strict=True):
        shortened[key] = _shorten(value[key], max(room // left, 0), depth + 1, ending)
        room -= _length(shortened[key])
    more = {"…": f"{len(value) - len(keys)} more"} if len(keys) < len(value) else {}
    return {key: shortened[key] for key in keys} | more


def _length(value: Any) -> int:
    """Estimates a value's length as JSON, without reading all of a long list."""
    if isinstance(value, list) and len(value) > 50:
        return _length(value[:50]) * len(value) // 50
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str))


def _largest(fits: Callable[[int], bool], high: int) -> int:
    """Finds the largest number that fits, to within a twentieth, or 0 if none does."""
    low = 0
    while high - low > max(high // 20, 1):
        middle = (low + high) // 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low


def mark_of(message: Message) -> str | None:
    """Says what a window added, if anything.

    That is "summary", "recalled", "bridge", "copy", "preview", "advised", "unanswered", or "late" for what
    goes ahead of a result that does not follow its call.
    """
    mark: str | None = message.metadata.get(MARK)
    return mark
