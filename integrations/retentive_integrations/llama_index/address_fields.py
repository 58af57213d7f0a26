"""A memory as plain fields, so that LlamaIndex can save it with a `Context` and open it again."""

import warnings
from typing import Any, Literal, Self, cast

from pydantic import BaseModel, PrivateAttr

from retentive import Memory, RetentiveWarning
from retentive.adapters import Address, address_of, as_memory, reopen


class AddressFields(BaseModel):
    """A base model whose fields say where a memory is and whose it is.

    Credentials and other settings are left out. They come from the `Memory` that the process has open.
    """

    path: str
    user: str | None = None
    tenant: str | None = None
    agent: str | None = None
    project: str | None = None
    isolate_projects: bool = False
    incognito: bool = False
    embedder: str | Literal[False] = False
    masking: list[tuple[str, int]] | Literal[False] | None = None
    _handle: Memory | None = PrivateAttr(None)

    @classmethod
    def at(cls, memory: Memory, **fields: Any) -> Self:
        """Builds an instance that points at an open memory."""
        if unknown := fields.keys() - cls.model_fields.keys():  # pydantic would pass over them
            known = ", ".join(name for name in cls.model_fields if name not in Address.__annotations__)
            note = f"{cls.__name__} has no option {min(unknown)!r}, so it has no effect. Use: {known}, incognito."
            warnings.warn(note, RetentiveWarning, stacklevel=3)
        memory = as_memory(memory).bind(incognito=fields.pop("incognito", None))
        built = cls(**address_of(memory), **fields)
        built._handle = memory
        return built

    @property
    def memory(self) -> Memory:
        """Returns the memory, reopening it if this object was restored from saved fields."""
        if self._handle is None:
            self._handle = reopen(cast(Address, {name: getattr(self, name) for name in Address.__annotations__}))
        return self._handle

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        return self.__copy__()  # an open store cannot be copied, and all the state is in it

    def __getstate__(self) -> dict[str, Any]:
        return self.model_dump()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__init__(**state)  # type: ignore[misc]
