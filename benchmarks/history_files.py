"""Reads histories in the format of examples/README.md. As a command, it lists the quotations that are not unique.

python benchmarks/history_files.py FILE...
"""

import re
import sys
from datetime import datetime, timedelta
from pathlib import Path

_ROLES = {"u": "user", "a": "assistant", "t": "tool"}
_SAID = re.compile(r"([uatf])(?: ([^:]{1,40}))?: (.*)")


def read_history_file(path):
    """Returns the users, laid out as those of preferences.jsonl are, with their `facts` and `withdrawals` too."""
    users, at = [], None
    for number, line in enumerate(Path(path).read_text("utf-8").splitlines(), 1):
        mark, _, rest = line.replace("\\n", "\n").partition(" ")
        if mark == "@":
            name, _, language = rest.strip().partition(" ")
            lists = {key: [] for key in ("facts", "requests", "withdrawals", "profile")}
            users.append({"user": name, "language": language or "en", "threads": {}, **lists})
        elif mark == "=":
            day = datetime.fromisoformat(rest[:10]) + timedelta(hours=9)
            at = max(day, at + timedelta(minutes=30)) if users[-1]["threads"] else day
            thread = users[-1]["threads"].setdefault(f"t{len(users[-1]['threads'])}", [])
        elif said := _SAID.fullmatch(line):
            at += timedelta(minutes=1)
            entry = {"text": said[3].replace("\\n", "\n"), "at": at.isoformat()}
            if said[1] == "f":
                users[-1]["facts"].append(entry | {"kind": said[2] or "knowledge_base"})
            else:
                thread.append(entry | {"role": _ROLES[said[1]], "name": said[2]})
        elif mark == "?":
            users[-1]["requests"].append(_request(rest, at + timedelta(days=1)))
        elif mark == "x" and " => " in rest:
            users[-1]["withdrawals"].append(tuple(map(str.strip, rest.split(" => ", 1))))
        elif mark == "p":
            users[-1]["profile"].append(rest.strip())
        elif line.strip():
            raise ValueError(f"Line {number} of {path} is of no known form: {line[:60]}")
    return [user | {"threads": {name: each for name, each in user["threads"].items() if each}} for user in users]


def _request(line, at):
    text, *marked = re.split(r" ([|~]) ", line.rstrip(" |"))
    *before, text = text.split(" >> ")
    quoted = {
        mark: [each.strip() for kind, each in zip(marked[::2], marked[1::2], strict=True) if kind == mark]
        for mark in "|~"
    }
    return {"text": text, "at": at.isoformat(), "before": before, "needs": quoted["|"], "helps": quoted["~"]}


def main():
    for user in (user for path in sys.argv[1:] for user in read_history_file(path)):
        said = [each for thread in user["threads"].values() for each in thread]
        past = "\n".join(each["text"] for each in said + user["facts"]).casefold()
        asked = [quote for request in user["requests"] for quote in request["needs"] + request["helps"]]
        print(f"{user['user']}: {len(said)} messages, {len(user['requests'])} requests")
        for quote in dict.fromkeys(
            [*asked, *user["profile"], *(each for pair in user["withdrawals"] for each in pair)]
        ):
            if (count := past.count(quote.casefold())) != 1:
                print(f"  found {count} times: {quote}")


if __name__ == "__main__":
    main()
