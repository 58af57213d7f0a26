"""Anthropic's memory tool, on files that Retentive keeps for each user."""

from collections.abc import Iterator
from contextlib import contextmanager

from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool
from anthropic.types.beta import BetaCacheControlEphemeralParam
from anthropic.types.beta import BetaMemoryTool20250818CreateCommand as Create
from anthropic.types.beta import BetaMemoryTool20250818DeleteCommand as Delete
from anthropic.types.beta import BetaMemoryTool20250818InsertCommand as Insert
from anthropic.types.beta import BetaMemoryTool20250818RenameCommand as Rename
from anthropic.types.beta import BetaMemoryTool20250818StrReplaceCommand as StrReplace
from anthropic.types.beta import BetaMemoryTool20250818ViewCommand as View

from retentive import InvalidInputError, Memory, NotFoundError
from retentive.adapters import as_memory, file_tree, in_thread
from retentive_integrations.anthropic.text import inserted, line_of, listing, numbered

ROOT = "/memories"
_LINES_AROUND_AN_EDIT = 2


@contextmanager
def _mistakes_told_to_the_model() -> Iterator[None]:
    try:
        yield
    except (InvalidInputError, NotFoundError) as error:
        raise ToolError(str(error)) from error


class RetentiveMemoryTool(BetaAbstractMemoryTool):
    """The memory tool for the memory's user. A command that succeeds is answered as the SDK's own tool answers it."""

    def __init__(
        self, memory: Memory, *, cache_control: BetaCacheControlEphemeralParam | None = None, incognito: bool = False
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._files = file_tree(as_memory(memory).bind(incognito=incognito), ROOT)

    @_mistakes_told_to_the_model()
    def view(self, command: View) -> str:
        """Shows a file's lines, or lists a folder."""
        found = self._files.read(command.path)
        if isinstance(found, str):
            return f"Here's the content of {command.path} with line numbers:\n{numbered(found, command.view_range)}"
        lines = listing(command.path, self._files.resolve(command.path), found)
        return (
            f"Here're the files and directories up to 2 levels deep in {command.path}, excluding hidden items:\n{lines}"
        )

    @_mistakes_told_to_the_model()
    def create(self, command: Create) -> str:
        """Creates a file."""
        self._files.create(command.path, _text(command, "file_text"))
        return f"File created successfully at: {command.path}"

    @_mistakes_told_to_the_model()
    def str_replace(self, command: StrReplace) -> str:
        """Replaces a text that occurs once in a file, or deletes it if there is no `new_str`."""
        old, new, line = _text(command, "old_str"), _text(command, "new_str", default=""), 0

        def change(text: str) -> str:
            nonlocal line
            line = line_of(text, old)
            return text.replace(old, new)

        stored = self._files.edit(command.path, change)
        snippet = numbered(stored, [line - _LINES_AROUND_AN_EDIT, line + _LINES_AROUND_AN_EDIT])
        return (
            f"The memory file has been edited. Here is the snippet showing the change (with line numbers):\n{snippet}"
        )

    @_mistakes_told_to_the_model()
    def insert(self, command: Insert) -> str:
        """Adds lines to a file."""
        addition = _text(command, "insert_text")
        self._files.edit(command.path, lambda text: inserted(text, command.insert_line, addition))
        return f"The file {command.path} has been edited."

    @_mistakes_told_to_the_model()
    def delete(self, command: Delete) -> str:
        """Deletes a file or a folder."""
        self._files.delete(command.path)
        return f"Successfully deleted {command.path}"

    @_mistakes_told_to_the_model()
    def rename(self, command: Rename) -> str:
        """Moves a file or a folder."""
        self._files.rename(command.old_path, command.new_path)
        return f"Successfully renamed {command.old_path} to {command.new_path}"

    def clear_all_memory(self) -> str:
        """Forgets all of the user's files, and leaves their other memories alone."""
        self._files.clear()
        return "All memory cleared"


class AsyncRetentiveMemoryTool(BetaAsyncAbstractMemoryTool):
    """`RetentiveMemoryTool` for `AsyncAnthropic`. It keeps the store off the event loop."""

    def __init__(
        self, memory: Memory, *, cache_control: BetaCacheControlEphemeralParam | None = None, incognito: bool = False
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._blocking = RetentiveMemoryTool(memory, incognito=incognito)

    async def view(self, command: View) -> str:
        """Shows a file's lines, or lists a folder."""
        return await in_thread(self._blocking.view, command)

    async def create(self, command: Create) -> str:
        """Creates a file."""
        return await in_thread(self._blocking.create, command)

    async def str_replace(self, command: StrReplace) -> str:
        """Replaces a text that occurs once in a file."""
        return await in_thread(self._blocking.str_replace, command)

    async def insert(self, command: Insert) -> str:
        """Adds lines to a file."""
        return await in_thread(self._blocking.insert, command)

    async def delete(self, command: Delete) -> str:
        """Deletes a file or a folder."""
        return await in_thread(self._blocking.delete, command)

    async def rename(self, command: Rename) -> str:
        """Moves a file or a folder."""
        return await in_thread(self._blocking.rename, command)

    async def clear_all_memory(self) -> str:
        """Forgets all of the user's files, and leaves their other memories alone."""
        return await in_thread(self._blocking.clear_all_memory)


def _text(command: object, name: str, default: str | None = None) -> str:
    """Returns a command's argument. The SDK does not check what the model wrote."""
    if (value := getattr(command, name, None)) is None:
        value = default
    if not isinstance(value, str):
        raise InvalidInputError(f"This command needs {name}, as a string.")
    return value
