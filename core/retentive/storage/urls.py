"""Taking a store's URL apart without decoding it, since a password may hold anything."""

import re
from collections.abc import Collection
from urllib.parse import unquote

_IN_QUERY = re.compile(r"(?<=[?&])\w*password=[^&]*&?", re.IGNORECASE)


def without_password(location: str) -> str:
    """Returns a location as it may be shown or saved."""
    scheme, separator, rest = location.partition("://")
    if not separator or scheme.lower() == "file":
        return location
    credentials, at, address = _IN_QUERY.sub("", rest).rstrip("?&").rpartition("@")
    return f"{scheme}://{credentials.partition(':')[0]}{at}{address}"


def split_options(url: str, names: Collection[str]) -> tuple[str, dict[str, str]]:
    """Returns a URL without these query parameters, and their values."""
    found = {}
    for name in names:
        if match := re.search(rf"(?<=[?&]){name}=([^&]*)&?", url):
            found[name], url = unquote(match[1]), (url[: match.start()] + url[match.end() :]).rstrip("?&")
    return url, found
