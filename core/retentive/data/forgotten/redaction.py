"""Taking what is being forgotten out of copies of it. A redaction holds that text, so it is never stored."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from retentive.search.language.sentences import sentences
from retentive.types import Message, ToolCall
from retentive.types.memory_tools import is_memory_tool
from retentive.types.native import rewritten
from retentive.types.recalled import NOTICE, SUMMARY_OPENING

GAP = "[…]"
_WORD = re.compile(r"\\[nrt]|(\w+)")
"""A copy may be JSON, in which the letter of an escape is no part of the next word."""
_LEAST_WORDS, _MOST_SENTENCES = 3, 500
_PAYLOADS = frozenset(("args", "arguments", "input", "content", "response", "result", "partial_json"))
"""Where frameworks keep a call's arguments and its result, beside the tool's `name`."""
_MESSAGE_TEXTS = frozenset(("content", "text"))

Rewrite = Callable[[str], str]


def words_in(text: str) -> list[str]:
    """Returns a text's words as they are spelt, in lower case."""
    return [word for word in _WORD.findall(text.lower()) if word]


@dataclass(frozen=True)
class Redaction:
    """What one forgetting or correction takes out, and where."""

    changes: Mapping[str, str]
    """The new text of each message that it changes, by the old."""
    message_ids: Collection[str] = ()
    removed: Collection[str] = ()
    """The passages that are forgotten."""
    lost_words: Collection[str] = ()
    """Those of their words that nothing which stays has. A copy that has one can only have got it from them."""
    spared: Collection[str] = ()
    """The texts of other messages that say the same, and stay."""
    masked: Rewrite = field(default=str, repr=False)
    """Gives a text as it would be stored, since a framework's copy still has its secrets."""

    def of_copy(self, text: str) -> str:
        """Redacts something that Retentive wrote, which may quote only a part."""
        text = self._sentences.sub(GAP, text)
        return _WORD.sub(lambda word: GAP if word[0].lower() in self.lost_words else word[0], text)

    def of_state(self, value: Any, *, in_thread: bool, key: object = None) -> Any:
        """Redacts a framework's data. `in_thread` says that it is of a thread that the messages were in."""
        if isinstance(value, str):
            return self._of_string(value, key, in_thread=in_thread)
        if isinstance(value, list):
            return [self.of_state(item, in_thread=in_thread, key=key) for item in value]
        if not isinstance(value, dict):
            return value
        is_the_message = isinstance(id := value.get("id"), str) and id in self.message_ids
        within = self._sparing_none if is_the_message else self
        payloads = _PAYLOADS if is_memory_tool(value.get("name")) else ()
        return {
            name: everywhere(item, self.of_copy)
            if name in payloads
            else within.of_state(item, in_thread=in_thread or is_the_message, key=name)
            for name, item in value.items()
        }

    def _of_string(self, text: str, key: object, *, in_thread: bool) -> str:
        if NOTICE in text or text.startswith(SUMMARY_OPENING):
            return self.of_copy(text)
        if not in_thread or text in self.spared:
            return text
        # A short text that is no message's may be a value that the graph depends on.
        if (new := self.changes.get(self.masked(text))) and (key in _MESSAGE_TEXTS or " " in text):
            return new
        return self._sentences.sub(GAP, text)

    @cached_property
    def _sparing_none(self) -> "Redaction":
        return replace(self, spared=())

    @cached_property
    def _sentences(self) -> re.Pattern[str]:
        """Matches each forgotten sentence that is long or rare enough to be known, however it is punctuated."""
        each = (words_in(text[slice(*span)]) for text in self.removed for span in sentences(text))
        known = [words for words in each if len(words) >= _LEAST_WORDS or any(map(self.lost_words.__contains__, words))]
        spelt = [r"(?:\W|\\[nrt])+".join(words) for words in sorted(known[:_MOST_SENTENCES], key=len, reverse=True)]
        return re.compile(rf"(?:(?<!\w)|(?<=\\[nrt]))(?:{'|'.join(spelt) or '(?!)'})(?!\w)", re.IGNORECASE)


def everywhere(value: Any, rewrite: Rewrite) -> Any:
    """Passes every string among some data's values through `rewrite`."""
    if isinstance(value, Mapping):
        return {key: item if key == "type" else everywhere(item, rewrite) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [everywhere(item, rewrite) for item in value]
    return rewrite(value) if isinstance(value, str) else value


def with_text(message: Message, text: str, rewrite: Rewrite) -> Message:
    """Gives a message another text. Its payload is kept only for its media, with `rewrite` applied to its parts."""
    native = rewritten(message, rewrite, lambda data: data, metadata=False) if message.media else None
    return replace(message, text=text, native=native)


def redacted_call(call: ToolCall, rewrite: Rewrite) -> ToolCall:
    """Rewrites the arguments and the result of a memory tool's call. Any other call is left as it is."""
    if not is_memory_tool(call.name):
        return call
    args, result = everywhere(call.args, rewrite), everywhere(call.result, rewrite)
    raw_args = call.raw_args and rewrite(call.raw_args)
    same = (args, result, raw_args) == (call.args, call.result, call.raw_args)
    return call if same else replace(call, args=args, result=result, raw_args=None)


def redacted_exchange(message: Message, asked: Iterable[ToolCall], rewrite: Rewrite) -> Message:
    """Rewrites a message's calls of memory tools, or all of it if it answers such a call among those `asked`."""
    if message.role == "tool":
        tool = next((call.name for call in asked if call.id == message.tool_call_id), message.name)
        text = rewrite(message.text) if is_memory_tool(tool) else message.text
        return message if text == message.text else with_text(message, text, rewrite)
    calls = [redacted_call(call, rewrite) for call in message.tool_calls]
    if all(new is old for new, old in zip(calls, message.tool_calls, strict=True)):
        return message
    # The payload may hold a signature that the provider needs, so it is kept.
    native = rewritten(message, rewrite, lambda data: everywhere(data, rewrite), metadata=False)
    return replace(message, tool_calls=calls, native=native)
