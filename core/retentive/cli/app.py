"""What every command shares: the options that choose a store and a user."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from retentive.cli.output import Result
from retentive.command_line import Embedder, IsolateProjects, Project, Store, Tenant, Timezone, User
from retentive.errors import InvalidInputError, StoreError

if TYPE_CHECKING:
    from retentive.api.memory import Memory


class _Commands(TyperGroup):
    """The group of all commands, which has no option of its own once one of them is named."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # Typer would import pydantic to check the group's unused --help, which doubles the wait for a command's.
        self.add_help_option = not (args and args[0] in self.commands)
        return super().parse_args(ctx, args)


app = typer.Typer(
    cls=_Commands,
    help="Memory for AI agents: put things in, and see what an agent would get back.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@dataclass(frozen=True)
class Session:
    """The options that every command shares: the store, whose memory, the embedder and the output format."""

    store: Store = None
    user: User = None
    tenant: Tenant = None
    shared: Annotated[bool, typer.Option("--shared", help="Use the tenant's shared space, else the store's.")] = False
    project: Project = None
    isolate_projects: IsolateProjects = False
    embedder: Embedder = None
    timezone: Timezone = "UTC"
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False

    @contextmanager
    def open(self, *, create: bool = False, **options: Any) -> Iterator["Memory"]:
        """Opens the chosen store, and yields the user's memory or the shared one."""
        from retentive.api.memory import Memory
        from retentive.storage.locations import holds_a_store, locate
        from retentive.storage.urls import without_password

        if self.shared and self.user is not None:
            raise InvalidInputError("The shared space belongs to no user. Give --shared or --user, not both.")
        location = locate(self.store)
        if not create and not holds_a_store(location):
            shown = without_password(location)
            raise StoreError(f"There is no store at {shown}. Check --store, or start one with `retentive import`.")
        embedder = False if self.embedder == "none" else self.embedder
        with Memory(
            location, **{"user": self.user, "embedder": embedder, "timezone": self.timezone, **options}
        ) as memory:
            bound = memory.bind(tenant=self.tenant, project=self.project, isolate_projects=self.isolate_projects)
            yield bound.shared if self.shared else bound

    def local(self, moment: datetime) -> datetime:
        """Returns a moment in the chosen time zone."""
        from retentive.api.opening import time_zone

        return moment.astimezone(time_zone(self.timezone))

    def look(self) -> AbstractContextManager["Memory"]:
        """Opens the store with no embedder, so that a command that embeds nothing works on any store."""
        return self.open(embedder=False)


def command(name: str) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Registers a function that takes a `Session` first, giving it the session's fields as options."""

    def register(function: Callable[..., Result]) -> Callable[..., Result]:
        common = inspect.signature(Session).parameters

        def run(**arguments: Any) -> None:
            session = Session(**{option: arguments.pop(option) for option in common})
            result = function(session, **arguments)
            result.print(as_json=session.json)
            if result.failed:
                raise typer.Exit(1)

        parameters = [*list(inspect.signature(function).parameters.values())[1:], *common.values()]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app.command(name, help=function.__doc__)(run)
        return function

    return register
