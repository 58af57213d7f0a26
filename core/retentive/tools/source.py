"""A tool's source, made to stand alone, and loading it again."""

import ast
import builtins
import dis
import inspect
import sys
import textwrap
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any

from retentive.errors import InvalidInputError
from retentive.storage.ids import derived_id


def source_of(function: Callable[..., Any]) -> str | None:
    """Returns a function's source, with the imports, and the functions and classes of its own module, that it names.

    Module-level values are left out, since that is where keys are kept. Returns None if there is no source.
    """
    function = inspect.unwrap(function)
    if not inspect.isfunction(function):
        return None
    parts: dict[str, str] = {}

    def include(definition: Any, scope: dict[str, Any]) -> None:
        code = textwrap.dedent(inspect.getsource(definition))
        tree = ast.parse(code)
        if definition is function:  # its decorators registered it here, and have no part in what it does
            tree = ast.parse(code := "".join(code.splitlines(keepends=True)[tree.body[0].lineno - 1 :]))
        parts[definition.__name__] = ""
        for name in dict.fromkeys(node.id for node in ast.walk(tree) if isinstance(node, ast.Name)):
            if name not in scope or name in parts:
                continue
            value = scope[name]
            if isinstance(value, ModuleType):
                parts[name] = f"import {value.__name__}" + (f" as {name}" if name != value.__name__ else "")
            elif getattr(value, "__module__", None) == function.__module__:
                if inspect.isfunction(value) or inspect.isclass(value):
                    include(value, scope)
            elif home := _exporter(name, value):
                parts[name] = f"from {home} import {name}"
        del parts[definition.__name__]  # so that it comes after what it needs
        parts[definition.__name__] = code.rstrip()

    try:
        include(function, function.__globals__ | dict(inspect.getclosurevars(function).nonlocals))
    except (OSError, TypeError, SyntaxError, ValueError):
        return None
    return "\n".join(parts.values()) + "\n"


def load(name: str, source: str) -> Callable[..., Any]:
    """Runs the source. The caller must have been told to trust it."""
    module = ModuleType(f"retentive_tool_{derived_id(source)}")
    sys.modules[module.__name__] = module  # pydantic and dataclasses look a class's module up by name
    try:
        exec(compile(source, f"<tool {name}>", "exec"), vars(module))
        function: Callable[..., Any] = vars(module)[name]
        missing = {
            each
            for each in _globals_used(function.__code__)
            if each not in vars(module) and not hasattr(builtins, each)
        }
        if missing:
            raise NameError(f"it needs {', '.join(sorted(missing))}")
    except Exception as error:
        raise InvalidInputError(
            f"The stored source of {name} cannot be loaded: {error}. Values from its module are not stored, so have "
            "it read them from the environment, or call toolbox.create(function, update=True) in this process."
        ) from error
    return function


def _exporter(name: str, value: object) -> str | None:
    """Finds the module to import a value from: its package if that exports it, since inner modules may move."""
    home = str(getattr(value, "__module__", ""))
    modules = (home.partition(".")[0], home)
    return next((module for module in modules if getattr(sys.modules.get(module), name, None) is value), None)


def _globals_used(code: CodeType) -> set[str]:
    own = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return own.union(*(_globals_used(inner) for inner in code.co_consts if isinstance(inner, CodeType)))
