"""Taking what is being forgotten out of copies of it. A redaction holds that text, so it is never stored."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from retentive.formats.native import rewritten, unsigned
from retentive.locks import cached_property
from retentive.search.language.sentences import sentences
from retentive.types import Message, ToolCall
from retentive.types.memory_tools import is_memory_tool
from retentive.types.recalled import NOTICE, SUMMARY_OPENING

GAP = "[…]"
_SIGNS = r"\s!-/:-@\[-^`{-~\xa1-\xbf\u060c\u061f\u0964\u0965\u2000-\u206f\u3000-\u303f\uff01-\uff0f\uff1a-\uff20"
"""What parts words, in any script. `\\W` would also part a letter from its marks."""
WORD = re.compile(rf"\\[nrt]|([^{_SIGNS}]+)")
"""A copy may be JSON, in which the letter of an escape is no part of the next word."""
_ENDS_A_KEY = re.compile(r'\\?":')
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]{2}")
_LEAST_WORDS, _MOST_SENTENCES = 3, 500
_ARGUMENTS = frozenset(("args", "arguments", "input", "partial_json"))
_PAYLOADS = _ARGUMENTS | {"content", "response", "result"}
"""Where frameworks keep a call's arguments and its result, beside the tool's `name`."""
_MESSAGE_TEXTS = frozenset(("content", "text"))

Rewrite = Callable[[str], str]


def words_in(text: str) -> list[str]:
    """Returns a text's words as they are spelt, in lower case."""
    return [word.lower() for word in WORD.findall(text) if word]


@dataclass(frozen=True)
class Redaction:
    """What one forgetting or correction takes out, and where."""

    changes: Mapping[str, str]
    """The new text of each message that it changes, by the old."""
    edits: Mapping[str, Mapping[str, str]]
    """By each of those messages' id: the passages that change, with what takes their place."""
    removed: Collection[str] = ()
    """The passages that are forgotten."""
    lost_words: Collection[str] = ()
    """Those of their words that nothing which stays has. A copy that has one can only have got it from them."""
    spared: Collection[str] = ()
    """The texts of the other messages in their threads, which may say the same."""
    masked: Rewrite = field(default=str, repr=False)
    """Gives a text as it would be stored, since a framework's copy still has its secrets."""

    def of_copy(self, text: str) -> str:
        """Redacts something that Retentive wrote, which may quote only a part."""
        return WORD.sub(self._unless_lost, self._sentences.sub(GAP, text))

    def of_state(
        self, value: Any, *, in_thread: bool, key: object = None, edits: Mapping[str, str] | None = None
    ) -> Any:
        """Redacts a framework's data. `in_thread` says that it is of a thread that the messages were in.

        `key` is what the value is kept under, and `edits` are those of the message that it is a part of.
        """
        if isinstance(value, str):
            return self._of_string(value, key in _MESSAGE_TEXTS, edits, in_thread=in_thread)
        if isinstance(value, list):
            return [self.of_state(item, in_thread=in_thread, key=key, edits=edits) for item in value]
        if not isinstance(value, dict):
            return value
        edits = self.edits.get(str(value.get("id")), edits)
        if is_memory_tool(value.get("name")):
            return {name: everywhere(item, self.of_copy) if name in _PAYLOADS else item for name, item in value.items()}
        if "name" in value and value.keys() & _ARGUMENTS and edits is None:  # another tool's call, which may yet run
            return value
        new = {name: self.of_state(item, in_thread=in_thread, key=name, edits=edits) for name, item in value.items()}
        return new if new == value else unsigned(new)

    def _of_string(self, text: str, is_said: bool, edits: Mapping[str, str] | None, *, in_thread: bool) -> str:
        if NOTICE in text or text.startswith(SUMMARY_OPENING):
            return self.of_copy(text)
        if edits is None and (not in_thread or text in self.spared):
            return text
        # A short value that is no message's text may be one that the graph depends on, such as a country.
        if not is_said and len(words_in(text)) < _LEAST_WORDS:
            return text
        if new := self.changes.get(self.masked(text)):
            return new
        if edits and is_said:
            return edited(text, edits)
        return (self._sentences if is_said else self._long_sentences).sub(GAP, text)

    def _unless_lost(self, match: re.Match[str]) -> str:
        word = match[0].lower()
        is_within = _UNSPACED.search(word) and any(word in lost for lost in self.lost_words)
        is_lost = word in self.lost_words or is_within
        return GAP if is_lost and not _ENDS_A_KEY.match(match.string, match.end()) else match[0]

    @cached_property
    def _long_sentences(self) -> re.Pattern[str]:
        return self._matching(lambda words: len(words) >= _LEAST_WORDS)

    @cached_property
    def _sentences(self) -> re.Pattern[str]:
        """Matches each forgotten sentence that is long or rare enough to be known."""
        return self._matching(
            lambda words: len(words) >= _LEAST_WORDS or any(w.lower() in self.lost_words for w in words)
        )

    def _matching(self, is_known: Callable[[list[str]], bool]) -> re.Pattern[str]:
        """Builds a pattern for some of the forgotten sentences, however they are punctuated."""
        each = ([*filter(None, WORD.findall(text[slice(*span)]))] for text in self.removed for span in sentences(text))
        known = sorted(islice(filter(is_known, each), _MOST_SENTENCES), key=len, reverse=True)
        spelt = "|".join(rf"(?:\\[nrt]|[{_SIGNS}])+".join(map(re.escape, words)) for words in known) or "(?!)"
        return re.compile(rf"(?:(?<!\w)|(?<=\\[nrt]))(?:{spelt})(?!\w|\\?\":)", re.IGNORECASE)


def edited(part: str, edits: Mapping[str, str]) -> str:
    """Makes the edits in one part of a message. Providers refuse an empty part, so a gap stands for one."""
    new = part
    for passage, replacement in sorted(edits.items(), key=lambda edit: -len(edit[0])):
        if passage in new:
            new = new.replace(passage, replacement).strip()
        elif not replacement and new.strip() in passage:
            new = ""
    return new if new or not part else GAP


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
