"""What holds for all work in a project: the user's profile, and the conventions that they have told of there."""

from collections.abc import Collection

from retentive.context.recall.block import Block
from retentive.context.recall.profile import LIKELY_WITHDRAWN
from retentive.context.recall.statements import Statements, catch_up
from retentive.data.space import Space
from retentive.storage.labels import Label
from retentive.types import Hit

_LIKELY_A_RULE, _LIKELY_TO_LAST = 0.5, 0.7
_MOST_CONSIDERED = 40


def standing(space: Space, in_view: Collection[str], profile_tokens: int, tokens: int) -> tuple[list[Hit], list[Hit]]:
    """Returns the profile with any pinned memories, and then as many conventions as `tokens` hold, the latest first."""
    catch_up(space)
    with space.read() as partition:
        statements = Statements(space, partition, in_view)
        about_the_user = Block(space, statements, 2 * profile_tokens, in_view)
        about_the_user.add_standing()
        about_the_user.add_profile(profile_tokens)
        profile = about_the_user.budget.close()[0].items
        conventions = Block(space, statements, tokens, {*in_view, *(hit.statement or hit.ref for hit in profile)})
        index = statements.index
        # A fact that was saved for the project was meant to last, whatever it reads like.
        is_rule = (index.readings.of("rule") >= _LIKELY_A_RULE) | index.having(Label.FACT)
        # "We're on pnpm here" reads as a fact and "I prefer tabs" as a taste. Those come after the sure rules.
        may_be = ~is_rule & (index.readings.of("rule", "taste", "fact") >= _LIKELY_TO_LAST)
        here = statements.in_sight & index.having(Label.project(space.project))
        slots = [slot for kind in (is_rule, may_be) for slot in index.in_order(here & kind)[::-1].tolist()]
        for slot in slots[:_MOST_CONSIDERED]:
            # What has surely been taken back is not worth a line. What only may have been comes with that doubt.
            if statements.chance_withdrawn(slot) < 1 - LIKELY_WITHDRAWN:
                conventions.add_statement(slot, 1.0, {}, brief=False)
        return profile, conventions.budget.close()[0].items
