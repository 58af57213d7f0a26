"""Parsing OpenAI-style chat logs: an array of messages, an object with `messages`, or JSON Lines of either."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retentive.errors import InvalidInputError
from retentive.types import Message
from retentive.types.limits import NESTING

_THREAD_KEYS = ("thread", "thread_id", "conversation_id", "session_id")
_GRADES = {"true": True, "yes": True, "1": True, "1.0": True, "false": False, "no": False, "0": False, "0.0": False}
_BLANK = re.compile(r"[\s\x1e]*")
_LOG_START = re.compile(r"\s*(?:\[\s*)*\{.{0,500}?\"(?:role|messages)\"", re.DOTALL | re.IGNORECASE)


@dataclass(slots=True)
class Transcript:
    """One conversation read from a chat log, and where in the file it starts."""

    path: Path
    line: int
    thread: str | None
    messages: list[Message]
    success: bool | None = None


def is_chat_log(path: Path, text: str) -> bool:
    """Tells whether a file is a chat log, by its suffix or its opening."""
    suffix = path.suffix.lower()
    return suffix in (".json", ".jsonl", ".ndjson") or (suffix != ".md" and _LOG_START.match(text) is not None)


def transcripts(path: Path, text: str) -> list[Transcript]:
    """Reads the conversations in a chat log. Messages that stand alone, one to a line, are gathered by their thread."""
    found: list[Transcript] = []
    loose: dict[str | None, Transcript] = {}
    for line, value in json_values(path, text):
        with at_line(path, line):
            several = isinstance(value, list) and value and all(map(_is_conversation, value))
            for each in value if several else [value]:
                if _is_conversation(each):
                    fields = _lowered(each) if isinstance(each, dict) else {"messages": each}
                    messages = _messages(fields["messages"])
                    found.append(Transcript(path, line, _thread(fields), messages, _grade(fields.get("success"))))
                elif isinstance(each, dict) and "role" in _lowered(each):
                    thread = _thread(_lowered(each))
                    if thread not in loose:
                        found.append(loose.setdefault(thread, Transcript(path, line, thread, [])))
                    message = {key: item for key, item in _lowered(each).items() if key not in _THREAD_KEYS}
                    loose[thread].messages.append(Message.from_openai(message))
                else:
                    raise InvalidInputError(
                        f'Expected an array of messages or an object with "messages", and found {each!r:.80}.'
                    )
    return found


def json_values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Yields each JSON value in the text, with the line on which it starts."""
    decoder = json.JSONDecoder(strict=False, parse_constant=_refuse_constant)
    line, counted, position = 1, 0, 0
    while (position := _BLANK.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, position), position
        try:
            with at_line(path, line):
                value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            # In JSON Lines, a line that was cut short is only noticed on the next.
            spans_lines = text[position : position + 200].partition("\n")[0].strip() in ("[", "{", "[{")
            where = f"line {error.lineno}" if spans_lines else f"line {line}"
            raise InvalidInputError(f"{path}, {where}: not valid JSON ({error.msg}). Nothing was imported.") from error
        except RecursionError as error:
            raise InvalidInputError(f"{path}, line {line}: nested more than {NESTING} deep. Flatten it.") from error
        yield line, value


@contextmanager
def at_line(path: Path, line: int) -> Iterator[None]:
    """Adds the file and the line to any `InvalidInputError` that the block raises."""
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(f"{path}, line {line}: {error} Nothing was imported.") from error


def _refuse_constant(name: str) -> None:
    raise InvalidInputError(f"{name} is not valid JSON. Write null or a number.")


def _is_conversation(value: object) -> bool:
    return isinstance(value, list) or (isinstance(value, dict) and "messages" in _lowered(value))


def _lowered(fields: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in fields.items()}


def _thread(fields: dict[str, Any]) -> str | None:
    keys = (*_THREAD_KEYS, "id") if "messages" in fields else _THREAD_KEYS
    return next((str(fields[key]) for key in keys if fields.get(key) not in (None, "")), None)


def _grade(value: object) -> bool | None:
    if value in (None, ""):
        return None
    if (word := str(value).strip().lower()) not in _GRADES:
        raise InvalidInputError(f'"success" must be true, false or null, not {value!r:.80}.')
    return _GRADES[word]


def _messages(items: object) -> list[Message]:
    if not isinstance(items, list):
        raise InvalidInputError(f'"messages" must be an array, not {items!r:.80}.')
    messages = []
    for number, item in enumerate(items, 1):
        try:
            if not isinstance(item, dict):
                raise InvalidInputError(f"Expected an object with a role and content, and found {item!r:.80}.")
            messages.append(Message.from_openai(item))
        except InvalidInputError as error:
            raise InvalidInputError(f"message {number}: {error}") from error
    return messages
