"""Chat logs in any provider's format: arrays of messages, objects with `messages`, or messages one to a line."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, partial
from typing import Any

from retentive.errors import InvalidInputError
from retentive.formats import as_messages
from retentive.transfer.input_file import BAD_INPUT
from retentive.transfer.readers.base import LogFile, Transcript, has, name_in
from retentive.transfer.records import FileRecord
from retentive.transfer.report import Report
from retentive.types import Message
from retentive.types.times import AmbiguousDateError, as_moment, orders_of

Convert = Callable[[LogFile, list[Any]], list[Message]]

_MESSAGES = ("messages", "contents", "input")
_SAID = ("content", "parts", "toolcalls", "functioncall", "refusal", "audio")
THREAD_FIELDS = (
    "thread",
    "threadid",
    "conversation",
    "conversationid",
    "session",
    "sessionid",
    "chatid",
    "ticket",
    "ticketid",
)
_USER = ("userid",)
_TIME = ("at", "timestamp", "createdat", "created", "createtime", "ts", "time", "datetime", "date", "sentat")
_GRADES = {"true": True, "yes": True, "1": True, "1.0": True, "false": False, "no": False, "0": False, "0.0": False}
_HELD_CHARS = 16_000_000
"""Single messages are gathered into threads, and a large file's threads are stored a part at a time."""


@dataclass(slots=True)
class _Gathered:
    line: int
    items: list[Any] = field(default_factory=list)


def recognises(value: Any) -> bool:
    """Tells whether a record is a message or holds some. A `role` alone is not enough, as a list of staff has one."""
    return any(
        _is_message(each) and (_first(each, ("role",)) is None or any(field_name(key) in _SAID for key in each))
        for each in (value, *(_conversation_in(value) or ())[:20])
    )


def _from_provider(file: LogFile, items: list[Any], moment: Callable[[Any], datetime]) -> list[Message]:
    """Reads messages in any provider's format, with the time that a log has added to each."""
    plain = [{_spelled(key): value for key, value in item.items() if not is_about_a_message(key)} for item in items]
    return as_messages(
        item if (at := _first(given, _TIME)) is None else item | {"at": moment(at)}
        for item, given in zip(plain, items, strict=True)
    )


def read(file: LogFile, records: Iterable[FileRecord], convert: Convert | None = None) -> Iterator[Transcript]:
    """Yields the conversations in a log. Messages that stand alone are gathered by their array, thread and user.

    `convert` reads a framework's own messages. Without it, they are in any provider's format.
    """
    loose: dict[tuple[int | None, str | None, str | None], _Gathered] = {}
    flushed = 0
    orders = cache(lambda: orders_of(time for record in file.again() for time in _times_in(record.value)))

    def moment(value: Any) -> datetime:
        try:
            return as_moment(value, zone=file.zone)
        except AmbiguousDateError:  # the file's other dates may settle it
            return as_moment(value, zone=file.zone, orders=orders())

    provider = convert is None
    convert = convert or partial(_from_provider, moment=moment)

    def gathered(keys: list[Any]) -> Iterator[Transcript]:
        for key in keys:
            held = loose.pop(key)
            messages = _oldest_first(_converted(file, held.items, convert))
            yield Transcript(file, held.line, key[1], messages, user=key[2])

    for record in records:
        yield from gathered([key for key in list(loose)[-1:] if key[0] not in (None, record.array) and not key[1]])
        if (items := _conversation_in(record.value)) is not None:
            messages = _converted(file, [record._replace(value=item) for item in items], convert)
            with file.guard(record.line):
                yield _transcript(file, record, messages, moment)
        elif isinstance(record.value, dict) and (not provider or _is_message(record.value)):
            thread, user = (name_in(_first(record.value, keys)) for keys in (THREAD_FIELDS, _USER))
            loose.setdefault((None if thread else record.array, thread, user), _Gathered(record.line)).items.append(
                record
            )
        elif has(record.value, "type") and not has(record.value, "content"):
            file.leave_out(f"lines of the type {record.value['type']!r}")
        else:
            expected = 'Expected a message, an array of them or an object with "messages"'
            file.damaged(record.line, f"{expected}, not {record.value!r:.80}.")
        if record.end > flushed + _HELD_CHARS:
            flushed = record.end
            yield from gathered([key for key in loose if key[1]])
    yield from gathered(list(loose))


