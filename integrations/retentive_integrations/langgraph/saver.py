"""A LangGraph checkpointer."""

import builtins
import marshal
import secrets
from collections.abc import AsyncIterator, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, islice
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
    get_checkpoint_id,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.base.id import UUID
from langgraph.checkpoint.serde.base import SerializerProtocol

from retentive import InvalidInputError, Memory
from retentive.adapters import Checkpoints, CheckpointThread, Saved, Write, as_memory, in_thread, one_of, run_user
from retentive_integrations.langgraph.runs import (
    UserResolver,
    is_incognito,
    named_user,
    resolving,
    runtime_in,
    tenant_of,
)

_PLAIN_MARSHAL = 2
"""Later versions write differently depending on which objects are shared."""
_UNIX_EPOCH_TICKS = 0x01B21DD213814000
"""A UUID counts tenths of microseconds from 1582."""


@dataclass(frozen=True, slots=True)
class _Codec:
    serde: SerializerProtocol

    def dumps(self, value: Any) -> tuple[str, bytes]:
        return self.serde.dumps_typed(value)

    def loads(self, tag: str, data: bytes) -> Any:
        return self.serde.loads_typed((tag, data))

    def fingerprint(self, value: Any) -> bytes | None:
        """Returns a value's fingerprint, afresh each time because a graph may edit a message in place.

        It is never stored or loaded.
        """
        if name := _message_class(value.__class__):
            value = (name, value.__dict__, value.__pydantic_extra__)
        elif not (value is None or self.is_message(value)):
            return None
        try:
            return marshal.dumps(value, _PLAIN_MARSHAL)
        except ValueError:
            return None

    def is_message(self, value: Any) -> bool:
        return isinstance(value, BaseMessage) or (type(value) is dict and ("role" in value or "type" in value))


@lru_cache
def _message_class(kind: Hashable) -> str | None:
    return repr(kind) if isinstance(kind, type) and issubclass(kind, BaseMessage) else None


