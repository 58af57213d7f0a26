"""The options that narrow a search or a listing."""

import json
from typing import Annotated, Any

from typer import Option

from retentive.errors import InvalidInputError

Kinds = Annotated[list[str] | None, Option(help="Only this kind. May be repeated.")]
Tags = Annotated[list[str] | None, Option(help="Only with this tag. May be repeated.")]
Roles = Annotated[list[str] | None, Option(help="Only messages of this role. May be repeated.")]
Metadata = Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Only with this value. May be repeated.")]
InThread = Annotated[str | None, Option(help="Only in this thread.")]
Since = Annotated[str | None, Option(help='Only from this time on, such as 2024-05 or "3 days ago".')]
Until = Annotated[str | None, Option(help="Only up to this date or time.")]
Offset = Annotated[int, Option(min=0, help="Skip the first so many.")]


def as_metadata(pairs: list[str] | None) -> dict[str, Any]:
    """Reads KEY=VALUE pairs. A value that is JSON, such as 3 or true, is taken as that."""
    metadata = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not equals:
            raise InvalidInputError(f"--metadata {pair!r} has no value. Write it as KEY=VALUE.")
        try:
            metadata[key] = json.loads(value)
        except ValueError:
            metadata[key] = value
    return metadata
