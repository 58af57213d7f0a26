"""The labels that rows carry, and that searches filter on. Their spelling is part of the store format."""

from collections.abc import Iterable

from retentive.storage.ids import derived_id


class Label:
    """The labels that rows carry, and the functions that spell them."""

    FACT = "is:record"
    SUMMARY = "is:summary"
    TOOL = "is:tool"
    TRACE = "is:trace"
    ITEM = "is:item"
    ANSWER = "is:answer"
    """An assistant's message that calls no tool."""
    BARE_CALL = "is:call"
    """An assistant's message that calls tools and says nothing."""
    INSTRUCTIVE = "is:instructive"
    """A trace that may have something to teach, so that mere chat cannot crowd it out."""
    ALWAYS = "is:always"
    """One of the few rows that belong in every context."""
    RETIRED = "is:retired"
    """A fact that a later one has replaced."""
    GLOBAL = "in:global"
    ISOLATED = "in:isolated"
    """Written in an isolated project. What it tells of the user is still part of their profile everywhere."""
    LOGGED = "in:logged"
    """From a coding agent's log. It is out of sight in other isolated projects, and in sight of every other handle."""
    USER = "role:user"
    ROLE, SPEAKER = "role:", "by:"
    """Prefixes, for `Row.label_after`."""

    @staticmethod
    def kind(kind: str) -> str:
        return f"kind:{kind}"

    @staticmethod
    def category(category: str) -> str:
        return f"category:{category}"

    @staticmethod
    def tier(tier: str) -> str:
        return f"tier:{tier}"

    @staticmethod
    def role(role: str) -> str:
        return Label.ROLE + role

    @staticmethod
    def speaker(name_words: Iterable[str]) -> str:
        return Label.SPEAKER + "+".join(name_words)

    @staticmethod
    def graded(success: bool | None) -> str:
        return f"success:{success}"

    @staticmethod
    def status(status: str | None) -> str:
        return f"status:{status}"

    @staticmethod
    def scope(scope: str, within: str | None) -> str:
        return Label.GLOBAL if scope == "global" else f"in:{derived_id(scope, within)}"

    @staticmethod
    def project(project: str | None) -> str:
        """Returns the scope of what is kept to a project, or with None of what is not."""
        return Label.GLOBAL if project is None else Label.scope("project", project)

    @staticmethod
    def tag(tag: str) -> str:
        return f"tag:{derived_id(tag.casefold())}"


def labelled(*labels: str | None) -> str:
    """Joins labels into the value of a row's `labels` column, skipping any that is None."""
    return " ".join(filter(None, labels))
