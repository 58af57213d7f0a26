"""The public interface, read from the code.

PYTHONPATH=tests python tests/public_api.py   # rewrites docs/api.md, and adds what is new to the pins

Pins are only ever added. One that fails means that a program written against a release may break.
"""

import inspect
import json
import re
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol, is_typeddict

from typer.main import get_command

import retentive
from retentive import adapters
from retentive.adapters.base import Options
from retentive.cli import app
from retentive.data.facts import Details
from retentive.data.searching import Filters
from retentive.data.traces.recording.live import LiveTrace
from retentive.data.traces.traces import Traces
from retentive.server.app import create_app
from retentive.server.settings import ServerSettings
from retentive.storage.entry import Entry
from retentive.tools.builtin.catalogue import BUILT_IN
from retentive.tools.toolbox import Toolbox
from retentive_integrations.mcp.command import app as mcp_app

PINS, REFERENCE = Path(__file__).parent / "fixtures/public-api.txt", Path(__file__).parent.parent / "docs/api.md"
ADAPTERS = ("langgraph", "llama_index", "pydantic_ai", "agent_framework", "openai_agents", "google_adk", "anthropic")
MODULES = [
    "retentive",
    "retentive.plots",
    "retentive.formats.openai_chat",
    "retentive.formats.openai_responses",
    "retentive.formats.anthropic",
    "retentive.formats.gemini",
    "retentive.formats.bedrock",
    "retentive.adapters",
    "retentive.testing",
    *(f"retentive_integrations.{name}" for name in ADAPTERS),
]
REACHED_THROUGH = {"memory.traces": Traces, "memory.traces.start(…)": LiveTrace, "memory.toolbox": Toolbox}
HANDED_OUT = (retentive.Thread, retentive.Run, adapters.CheckpointThread, adapters.KeyValueStore, adapters.ApiKeys)
KEYWORDS = {"details": Details, "filters": Filters, "options": Options}
_INTERNAL = {f"{owner}.space" for owner in ("Memory", "AsyncMemory", "Thread")}


def exported():
    return [
        (module, name, getattr(import_module(module), name))
        for module in MODULES
        for name in import_module(module).__all__
    ]


def members(owner):
    """Those that Retentive defines, and not the ones that a framework's base class prescribes."""
    inherited = {name for base in owner.__mro__ if not base.__module__.startswith("retentive") for name in vars(base)}
    for name, member in vars(owner).items():
        if not (name.startswith(("_", "test_")) or name in inherited or f"{owner.__name__}.{name}" in _INTERNAL):
            member = getattr(member, "__func__", member)
            if isinstance(member, property) or inspect.isfunction(member):
                yield name, member


def is_signed(value):
    """Constants, type aliases, typed dicts and protocols are pinned by name alone."""
    plain_class = inspect.isclass(value) and not is_typeddict(value) and Protocol not in value.__bases__
    return plain_class or inspect.isfunction(value)


def parameters(function):
    if not is_signed(function) or (inspect.isclass(function) and issubclass(function, BaseException)):
        return []
    return [each for each in inspect.signature(function).parameters.values() if each.name not in ("self", "cls")]


def spelled(parameter):
    default = parameter.default
    shown = "…" if re.search(r"<|datetime\.", repr(default)) else repr(default)
    stars = {parameter.VAR_KEYWORD: "**", parameter.VAR_POSITIONAL: "*"}.get(parameter.kind, "")
    return stars + parameter.name + ("" if default is parameter.empty else f"={shown}")


def pins():
    """A line for each fact that a program may rely on."""
    owners = [(f"{module}.{name}", value) for module, name, value in exported()] + [*REACHED_THROUGH.items()]
    for name, value in owners:
        built_by_users = name not in REACHED_THROUGH and value not in HANDED_OUT
        yield from _pins_of(name, value) if built_by_users else [name]
        for member_name, member in members(value) if inspect.isclass(value) and not issubclass(value, Entry) else ():
            yield from _pins_of(f"{name}.{member_name}", member)
    yield from (f"**{name} {key}" for name, keys in KEYWORDS.items() for key in keys.__annotations__)
    for name, built_in in BUILT_IN.items():
        schema = retentive.Tool.of(built_in.function).parameters
        yield f"tool {name} requires {schema.get('required', [])}"
        for key, field in schema["properties"].items():
            shape = {part: field[part] for part in field if part not in ("description", "enum")}
            yield f"tool {name} {key} {json.dumps(shape, sort_keys=True)}"
            yield from (f"tool {name} {key} = {choice}" for choice in field.get("enum", ()))
    for name, command in {**get_command(app).commands, "retentive-mcp": get_command(mcp_app)}.items():
        yield f"command {name} requires {[each.name for each in command.params if each.required]}"
        yield from (f"command {name} {flag}" for each in command.params for flag in each.opts)
    yield from _route_pins()


