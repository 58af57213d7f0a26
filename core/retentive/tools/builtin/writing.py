"""The memory tools that write. None of them can reach the shared space or the persona."""

from typing import Any, Literal

from retentive.data.facts import Facts, StoredFact
from retentive.editing.correcting import correct
from retentive.editing.forgetting import forget
from retentive.editing.repeats import repeats
from retentive.editing.targets import Part
from retentive.errors import InvalidInputError
from retentive.storage.secrets import MASK
from retentive.tools.builtin.outputs import Done
from retentive.tools.builtin.reading import Category, found
from retentive.tools.tool import ToolContext, built_in
from retentive.types import Record
from retentive.types.plain import as_text


@built_in()
def memory_write(
    context: ToolContext,
    memory_type: Literal["knowledge_base", "entity", "workflow", "skills"],
    content: str,
    metadata: dict[str, Any] | None = None,
    title: str | None = None,
    category: Category | None = None,
    key: str | None = None,
    tier: Literal["working", "durable", "archive"] | None = None,
    scope: Literal["session", "agent", "project", "global"] | None = None,
    tags: list[str] | None = None,
    discovered: str | None = None,
) -> Done:
    """Use to save a lasting fact or method. Not for secrets; to correct one use memory_update. Not destructive.

    Args:
        memory_type: knowledge_base for facts, entity for a person or thing, workflow or skills for how-to
        content: One statement that is clear on its own
        metadata: For an entity: name, type
        title: Short label
        category: What sort of statement it is
        key: A name for it; writing under it again replaces the text
        tier: working ends with the thread
        scope: Where it is visible; usually left out
        tags: Labels to filter by later
        discovered: The day it became known; YYYY-MM-DD
    """
    details: dict[str, Any] = {"metadata": metadata, "title": title, "category": category, "key": key}
    details |= {"tier": tier, "scope": scope, "tags": tags, "discovered": discovered}
    _refuse_secrets(context, content, details)
    if memory_type == "entity" and metadata:
        details |= {"name": metadata.get("name"), "entity_type": metadata.get("entity_type", metadata.get("type"))}
    _refuse_persona(Facts(context.space).get(key=key) if key else None)
    record = Facts(context.space).remember_one(
        content, {"kind": memory_type} | {name: value for name, value in details.items() if value}
    )
    done = Done(status="saved" if record.version == 1 else "replaced", id=record.id)
    if record.project:
        done["project"] = record.project
    if record.similar:
        done["similar"] = found(context, [StoredFact(record=other).hit() for other in record.similar], scored=False)[
            "results"
        ]
        done["hint"] = "If one of these is now wrong, update it."
    return done


@built_in()
def memory_update(
    context: ToolContext,
    memory_id: str,
    content: str | None = None,
    title: str | None = None,
    category: Category | None = None,
    sentence: str | None = None,
) -> Done:
    """Use to correct a memory or message. Not for a new fact: use memory_write. Not destructive: old versions stay.

    Args:
        memory_id: The id exactly as shown
        content: The whole new text
        title: The new title
        category: The new category
        sentence: To replace only this sentence of it, quote it
    """
    changes: dict[str, Any] = {
        name: value for name, value in {"text": content, "title": title, "category": category}.items() if value
    }
    if not changes:
        raise InvalidInputError("Nothing to change. Give the new content, title or category.")
    _refuse_secrets(context, changes)
    _refuse_persona(Facts(context.space).get(memory_id))
    return Done(
        status="updated", id=correct(context.space, Part(memory_id, sentence) if sentence else memory_id, changes).id
    )


@built_in(destructive=True)
def memory_forget(
    context: ToolContext, memory_id: str, sentence: str | None = None, with_repeats: bool = False
) -> Done:
    """Use when the user asks you to forget a memory or a message. Not to correct one: use memory_update. Destructive:
    it cannot be undone.

    Args:
        memory_id: The id exactly as shown
        sentence: To forget only this sentence, quote it. A recalled line is often one sentence of a longer message
        with_repeats: Also forget the replies that repeat it
    """
    _refuse_persona(Facts(context.space).get(memory_id))
    named = Part(memory_id, sentence) if sentence else memory_id
    others = repeats(context.space, [named])
    forget(context.space, named, *(hit.ref for hit in others if with_repeats), on_request=True)
    done = Done(status="forgotten", id=memory_id)
    if others and not with_repeats:
        done["repeats"] = [hit.ref for hit in others]
        done["hint"] = "These replies or memories repeat it. Offer to forget them too, and do not quote it."
    return done


def _refuse_secrets(context: ToolContext, *values: object) -> None:
    if context.space.store.sanitizer.serialize(values).count(MASK) > as_text(values).count(MASK):
        raise InvalidInputError("That holds a key, token or password, which memory does not keep. Save it without.")


def _refuse_persona(record: Record | None) -> None:
    if record and record.kind == "persona":
        raise InvalidInputError("That is the persona, which only the application can change.")
