"""`Memory`, the public entry point. It connects the other parts and delegates to them.

What neither a search nor a turn needs is imported by the method that uses it.
"""

import builtins
import os
import re
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, Unpack

import retentive  # annotations name what is not loaded yet through it, so that `get_type_hints` can follow them
from retentive.api.opening import OPEN_ENGINES, checked_retention, open_store, start_engine, time_zone
from retentive.context import paging
from retentive.context.llm.asking import summarizer_for
from retentive.context.paging import Page
from retentive.context.recall.pipeline import PROFILE_TOKENS, build_context, build_profile
from retentive.context.recall.statement_list import told
from retentive.context.tokens import TokenCounter
from retentive.context.tokens import count_tokens as count_o200k_tokens
from retentive.context.window import compaction
from retentive.conversation.options import RunOptions
from retentive.conversation.run import Run, request_messages, resumed_run
from retentive.conversation.thread import Thread, project_names, thread_names
from retentive.conversation.transcript import ThreadOverview, overviews
from retentive.data.browsing import listed
from retentive.data.facts import Details, Facts
from retentive.data.heartbeats import paused_until
from retentive.data.searching import Filters, search
from retentive.data.settings import ON_ERROR, Completer, Extractor, Settings, Summarizer
from retentive.data.space import Names, Space, names_in, tenants, users
from retentive.data.traces.traces import Traces
from retentive.errors import InvalidInputError
from retentive.maintenance.erasure import Erased, erase_tenant, erase_user
from retentive.maintenance.schedule import Schedule
from retentive.search.indexing.embedders import Embedder, resolve_embedder
from retentive.search.indexing.indexer import Progress
from retentive.search.indexing.reindex import reindex as rebuild_vectors
from retentive.search.ranking.rerankers import Reranker
from retentive.telemetry import operation
from retentive.types import Context, Hit, Message, MessageLike, Record
from retentive.types.limits import one_of
from retentive.types.listing import Listing
from retentive.types.tables import as_pandas
from retentive.types.times import When, as_moment
from retentive.workspace.steps import looks_like_error

if TYPE_CHECKING:
    from retentive.tools.toolbox import Toolbox

T = TypeVar("T")
FilePath = str | os.PathLike[str]


