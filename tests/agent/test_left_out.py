"""These fail when the agent's code gains a route to anything that the manifest leaves out."""

import ast
import builtins
import re
import sys
from importlib.util import find_spec, resolve_name
from pathlib import Path

import grimp
import pytest

import agent
from agent.prompts import brief
from agent.tools.manifest import LEFT_OUT, MANIFEST

ROOT = Path(agent.__file__).parent.parent
APPS = ("agent", "review", "approvals", "rebooking")
FOR_STAFF = (
    *("agent.views", "agent.timeline", "agent.tracing", "agent.management", "agent.urls"),
    *("agent.evaluation", "agent.releases", "rebooking.ops"),
)
ENTRY_POINTS = ("agent.apps", "agent.tasks", "agent.triggers")
# Each reads a fixed name that no model chooses: the brief, or what makes up a model.
EXCUSED = {
    "agent.prompts.brief": {"importlib.resources"},
    "agent.language.classifier": {"pathlib"},
    "agent.language.detector": {"pathlib"},
    "agent.language.embeddings": {"pathlib"},
    "agent.language.hub": {"pathlib", "huggingface_hub"},
    "agent.language.loading": {"pathlib"},
    "agent.language.multilingual": {"pathlib"},
    "agent.language.reader": {"pathlib"},
    "agent.llm.providers": {"os.environ", "urllib.parse"},
}
LIBRARIES = {
    *("airportsdata", "anyascii", "celery", "django", "huggingface_hub", "numpy"),
    *("onnx", "onnxruntime", "pydantic", "pydantic_ai", "tokenizers"),
    *("py_rust_stemmers", "safetensors", "text_to_num"),
}
GAINS = {
    "A shell": ["import subprocess", "from os import system as run"],
    "Running code": ["eval(text)", "run = exec", "import importlib as i; i.import_module(text)"],
    "Files": ["open(text)", "from pathlib import Path", "from django.core import files"],
    "Browsing": ["import urllib.request", "def later():\n import httpx"],
    "E-mail and SMS": ["import django; django.core.mail.send_mail()", "from review import door"],
    "Account and billing writes": ["from rebooking.core import policy_changes"],
    "Accepting": ["from rebooking.door import redeem", "import rebooking; rebooking.offers.tokens"],
    "Approving": ["from approvals import door as harmless"],
    "Paying": ["from approvals.gateways import Stripe", "import stripe"],
}


def within(name, packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def source_of(module):
    path = ROOT.joinpath(*module.split("."))
    file = path.with_suffix(".py")
    return (file if file.exists() else path / "__init__.py").read_text()


def imports_in(tree):
    """Pairs of the name that an import binds and the full name of what it brings."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.asname or alias.name, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), "agent")
            yield from (
                (alias.asname or alias.name, f"{module}.{alias.name}") for alias in node.names
            )


def names_used(source):
    tree = ast.parse(source)
    imports = list(imports_in(tree))
    packages = (full.partition(".")[0] for bound, full in imports if bound == full)
    meanings = {name: name for name in (*dir(builtins), *packages)} | dict(imports)
    yield from (full for _, full in imports)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name | ast.Attribute):
            first, dot, rest = ast.unparse(node).partition(".")
            if first in meanings:  # Otherwise it is a variable.
                yield meanings[first] + dot + rest


def gained_by(source, excused=()):
    names = {name for name in names_used(source) if not within(name, excused)}
    return {
        (ability.what, name)
        for ability in LEFT_OUT
        for name in names
        if within(name, ability.routes)
    }


def reached(graph, modules):
    return set().union(*map(graph.find_upstream_modules, modules))


def gained_through_others(graph, modules):
    found = reached(graph, modules)
    return {
        (ability.what, name)
        for ability in LEFT_OUT
        for name in found
        if within(name, ability.routes)
    }


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph(*APPS, cache_dir=None)


@pytest.fixture(scope="module")
def own(graph):
    return {name for name in graph.find_descendants("agent") if not within(name, FOR_STAFF)}


@pytest.mark.slow
def test_the_agents_own_code_names_no_route(own):
    gains = {module: gained_by(source_of(module), EXCUSED.get(module, ())) for module in own}
    assert "agent.tools.offering" in gains
    assert {module: gained for module, gained in gains.items() if gained} == {}


def test_it_reaches_no_door_through_other_modules(graph, own):
    assert gained_through_others(graph, own - set(ENTRY_POINTS)) == set()


def test_a_turn_imports_none_of_the_code_for_staff(graph, own):
    assert [
        name for name in reached(graph, own - set(ENTRY_POINTS)) if within(name, FOR_STAFF)
    ] == []


def test_a_new_library_is_judged_before_the_agent_uses_it(own):
    imported = (full for module in own for _, full in imports_in(ast.parse(source_of(module))))
    assert {name.split(".")[0] for name in imported} - {
        *APPS,
        *sys.stdlib_module_names,
    } <= LIBRARIES


@pytest.mark.parametrize("ability", LEFT_OUT, ids=lambda ability: ability.what)
def test_each_kind_of_gain_would_be_noticed(graph, own, ability):
    for source in GAINS[ability.what]:
        assert {what for what, _ in gained_by(source)} == {ability.what}, source
    for door in (route for route in ability.routes if within(route, APPS)):
        assert find_spec(door), "A door that is renamed must be renamed in the manifest."
        graph.add_import(importer="rebooking.offers.lifecycle", imported=door)
        gained = gained_through_others(graph, ["agent.tools.manifest"])
        graph.remove_import(importer="rebooking.offers.lifecycle", imported=door)
        assert (ability.what, door) in gained


def test_the_tools_and_what_is_left_out_are_exactly_the_specs():
    tools = brief.text("spec").partition("\n## 5.")[2].partition("\n## 6.")[0]
    assert set(re.findall(r"`(\w+)`", tools)) == MANIFEST.tools.keys()
    listed = " ".join(tools.partition("Left out on purpose")[2].lower().split())
    *most, last = (ability.what.lower() for ability in LEFT_OUT)
    assert listed == f"{', '.join(most)} and {last}."


def test_the_provider_is_asked_for_no_tools_of_its_own():
    assert MANIFEST.parameters == type(MANIFEST.parameters)(function_tools=MANIFEST.definitions)


def test_no_tool_takes_a_booking_or_customer_identifier():
    schemas = [definition.parameters_json_schema for definition in MANIFEST.definitions]
    assert all(schema["additionalProperties"] is False for schema in schemas)
    assert {name for schema in schemas for name in schema["properties"]} == {
        *("leave_after", "leave_before", "arrive_by", "flight_number", "flight_ids", "question"),
        *("nonstop", "same_airports", "same_cabin", "origin", "destination", "later_journey"),
        *("latest_first", "limit", "hold", "only"),
        *("passengers", "journey", "other_passengers", "other_flight_ids", "together"),
        *("move_return", "return_after", "return_before"),
        *("amount", "currency", "reason", "summary", "candidate_reply", "uncertain"),
    }
