"""The settings of one run."""

from dataclasses import dataclass, replace
from typing import Self

from retentive.context.recall.pipeline import PROFILE_TOKENS
from retentive.context.window.fitting import SMALLEST_BUDGET, checked_budget
from retentive.data.settings import ON_ERROR
from retentive.pickles import reads_old_pickles
from retentive.types.limits import checked_count, one_of


@reads_old_pickles
@dataclass(frozen=True, slots=True, kw_only=True)
class RunOptions:
    """The budgets of a run, and what it does after a fault."""

    max_tokens: int = 16_000
    """The window's budget. The application's system prompt and tool schemas come on top."""
    recall_tokens: int = 1000
    """The most that is recalled for one request, and never over a quarter of the window. 0 turns recall off."""
    include_reasoning: bool = True
    """Whether similar past runs are recalled too."""
    on_error: str | None = None
    """"log" survives a fault in recall or recording, and "raise" does not. By default the memory's setting."""
    profile_tokens: int = PROFILE_TOKENS
    """How much of that the user's profile may take, and never over three tenths. 0 leaves it out."""
    incognito: bool = False
    """Whether the run is off the record: it recalls and keeps to the budget, and nothing of it is stored."""

    def __post_init__(self) -> None:
        checked_budget(self.max_tokens)
        checked_count(self.recall_tokens, "recall_tokens", 0)
        checked_count(self.profile_tokens, "profile_tokens", 0)
        if self.on_error is not None:
            object.__setattr__(self, "on_error", one_of(self.on_error, ON_ERROR, "on_error"))

    def leaving(self, tokens: int) -> Self:
        """Returns the same options with this much of the budget left free."""
        return replace(self, max_tokens=max(self.max_tokens - tokens, SMALLEST_BUDGET))
