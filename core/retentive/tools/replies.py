"""What a model is told by a tool. Stored text stays data in it, and a long result stays behind a handle."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from retentive.context.tokens import FEW_CHARS_PER_TOKEN
from retentive.context.window.previews import preview, shorten_text
from retentive.data.facts import Details, Facts
from retentive.data.space import Space
from retentive.types import Message
from retentive.types.limits import TEXT_CHARS
from retentive.types.plain import as_text
from retentive.types.recalled import CLOSING, OPENING
from retentive.types.text import escaped

RESULT_TOKENS = 2000
_UNSAFE_IN_JSON = re.compile(r"[<\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\uff1c]")


@dataclass(frozen=True, slots=True)
class Reply:
    """A tool's answer: text for the model, the data behind it, and whether it failed."""

    text: str
    data: Mapping[str, Any] | None = None
    """The same as structured output."""
    failed: bool = False


def structured(data: Mapping[str, Any]) -> Reply:
    """Formats a reply as one line of JSON.

    A "text" or a "context" follows it unescaped, since that is how models read best.
    """
    fields = {key: value for key, value in data.items() if key not in ("text", "context") and value is not None}
    line = _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(fields, ensure_ascii=False))
    if "text" in data:
        return Reply(f"{line}\n{OPENING}\n{escaped(data['text'])}\n{CLOSING}", data)
    return Reply(f"{line}\n{data['context']}" if data.get("context") else line, data)


def capped(result: object, tool: str, space: Space, max_tokens: int = RESULT_TOKENS) -> Reply:
    """Returns a result as a reply. One longer than `max_tokens` is stored, and the reply is a preview with a handle."""
    text, count = as_text(result), space.settings.count_tokens
    if len(text) <= max_tokens or count(text) <= max_tokens:
        return Reply(text)
    if space.incognito:
        return Reply(shorten_text(text, max_tokens * FEW_CHARS_PER_TOKEN))
    facts = Facts(space)
    details = facts.checked({"text": text[:TEXT_CHARS], **Details(kind="tool_log", tier="archive", title=tool)})
    [record] = space.write(lambda batch: facts.plan_remember(batch, [details | {"thread": space.thread}]))
    return Reply(preview(Message("tool", text[:TEXT_CHARS]), record.id, max_tokens, count).text)