def _route_pins():
    """A line for each route, parameter and field that a client of the server may rely on."""
    with TemporaryDirectory() as folder, retentive.Memory(folder, embedder=False) as memory:
        description = create_app(memory, ServerSettings(operator_key="key")).openapi()
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            given = operation.get("parameters", ())
            yield f"route {method} {path} requires {[each['name'] for each in given if each['required']]}"
            yield from (f"route {method} {path} {each['name']}" for each in given)
    for name, schema in description["components"]["schemas"].items():
        yield from (f"schema {name} {field}" for field in schema.get("properties", ()))


def _pins_of(name, value):
    if isinstance(value, property):
        yield name
        return
    given = parameters(value)
    yield f"{name} requires {[each.name for each in given if '=' not in spelled(each) and spelled(each)[0] != '*']}"
    for place, each in enumerate(given):
        yield f"{name} {'keyword' if each.kind >= each.KEYWORD_ONLY else place} {spelled(each)}"


def reference():
    parts = ["# API reference\n\nThis page is generated from the code. `help()` gives the types."]
    named = {name: value for module, name, value in exported() if module == "retentive"}
    for title, owner in {
        "Memory": named["Memory"],
        "Thread": named["Thread"],
        "Run": named["Run"],
        **REACHED_THROUGH,
    }.items():
        rows = [(_call(name, member), _summary(member)) for name, member in members(owner)]
        parts.append(f"## {title}")
        if owner is retentive.Memory:
            arguments = re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", inspect.getdoc(owner.__init__), re.MULTILINE)
            spellings = {each.name: spelled(each) for each in parameters(owner)}
            parts.append(_table("Argument", [(spellings[name], " ".join(text.split())) for name, text in arguments]))
        parts.append(_table("Member", rows))
    parts.append(
        "`AsyncMemory` has the same members, to `await`. Lists of results have `to_arrow()` and `to_pandas()`."
    )
    keywords = [(f"**{name}", ", ".join(f"`{key}`" for key in keys.__annotations__)) for name, keys in KEYWORDS.items()]
    parts += ["## Keywords", _table("Keywords", keywords)]
    data = [
        (name, ", ".join(f"`{each}`" for each in _attributes(value)))
        for name, value in named.items()
        if is_dataclass(value)
    ]
    errors = [(name, _summary(value)) for name, value in named.items() if name.endswith(("Error", "Warning"))]
    others = [
        (module, name, value) for module, name, value in exported() if module != "retentive" or name == "evaluate"
    ]
    parts += ["## Results", _table("Class", data), "## Errors", _table("Class", errors)]
    for module in dict.fromkeys(module for module, _, _ in others):
        rows = [(_call(*_maker(name, value)), _summary(value)) for home, name, value in others if home == module]
        for name, value in ((name, value) for home, name, value in others if home == module == "retentive.adapters"):
            owned = members(value) if inspect.isclass(value) and not issubclass(value, Entry) else ()
            rows += [(_call(f"{name}.{part}", member), _summary(member)) for part, member in owned]
        parts += [f"## {module}", _table("Name", sorted(rows) if module == "retentive.adapters" else rows)]
    return "\n\n".join(parts) + "\n"


def _maker(name, value):
    return (f"{name}.from_memory", value.from_memory) if hasattr(value, "from_memory") else (name, value)


def _attributes(kind):
    methods = (name + "()" * (not isinstance(member, property)) for name, member in members(kind))
    return [*(field.name for field in fields(kind) if field.name != "order"), *methods]


def _call(name, member):
    if not is_signed(member) or member in HANDED_OUT:
        return name
    given = parameters(member)
    keyword = next((at for at, each in enumerate(given) if each.kind == each.KEYWORD_ONLY), None)
    return f"{name}({', '.join(('*, ' if at == keyword else '') + spelled(each) for at, each in enumerate(given))})"


def _summary(value):
    if not (isinstance(value, property) or inspect.isclass(value) or inspect.isfunction(value)):
        return ""
    return " ".join(inspect.cleandoc(value.__doc__ or "").partition("Args:")[0].split())


def _table(heading, rows):
    return "\n".join([f"| {heading} | |", "|---|---|", *(f"| `{name}` | {text} |" for name, text in rows)])


if __name__ == "__main__":
    REFERENCE.write_text(reference(), "utf-8")
    old = PINS.read_text("utf-8").splitlines() if PINS.exists() else []
    PINS.write_text("".join(f"{line}\n" for line in sorted({*old, *pins()})), "utf-8")
