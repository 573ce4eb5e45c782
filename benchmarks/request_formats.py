"""Checks the requests that the desk really sends against the providers' OpenAPI documents.

It runs only when named. Set OPENAI_OPENAPI, ANTHROPIC_OPENAPI or both to a document's path.
OpenAI's is in github.com/openai/openai-openapi, and Anthropic's SDKs name theirs in `.stats.yml`.
The requests go to the tests' loopback servers. Each fault found goes to standard error.
"""

import json
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import django
import jsonschema
import time_machine
import yaml
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction

from benchmarks import Figure
from tests import services

if TYPE_CHECKING:
    from tests.agent.llm.server import Provider
    from tests.world import World

DOCUMENTS = ("OPENAI_OPENAPI", "ANTHROPIC_OPENAPI")
_OTHER_KIND = re.compile(r"is not of type|\.(type|role): ")
RELEASE_SETTINGS = ({}, {"thinking": "low"}, {"thinking": "off", "temperature": 0.2, "seed": 1})


def run() -> Iterator[Figure]:
    if not any(map(os.environ.get, DOCUMENTS)):
        raise SystemExit(f"request_formats needs {' or '.join(DOCUMENTS)}.")
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": "tests.settings", "no_proxy": "127.0.0.1"}
    printed = subprocess.check_output([sys.executable, "-m", __name__], env=environment)
    yield from (Figure(**json.loads(line)) for line in printed.splitlines())


def _measure() -> Iterator[Figure]:
    django.setup()
    from tests.agent.llm.chat_completions import ChatCompletions
    from tests.agent.llm.local_server import LocalServer
    from tests.agent.llm.messages_api import MessagesAPI
    from tests.agent.llm.responses_api import ResponsesAPI
    from tests.world import START, World

    models = (
        (DOCUMENTS[0], ResponsesAPI, "openai:gpt-6.2-sol"),
        (DOCUMENTS[0], ResponsesAPI, "openai:gpt-5.5"),
        (DOCUMENTS[0], ResponsesAPI, "openai:gpt-4.1"),
        (DOCUMENTS[0], ChatCompletions, ChatCompletions.model),
        (DOCUMENTS[0], LocalServer, LocalServer.model),
        (DOCUMENTS[1], MessagesAPI, MessagesAPI.model),
        (DOCUMENTS[1], MessagesAPI, "anthropic:claude-sonnet-4-6"),
    )
    with ExitStack() as stack:
        if connection.vendor == "postgresql":
            stack.enter_context(services.postgresql(settings.POSTGRESQL_PORT))
        call_command("migrate", verbosity=0)
        desk = World(stack.enter_context(time_machine.travel(START)))
        for variable, server, model in models:
            if path := os.environ.get(variable):
                with server() as provider:
                    requests = _requests_to(provider, model, desk)
                faults = _faults_in(requests, Path(path), provider.path)
                for fault in sorted({fault for found in faults for fault in found}):
                    print(f"{model}: {fault}", file=sys.stderr)
                valid = f"{faults.count([])} of {len(requests)}"
                yield Figure(f"Valid requests for {model}", valid, "all", time.process_time())


def _requests_to(provider: "Provider", model: str, desk: "World") -> list[Any]:
    """Run the check at the start and a turn with two calls, under each of the settings."""
    from agent.releases import startup
    from agent.runtime import catalogue
    from tests.agent.llm.asking import LOOK, ask
    from tests.agent.llm.server import Answer, Call

    os.environ.update(provider.environment)
    settings.DESK_MODEL = model
    for chosen in RELEASE_SETTINGS:
        with transaction.atomic():
            catalogue.install(replace(catalogue.shipped_content(model), settings=chosen))
            startup.check_models()
            provider.will(Answer("Looking.", (LOOK, Call("search_flights"))), "Hello.")
            if ask(desk).outcome != "drafted":
                raise SystemExit(f"The turn on {model} failed: {provider.complaints}")
            transaction.set_rollback(True)
    return [*provider.probes, *provider.requests]


def _faults_in(requests: list[Any], path: Path, route: str) -> list[list[str]]:
    """Return what is wrong with each request, by the document's schema for the route."""
    read = json.loads if path.suffix == ".json" else yaml.safe_load
    document = read(path.read_text())
    routes = document["paths"]
    [operation, *_] = [
        routes[name]["post"]
        for name in (f"{route}?beta=true", route, route.removeprefix("/v1"))
        if name in routes
    ]
    body = operation["requestBody"]["content"]["application/json"]["schema"]
    # OpenAI's schemas allow any further field, though its servers do not.
    schema = {"allOf": [body], "unevaluatedProperties": False, "components": document["components"]}
    validator = jsonschema.Draft202012Validator(schema)
    return [_explained(list(validator.iter_errors(request))) for request in requests]


def _explained(errors: list[jsonschema.ValidationError]) -> list[str]:
    """Describe the errors. For a union, they are those of the member that comes closest."""
    # Once a field is wrong, every field of its object counts as not evaluated.
    errors = [error for error in errors if error.validator != "unevaluatedProperties"] or errors
    found = []
    for error in errors:
        members = defaultdict(list)
        for inner in error.context:
            members[inner.relative_schema_path[0]].append(inner)
        if members:
            found += min(map(_explained, members.values()), key=_distance)
        elif error.validator != "oneOf":  # Fitting two members is the document's fault.
            found.append(f"{error.json_path}: {error.message[-200:]}")
    return found


def _distance(faults: list[str]) -> tuple[bool, int]:
    """Rank a member of a union. One of another type or role is the furthest."""
    return any(map(_OTHER_KIND.search, faults)), len(faults)


if __name__ == "__main__":
    for figure in _measure():
        print(json.dumps(asdict(figure)))
