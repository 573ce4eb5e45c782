"""The names that users may depend on, one to a line.

These are what the user docs show: commands, settings, routes, the API, webhooks and CSV columns.
The WSGI module is the only Python name among them.
"""

import argparse
import re
from importlib.util import find_spec
from pathlib import Path

from django.core.management import get_commands, load_command_class
from django.urls import get_resolver
from drf_spectacular.generators import SchemaGenerator

import rebooking.config
from rebooking.core.models import Role, Scope
from rebooking.core.policy import SETTINGS
from rebooking.imports import exports
from rebooking.integrations.webhooks import catalogue
from tests.pages.test_roles import routes

NEEDS = " needs "

_ROOT = Path(__file__).parents[2]
_PASSENGER_PAGE = "/trip/<uuid:conversation_id>/"  # Passengers have links to it in their e-mail.
_PACKAGES = ("agent", "approvals", "rebooking", "review")
_DJANGO_S_OWN = ("changepassword", "createsuperuser", "migrate")
_OF_EVERY_COMMAND = {
    *("-h", "--help", "--version", "-v", "--verbosity", "--settings", "--pythonpath"),
    *("--traceback", "--no-color", "--force-color", "--skip-checks"),
}


def documented_lines():
    """Return what a release promises to keep: `lines()` without the routes that no doc shows."""
    pages = [_ROOT / "README.md", _ROOT / "CHANGELOG.md", *(_ROOT / "docs").rglob("*.md")]
    text = "\n".join(page.read_text() for page in pages)
    paths = re.findall(r"(?:`|https?://[^/\s]+)(/[\w./-]*)", text)
    shown = {f"route {path}" for path in (*paths, _PASSENGER_PAGE)}
    return {line for line in lines() if line in shown or not line.startswith("route ")}


def lines():
    """Return every name that today's code offers."""
    return {
        *_commands(),
        *_settings(),
        *_api(),
        *_wsgi(),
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


def _wsgi():
    """The module is not imported, since that would start the desk."""
    if find_spec("rebooking.config.wsgi"):
        yield "module rebooking.config.wsgi"


def _settings():
    for file in Path(rebooking.config.__file__).parent.rglob("*.py"):
        for name in re.findall(r'env\.\w+\(\s*"([A-Z_]+)"', file.read_text()):
            yield f"setting {name}"


def _api():
    schema = SchemaGenerator().get_schema(public=True)
    for path, methods in (schema["paths"] | schema.get("webhooks", {})).items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            yield route
            for parameter in operation.get("parameters", ()):
                verb = NEEDS if parameter.get("required") else " takes "
                yield f"{route}{verb}{parameter['name']}"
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
