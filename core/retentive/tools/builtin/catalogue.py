"""Which tools an agent gets."""

from collections.abc import Iterable
from dataclasses import replace

from retentive.errors import InvalidInputError, NotFoundError
from retentive.tools.builtin import browsing, managing, presets, reading, writing
from retentive.tools.tool import BuiltIn, Tool, ToolContext
from retentive.tools.toolbox import Toolbox
from retentive.types.limits import one_of

PRESETS: dict[str, tuple[BuiltIn, ...]] = {
    "default": (
        reading.memory_search,
        reading.memory_read,
        writing.memory_write,
        writing.memory_update,
        reading.memory_stats,
        reading.expand_summary,
        reading.conversation_history,
        reading.assemble_context,
        reading.find_similar_tasks,
    ),
    "single": (presets.memory,),
    "memgpt": (
        presets.conversation_search,
        presets.conversation_search_date,
        presets.archival_memory_insert,
        presets.archival_memory_search,
        presets.send_message,
        presets.pause_heartbeats,
    ),
}
_BY_NAME_ONLY = (
    reading.memory_profile,
    reading.memory_recent,
    writing.memory_forget,
    managing.memory_list,
    managing.memory_statements,
    managing.memory_forget_matching,
    managing.memory_recalled,
    reading.tool_stats,
    browsing.toolbox_search,
    browsing.toolbox_tree,
    browsing.toolbox_ls,
    browsing.toolbox_grep,
    browsing.toolbox_cat,
)
BUILT_IN = {each.function.__name__: each for group in (*PRESETS.values(), _BY_NAME_ONLY) for each in group}


def choose(
    context: ToolContext, names: Iterable[str], preset: str | None, *, read_only: bool, trust_source: bool
) -> list[Tool]:
    """Returns the tools of a preset and those named, bound to a context."""
    base = [] if preset is None else [each.function.__name__ for each in PRESETS[one_of(preset, PRESETS, "preset")]]
    read_only = read_only or context.space.shared  # an agent never writes to the shared space
    tools = []
    for name in dict.fromkeys([*base, *names]):
        if name not in BUILT_IN:
            tools.append(_from_toolbox(context, name, trust_source))
        elif not read_only or BUILT_IN[name].read_only:
            tools.append(BUILT_IN[name].tool)
        elif name == "memory":
            tools.append(replace(presets.read_only_memory.tool, name=name))
    return [replace(tool, context=context) for tool in tools]


def _from_toolbox(context: ToolContext, name: str, trust_source: bool) -> Tool:
    try:
        tool = Toolbox(context.space).get(name, trust_source=trust_source)
    except NotFoundError as error:
        raise NotFoundError(
            f"No tool is called {name!r}. Use one from the toolbox, or: {', '.join(BUILT_IN)}."
        ) from error
    if tool.function is None:
        remedy = "pass trust_source=True to run its stored source" if tool.source else "give the function to your agent"
        raise InvalidInputError(
            f"This process has no function for the tool {name}. "
            f"Call toolbox.create(function, update=True), or {remedy}."
        )
    return tool
