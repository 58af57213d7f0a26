"""Reading the labelled sentences of examples/, whose README gives the formats."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from history_files import read_history_file
from retentive.search.language.reader import PROFILE_KINDS, REQUEST_KINDS, SENTENCE_KINDS, STATEMENT_KINDS
from retentive.search.language.sentences import sentences

FOLDER = Path(__file__).parent.parent / "examples"
ANY_OF = {
    "told": STATEMENT_KINDS,
    "other": ("ask", "chat", "paste", "role"),
    "talk": ("ask", "chat"),
    "passing": ("ask", "chat", "taste", "rule", "fact", "event", "plan"),
    "profile": PROFILE_KINDS,
    "no_profile": SENTENCE_KINDS[len(PROFILE_KINDS) :][::-1],
    "anything": SENTENCE_KINDS[::-1],
}
"""Labels that leave the kind open. One is a statement's if its first kind is."""
_UNCHECKED = ("passing", "profile", "no_profile", "anything")


class Piece(NamedTuple):
    """A span of a message, with one label."""

    label: str
    text: str

    @property
    def kinds(self):
        kind = self.label.rstrip("!")
        assert kind in (*SENTENCE_KINDS, *ANY_OF), f"Unknown label in {self}"
        return ANY_OF.get(kind, (kind,))

    @property
    def changes(self):
        """Is 1 if it changes something earlier, 0 if not, and NaN if that is not labelled."""
        return float("nan") if self.label in ("told", *_UNCHECKED) else float(self.label.endswith("!"))

    @property
    def may_lean(self):
        """Tells whether nobody has judged if it leans on the sentence before."""
        return self.label in ("other", *_UNCHECKED)

    @property
    def rank(self):
        """A sentence takes the label of its piece with the highest rank."""
        return self.tells + (self.label.rstrip("!") in PROFILE_KINDS)

    @property
    def tells(self):
        return self.kinds[0] in STATEMENT_KINDS


@dataclass(frozen=True)
class Example:
    """A user's message."""

    pieces: tuple[Piece, ...]
    earlier: tuple[str, ...] = ()
    request_kinds: tuple[str, ...] = ()
    """As a request, it is one of these. Empty if that is not labelled."""
    language: str | None = "en"
    """None if it is not known."""
    area: str = ""
    field: str = ""
    leans: bool = False
    """Whether its first sentence needs the message before."""

    @property
    def text(self):
        return "".join(piece.text for piece in self.pieces)


class Chore(NamedTuple):
    """A job that an agent does with one tool. Its texts have slots."""

    tool: str
    tasks: list[str]
    result: str
    question: str


class Aside(NamedTuple):
    """Something that a user tells in the course of a chore."""

    told: str
    echo: str
    """How the tool's result repeats it."""
    mention: str
    """How a later task points to it."""
    question: str


def messages(pattern="messages/*.txt"):
    for line in _lines(pattern):
        language, earlier = line.partition("[[")[0].strip() or "en", ()
        for message in line[line.index("[[") :].split(" ||| "):
            parts = re.split(r"\[\[(\w+!?)\]\]", message)
            yield (example := Example(tuple(map(Piece, parts[1::2], parts[2::2])), earlier, language=language))
            earlier += (example.text,)


def frames():
    """Yields messages of which most have a slot, `{}`, for any statement."""
    return messages("frames.txt")


def histories():
    return [user for file in sorted(FOLDER.glob("histories/*.txt")) for user in read_history_file(file)]


def in_histories():
    """Yields the users' messages, labelled only for the profile. The scorer is fitted on these too, and must not find
    that the reader already knows which of them are needed."""
    for user in (each for each in histories() if each["profile"]):
        quoted = [quote for request in user["requests"] for quote in request["needs"]]
        for thread in user["threads"].values():
            said = [each["text"] for each in thread if each["role"] == "user" and sentences(each["text"])]
            for at, text in enumerate(said):
                cuts = [0, *(start for start, _ in sentences(text)[1:]), len(text)]
                pieces = (_for_profile(text[start:end], user["profile"], quoted) for start, end in pairwise(cuts))
                yield Example(tuple(pieces), tuple(said[:at]), language=user["language"])


def _for_profile(sentence, in_profile, needed):
    """A history need not list all of its profile, so what a request needs is left open."""
    for label, quotes in (("profile", in_profile), ("anything", needed)):
        if any(quote.casefold() in sentence.casefold() for quote in quotes):
            return Piece(label, sentence)
    return Piece("no_profile", sentence)


def in_fields():
    area = field = ""
    for line in (*_lines("fields/*.txt"), *_lines("broad.txt")):
        if line.startswith("#"):
            area, _, narrower = line.strip("# -").partition(" / ")
            field = narrower and line
        else:
            yield _labelled(line, area=area, field=field)


def names():
    """Yields the name of each tool, with its field."""
    for line in _lines("names.txt"):
        heading, _, tools = line.partition(": ")
        yield from ((tool, f"# {heading}") for tool in tools.split(", "))


def chores():
    for line in _lines("chores.txt"):
        asked, _, rest = line.partition(" => ")
        tool, *tasks = asked.split(" | ")
        yield Chore(tool, tasks, *rest.split(" ? "))


def asides():
    return [Aside(*line.split(" | ")) for line in _lines("chore-asides.txt")]


def fixes():
    """Returns each problem with what put it right."""
    return [line.split(" => ") for line in _lines("fixes.txt")]


def requests():
    return map(_labelled, _lines("requests.txt"))


def changes():
    """Yields each statement with the one that withdraws it."""
    return (tuple(map(_labelled, line.split(" => ", 1))) for line in _lines("changes.txt"))


def _labelled(line, **details):
    label, _, text = line.partition(": ")
    label, _, language = label.partition("@")
    if label == "chat":
        return Example((Piece("chat", text),), (), ("pleasantry",), language or "en", **details)
    if label in REQUEST_KINDS:
        piece = Piece("talk" if label == "followup" else "ask", text)
        return Example((piece,), (), (label,), language or "en", **details)
    return Example((Piece(label, text),), language=language or "en", **details)


def _lines(pattern):
    lines = (line for file in sorted(FOLDER.glob(pattern)) for line in file.read_text("utf-8").splitlines())
    return [line.replace("\\n", "\n") for line in lines if line.strip()]
