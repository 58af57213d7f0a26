"""What a digest is made of, and what makes a value worth keeping."""

import re
from dataclasses import dataclass, field

from retentive.search.language.terms import is_identifier

Values = dict[str, float]
"""Exact values, each with its worth."""

_VALUE = re.compile(r"[$€£¥]?[^\W_][\w@./+:-]*[^\W_]|[$€£¥]\d")
_DATE = re.compile(r"\d{4}-\d\d-\d\d$")
_CLOCK = re.compile(r"(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d")
_NUMBER = re.compile(r"-?[\d.,]+$")
_MONEY = re.compile(r"amount|price|total|balance|cost|fee|paid|due|quantity|qty", re.IGNORECASE)
_WORD_CHARS = 40


@dataclass(slots=True)
class Detail:
    """A sentence, a line of output, one field of a result, or one column of a table in it."""

    cells: list[str]
    values: Values
    worth: float = 0.0
    """Apart from its values."""
    label: str = ""
    table: str = ""
    tokens: int = 0


@dataclass(slots=True)
class Episode:
    """An event in a digest. One message, or one tool call with its result. The heading says whose its details are."""

    heading: str
    details: list[Detail]
    values: Values = field(default_factory=dict)
    worth: float = 0.0
    key: str = ""
    """The same for a call that is made again."""
    seen: int = 0
    """When it happened, or was last referred to."""
    repeats: int = 1
    half_life: int = 25
    """The age, in episodes, at which it is worth half."""
    tokens: int = 0
    source: str = ""
    """The id of the message, for speech."""

    def supersedes(self, earlier: "Episode") -> bool:
        """Tells whether this repeats an earlier episode's words, or its call and outcome.

        Fresher fields replace older ones.
        """
        if (self.key, self.heading) != (earlier.key, earlier.heading):
            return False
        lines = [detail.cells for detail in self.details if not detail.label]
        kept = [detail.cells for detail in earlier.details if not detail.label]
        return all(line in lines for line in kept) and (bool(self.key) or len(kept) == len(lines))

    def text(self, details: list[Detail]) -> str:
        """Renders the episode as one bullet that shows these details."""
        heading = self.heading + (f" ({self.repeats} times)" if self.repeats > 1 else "")
        tables: dict[str, list[Detail]] = {}
        for detail in details:
            tables.setdefault(detail.table, []).append(detail)
        plain = tables.pop("", [])
        fields = ", ".join(f"{each.label}={', '.join(each.cells)}" for each in plain if each.label)
        lines = (" | " if self.key else " ").join(each.cells[0] for each in plain if not each.label)
        parts = [fields, lines, *(_table(name, columns) for name, columns in tables.items())]
        body = "; ".join(filter(None, parts))
        return f"- {heading}: {body}" if body else f"- {heading}"


def _table(name: str, columns: list[Detail]) -> str:
    rows = dict.fromkeys(", ".join(row) for row in zip(*(column.cells for column in columns), strict=True))
    return f"{name}[{', '.join(column.label for column in columns)}]= {' | '.join(rows)}"


def best_of(details: list[Detail], most: int) -> list[Detail]:
    """Returns the `most` details of highest worth, in their original order."""
    worths = [detail.worth + min(sum(detail.values.values()), 3) for detail in details]
    return [details[at] for at in sorted(sorted(range(len(details)), key=lambda at: -worths[at])[:most])]


def field_worth(name: str, value: str) -> float:
    """Estimates how likely a later step is to need this value exactly."""
    if _NUMBER.match(value) and not is_identifier(value):
        return 0.8 if _MONEY.search(name) else 2.5 if name.lower().endswith("id") else 0.3
    if _DATE.match(value):
        return 4.5
    if _CLOCK.match(value) or len(value) > 2 * _WORD_CHARS or value in ("", "true", "false", "null"):
        return 0.3
    if names_something(value):
        return min(len(value) / 2, 8.0)  # the longer it is, the less it can be guessed or retyped
    if name.lower().endswith("name"):
        return 2.5
    return 1.5 if len(value) <= _WORD_CHARS else 0.8


def names_something(value: str) -> bool:
    """Tells whether a value is a single identifier."""
    return " " not in value and is_identifier(value)


def values_in(text: str) -> Values:
    """Finds the identifiers, dates, amounts and names in prose or a line of output."""
    values = {}
    for match in _VALUE.finditer(text):
        token = match[0]
        if token[0] in "$€£¥":
            values[token] = 1.2
        elif is_identifier(token) or _DATE.match(token):
            values[token] = 3.0
        elif token.isupper() or (match.start() and token[0].isupper()) or token[0].isdigit():
            values[token] = 0.3 if _CLOCK.match(token) else 0.7
    return values
