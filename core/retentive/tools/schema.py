"""From a function's type hints and docstring to a JSON schema, and from loosely written schemas to valid ones."""

import copy
import inspect
import json
import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NotRequired

from retentive.errors import InvalidInputError
from retentive.types.limits import NESTING, checked_name
from retentive.types.plain import jsonable

Schema = dict[str, Any]

_INJECTED_NAMES = ("self", "agent")
_TYPE_NAMES = {
    "dict": "object",
    "float": "number",
    "int": "integer",
    "str": "string",
    "bool": "boolean",
    "list": "array",
    "tuple": "array",
}
_SCHEMAS = ("items", "additionalProperties", "anyOf", "oneOf", "allOf", "prefixItems")


@dataclass(frozen=True)
class Signature:
    """What a function's type hints and docstring say about calling it as a tool."""

    description: str
    parameters: Schema
    injected: bool
    """Whether the first parameter takes the tool context."""
    validate: Callable[[Mapping[str, Any]], dict[str, Any]]


def read_signature(function: Callable[..., Any], context_type: type) -> Signature:
    """Derives a tool's description, schema and validator from a function."""
    from pydantic import PydanticUserError, TypeAdapter, with_config
    from typing_extensions import TypedDict

    name = getattr(function, "__name__", repr(function))
    description, documented = _docstring(function)
    if not description:
        raise InvalidInputError(f"The tool {name} has no description. Give it a docstring that says when to use it.")
    hints = _hints(function, name, context_type)
    parameters = list(inspect.signature(function).parameters.values())
    injected = bool(parameters) and (
        parameters[0].name in _INJECTED_NAMES or hints.get(parameters[0].name) is context_type
    )
    parameters = parameters[injected:]
    for parameter in parameters:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise InvalidInputError(
                f"A model can only pass arguments by name, and {name} takes {parameter}. Name each."
            )
        if parameter.name not in hints:
            raise InvalidInputError(f"The parameter {parameter.name!r} of {name} has no type hint. Add one.")
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    fields = {
        each.name: NotRequired[hints[each.name]] if each.name in defaults else hints[each.name] for each in parameters
    }
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(with_config(extra="forbid")(TypedDict(name, fields)))  # type: ignore[operator]
        schema = tidy(adapter.json_schema())
    except PydanticUserError as error:
        raise InvalidInputError(
            f"A parameter of {name} has no JSON form: {error.message.partition('. ')[0]}."
        ) from error
    del schema["additionalProperties"]
    for key, field in schema["properties"].items():
        if not field.setdefault("description", documented.get(key)):
            raise InvalidInputError(f"The parameter {key!r} of {name} has no description. Add it to the docstring.")
        field["description"] = documented.get(key, field["description"])
        if defaults.get(key) is not None:
            field["default"] = jsonable(defaults[key])

    def validate(arguments: Mapping[str, Any]) -> dict[str, Any]:
        # Models in strict mode send null for whatever they leave out.
        given = {key: value for key, value in arguments.items() if value is not None or key not in defaults}
        fields = schema["properties"]
        return dict(adapter.validate_python({key: _as_meant(each, fields.get(key, {})) for key, each in given.items()}))

    return Signature(description, schema, injected, validate)


def read_schema(given: object) -> tuple[str, str, Schema]:
    """Reads the name, description and parameters, from a schema in OpenAI's, Anthropic's or MCP's form."""
    tool = given.get("function", given) if isinstance(given, Mapping) else None
    if not isinstance(tool, Mapping) or "name" not in tool:
        raise InvalidInputError(f"A tool's schema has a name, a description and parameters, unlike {given!r:.100}.")
    name, description = checked_name(tool["name"], "A tool's name"), tool.get("description")
    if not isinstance(description, str) or not description.strip():
        raise InvalidInputError(f"The tool {name} has no description. Add one that says when to use it.")
    parameters: object = next((tool[key] for key in ("parameters", "input_schema", "inputSchema") if tool.get(key)), {})
    if not isinstance(parameters, Mapping) or not isinstance(parameters.get("properties", {}), Mapping):
        raise InvalidInputError(f"The parameters of {name} must be a JSON schema of an object.")
    return name, description, {"type": "object", "properties": {}} | tidy(parameters)


