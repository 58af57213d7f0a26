"""A memory as plain fields, so that LlamaIndex can save it with a `Context` and open it again."""

from typing import Any, Literal, Self

from pydantic import BaseModel, PrivateAttr

from retentive import Memory
from retentive.adapters.base import blocking, reopened


class Located(BaseModel):
    """Credentials and other settings are left out. They come from the `Memory` that the process has open."""

    path: str
    user: str | None = None
    agent: str | None = None
    project: str | None = None
    embedder: str | Literal[False] = False
    _handle: Memory | None = PrivateAttr(None)

    @classmethod
    def at(cls, memory: Memory, **fields: Any) -> Self:
        memory = blocking(memory)
        space, embedder = memory.space, memory.space.engine.indexer.embedder
        space.owner  # noqa: B018  # a missing user is reported now, not in the first run
        names = {"user": space.user, "agent": space.agent, "project": space.project}
        located = cls(path=memory.path, embedder=embedder.name if embedder else False, **names, **fields)
        located._handle = memory
        return located

    @property
    def memory(self) -> Memory:
        if self._handle is None:
            self._handle = reopened(self.path, self.embedder).bind(
                user=self.user, agent=self.agent, project=self.project
            )
        return self._handle

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        return self.__copy__()  # an open store cannot be copied, and all the state is in it

    def __getstate__(self) -> dict[str, Any]:
        return self.model_dump()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__init__(**state)  # type: ignore[misc]
