"""Describes the HTTP API, CLI, environment variables, metrics and Python API as JSON values."""

import inspect
import re
from operator import attrgetter
from typing import Literal, get_args, get_origin

import typer

import congener
from congener_service.settings import Settings
from tests.compatibility.interfaces import import_cli_app

SCHEMA_COMBINATORS = ["anyOf", "oneOf", "allOf"]


def iterate_schemas(schema, components, key_path=""):
    """Yield `(key_path, schema)` at every depth. `[]` is an array element and `*` is any key."""
    if not isinstance(schema, dict):
        return
    yield key_path, schema
    children = [(key_path, child) for name in SCHEMA_COMBINATORS for child in schema.get(name, [])]
    if "$ref" in schema:
        children.append((key_path, components[schema["$ref"].rpartition("/")[2]]))
    children.append((f"{key_path}[]", schema.get("items")))
    children.append((f"{key_path}.*", schema.get("additionalProperties")))
    children += [
        (f"{key_path}.{key}", child) for key, child in schema.get("properties", {}).items()
    ]
    for child_path, child in children:
        yield from iterate_schemas(child, components, child_path)


def list_keys(schema, components):
    """Return the key paths in `schema`, and `path=value` for each enumerated value."""
    keys = set()
    for key_path, child in iterate_schemas(schema, components):
        values = [child["const"]] if "const" in child else child.get("enum", [])
        keys |= {key_path, *(f"{key_path}={value}" for value in values)}
    return sorted(key.removeprefix(".") for key in keys if key)


def describe_request(content, components):
    schema = content.get("schema", {})
    objects = {
        key_path.removeprefix(".") or "body": {"required": child.get("required", [])}
        for key_path, child in iterate_schemas(schema, components)
        if "properties" in child
    }
    return {"keys": list_keys(schema, components), "objects": objects}


def describe_responses(responses, components):
    return {
        status: {
            media_type: list_keys(content.get("schema"), components)
            for media_type, content in response.get("content", {}).items()
        }
        for status, response in responses.items()
    }


def describe_operation(operation, components):
    parameters = {
        f"{entry['in']} {entry['name']}": entry for entry in operation.get("parameters", [])
    }
    return {
        "operation_id": operation["operationId"],
        "parameters": {
            name: {
                "default": parameter["schema"].get("default"),
                "values": list_keys(parameter["schema"], components),
            }
            for name, parameter in parameters.items()
        },
        "required": [name for name, parameter in parameters.items() if parameter.get("required")],
        "request": {
            media_type: describe_request(content, components)
            for media_type, content in operation.get("requestBody", {}).get("content", {}).items()
        },
        "responses": describe_responses(operation["responses"], components),
    }


def describe_http_api(client):
    document = client.get("/openapi.json").json()
    return {
        f"{method.upper()} {path}": describe_operation(operation, document["components"]["schemas"])
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
    }


def describe_metrics(client):
    """Return each metric's type and label names. The service must have a library."""
    client.get("/v1/libraries").raise_for_status()  # request metrics need one finished request
    text = client.get("/metrics").text
    metrics = {}
    for name, metric_type in re.findall(r"^# TYPE (congener_\w+) (\w+)", text, re.MULTILINE):
        if not name.endswith("_created"):  # added by prometheus_client, in one process only
            labels = "".join(re.findall(rf"^{name}(?:_count)?{{.*", text, re.MULTILINE))
            label_names = sorted(set(re.findall(r'(\w+)="', labels)))
            metrics[name] = {"type": metric_type, "labels": label_names}
    return metrics


def list_choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for argument in get_args(annotation) for choice in list_choices(argument)]


def describe_cli_parameter(parameter):
    description = {"default": None if parameter.default is None else str(parameter.default)}
    if choices := list_choices(parameter.type_descriptor.annotation):
        description["choices"] = sorted(choices)
    if getattr(parameter, "is_flag", False):
        description["flag"] = True
    if parameter.multiple or parameter.nargs == -1:
        description["repeatable"] = True
    return description


def describe_cli_command(command, command_path):
    """Return the descriptions of `command` and its subcommands. Arguments are named by position."""
    arguments = [entry for entry in command.params if entry.param_type_name == "argument"]
    parameters = {f"argument {position}": entry for position, entry in enumerate(arguments, 1)}
    for option in command.params:
        if option.param_type_name == "option" and not option.hidden:
            parameters |= dict.fromkeys([*option.opts, *option.secondary_opts], option)
    descriptions = {
        command_path: {
            **{name: describe_cli_parameter(parameter) for name, parameter in parameters.items()},
            "required": [name for name, parameter in parameters.items() if parameter.required],
        }
    }
    for name, subcommand in getattr(command, "commands", {}).items():
        descriptions |= describe_cli_command(subcommand, f"{command_path} {name}")
    return descriptions


def describe_cli(checkout):
    return describe_cli_command(typer.main.get_command(import_cli_app(checkout)), "congener")


def describe_environment(checkout):
    compose_text = (checkout / "docker-compose.yml").read_text()
    return {
        "service": {
            f"CONGENER_{name.upper()}": str(field.default)
            for name, field in Settings.model_fields.items()
        },
        "compose": dict(sorted(re.findall(r"\$\{(CONGENER_\w+):?-?([^}]*)\}", compose_text))),
    }


def list_members(class_):
    """Return the methods and attributes of a plain class, a dataclass or a pydantic model."""
    annotations = [name for base in class_.__mro__ for name in inspect.get_annotations(base)]
    return {*dir(class_), *annotations}


def describe_keywords(function, keywords):
    """Return the `repr` of each keyword's default, for those that the signature names."""
    parameters = inspect.signature(function).parameters
    return {
        name: "required" if parameter.default is parameter.empty else repr(parameter.default)
        for name in keywords
        if (parameter := parameters.get(name)) and parameter.kind != parameter.POSITIONAL_ONLY
    }


def describe_python_api(members, keywords):
    """Describe the exports, and those of `members` and `keywords` that exist.

    `members` maps a class name to member names; `keywords` maps a callable's dotted name to
    parameter names.
    """
    return {
        "exports": [name for name in dir(congener) if hasattr(congener, name)],
        "star_exports": sorted(congener.__all__),
        "error_classes": [
            name
            for name in congener.__all__
            if congener.CongenerError in getattr(getattr(congener, name), "__mro__", ())
        ],
        "members": {
            class_name: sorted(list_members(getattr(congener, class_name)).intersection(names))
            for class_name, names in members.items()
        },
        "keywords": {
            name: describe_keywords(attrgetter(name)(congener), names)
            for name, names in keywords.items()
        },
    }