def tidy(schema: Mapping[str, Any]) -> Schema:
    """Shortens a schema without changing its meaning: drops titles, and inlines references that are not recursive."""
    definitions = schema.get("$defs", {})
    recursive: set[str] = set()

    def visit(node: Any, within: tuple[str, ...], depth: int) -> Any:
        if depth > NESTING:
            raise InvalidInputError(f"The schema is nested more than {NESTING} deep. Flatten it.")
        if isinstance(node, list):
            return [visit(item, within, depth + 1) for item in node]
        if not isinstance(node, Mapping):
            return node
        node = {key: value for key, value in node.items() if key not in ("title", "$defs")}
        target = str(node.get("$ref", "")).removeprefix("#/$defs/")
        if target in within:
            recursive.add(target)
        elif target in definitions:
            return visit(definitions[target] | {k: v for k, v in node.items() if k != "$ref"}, (*within, target), depth)
        if isinstance(node.get("type"), str):
            node["type"] = _TYPE_NAMES.get(node["type"], node["type"])
            if node["type"] == "any":
                del node["type"]
        for key in node.keys() & _SCHEMAS:
            node[key] = visit(node[key], within, depth + 1)
        if isinstance(node.get("properties"), Mapping):
            node["properties"] = {key: visit(value, within, depth + 1) for key, value in node["properties"].items()}
            for key in node["properties"].keys() - set(node.get("required") or ()):
                node["properties"][key] = _not_null(node["properties"][key])
        return node

    tidied: Schema = visit(schema, (), 0)
    if recursive:
        tidied["$defs"] = {name: visit(definition, tuple(definitions), 0) for name, definition in definitions.items()}
    return tidied


def strict_ready(parameters: Schema) -> Schema:
    """Returns a copy of a tool's parameters that keeps its meaning when a framework makes it strict.

    Strict mode requires every parameter and closes every object. So an optional parameter also takes null, and an
    object with keys of the model's choosing is written as JSON text. `Tool.call` reads both.
    """
    ready = copy.deepcopy(parameters)
    for key, field in ready["properties"].items():
        if field.get("type") == "object" and not field.get("properties"):
            field = {"type": "string", "description": f"{field.get('description', key)}. A JSON object, as text"}
        if key not in ready.get("required", ()):
            notes = {name: field.pop(name) for name in ("description", "default") if name in field}
            field = {"anyOf": [*field.get("anyOf", [field]), {"type": "null"}], **notes}
        ready["properties"][key] = field
    return ready


def _as_meant(value: Any, field: Schema) -> Any:
    """Reads a list or an object that was sent as JSON text, and a lone string that was sent for a list."""
    wanted = {"array": list, "object": dict}.get(str(field.get("type")))
    if wanted is None or not isinstance(value, str):
        return value
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(value or json.dumps(wanted())), wanted):
            return parsed
    return [value] if wanted is list else value


def _not_null(field: Any) -> Any:
    """Removes null from an optional parameter's types, since the parameter can be left out instead."""
    if not isinstance(field, dict) or {"type": "null"} not in field.get("anyOf", ()):
        return field
    options = [option for option in field["anyOf"] if option != {"type": "null"}]
    rest = {key: value for key, value in field.items() if key != "anyOf" and value is not None}
    return options[0] | rest if len(options) == 1 else {"anyOf": options} | rest


def _hints(function: Callable[..., Any], name: str, context_type: type) -> dict[str, Any]:
    try:
        return typing.get_type_hints(function, localns={context_type.__name__: context_type}, include_extras=True)
    except (NameError, TypeError) as error:
        raise InvalidInputError(
            f"The type hints of {name} cannot be read: {error}. Import each at module level."
        ) from error


def _docstring(function: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    """Returns the description, and that of each parameter, by whichever style finds the most."""
    from griffe import Docstring

    docstring = Docstring(inspect.getdoc(function) or "")
    readings = []
    for style in ("google", "numpy", "sphinx"):
        sections = docstring.parse(style, warnings=False)
        text = "\n\n".join(section.value for section in sections if section.kind.value == "text")
        found = [each for section in sections if "parameters" in section.kind.value for each in section.value]
        readings.append((_unwrapped(text), {each.name: _unwrapped(each.description) for each in found}))
    return max(readings, key=lambda reading: (len(reading[1]), -len(reading[0])))


def _unwrapped(text: str) -> str:
    return "\n".join(" ".join(paragraph.split()) for paragraph in text.strip().split("\n\n"))
