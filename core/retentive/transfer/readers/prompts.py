"""What the readers of coding agents' logs share: telling what the user typed from what the agent put around it."""

import re
from collections.abc import Iterable
from typing import Any

from retentive.transfer.input_file import InputFile
from retentive.transfer.report import MEDIA

HARNESS = "messages that a program wrote in the user's name"
ADDED = "notes that a program added to a message"
COMMANDS = "shell commands that the user ran, and slash commands with no arguments"


def element(tags: str) -> str:
    """Returns a pattern for one closed element whose name matches `tags`, with any attributes."""
    return rf"<(?P<tag>{tags})(?:\s[^<>]*)?>(?s:.*?)</(?P=tag)>"


def without_leading(inserted: re.Pattern[str], text: str) -> str:
    """Removes the matches with which a text starts. One that comes later is the user's own mention of it."""
    text = text.strip()
    while match := inserted.match(text):
        text = text[match.end() :].lstrip()
    return text


def blocks_of(content: Any) -> list[dict[str, Any]]:
    """Returns a message's content as a list of blocks."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def prompt_text(file: InputFile, typed: Iterable[str], blocks: list[dict[str, Any]]) -> str:
    """Joins the typed parts of a prompt, and counts its media. A prompt of media alone is a placeholder for each."""
    media = [str(block.get("type")) for block in blocks if "text" not in block]
    file.leave_out(MEDIA, len(media))
    return "\n".join(filter(None, typed)) or "\n".join("[image]" if "image" in kind else "[file]" for kind in media)
