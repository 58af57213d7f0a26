"""The async interface. Every call runs the synchronous core in a worker thread."""

from collections.abc import Awaitable, Callable, Coroutine
from functools import wraps
from types import TracebackType
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from retentive.api.memory import FilePath, Memory
from retentive.concurrency import in_thread
from retentive.conversation.thread import Thread
from retentive.data.space import Space
from retentive.data.traces.recording.live import LiveTrace
from retentive.data.traces.traces import Traces
from retentive.tools.toolbox import Toolbox

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")


class _Async(Generic[S]):
    """The base of the async wrappers, which hold the synchronous object as `blocking`."""

    def __init__(self, blocking: S) -> None:
        self.blocking = blocking
        """The synchronous object behind this one."""


def _awaitable(method: Callable[Concatenate[Any, P], R]) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def call(self: _Async[Any], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await in_thread(method, self.blocking, *args, **kwargs)

    return call


class AsyncThread(_Async[Thread]):
    """A `Thread` whose methods are awaited."""

    @property
    def id(self) -> str:
        """Returns the thread's id."""
        return self.blocking.id

    @property
    def space(self) -> Space:
        """Returns the underlying `Space`, which is not part of the stable interface."""
        return self.blocking.space

    @property
    def title(self) -> Awaitable[str | None]:
        """Returns, when awaited, the title that the conversation was imported with."""
        return in_thread(lambda: self.blocking.title)

    add = _awaitable(Thread.add)
    sync = _awaitable(Thread.sync)
    history = _awaitable(Thread.history)
    overview = _awaitable(Thread.overview)
    transcript = _awaitable(Thread.transcript)
    window = _awaitable(Thread.window)
    compact = _awaitable(Thread.compact)
    add_summary = _awaitable(Thread.add_summary)
    summaries = _awaitable(Thread.summaries)
    recalled = _awaitable(Thread.recalled)
    close = _awaitable(Thread.close)
    erase = _awaitable(Thread.erase)


class AsyncLiveTrace(_Async[LiveTrace]):
    """A `LiveTrace` whose methods are awaited."""

    async def __aenter__(self) -> Self:
        await self.blocking.__aenter__()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        await self.blocking.__aexit__(kind, error, traceback)

    @property
    def id(self) -> str:
        """Returns the trace's id."""
        return self.blocking.id

    start_step = _awaitable(LiveTrace.start_step)
    record_tool_call = _awaitable(LiveTrace.record_tool_call)
    add_observation = _awaitable(LiveTrace.add_observation)
    set_outcome = _awaitable(LiveTrace.set_outcome)


class AsyncToolbox(_Async[Toolbox]):
    """A `Toolbox` whose methods are awaited."""

    create = _awaitable(Toolbox.create)
    add = _awaitable(Toolbox.add)
    add_many = _awaitable(Toolbox.add_many)
    get = _awaitable(Toolbox.get)
    remove = _awaitable(Toolbox.remove)
    list = _awaitable(Toolbox.list)
    search = _awaitable(Toolbox.search)


class AsyncTraces(_Async[Traces]):
    """A `Traces` whose methods are awaited."""

    def start(self, task: str, thread: str | None = None, **options: Any) -> AsyncLiveTrace:
        """Returns a live trace for `async with`, which stores each step as it is reported."""
        return AsyncLiveTrace(self.blocking.start(task, thread, **options))

    grade = _awaitable(Traces.grade)
    share = _awaitable(Traces.share)
    similar = _awaitable(Traces.similar)
    tool_stats = _awaitable(Traces.tool_stats)
    lessons = _awaitable(Traces.lessons)
    record = _awaitable(Traces.record)
    from_messages = _awaitable(Traces.from_messages)
    get = _awaitable(Traces.get)
    latest = _awaitable(Traces.latest)
    list = _awaitable(Traces.list)


class AsyncMemory(_Async[Memory]):
    """A `Memory` whose methods are awaited.

    It takes the arguments of `Memory`, or an open `Memory`. Opening blocks, so do it at start-up.
    """

    def __init__(self, path: Memory | FilePath | None = None, **options: Any) -> None:
        super().__init__(path.bind(**options) if isinstance(path, Memory) else Memory(path, **options))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    @property
    def path(self) -> str:
        """Returns the store's folder or URI."""
        return self.blocking.path

    @property
    def user(self) -> str | None:
        """Returns the handle's user, or None if it names no user."""
        return self.blocking.user

    @property
    def tenant(self) -> str | None:
        """Returns the handle's tenant, or None if it names no tenant."""
        return self.blocking.tenant

    @property
    def shared(self) -> "AsyncMemory":
        """Returns a handle on the tenant's shared space, or else the store's."""
        return AsyncMemory(self.blocking.shared)

    @property
    def traces(self) -> AsyncTraces:
        """Returns the user's traces: the record of what agents did."""
        return AsyncTraces(self.blocking.traces)

    @property
    def toolbox(self) -> AsyncToolbox:
        """Returns the user's toolbox."""
        return AsyncToolbox(self.blocking.toolbox)

    @property
    def space(self) -> Space:
        """Returns the underlying `Space`, which is not part of the stable interface."""
        return self.blocking.space

    def bind(self, **names: str | bool | None) -> "AsyncMemory":
        """Returns a handle on the same store with the given names changed, as `Memory.bind` does."""
        return AsyncMemory(self.blocking, **names)

    def thread(self, id: str, *, scope: str = "global") -> AsyncThread:
        """Returns the conversation with this id, as `Memory.thread` does."""
        return AsyncThread(self.blocking.thread(id, scope=scope))

    close = _awaitable(Memory.close)
    remember = _awaitable(Memory.remember)
    remember_many = _awaitable(Memory.remember_many)
    add_file = _awaitable(Memory.add_file)
    get = _awaitable(Memory.get)
    update = _awaitable(Memory.update)
    versions = _awaitable(Memory.versions)
    forget = _awaitable(Memory.forget)
    repeats = _awaitable(Memory.repeats)
    statements = _awaitable(Memory.statements)
    pin = _awaitable(Memory.pin)
    disown = _awaitable(Memory.disown)
    matching = _awaitable(Memory.matching)
    list = _awaitable(Memory.list)
    search = _awaitable(Memory.search)
    context = _awaitable(Memory.context)
    profile = _awaitable(Memory.profile)
    threads = _awaitable(Memory.threads)
    overviews = _awaitable(Memory.overviews)
    projects = _awaitable(Memory.projects)
    before_run = _awaitable(Memory.before_run)
    resume_run = _awaitable(Memory.resume_run)
    after_run = _awaitable(Memory.after_run)
    tools = _awaitable(Memory.tools)
    heartbeats_paused_until = _awaitable(Memory.heartbeats_paused_until)
    import_files = _awaitable(Memory.import_files)
    export = _awaitable(Memory.export)
    backup = _awaitable(Memory.backup)
    erase = _awaitable(Memory.erase)
    move_into_tenant = _awaitable(Memory.move_into_tenant)
    users = _awaitable(Memory.users)
    tenants = _awaitable(Memory.tenants)
    doctor = _awaitable(Memory.doctor)
    to_arrow = _awaitable(Memory.to_arrow)
    to_pandas = _awaitable(Memory.to_pandas)
    expand = _awaitable(Memory.expand)
    read = _awaitable(Memory.read)
    maintain = _awaitable(Memory.maintain)
    stats = _awaitable(Memory.stats)
    reindex = _awaitable(Memory.reindex)
