"""Parsing a command line, with tree-sitter's grammar for Bash, into the commands that it runs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from retentive.locks import loaded_once

Words = tuple[str, ...]

HEREDOC = "<<…"
"""Stands for the text that a command is fed."""
_END_CHARS = 6000
"""Recovering from errors takes quadratic time. The middle of a longer command is nearly always a heredoc's text."""
_NOT_ASCII = re.compile(r"[^\x01-\x7f]")
_COMMANDS = ("command", "declaration_command", "unset_command", "test_command", "variable_assignment")
_WRITES = (">", ">>", "&>", "&>>", ">|")


@dataclass(frozen=True, slots=True)
class Command:
    """One program with its arguments."""

    words: Words
    """As they were typed, quotes and all. Variables that are set for it come first."""
    arguments: Words
    """The program and its arguments, without their quotes."""
    is_filter: bool = False
    """Whether another command's output is piped into it."""
    writes: Words = ()
    """Where its output is redirected to."""


@dataclass(frozen=True, slots=True)
class Script:
    """A parsed command line."""

    commands: tuple[Command, ...]
    """In the order written, from within loops and conditions too."""
    outline: str
    """Its text without the bodies of heredocs."""


@lru_cache(maxsize=256)
def parse(line: str) -> Script:
    """Parses a command line. Of one that is not valid Bash, it returns the commands that can be made out."""
    from tree_sitter import Parser

    if len(line) > 2 * _END_CHARS:
        line = f"{line[:_END_CHARS]}\n{line[-_END_CHARS:]}"
    # One byte for each character keeps the offsets valid. The grammar's scanner also mishandles large code points.
    tree = Parser(_grammar()).parse(_NOT_ASCII.sub("x", line).encode())
    commands: list[Command] = []
    outline, copied, is_piped = "", 0, False
    for node in _walk(tree.root_node):
        if node.type in _COMMANDS:
            commands += [command] if (command := _command(node, line, is_piped)).words else []
            is_piped = False
        elif node.type in ("|", "|&"):
            is_piped = True
        elif node.type == "file_redirect" and commands:
            commands[-1] = replace(commands[-1], writes=(*commands[-1].writes, *_written(node, line)))
        elif node.type in ("<<", "<<-"):
            outline, copied = f"{outline}{line[copied : node.start_byte]}{HEREDOC}", node.end_byte
            commands[-1:] = [replace(each, words=(*each.words, HEREDOC)) for each in commands[-1:]]
        elif node.type == "heredoc_start":
            copied = node.end_byte
        elif node.type in ("heredoc_body", "heredoc_end"):
            outline, copied = outline + line[copied : node.start_byte].rstrip(), node.end_byte
    return Script(tuple(commands), outline + line[copied:])


@loaded_once
def _grammar() -> Any:
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _walk(root: Any) -> Iterator[Any]:
    """Yields nodes in the order written. It does not enter a command, whose substitutions are only arguments."""
    pending = [root]
    while pending:
        yield (node := pending.pop())
        if node.type not in (*_COMMANDS, "file_redirect", "heredoc_body", "command_substitution"):
            pending += reversed(node.children)


def _command(node: Any, line: str, is_filter: bool) -> Command:
    parts = [node] if node.type == "variable_assignment" else node.children
    parts = [each for each in parts if not each.type.endswith("_redirect") and each.end_byte > each.start_byte]
    arguments = [_unquoted(each, line) for each in parts if each.type != "variable_assignment"]
    writes = [path for each in node.children if each.type == "file_redirect" for path in _written(each, line)]
    words = tuple(line[each.start_byte : each.end_byte] for each in parts)
    return Command(words, tuple(arguments[arguments[:1] == ["sudo"] :]), is_filter, tuple(writes))


def _written(redirect: Any, line: str) -> Words:
    destination = redirect.child_by_field_name("destination")
    is_write = destination and any(child.type in _WRITES for child in redirect.children)
    return (_unquoted(destination, line),) if is_write else ()


def _unquoted(node: Any, line: str) -> str:
    text = line[node.start_byte : node.end_byte]
    return text[1:-1] if node.type in ("string", "raw_string") else text