class Memory:
    """One user's handle on a store. It is safe to share between threads, and many processes may open one store."""

    def __init__(
        self,
        path: FilePath | None = None,
        *,
        user: str | None = None,
        tenant: str | None = None,
        agent: str | None = None,
        project: str | None = None,
        thread: str | None = None,
        isolate_projects: bool = False,
        require_user: bool = False,
        embedder: Embedder | str | Literal[False] | None = None,
        reindex: bool | Progress = False,
        reranker: Reranker | str | None = None,
        weights: Mapping[str, float] | None = None,
        count_tokens: TokenCounter = count_o200k_tokens,
        is_error: Callable[[str], bool] = looks_like_error,
        summarizer: Summarizer | None = None,
        extractor: Extractor | None = None,
        llm: Completer | None = None,
        model_timeout: float = 60.0,
        timezone: str | tzinfo = UTC,
        redact: bool | Iterable[str | re.Pattern[str]] = True,
        on_error: str = "log",
        durability: str = "normal",
        retention: timedelta | None = None,
        cache_mb: int = 512,
        storage_options: Mapping[str, str] | None = None,
    ) -> None:
        """Opens the store, creating it if need be.

        Args:
            path: A folder, a `postgresql://` URL, or a URI such as `s3://bucket/prefix`. By default
                `$RETENTIVE_STORE`, or else the platform's data folder.
            user: Whose memory this is. Nothing crosses from one user to another.
            tenant: The organisation that the user belongs to. Each has its own user names and shared space.
            agent: The current agent, for the `agent` scope.
            project: The current project, for the `project` scope.
            thread: The current thread, for the `session` scope and working memories.
            isolate_projects: Keep what is written in a project to that project, except for the user's profile.
            require_user: Refuse to fall back on the default user.
            embedder: A sentence-transformers model's name, an `Embedder`, or False for keywords alone.
            reindex: Rebuild the vectors now if another embedder made them. A function is told of progress.
            reranker: A sentence-transformers cross-encoder's name, or a function that scores texts for a query.
            weights: Replaces the weights of some of the ranker's signals, named as in `hit.why`.
            count_tokens: Counts the tokens of a text, for every budget.
            is_error: Says whether a tool's text result reports a failure.
            summarizer: Writes summaries in place of the built-in digest, which takes over if it fails.
            extractor: Distils facts from a thread when it is closed.
            llm: Any function, sync or async, from a prompt to text. It does the work of both, unless they are given,
                and retires facts that later ones contradict.
            model_timeout: The seconds that any of those three may take.
            timezone: Where a day starts and ends, "yesterday" is read and dates are shown.
            redact: False stores secrets as they are. Regular expressions are masked as well as the built-in ones.
            on_error: Inside an agent's run, "log" survives a fault in recall or recording and "raise" does not.
            durability: "normal" survives a killed process; "full" also survives a power cut.
            retention: Every user's memories, traces and idle threads are deleted once they are this old.
            cache_mb: The memory that cached rows, indexes and threads may take before the least recently used go.
            storage_options: LanceDB's options for object storage, or PostgreSQL's `schema` and `pool_size`.
        """
        if llm is not None and not callable(llm):
            raise InvalidInputError(f"llm is a function from a prompt to the reply's text, not {type(llm).__name__}.")
        settings = Settings(
            count_tokens=count_tokens,
            is_error=is_error,
            timezone=time_zone(timezone),
            require_user=require_user,
            on_error=one_of(on_error, ON_ERROR, "on_error"),
            summarizer=summarizer or (summarizer_for(llm) if llm else None),
            extractor=extractor,
            llm=llm,
            model_timeout=model_timeout,
            retention=checked_retention(retention),
        )
        chosen = None if embedder is False else resolve_embedder(embedder)
        store = open_store(path, redact=redact, durability=durability, cache_mb=cache_mb, options=storage_options or {})
        engine = start_engine(store, settings, chosen, weights or {}, reranker)
        space = Space(engine).isolating(isolate_projects)
        self._space = space.bind(user=user, tenant=tenant, agent=agent, project=project, thread=thread)
        if reindex:
            self.reindex(None if reindex is True else reindex)
        engine.indexer.verify()
        OPEN_ENGINES.add(engine)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        tenant = "" if self.tenant is None else f", tenant={self.tenant!r}"
        return f"Memory({self.path!r}, user={self.user!r}{tenant})" + (".shared" if self._space.shared else "")

    def close(self) -> None:
        """Flushes the journal and closes every handle on this store. No write is lost if it is never called."""
        self._space.store.close()

    @property
    def path(self) -> str:
        """Returns the store's folder or URI."""
        return self._space.store.location

    @property
    def user(self) -> str | None:
        """Returns the handle's user, or None if it names no user."""
        return self._space.user

    @property
    def tenant(self) -> str | None:
        """Returns the handle's tenant, or None if it names no tenant."""
        return self._space.tenant

    @property
    def space(self) -> Space:
        """Returns the underlying `Space`, for adapters and tools. It is not part of the stable interface."""
        return self._space

    def bind(
        self,
        *,
        user: str | None = None,
        tenant: str | None = None,
        agent: str | None = None,
        project: str | None = None,
        thread: str | None = None,
        isolate_projects: bool | None = None,
        incognito: bool | None = None,
    ) -> Self:
        """Returns a cheap handle on the same store with the given names changed. The others stay as they are.

        A handle that has a tenant cannot be bound to another. One that is `incognito` stores nothing of its runs, and
        refuses any other write, as does every handle made from it.
        """
        space = self._space.isolating(isolate_projects).off_the_record(incognito)
        return self._on(space.bind(user=user, tenant=tenant, agent=agent, project=project, thread=thread))

    @property
    def shared(self) -> Self:
        """Returns a handle on the tenant's shared space, or else the store's. Only application code writes to it."""
        return self._on(replace(self._space, shared=True, thread=None))

    def remember(self, text: str, **details: Unpack[Details]) -> Record:
        """Stores a fact. Under a key that exists it makes a new version, in which details not given carry over.

        The result's `similar` lists close memories, in case one of them should be updated. None is replaced for you.
        """
        return Facts(self._space).remember_one(text, details)

    def remember_many(self, texts: Iterable[str], **details: Unpack[Details]) -> builtins.list[Record]:
        """Stores many facts in one commit, far more quickly than one by one."""
        return Facts(self._space).remember((text, details) for text in ([texts] if isinstance(texts, str) else texts))

    def add_file(self, path: FilePath, **details: Unpack[Details]) -> Record:
        """Stores a text, HTML, PDF, Word or RTF file as a memory. Adding it again replaces what it said before."""
        from retentive.transfer.documents import file_memory

        text, defaults = file_memory(Path(path).expanduser())
        return self.remember(text, **(defaults | details))

    def get(self, id: str | None = None, *, key: str | None = None) -> Record | None:
        """Returns the memory with this id or key, or None.

        A key is looked up in the narrowest scope that has it, and the user's own memory comes before a shared one.
        """
        with self._space.operation("read") as reading:
            record = Facts(self._space).get(id, key)
            reading.acted_on([record.id] if record else [])
        return record

    def update(self, id: str, text: str | None = None, **details: Unpack[Details]) -> Record:
        """Stores a new version of a memory or a message, and returns it. None clears an optional detail.

        A memory keeps its id. A message's text, tags and metadata can be changed. Given a hit's `statement`, the text
        takes the place of that sentence alone.
        """
        from retentive.editing.correcting import correct

        return correct(self._space, id, details if text is None else {"text": text, **details})

    def versions(self, id: str) -> Listing[Record]:
        """Returns every version of a memory, oldest first, ending with the current one."""
        return self._listing(lambda: Facts(self._space).versions(id))

    def forget(self, id: str | Iterable[str | Hit | Record], *, repeats: bool = False) -> None:
        """Forgets a memory, a message or a hit's `statement`, with every copy of it, or raises `NotFoundError`.

        Given many, such as the result of `matching`, it forgets all of them or none. With `repeats`, what the method
        of that name lists goes too.
        """
        from retentive.editing.forgetting import forget

        ids = _ids_of(id)
        forget(self._space, *ids, *(hit.ref for hit in (self.repeats(ids) if repeats else ())))

    def repeats(self, id: str | Iterable[str | Hit | Record]) -> Listing[Hit]:
        """Lists the replies that repeat a memory, a message or a statement, and what a model saved from it."""
        from retentive.editing.repeats import repeats

        return Listing(repeats(self._space, _ids_of(id)))

    def statements(
        self,
        limit: int | None = None,
        *,
        offset: int = 0,
        disowned: bool = False,
        about: str | None = None,
        **filters: Unpack[Filters],
    ) -> Listing[Hit]:
        """Lists all that the user has told of themselves, newest first, or else what they have `disowned`.

        With `about`, those closest to that text come first, and `score` is how close.
        """
        return self._listing(
            lambda: told(self._space, limit, offset, PROFILE_TOKENS, disowned=disowned, about=about, **filters)
        )

    def pin(self, statement: str, pinned: bool = True) -> None:
        """Puts a statement in the profile ahead of all others, or with False leaves that to Retentive again."""
        from retentive.editing.correcting import choose_for

        choose_for(self._space, statement, "pinned", holds=pinned)

    def disown(self, statement: str, disowned: bool = True) -> None:
        """Says that a statement is not about the user, or with False that it is after all. Its message stays."""
        from retentive.editing.correcting import choose_for

        choose_for(self._space, statement, "disowned", holds=disowned)

    def matching(self, query: str, *, kind: Names = None, **filters: Unpack[Filters]) -> Listing[Hit]:
        """Returns all of the user's memories and messages on a subject, to look over and pass to `forget`.

        They are those that have all of the query's words, and then those that are close to it in meaning.
        """
        from retentive.editing.by_subject import matching

        return self._listing(lambda: matching(self._space, query, kind, **filters))

    def list(
        self, kind: Names = None, limit: int | None = None, *, offset: int = 0, **filters: Unpack[Filters]
    ) -> Listing[Record]:
        """Lists the user's own memories, newest first. A `role`, or the kind "conversational", lists messages."""
        return self._listing(lambda: listed(self._space, kind, limit, offset, **filters))

    def search(
        self,
        query: str,
        k: int = 5,
        *,
        kind: Names = None,
        now: When | None = None,
        offset: int = 0,
        **filters: Unpack[Filters],
    ) -> Listing[Hit]:
        """Returns the best `k` of everything that the user can see and the filters admit, after the first `offset`.

        A time in the query, such as "last Tuesday", is counted from `now`. It lifts what was said then.
        """
        return Listing(search(self._space, query, k, kind=kind, now=now, offset=offset, **filters))

    def context(
        self,
        query: str,
        thread: str | None = None,
        max_tokens: int = 4000,
        *,
        include_reasoning: bool = True,
        profile_tokens: int = PROFILE_TOKENS,
        now: When | None = None,
    ) -> Context:
        """Returns what a model should know to answer `query`, as text of at most `max_tokens`."""
        return build_context(
            self._space,
            query,
            thread,
            max_tokens,
            include_reasoning=include_reasoning,
            profile_tokens=profile_tokens,
            now=now,
        )

    def profile(self, max_tokens: int = PROFILE_TOKENS) -> Context:
        """Returns what bears on almost any request: who the user is, their health, and how they want to be answered."""
        with self._space.operation("read") as reading:
            profile = build_profile(self._space, max_tokens)
            reading.records(len(profile.items))
        return profile

    def thread(self, id: str, *, scope: str = "global") -> Thread:
        """Returns the conversation with this id.

        `scope` says who, within this user, can recall the messages added through it.
        """
        return Thread(self._space, id, scope)

    def threads(self) -> builtins.list[str]:
        """Lists the ids of the user's threads, the last written first."""
        return thread_names(self._space)

    def overviews(self, threads: Iterable[str]) -> builtins.list[ThreadOverview]:
        """Returns the `overview` of each of these threads that exists, far sooner than asking each would."""
        ids = [threads] if isinstance(threads, str) else threads
        return overviews(self._space, [self.thread(id).id for id in ids])

    def projects(self) -> builtins.list[str]:
        """Lists the projects that any of the user's threads or memories are kept to, sorted."""
        return project_names(self._space)

    def expand(self, summary_id: str) -> Listing[Message]:
        """Returns the original messages behind a summary, in order, through any nested summaries.

        It also accepts a preview's handle.
        """
        return compaction.expand(self._space, summary_id)

    def read(self, id: str, offset: int = 0, query: str | None = None, max_tokens: int = paging.PAGE_TOKENS) -> Page:
        """Returns a page of anything with an id, from `offset` characters on, or the passages that match `query`."""
        return paging.read(self._space, id, offset, query, max_tokens)

    @property
    def traces(self) -> Traces:
        """Returns the user's traces: the record of what agents did."""
        return Traces(self._space)

    @property
    def toolbox(self) -> "Toolbox":
        """Returns the user's toolbox: stored tools that can be searched for and run."""
        from retentive.tools.toolbox import Toolbox

        return Toolbox(self._space, _built_in_names)

    def tools(
        self,
        names: Iterable[str] = (),
        *,
        preset: str = "default",
        include_base_tools: bool = True,
        read_only: bool = False,
        trust_source: bool = False,
        on_message: Callable[[str], object] | None = None,
    ) -> "builtins.list[retentive.Tool]":
        """Returns tools for an agent, in no framework's form and bound to this handle.

        Args:
            names: More memory tools, or tools from the toolbox.
            preset: The base set: "default", "single" or "memgpt".
            include_base_tools: False leaves the base set out.
            read_only: Leaves out every memory tool that writes.
            trust_source: Runs the stored source of a toolbox tool that this process did not create.
            on_message: Called with what the agent passes to `send_message`.
        """
        from retentive.tools.builtin.catalogue import choose
        from retentive.tools.tool import ToolContext

        context = ToolContext(self, self._space.thread, on_message=on_message)
        base = preset if include_base_tools else None
        return choose(context, names_in(names, "tool's name"), base, read_only=read_only, trust_source=trust_source)

    def heartbeats_paused_until(self) -> datetime | None:
        """Returns the deadline that this agent set with `pause_heartbeats`, or None if none is in force."""
        return paused_until(self._space)

    def before_run(
        self, /, prompt: str | MessageLike | Iterable[MessageLike], thread: str | None = None, **options: Any
    ) -> Run:
        """Stores the user's request, recalls for it and opens a trace. `options` are those of `RunOptions`."""
        run = Run(self._space, thread, RunOptions(**options))
        run.advance(request_messages(prompt))
        return run

    def resume_run(self, /, trace_id: str, **options: Any) -> Run:
        """Returns the run with this `trace_id`, to go on with it in any process. The request's secrets are masked."""
        return resumed_run(self._space, trace_id, RunOptions(**options))

    def after_run(
        self, run: Run, messages: str | Iterable[MessageLike] = (), error: BaseException | str | None = None
    ) -> None:
        """Stores what the run produced and closes its trace. Messages that are already stored are not stored again."""
        run.finish(messages, error)

    def import_files(
        self,
        paths: FilePath | Iterable[FilePath],
        progress: Progress | None = None,
        *,
        trust: bool = False,
        dry_run: bool = False,
        name: str | None = None,
    ) -> "retentive.Imported":
        """Imports files, folders and zips in any known format. What is already stored is not stored again.

        All of them are checked before anything is stored, and `dry_run` stops there. An export's tool source and
        checkpoints can run code when loaded, so they come back only with `trust`. A `name` takes the place of one
        file's path, as for an upload: it tells the file's type, and a document replaces an earlier one of that name.
        """
        from retentive.transfer.importing import import_files

        files = [paths] if isinstance(paths, str | os.PathLike) else paths
        return import_files(self._space, files, progress, trust=trust, dry_run=dry_run, name=name)

    def export(self, path: FilePath, *, all_users: bool = False) -> "retentive.Exported":
        """Writes all of this user's data as JSON Lines, or with `all_users` the whole tenant's or else store's."""
        from retentive.transfer.exporting import export

        return export(self._space, Path(path).expanduser(), all_users=all_users)

    def backup(self, folder: FilePath) -> str:
        """Copies the whole store, while it is in use, to a new folder that opens as a store. Returns its path."""
        from retentive.storage.backup import back_up

        if self.tenant is not None:
            raise InvalidInputError("A backup holds every tenant. Use export(all_users=True) for this one's data.")
        return back_up(self._space.store, os.fspath(folder))

    def erase(self, *, all_users: bool = False) -> Erased:
        """Erases all of this user's data, and purges it from the disk. The user must be named.

        With `all_users` it erases the handle's whole tenant, shared space included.
        """
        return erase_tenant(self._space) if all_users else erase_user(self._space)

    def move_into_tenant(self) -> int:
        """Moves all that this user has outside any tenant into the handle's, and returns how many items moved."""
        from retentive.transfer.moving import move_into_tenant

        return move_into_tenant(self._space)

    def users(self) -> builtins.list[str]:
        """Lists the tenant's users, or else those with no tenant. No agent's tool offers it."""
        return users(self._space.store, self.tenant)

    def tenants(self) -> builtins.list[str]:
        """Lists the tenants that have data in the store. A handle that has a tenant sees no other."""
        return tenants(self._space)

    def doctor(self) -> "builtins.list[retentive.Finding]":
        """Reads the whole store, and says what is wrong with it and what to do."""
        from retentive.maintenance.doctor import examine

        return examine(self._space.engine)

    def stats(self) -> "retentive.Stats":
        """Counts the user's data, and reports the store's health."""
        from retentive.maintenance.stats import gather_stats

        return gather_stats(self._space)

    def to_arrow(self, what: str = "all", *, vectors: bool = False) -> Any:
        """Returns the user's data as a `pyarrow.Table`, in the order of writing.

        Args:
            what: "all" for everything that can be searched, in common columns; or with every column "memories",
                "messages", "summaries", "traces", "tool_calls", "tools" or "items".
            vectors: Adds the vector of each row's first passage.
        """
        from retentive.transfer.tables import user_table

        return user_table(self._space, what, vectors=vectors)

    def to_pandas(self, what: str = "all", *, vectors: bool = False) -> Any:
        """Returns the table of `to_arrow` as a `DataFrame`. It needs pandas, which comes with the `notebook` extra."""
        return as_pandas(self.to_arrow(what, vectors=vectors))

    def reindex(self, progress: Progress | None = None) -> int:
        """Gives every user's items a vector from this embedder, and returns how many lacked one."""
        return rebuild_vectors(self._space.store, self._space.engine.indexer, progress)

    @operation("upkeep", "maintain")
    def maintain(self, now: When | None = None) -> None:
        """Runs upkeep now: expires memories, closes idle threads, purges deleted text and merges files."""
        engine = self._space.engine
        Schedule(engine).run(time.time() if now is None else as_moment(now, "now").timestamp())
        engine.store.housekeeping.maintain(wait=True)

    def _listing(self, read: Callable[[], Iterable[T]]) -> Listing[T]:
        with self._space.operation("read") as reading:
            found = Listing(read())
            reading.records(len(found))
        return found

    @classmethod
    def _on(cls, space: Space) -> Self:
        handle = object.__new__(cls)
        handle._space = space
        return handle


def _ids_of(given: str | Iterable[str | Hit | Record]) -> list[str]:
    """Returns the ids of one thing or many. A hit that quotes a statement stands for that alone."""

    def id_of(each: str | Hit | Record) -> str:
        if isinstance(each, Hit):
            return each.statement or each.ref
        return each.id if isinstance(each, Record) else each

    return list(map(id_of, given if isinstance(given, Iterable) and not isinstance(given, str) else [given]))


def _built_in_names() -> Collection[str]:
    from retentive.tools.builtin.catalogue import BUILT_IN

    return BUILT_IN.keys()
