"""Everything Retentive raises or warns of. Each message says what happened and what to do."""

from collections.abc import Iterator
from contextlib import contextmanager


class RetentiveError(Exception):
    """The root of every error that Retentive raises."""


class InvalidInputError(RetentiveError, ValueError):
    """Raised when an argument or a file cannot be used as given. Nothing was written."""


class NotFoundError(RetentiveError, LookupError):
    """Raised when an id, key or name matches nothing that this user can see."""


class UserRequiredError(RetentiveError):
    """Raised when the call needs a user and none was named."""


class ThreadOwnerError(RetentiveError, PermissionError):
    """Raised when a run named one user, and its checkpoints belong to another."""


class StoreError(RetentiveError):
    """Raised when the store could not be read or written."""


class FormatVersionError(StoreError):
    """Raised when the store was written by a newer Retentive."""


class EmbedderError(RetentiveError):
    """Raised when the embedder failed, or returned something other than one vector per text."""


class EmbedderUnavailableError(EmbedderError):
    """Raised when the embedding model can be neither found nor downloaded."""


class EmbedderMismatchError(EmbedderError):
    """Raised when the store's vectors came from another embedder."""


class MissingExtraError(RetentiveError, ImportError):
    """Raised when an optional dependency is not installed."""


class RetentiveWarning(UserWarning):
    """A warning that Retentive carried on with reduced function."""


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
