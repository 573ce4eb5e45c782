"""Every name that a program may depend on, one to a line."""

import argparse
import inspect
import re
from importlib import import_module
from pathlib import Path

from django.core.management import get_commands, load_command_class
from django.urls import get_resolver
from drf_spectacular.generators import SchemaGenerator

import rebooking.config
from rebooking.core.models import Role, Scope
from rebooking.core.policy import SETTINGS
from rebooking.core.webhooks import catalogue
from rebooking.imports import exports
from tests.pages.test_roles import routes

NEEDS = " needs "

_PACKAGES = ("agent", "approvals", "rebooking", "review")
_DOORS = ("approvals.door", "rebooking.door", "review.door")
_DJANGO_S_OWN = ("changepassword", "createsuperuser", "migrate")
_OF_EVERY_COMMAND = {
    *("-h", "--help", "--version", "-v", "--verbosity", "--settings", "--pythonpath"),
    *("--traceback", "--no-color", "--force-color", "--skip-checks"),
}


def lines():
    return {
        *_commands(),
        *_settings(),
        *_api(),
        *_doors(),
        *(f"route /{route}" for route in routes(get_resolver().url_patterns)),
        *(f"policy {name}" for name in SETTINGS),
        *(f"role {name}" for name in Role.values),
        *(f"scope {name}" for name in Scope.values),
        *(f"webhook {name}" for name in catalogue.TYPES),
        *(
            f"export {kind} column {number} {name}"
            for kind in ("flights", "bookings")
            for number, name in enumerate(next(exports.lines(kind)).strip().split(","), 1)
        ),
    }


def _commands():
    for name, app in get_commands().items():
        if app.partition(".")[0] in _PACKAGES and name not in _DJANGO_S_OWN:
            parser = load_command_class(app, name).create_parser("", name)
            yield from _arguments(f"command {name}", parser)


def _arguments(command, parser):
    yield command
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _arguments(f"{command} {name}", inner)
            continue
        for flag in action.option_strings or [action.dest.upper()]:
            if flag not in _OF_EVERY_COMMAND:
                yield f"{command}{NEEDS if action.required else ' takes '}{flag}"


def _doors():
    for door in _DOORS:
        for name, function in inspect.getmembers(import_module(door), inspect.isfunction):
            if name[0] != "_" and function.__module__.startswith(door):
                yield (where := f"function {door}.{name}")
                for each in inspect.signature(function).parameters.values():
                    yield f"{where}{NEEDS if each.default is each.empty else ' takes '}{each.name}"


def _settings():
    for file in (Path(rebooking.config.__file__).parent / "settings").glob("*.py"):
        for name in re.findall(r'env\.\w+\(\s*"([A-Z_]+)"', file.read_text()):
            yield f"setting {name}"


def _api():
    schema = SchemaGenerator().get_schema(public=True)
    for path, methods in (schema["paths"] | schema.get("webhooks", {})).items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            yield route
            for each in operation.get("parameters", ()):
                yield f"{route}{NEEDS if each.get('required') else ' takes '}{each['name']}"
            for body in operation.get("requestBody", {}).get("content", {}).values():
                for name, is_needed in _fields(body["schema"], schema):
                    is_asked = is_needed and path in schema["paths"]
                    yield f"{route}{NEEDS if is_asked else ' takes '}{name}"
            for status, answer in operation["responses"].items():
                bodies = answer.get("content", {}).values() if status.startswith("2") else ()
                for body in bodies:
                    yield from (
                        f"{route} gives {name}" for name, _ in _fields(body["schema"], schema)
                    )


def _fields(shape, schema, prefix=""):
    if "$ref" in shape:
        shape = schema["components"]["schemas"][shape["$ref"].rpartition("/")[2]]
    for part in (*shape.get("allOf", ()), *shape.get("oneOf", ()), *shape.get("anyOf", ())):
        yield from _fields(part, schema, prefix)
    if "items" in shape:
        yield from _fields(shape["items"], schema, prefix)
    for name, inner in shape.get("properties", {}).items():
        yield prefix + name, name in shape.get("required", ())
        yield from _fields(inner, schema, f"{prefix}{name}.")
