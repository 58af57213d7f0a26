"""One conversation."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from retentive.context.recall.past import Recall, past_recalls
from retentive.context.window import compaction
from retentive.conversation.fallback import read_thread, read_window, require_saved
from retentive.conversation.incognito import on_the_record
from retentive.conversation.new_messages import HistoryMode, place
from retentive.conversation.transcript import ThreadOverview, TranscriptEntry, overview, transcript
from retentive.data.facts import StoredFact
from retentive.data.space import Space
from retentive.data.threads.editor import BranchEditor, require_in_project
from retentive.data.threads.entries import ThreadHead
from retentive.data.threads.tree import MessageTree
from retentive.formats import as_messages
from retentive.maintenance.erasure import Erased, erase_thread
from retentive.storage.batch import Batch
from retentive.storage.ids import derived_id
from retentive.storage.labels import Label
from retentive.types import SCOPES, Message, MessageLike, Summary
from retentive.types.display import Displayed
from retentive.types.limits import checked_count, one_of
from retentive.types.listing import Listing


class Thread(Displayed):
    """One conversation. Get one from `memory.thread(id)`. It exists from its first message on."""

    def __init__(
        self, space: Space, id: str, scope: str = "global", *, unmasked: Callable[[], Mapping[str, Message]] = dict
    ) -> None:
        self._unmasked = unmasked
        """On a run's thread, gives the secrets that its turn must still see."""
        self.id = space.name(id, "The thread's id")
        self._space = space.bind(thread=self.id)
        scope = one_of(scope, SCOPES, "scope")
        self._scope = Label.scope(scope, self._space.within(scope))

    def __repr__(self) -> str:
        return f"Thread({self.id!r})"

    @property
    def space(self) -> Space:
        """Returns the underlying `Space`, which is not part of the stable interface."""
        return self._space

    @property
    def title(self) -> str | None:
        """Returns the title that the conversation was imported with, or None."""
        with self._space.read() as partition:
            row = partition.get(derived_id("head", self.id))
        return ThreadHead.of(row).title if row else None

    def add(self, messages: MessageLike | Iterable[MessageLike]) -> list[Message]:
        """Appends one or many messages, all or none, and returns them as stored.

        A message with no id is always new. A known id changes nothing if its content is the same; otherwise the
        message is revised in place on a new branch.
        """
        return self._edit(as_messages(messages), "new")

    def sync(self, messages: Iterable[MessageLike]) -> list[Message]:
        """Makes this whole history the current branch, storing only what is new. A window stands for its originals."""
        return self._edit(list(on_the_record(self._space, as_messages(messages))), "whole")

    def history(self, limit: int | None = None) -> Listing[Message]:
        """Returns the original messages on the current branch, oldest first, or only the last `limit` of them."""

        def read(space: Space) -> Listing[Message]:
            with space.read() as partition:
                tree = MessageTree.of(partition, self.id)
                require_in_project(tree.head, space.isolated_project)
                branch = tree.branch
                start = 0 if limit is None else max(len(branch) - checked_count(limit, "limit", 0), 0)
                return Listing(tree.originals(branch[start:]))

        return read_thread(self._space, read)

    def overview(self) -> ThreadOverview:
        """Returns the thread's length, opening and last time, or raises `NotFoundError`."""
        return overview(self._space, self.id)

    def transcript(
        self, limit: int | None = None, *, offset: int = 0, around: str | None = None
    ) -> list[TranscriptEntry]:
        """Returns a page of messages, oldest first, each with what was recalled for it and the summary that folds it.

        Given a message's id or a hit's `ref` as `around`, the page is centred on that.
        """
        return transcript(self._space, self.id, limit, offset, around)

    def window(self, max_tokens: int) -> Listing[Message]:
        """Returns the messages to send to a model: within the budget, and with every tool call and result paired.

        Older turns are folded into a summary when they must be. System messages are left to the application, unless
        they are `inline`, as those from `retentive.formats` are.
        """
        # A summary need not be saved, but a store that cannot be read has no window.
        with self._space.read() as partition:
            require_in_project(MessageTree.of(partition, self.id).head, self._space.isolated_project)
        return Listing(read_window(self._space, max_tokens, self._unmasked(), "Saving a summary"))

    def compact(self, keep_last: int = 4, max_tokens: int = compaction.SUMMARY_TOKENS) -> Summary | None:
        """Folds all but the last messages now, keeping more if that would part a call from its results.

        It returns None when there is nothing to fold.
        """
        summary = compaction.compact(self._space, self.id, keep_last, max_tokens)
        return summary and self._tied(summary)

    def add_summary(self, text: str, source_ids: Iterable[str]) -> Summary:
        """Stores your own summary, which windows show in place of an unbroken run of messages and summaries."""
        return self._tied(compaction.add_summary(self._space, self.id, text, source_ids))

    def summaries(self) -> Listing[Summary]:
        """Lists the summaries on the current branch, oldest first."""
        return Listing(map(self._tied, compaction.summaries(self._space, self.id)))

    def recalled(self) -> Listing[Recall]:
        """Lists what agents were given for each request in this thread, and why, oldest first."""
        return Listing(past_recalls(self._space, self.id))

    def close(self) -> Summary | None:
        """Ends the thread's working memories, and files a summary of it in the archive. A write reopens it."""
        summary = compaction.close(self._space, self.id)
        return summary and self._tied(summary)

    def erase(self) -> Erased:
        """Erases the thread from the disk, with its summaries, traces, checkpoints and the memories tied to it."""
        return erase_thread(self._space, self.id)

    def _tied(self, summary: Summary) -> Summary:
        return summary._tied_to(partial(compaction.expand, self._space))

    def _edit(self, messages: list[Message], mode: HistoryMode) -> list[Message]:
        def plan(batch: Batch) -> list[Message]:
            editor = BranchEditor(batch, self.id, self._scope)
            placed = place(editor, messages, mode)
            editor.save()
            return [editor.copy_at(position) for position, _ in placed]

        require_saved(self._space)
        return self._space.write(plan)


def thread_names(space: Space) -> list[str]:
    """Lists the ids of the user's threads that are in no other project, the last written first."""
    with space.read() as partition:
        rows = sorted(partition.of_type(ThreadHead.TYPE), key=lambda row: (row.at, row.seq), reverse=True)
    return [head.thread for head in map(ThreadHead.of, rows) if head.is_in_sight(space)]


def project_names(space: Space) -> list[str]:
    """Lists the projects that any of the user's threads or memories are kept to, sorted."""
    with space.read() as partition:
        heads, facts = partition.of_type(ThreadHead.TYPE), partition.of_type(StoredFact.TYPE)
    names = {ThreadHead.of(row).project for row in heads}
    names |= {StoredFact.of(row).record.project for row in facts if not row.has(Label.GLOBAL)}
    return sorted(filter(None, names))
