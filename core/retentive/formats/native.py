"""Telling the text in a native payload from its structure and its opaque content, in any framework's form.

Whatever read the payload has already said what its text is: the message's text, reasoning, calls and results. Any
other string is told by its key and its form, so no format's block types need be known here.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from retentive.types.message import Message
from retentive.types.plain import as_text
from retentive.types.text_files import with_file_text

PLACEHOLDER_SIGNATURE = "skip_thought_signature_validator"
"""What Google documents for a call that its model did not sign: ai.google.dev/gemini-api/docs/thought-signatures."""
_STRUCTURE = re.compile(
    r"(?:^|_)(?:id|type|kind|role|name|status|format|detail|phase|outcome|timestamp|reason|model)$|[a-z](?:Id|Type)$"
)
_SEALED = re.compile(r"signature|encrypted|redacted|protected_data", re.IGNORECASE)
_BASE64 = re.compile(r"(?:data:[^,\s]{0,200},)?[\w+/=-]{64}", re.ASCII)
_LINK = re.compile(r"(?:url|uri)$", re.IGNORECASE)
_ARGUMENTS = {"args", "arguments", "input", "tool_kwargs"}
_DATA_RESULTS = {"response", "json"}
"""Keys under which a result holds nothing but the tool's own data."""
_RESULTS = {"result", "output", "content"}
"""Keys under which it holds either that or a provider's blocks."""
_UNTYPED_BLOCKS = ({"toolResult"}, {"text"}, {"json"})


class Opaque(NamedTuple):
    """A string in a payload that is not the message's text."""

    value: str
    described_as: str
    """The keys and short values around it, among which is its media type if it has one."""
    sealed: bool
    """Whether it is a signature, or content that only the provider can read."""


class _BrokenSignature(Exception):
    """Raised when signed text has been changed, so that its block must go."""


def rewritten(
    message: Message, text: Callable[[str], str], data: Callable[[Any], Any], *, metadata: bool, for_good: bool = True
) -> Any:
    """Returns a message's payload with its text passed through `text`, and calls' arguments through `data`.

    With `metadata`, so is all else that can be read: structured results, attached text files, citations, blocks of
    unknown type and what the application put beside the content. Links to media are spared, since they must still work.
    A provider refuses a signed block that was changed and accepts a message without it, so such a block is left out.
    A part of Gemini's that is changed `for_good`, and not only for one window, gets the placeholder signature.
    """
    is_written = _written_test(message)

    def is_data(key: str, value: Any) -> bool:
        is_result = key in _DATA_RESULTS or (key in _RESULTS and not message.media and _is_untyped(value))
        return key in _ARGUMENTS or (
            metadata and (key in ("metadata", "cited_text") or (is_result and message.role == "tool"))
        )

    def unread(value: str, key: str, in_block: bool) -> str:
        if (file := with_file_text(value, text)) is not None:
            return file
        is_link = in_block and _LINK.search(key) and "://" in value[:20]
        return value if is_link or _is_encoded(key, value) else text(value)

    def walk(value: Any, key: str, in_block: bool) -> Any:
        if _SEALED.search(key) or (isinstance(value, str) and _STRUCTURE.search(key) and (in_block or key != "name")):
            return value
        if is_data(key, value):
            return data(value)
        if isinstance(value, str):
            return text(value) if is_written(value) else unread(value, key, in_block) if metadata else value
        if isinstance(value, list):
            return [new for item in value for new in unless_broken(item, key, in_block or isinstance(item, Mapping))]
        if not isinstance(value, Mapping):
            return value
        is_text = value.get("type") == "text"  # then its `data` is a document as it is, and not encoded
        changed = {
            name: walk(item, "text" if is_text and name == "data" else name, in_block) for name, item in value.items()
        }
        if in_block and message.role != "tool" and _is_signed(value) and changed != value:
            raise _BrokenSignature
        return unsigned(changed) if for_good and changed != value else changed

    def unless_broken(item: Any, key: str, in_block: bool) -> list[Any]:
        try:
            return [walk(item, key, in_block)]
        except _BrokenSignature:
            return []

    return walk(message.native, "", False)


def unsigned(part: dict[str, Any]) -> dict[str, Any]:
    """Gives a part of Gemini's that has been changed the signature which it accepts for any part."""
    return part | dict.fromkeys(part.keys() & {"thoughtSignature", "thought_signature"}, PLACEHOLDER_SIGNATURE)


def opaque_strings(message: Message) -> Iterator[Opaque]:
    """Yields the media, signatures and unread content in a message's payload."""
    is_written = _written_test(message)

    def walk(value: Any, key: str, around: str, in_block: bool) -> Iterator[Opaque]:
        if isinstance(value, str):
            if len(value) >= 64 and (in_block or is_base64(value)) and not is_written(value):
                yield Opaque(value, f"{around} {key}".lower(), _SEALED.search(key) is not None)
        elif isinstance(value, list):
            for item in value:
                yield from walk(item, key, "", in_block or isinstance(item, Mapping))
        elif isinstance(value, Mapping) and key not in _ARGUMENTS:
            short = " ".join(item for name, item in value.items() if isinstance(item, str) and _STRUCTURE.search(name))
            for name, item in value.items():
                yield from walk(item, name, f"{around} {key} {short}", in_block)

    return walk(message.native, "", "", False)


def is_bound_to_prefix(message: Message) -> bool:
    """Tells whether a message's reasoning is signed for what came before it, and is refused once that changes."""

    def signed(value: Any) -> bool:
        if isinstance(value, list):
            return any(map(signed, value))
        if not isinstance(value, Mapping):
            return False
        sealed = _is_signed(value) or "redactedContent" in value or value.get("type") == "redacted_thinking"
        return bool(sealed) or any(signed(item) for key, item in value.items() if key not in _ARGUMENTS)

    return bool(message.reasoning) and signed(message.native)


def is_base64(text: str) -> bool:
    """Tells whether a text starts as encoded bytes or a data URL do."""
    return _BASE64.match(text) is not None


def _is_encoded(key: str, value: str) -> bool:
    """Tells encoded bytes from a text that only starts like them, as one does that opens with a long API key."""
    if key == "text" or not (key in ("data", "bytes") or is_base64(value)):
        return False
    return value.startswith("data:") or " " not in value


def _written_test(message: Message) -> Callable[[str], bool]:
    calls = (*message.tool_calls, *message.server_calls)
    parts = (part for call in calls for part in (call.arguments, as_text(call.result)))
    written = "\n".join((message.text, message.reasoning, message.name or "", *parts))

    def is_written(text: str) -> bool:
        if len(text) > len(written):
            return False
        return text in written or any(json.dumps(text, ensure_ascii=each)[1:-1] in written for each in (False, True))

    return is_written


def _is_signed(block: Mapping[str, Any]) -> bool:
    return bool(block.get("signature") or block.get("protected_data"))


def _is_untyped(value: Any) -> bool:
    """Tells a tool's own data from a provider's content blocks."""
    items = value if isinstance(value, list) else [value]
    return all(
        isinstance(item, Mapping) and not item.keys() & {"type", "kind"} and set(item) not in _UNTYPED_BLOCKS
        for item in items
    )
