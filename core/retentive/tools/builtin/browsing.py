"""Tools with which an agent looks through the toolbox."""

import json
import re
from collections import Counter

from retentive.tools.builtin.outputs import TextPage, ToolList
from retentive.tools.builtin.reading import Count
from retentive.tools.tool import Tool, ToolContext, built_in
from retentive.tools.toolbox import Toolbox
from retentive.types.text import clip

_MOST_LISTED = 40


@built_in(read_only=True)
def toolbox_search(context: ToolContext, query: str, k: Count = 5) -> ToolList:
    """Use to find a tool for a need. Not for an exact word: use toolbox_grep. Read-only.

    Args:
        query: What the tool should do
        k: How many
    """
    return _listing(Toolbox(context.space).search(query, k))


@built_in(read_only=True)
def toolbox_tree(context: ToolContext) -> ToolList:
    """Use to see the toolbox's groups and their sizes. Not for the tools in one: use toolbox_ls. Read-only."""
    groups = Counter(map(_group, Toolbox(context.space).list())).most_common()
    lines = [f"{group}/ ({count})" for group, count in groups]
    return ToolList(tools=lines[: 4 * _MOST_LISTED], more=max(len(lines) - 4 * _MOST_LISTED, 0))


@built_in(read_only=True)
def toolbox_ls(context: ToolContext, path: str = "", offset: int = 0) -> ToolList:
    """Use to list the tools in a group. Not to find one by purpose: use toolbox_search. Read-only.

    Args:
        path: A group from toolbox_tree, or empty for all
        offset: How many to skip
    """
    group = path.strip("/").lower()
    return _listing([tool for tool in Toolbox(context.space).list() if group in ("", _group(tool))][max(offset, 0) :])


@built_in(read_only=True)
def toolbox_grep(context: ToolContext, pattern: str) -> ToolList:
    """Use to find tools whose schema holds some exact text. Not to match by meaning: use toolbox_search. Read-only.

    Args:
        pattern: Plain text in any case; | separates alternatives
    """
    wanted = [part.strip() for part in pattern.casefold().split("|") if part.strip()]
    schemas = ((tool, json.dumps(tool.schema, ensure_ascii=False).casefold()) for tool in Toolbox(context.space).list())
    return _listing([tool for tool, text in schemas if any(part in text for part in wanted)])


@built_in(read_only=True)
def toolbox_cat(context: ToolContext, name: str) -> TextPage:
    """Use to read one tool's whole schema. Not without its exact name: use toolbox_search. Read-only.

    Args:
        name: As listed
    """
    tool = Toolbox(context.space).get(name.rpartition("/")[2] or name)
    text = json.dumps(tool.schema, ensure_ascii=False)
    return TextPage(id=str(tool.id), type="toolbox", length=len(text), next_offset=None, text=text)


def _group(tool: Tool) -> str:
    return re.split(r"[._/-]", tool.name.strip("._/-"))[0].lower()


def _listing(tools: list[Tool]) -> ToolList:
    lines = [f"{tool.name}: {clip(tool.description, 120)}" for tool in tools[:_MOST_LISTED]]
    return ToolList(tools=lines, more=len(tools) - len(lines)) if len(tools) > len(lines) else ToolList(tools=lines)
