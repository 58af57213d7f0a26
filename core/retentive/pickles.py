"""Loading the pickles of earlier releases, whose classes had fewer fields."""

from dataclasses import fields
from typing import Any, TypeVar

C = TypeVar("C", bound=type)


def reads_old_pickles(cls: C) -> C:
    """Gives defaults to the fields that a pickle lacks. It holds values by position, so new fields must come last."""

    def restore(self: Any, state: list[Any]) -> None:
        for position, field in enumerate(fields(self)):
            object.__setattr__(self, field.name, state[position] if position < len(state) else field.default)

    cls.__setstate__ = restore  # type: ignore[attr-defined]
    return cls
