"""What a fit takes from public data. Only sets whose licence allows any use are read: see docs/benchmarks.md."""

import json
import random
import re

from common import read_lines
from fitting.examples import Example, Piece
from histories import unrelated_requests

_FIRST_PERSON = re.compile(r"\b(?:I|my|me|we|our)\b", re.IGNORECASE)
_PASSING = 3000


class Public:
    """Real prompts, and Memora's users. The reader and the scorer get different parts, so that the scorer learns how
    the reader does on text that it has not seen."""

    def __init__(self, folder, left_out=()):
        self.folder = folder
        crowded, life = (
            [user for user in read_lines(folder / name) if user["user"] not in left_out]
            for name in ("crowded.jsonl", "life.jsonl")
        )
        # Only the filler: the rest of that file is PrefEval's, which is for non-commercial use.
        prompts = [user["threads"][thread] for user in crowded for thread in user["filler"]]
        commands = [each["text"] for each in unrelated_requests(folder / "tools.json")[1]]
        self._prompts, self.prompt_threads = _split(prompts)
        self._commands, self.commands = _split(commands)
        tools = json.loads((folder / "tools.json").read_bytes())
        schemas, unseen = {each["name"]: each for each in tools["tools"]}, set(self.commands)
        self.tool_requests = [
            {"text": each["query"], "tool": schemas[each["tool"]]}
            for each in tools["queries"]
            if each["query"] in unseen
        ]
        self._lives, self.lives = life[:1], life[1:]

    def examples(self):
        """Yields the reader's part."""
        for thread in self._prompts:
            yield Example((Piece("other", thread[0]["text"]),), (), ("task", "general", "advice"), None)
        for text in self._commands:
            if not _FIRST_PERSON.search(text):
                yield Example((Piece("other", text),), (), ("task", "general", "advice"), None)
        for user in self._lives:
            yield from _of_a_life(user)
        # Next to nothing that these users say belongs in a profile, and that is all that this label tells.
        threads = (thread for user in self._lives + self.lives for thread in user["threads"].values())
        said = [each["text"] for thread in threads for each in thread if each["role"] == "user"]
        yield from (Example((Piece("passing", text),)) for text in random.Random(0).sample(said, _PASSING))


def _split(items):
    """Returns two thirds for the reader, and the rest."""
    items = random.Random(0).sample(items, len(items))
    return items[len(items) // 3 :], items[: len(items) // 3]


def _of_a_life(user):
    """Its needs are statements and what withdrew them are changes."""
    for label, key in (("told", "needs"), ("told!", "stale")):
        said = dict.fromkeys(each["sentence"] for request in user["requests"] for each in request[key])
        yield from (Example((Piece(label, text),)) for text in said)
