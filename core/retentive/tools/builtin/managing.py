"""Tools with which an agent looks over what is stored, and clears a subject out."""

from typing import Annotated, Any

from pydantic import Field

from retentive.context.recall.pipeline import PROFILE_TOKENS
from retentive.context.recall.statement_list import told
from retentive.conversation.thread import Thread
from retentive.data.browsing import listed
from retentive.data.facts import StoredFact
from retentive.editing.by_subject import matching
from retentive.editing.forgetting import forget
from retentive.errors import InvalidInputError, NotFoundError
from retentive.storage.ids import derived_id
from retentive.tools.builtin.outputs import AllTold, Gathered, Listed, Matched, Told
from retentive.tools.builtin.reading import Kind, Role, found
from retentive.tools.tool import ToolContext, built_in
from retentive.types.text import clip

_MOST_AT_ONCE = 50
"""No more is forgotten by one call than can be shown first."""


@built_in(read_only=True)
def memory_list(
    context: ToolContext,
    memory_type: Kind | None = None,
    role: Role | None = None,
    tags: list[str] | None = None,
    metadata: dict[str, Any] | None = None,
    limit: Annotated[int, Field(ge=1, le=50)] = 20,
    offset: Annotated[int, Field(ge=0)] = 0,
) -> Listed:
    """Use to page through what is stored, newest first. Not to find a topic: use memory_search. Read-only.

    Args:
        memory_type: Only this kind; conversational lists messages
        role: Only its messages
        tags: Only with all these tags
        metadata: Only with these values
        limit: How many
        offset: To go on, the next_offset of the last page
    """
    records = listed(context.space, memory_type, limit + 1, offset, role=role, tags=tags, metadata=metadata)
    shown = found(context, [StoredFact(record=record).hit() for record in records[:limit]], scored=False)
    return Listed(results=shown["results"], next_offset=offset + limit if len(records) > limit else None)


@built_in(read_only=True)
def memory_statements(
    context: ToolContext, limit: Annotated[int, Field(ge=1, le=50)] = 20, offset: Annotated[int, Field(ge=0)] = 0
) -> AllTold:
    """Use when the user asks what you know of them. Each id names one sentence, to update or forget. Not to find a
    topic: use memory_search. Read-only.

    Args:
        limit: How many, newest first
        offset: To go on, the next_offset of the last page
    """
    hits, statements = told(context.space, limit + 1, offset, PROFILE_TOKENS), []
    for hit in hits[:limit]:
        date = f"{hit.at.astimezone(context.space.settings.timezone):%Y-%m-%d}"
        statements.append(statement := Told(id=str(hit.statement), text=hit.text, date=date, source=hit.ref))
        if hit.in_profile:
            statement["in_profile"] = True
        if hit.withdrawn_by:
            statement["withdrawn_by"] = list(hit.withdrawn_by)
    return AllTold(statements=statements, next_offset=offset + limit if len(hits) > limit else None)


@built_in(destructive=True)
def memory_forget_matching(context: ToolContext, query: str, confirm: str | None = None) -> Matched:
    """Use when the user asks you to forget a whole subject. Not for one id: use memory_forget. It first shows what
    would go. Destructive once confirmed.

    Args:
        query: The person, thing or subject
        confirm: The code from the first call, once the user has agreed to the list
    """
    every = [hit for hit in matching(context.space, query, scope="auto") if hit.kind != "persona"]
    # Talk about forgetting the subject matches too, and grows between the two calls.
    hits = sorted(every, key=lambda hit: hit.order)[:_MOST_AT_ONCE]
    codes = [derived_id(*(hit.ref for hit in hits[:count])) for count in range(1, len(hits) + 1)]
    if not hits:
        return Matched(status="nothing matches", count=0)
    if not confirm:
        more = f", and {len(every) - len(hits)} more match" if len(every) > len(hits) else ""
        results = found(context, hits, scored=False)["results"]
        return Matched(status=f"not forgotten yet{more}", count=len(hits), results=results, confirm=codes[-1])
    if confirm not in codes:
        raise InvalidInputError("That code is not for what matches now. Call again without it, and show the list.")
    shown = hits[: codes.index(confirm) + 1]
    # Asking whether to forget the list quotes it, so the replies since then in this conversation go with it.
    since = hits[len(shown) :] if len(shown) < _MOST_AT_ONCE else []
    asking = [hit for hit in since if hit.role == "assistant" and hit.thread == context.thread]
    forget(context.space, *(hit.ref for hit in (*shown, *asking)), on_request=True)
    return Matched(status="forgotten", count=len(shown))


@built_in(read_only=True)
def memory_recalled(context: ToolContext, thread_id: str | None = None) -> Gathered:
    """Use to explain what was recalled for a thread's last requests. Not to recall: use memory_search. Read-only.

    Args:
        thread_id: By default the current thread
    """
    if not (thread := thread_id or context.thread):
        raise NotFoundError("There is no current thread. Give a thread_id.")
    recalls = Thread(context.space, thread).recalled()[-3:]
    lines = []
    for recall in recalls:
        lines.append(f"For: {clip(recall.request.text, 200)}")
        lines += (f"- [{hit.ref}] ({hit.reason}) {clip(hit.text, 120)}" for hit in recall.context.items[:15])
        lines += (f"- [{hit.ref}] (left out: {hit.reason}) {clip(hit.text, 80)}" for hit in recall.context.dropped[:2])
    return Gathered(items=len(recalls), context="\n".join(lines) or "Nothing was recalled.")
