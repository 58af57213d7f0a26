"""Decides what the scripted model replies."""

import json
from collections.abc import Callable

from retentive.testing.messages import Json, text_in

Reply = str | list[tuple[str, Json]]
"""A text, or the name and arguments of each tool to call."""
Script = Callable[[list[Json]], Reply]
Call = tuple[str, str, Json]
"""A tool call's id, name and arguments."""


class Refusal(Exception):
    """Makes the provider answer with status 400 and this message."""


def follow_orders(messages: list[Json]) -> Reply:
    """Calls a tool for each "call NAME JSON" in the user's last line, refuses "fail", and otherwise says thanks."""
    *earlier, last = (message for message in messages if message["role"] != "system")
    done = "".join(text_in(message).partition("already done:")[2] for message in earlier)
    order = text_in(last).splitlines()[-1] if last["role"] == "user" else ""
    if order == "fail":
        raise Refusal("The model is down.")
    calls = [each.split(" ", 1) for each in order.split("call ")[1:]]
    return [(name, json.loads(given)) for name, given in calls if given.strip() not in done] or "Noted, thank you."
