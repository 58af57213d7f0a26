"""Everything Retentive raises or warns of. Each message says what happened and what to do."""

from collections.abc import Iterator
from contextlib import contextmanager


class RetentiveError(Exception):
    """The root of every error that Retentive raises."""


class InvalidInputError(RetentiveError, ValueError):
    """An argument or a file cannot be used as given. Nothing was written."""


class NotFoundError(RetentiveError, LookupError):
    """An id, key or name matches nothing that this user can see."""


class UserRequiredError(RetentiveError):
    """The call needs a user and none was named."""


class ThreadOwnerError(RetentiveError, PermissionError):
    """A run named one user, and its checkpoints belong to another."""


class StoreError(RetentiveError):
    """The store could not be read or written."""


class FormatVersionError(StoreError):
    """The store was written by a newer Retentive."""


class EmbedderError(RetentiveError):
    """The embedder failed, or returned something other than one vector per text."""


class EmbedderUnavailableError(EmbedderError):
    """The embedding model can be neither found nor downloaded."""


class EmbedderMismatchError(EmbedderError):
    """The store's vectors came from another embedder."""


class MissingExtraError(RetentiveError, ImportError):
    """An optional dependency is not installed."""


class RetentiveWarning(UserWarning):
    """Retentive carried on with less than it should have."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turns a failed import into an error that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, which comes with the {extra!r} extra: retentive[{extra}]. "
            f'In the Retentive checkout, run: pip install ".[{extra}]"'
        ) from error