def _transcript(
    file: LogFile, record: FileRecord, messages: list[Message], moment: Callable[[Any], datetime]
) -> Transcript:
    fields = record.value if isinstance(record.value, dict) else {}
    users = {name_in(_first(item, _USER)) for item in (fields, *(_conversation_in(record.value) or ()))} - {None}
    if len(users) > 1:
        raise InvalidInputError(
            "One conversation has several user ids. Give each user's messages a thread of their own."
        )
    if _first(fields, ("system", "systeminstruction", "instructions")):
        file.leave_out("instructions to the model")
    if (began := _first(fields, _TIME)) is not None:
        messages = [replace(message, at=message.at or moment(began)) for message in messages]
    thread, title = name_in(_first(fields, (*THREAD_FIELDS, "id"))), name_in(_first(fields, ("title",)))
    grade = _grade(_first(fields, ("success",)))
    return Transcript(file, record.line, thread, messages, grade, title, next(iter(users), None))


def _converted(file: LogFile, items: list[FileRecord], convert: Convert) -> list[Message]:
    """Converts messages together, since some formats need that. Any that is wrong is reported as damage."""
    trial = replace(file, report=Report())  # what a failed attempt left out must not be counted twice
    with suppress(*BAD_INPUT):
        messages = convert(trial, [item.value for item in items])
        file.report.left_out.update(trial.report.left_out)
        return messages
    sound = []
    for number, item in enumerate(items, 1):
        with file.guard(item.line, f"message {number}" if items[0].line == items[-1].line and len(items) > 1 else ""):
            if not isinstance(item.value, dict):
                raise InvalidInputError(f"Expected an object with a role and content, not {item.value!r:.80}.")
            convert(trial, [item.value])
            sound.append(item.value)
    with file.guard(items[0].line):
        return convert(file, sound)
    return []


def _oldest_first(messages: list[Message]) -> list[Message]:
    """Turns round a log that was saved with its latest message on top, and so begins with a reply."""
    times = [message.at for message in messages if message.at]
    falls = len(times) == len(messages) > 1 and times[0] > times[-1] and times == sorted(times, reverse=True)
    return messages[::-1] if falls and messages[0].role != "user" else messages


def _times_in(value: Any) -> list[Any]:
    return [_first(each, _TIME) for each in (value, *(_conversation_in(value) or ()))]


def _conversation_in(value: Any) -> list[Any] | None:
    if isinstance(value, list):
        return value
    found = None if not isinstance(value, dict) or _is_message(value) else _first(value, _MESSAGES)
    return found if isinstance(found, list) else None


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    is_item = has(value, "type") and (
        value["type"] == "reasoning" or "call_id" in value or f"{value['type']}"[-5:] == "_call"
    )
    return is_item or _first(value, ("role",)) is not None or (has(value, "parts") and "kind" not in value)


def _first(fields: Any, keys: tuple[str, ...]) -> Any:
    """Returns the first of these fields that has a value, however its name is spelt."""
    given = {field_name(key): value for key, value in fields.items()} if isinstance(fields, dict) else {}
    return next((given[key] for key in keys if given.get(key) not in (None, "")), None)


def is_about_a_message(key: str) -> bool:
    """Tells whether a field gives a message's thread, user or time."""
    return field_name(key) in (*THREAD_FIELDS, *_USER, *_TIME)


def field_name(key: str) -> str:
    """Returns a field's name in the one spelling that stands for all of them."""
    return key.strip().lower().replace("_", "").replace("-", "").replace(" ", "")


def _spelled(key: str) -> str:
    return key.strip().lower() if field_name(key) in ("role", "content", "name", "id", "metadata") else key


def _grade(value: object) -> bool | None:
    if value is None:
        return None
    if (word := str(value).strip().lower()) not in _GRADES:
        raise InvalidInputError(f'"success" must be true, false or null, not {value!r:.80}.')
    return _GRADES[word]