class RetentiveSaver(BaseCheckpointSaver[Any]):
    """A LangGraph checkpointer, sync and async. It stores each message once, unmasked, and loads no embedding model."""

    def __init__(
        self,
        memory: Memory,
        *,
        serde: SerializerProtocol | None = None,
        user: UserResolver | None = None,
        tenant: UserResolver | None = None,
        incognito: bool = False,
    ) -> None:
        """Sets up the saver. `user` and `tenant` read the run's `Runtime`, in place of `user_id` and `tenant_id`."""
        super().__init__(serde=serde)
        memory = as_memory(memory).bind(incognito=incognito)
        self._incognito = incognito
        self._checkpoints, self._resolver = Checkpoints(memory), user
        self._memory, self._tenant_resolver = memory, tenant

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """Returns the checkpoint that the config names, or else the thread's latest, or None."""
        thread = self._thread_of(config)
        saved = thread.load(_namespace(config), get_checkpoint_id(config))
        return _as_tuple(config["configurable"]["thread_id"], self._tenant(config), saved) if saved else None

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        """Lists the checkpoints that match, newest first."""
        given, user = (config or {}).get("configurable", {}), self._user(config or {})
        tenant = self._tenant(config or {})
        found: Iterable[tuple[str, str, str]]
        if "thread_id" in given:
            ids = self._thread(given["thread_id"], user, tenant).ids(given.get("checkpoint_ns"))
            found = [(id, namespace, given["thread_id"]) for id, namespace in sorted(ids, reverse=True)]
        else:
            found = self._within(tenant).newest_first(user, _made_at)
        end = get_checkpoint_id(before) if before else None
        matching = (
            (id, namespace, name)
            for id, namespace, name in found
            if given.get("checkpoint_ns") in (None, namespace)
            and (given.get("checkpoint_id") or id) == id
            and not (end and id >= end)
        )

        def wanted(header: Any) -> bool:
            return all(header["metadata"].get(key) == value for key, value in (filter or {}).items())

        loaded = ((name, self._thread(name, user, tenant).load(space, id, wanted)) for id, space, name in matching)
        return islice((_as_tuple(name, tenant, saved) for name, saved in loaded if saved), limit and max(limit, 0))

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        """Stores a checkpoint, and returns the config that names it."""
        metadata = get_checkpoint_metadata(config, metadata)
        saved = Saved(
            namespace=_namespace(config),
            id=checkpoint["id"],
            parent=get_checkpoint_id(config),
            header={"checkpoint": {**checkpoint, "channel_values": None}, "metadata": metadata},
            values=checkpoint["channel_values"],
        )
        run = str(metadata["run_id"]) if metadata.get("run_id") else None
        replayed = metadata.get("counters_since_delta_snapshot") or ()
        self._thread_of(config).save(saved, checkpoint["channel_versions"], replayed, run)
        return _config(config["configurable"]["thread_id"], self._tenant(config), saved.namespace, saved.id)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        """Stores a task's pending writes for a checkpoint."""
        if self._is_incognito(config) and any(channel == "__interrupt__" for channel, _ in writes):
            raise InvalidInputError(
                "An incognito run is not saved, so it cannot be resumed. Run it with InMemorySaver."
            )
        placed = [
            Write(task_path, task_id, WRITES_IDX_MAP.get(channel, position), channel, value)
            for position, (channel, value) in enumerate(writes)
        ]
        self._thread_of(config).add_writes(_namespace(config), config["configurable"]["checkpoint_id"], task_id, placed)

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        """Returns each channel's nearest stored value among the ancestors, and the writes since."""
        histories: dict[str, DeltaChannelHistory] = {}
        for channel in channels:
            seed, writes = self._thread_of(config).replay(_namespace(config), get_checkpoint_id(config), channel)
            histories[channel] = {"writes": _pending(writes), "seed": seed[0]} if seed else {"writes": _pending(writes)}
        return histories

    def delete_thread(self, thread_id: str) -> None:
        """Deletes all of a thread's checkpoints. What the middleware stored of it can still be recalled."""
        self._thread(thread_id).delete()

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        """Deletes the checkpoints that these runs wrote."""
        self._checkpoints.delete_runs(set(map(str, run_ids)))

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """Copies a thread's checkpoints to another thread."""
        self._thread(source_thread_id).copy_to(target_thread_id)

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        """Deletes these threads' checkpoints: all but the latest ("keep_latest"), or all ("delete")."""
        keep = one_of(strategy, ("keep_latest", "delete"), "strategy") == "keep_latest"
        for thread in map(self._thread, thread_ids):
            thread.keep_latest() if keep else thread.delete()

    def get_next_version(self, current: str | int | None, channel: None) -> str | int:
        """Returns the channel version that follows `current`."""
        if isinstance(current, int):  # a thread copied from a saver that counts
            return current + 1
        return f"{int((current or '0').partition('.')[0]) + 1:032}.{secrets.token_hex(6)}"

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """Does the same as `get_tuple`, asynchronously."""
        return await in_thread(self.get_tuple, config)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        """Does the same as `list`, asynchronously."""
        found = await in_thread(self.list, config, filter=filter, before=before, limit=limit)
        while each := await in_thread(next, found, None):
            yield each

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        """Does the same as `put`, asynchronously."""
        return await in_thread(self.put, config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        """Does the same as `put_writes`, asynchronously."""
        await in_thread(self.put_writes, config, writes, task_id, task_path)

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        """Does the same as `get_delta_channel_history`, asynchronously."""
        return await in_thread(self.get_delta_channel_history, config=config, channels=channels)

    async def adelete_thread(self, thread_id: str) -> None:
        """Does the same as `delete_thread`, asynchronously."""
        await in_thread(self.delete_thread, thread_id)

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        """Does the same as `delete_for_runs`, asynchronously."""
        await in_thread(self.delete_for_runs, run_ids)

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """Does the same as `copy_thread`, asynchronously."""
        await in_thread(self.copy_thread, source_thread_id, target_thread_id)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        """Does the same as `prune`, asynchronously."""
        await in_thread(self.prune, thread_ids, strategy=strategy)

    def _user(self, config: RunnableConfig) -> Any:
        runtime = runtime_in(config)
        return run_user(named_user(config, runtime), resolving(self._resolver, runtime))

    def _tenant(self, config: RunnableConfig) -> Any:
        return tenant_of(config, runtime_in(config), self._tenant_resolver)

    def _is_incognito(self, config: RunnableConfig) -> Any:
        return self._incognito or is_incognito(config, runtime_in(config))

    def _within(self, tenant: str | None) -> Checkpoints:
        return self._checkpoints if tenant is None else Checkpoints(self._memory.bind(tenant=tenant))

    def _thread_of(self, config: RunnableConfig) -> CheckpointThread:
        memory = self._memory.bind(tenant=self._tenant(config), incognito=self._is_incognito(config))
        return Checkpoints(memory).thread(config["configurable"]["thread_id"], _Codec(self.serde), self._user(config))

    def _thread(self, id: object, user: str | None = None, tenant: str | None = None) -> CheckpointThread:
        return self._within(tenant).thread(id, _Codec(self.serde), user)


def copy_threads(
    source: BaseCheckpointSaver[Any], target: BaseCheckpointSaver[Any], threads: Iterable[str] | None = None
) -> int:
    """Copies some or all threads from another saver, and returns how many checkpoints. It is safe to repeat.

    A thread's owner is the `user_id` and `tenant_id` in the metadata of its first checkpoint, if they are there.
    """
    copied = 0
    everything = (each.config["configurable"]["thread_id"] for each in source.list(None))
    for thread in dict.fromkeys(everything if threads is None else [threads] if isinstance(threads, str) else threads):
        # Only the configs are held, since a long thread's checkpoints can take gigabytes.
        configs = [each.config for each in source.list({"configurable": {"thread_id": thread}})]
        owner = None
        for config in sorted(configs, key=lambda config: config["configurable"]["checkpoint_id"]):
            if saved := source.get_tuple(config):
                owner = owner or {key: saved.metadata.get(key) for key in ("user_id", "tenant_id")}
                _copy(saved, target, owner)
                copied += 1
    return copied


def _copy(saved: CheckpointTuple, target: BaseCheckpointSaver[Any], owner: dict[str, Any]) -> None:
    parent = saved.parent_config and get_checkpoint_id(saved.parent_config)
    config: RunnableConfig = {"configurable": {**saved.config["configurable"], "checkpoint_id": parent, **owner}}
    stored = target.put(config, saved.checkpoint, saved.metadata, saved.checkpoint["channel_versions"])
    # A saver does not give back the tasks' paths, only their order.
    for order, (task, writes) in enumerate(groupby(saved.pending_writes or (), key=lambda write: write[0])):
        target.put_writes(stored, [write[1:] for write in writes], task, f"{order:08}")


def _made_at(id: str) -> float | None:
    """Returns the time in a checkpoint's id, if that is a version 6 UUID as LangGraph makes them."""
    with suppress(ValueError):
        if (parsed := UUID(id)).version == 6:
            return (parsed.time - _UNIX_EPOCH_TICKS) / 1e7
    return None


def _namespace(config: RunnableConfig) -> str:
    return str(config["configurable"].get("checkpoint_ns") or "")


def _config(thread: object, tenant: str | None, namespace: str, id: str) -> RunnableConfig:
    """Returns the config that names a checkpoint. It includes the tenant, since thread ids are per tenant."""
    within = {} if tenant is None else {"tenant_id": tenant}
    return {"configurable": {"thread_id": thread, "checkpoint_ns": namespace, "checkpoint_id": id, **within}}


def _pending(writes: Iterable[Write]) -> builtins.list[tuple[str, str, Any]]:
    return [(write.task, write.channel, write.value) for write in writes]


def _as_tuple(thread: object, tenant: str | None, saved: Saved) -> CheckpointTuple:
    return CheckpointTuple(
        config=_config(thread, tenant, saved.namespace, saved.id),
        checkpoint=saved.header["checkpoint"] | {"channel_values": saved.values},
        metadata=saved.header["metadata"],
        parent_config=_config(thread, tenant, saved.namespace, saved.parent) if saved.parent else None,
        pending_writes=_pending(saved.writes),
    )
