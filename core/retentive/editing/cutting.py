"""Taking a message or a memory out of the store in all its versions, or cutting some of its sentences out."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from retentive.data.facts import EarlierVersion, Facts, StoredFact
from retentive.data.forgotten.redaction import edited, with_text, words_in
from retentive.data.space import Space
from retentive.data.statements.choices import carry_over
from retentive.data.threads.entries import ForgottenNode, Node, text_with_calls
from retentive.data.threads.tree import MessageTree
from retentive.editing.targets import Target, text_of
from retentive.errors import NotFoundError
from retentive.search.language.sentences import Span, sentences
from retentive.storage.batch import Batch

_BULLET = re.compile(r"[ \t]*(?:[-*•]|\d{1,2}[.)])?[ \t]*")


class Loss(NamedTuple):
    """What one message or memory has lost."""

    ref: str
    versions: list[Node]
    """As they were. Empty for a memory."""
    texts: list[str]
    """Those that its versions had."""
    removed: list[str]
    left: str


def by_source(targets: Iterable[Target]) -> Collection[list[Target]]:
    """Groups the targets that are of one message or memory."""
    groups: dict[object, list[Target]] = {}
    for target in targets:
        source = (target.node.thread, target.node.message.id) if target.node else target.ref
        groups.setdefault(source, []).append(target)
    return groups.values()


def take_out(space: Space, batch: Batch, targets: Sequence[Target]) -> Loss:
    """Deletes the one source of these targets, or if each is a span, cuts those out of it."""
    partition, first = batch.partition, targets[0]
    text = text_of(partition, first)
    spans = _with_repetitions(text, [each.span for each in targets if each.span])
    left = _without(text, spans) if all(each.span for each in targets) else ""
    passages = [text[slice(*span)] for span in spans]
    if first.node:
        versions = _take_out_message(batch, first.node, left, passages)
        texts, whole = [each.message.text for each in versions], [text_with_calls(each.message) for each in versions]
    else:
        versions, texts = [], _take_out_memory(space, batch, first.ref, left)
        whole = texts
    if not left:
        return Loss(first.ref, versions, texts, whole, "")
    carry_over(batch, first.ref, text, first.ref, left)
    earlier = (old[slice(*span)] for old in texts if old != text for span in sentences(old))
    return Loss(first.ref, versions, texts, [*passages, *(each for each in earlier if each not in left)], left)


def _take_out_message(batch: Batch, found: Node, left: str, passages: Sequence[str]) -> list[Node]:
    """Leaves only `left` in every version, since an earlier one may have said the rest in other words."""
    tree = MessageTree.of(batch.partition, found.thread)
    versions = [tree.source(each) for each in tree.versions(str(found.message.id))]
    # Its statements and its own recalled block are parts of it, and go too.
    batch.delete(*batch.partition.get_many([node.id for node in versions]))
    cut = partial(edited, edits=dict.fromkeys(passages, ""))
    for node in (node for node in versions if not isinstance(node, ForgottenNode)):
        batch.put(node.rewritten(with_text(node.message, left, cut)) if left else ForgottenNode.of_node(node))
    return versions


def _take_out_memory(space: Space, batch: Batch, id: str, left: str) -> list[str]:
    """Returns the texts of its versions."""
    row, facts = batch.partition.get(id), Facts(space)
    if row is None or not facts.plan_forget(batch, id):
        raise NotFoundError(id)
    fact = StoredFact.of(row)
    if left:
        batch.put(replace(fact, record=replace(fact.record, text=left, version=fact.record.version + 1)))
    else:
        facts.plan_reinstate(batch, [id])
    earlier = (EarlierVersion.of(each) for each in batch.partition.find(id) if each.type == EarlierVersion.TYPE)
    return [fact.record.text, *(each.record.text for each in earlier)]


def _with_repetitions(text: str, spans: Sequence[Span]) -> list[Span]:
    """Adds the sentences that say the same as one of the spans."""
    said = [words_in(text[slice(*span)]) for span in spans]
    return sorted({*spans, *(span for span in sentences(text) if said and words_in(text[slice(*span)]) in said)})


def _without(text: str, spans: Iterable[Span]) -> str:
    """Cuts spans out of a text, each with the spaces after it or with its line. Returns "" if no word is left."""
    kept, position = [], 0
    for start, end in spans:
        line, after = text.rfind("\n", 0, start) + 1, len(text) - len(text[end:].lstrip(" "))
        if _BULLET.fullmatch(text, line, start) and text[after : after + 1] in ("\n", ""):
            start, after = line, after + 1
        kept.append(text[position:start])
        position = max(position, after)
    left = "".join((*kept, text[position:])).strip()
    return left if any(map(str.isalnum, left)) else ""
