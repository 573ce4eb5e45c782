"""The docs name everything that an operator can set or run, and all that they name exists."""

import ast
import re
from pathlib import Path

from django.core.management import get_commands

from rebooking.core.policy import SETTINGS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]
PAGES += sorted((ROOT / "docs").rglob("*.md"))
REFERENCE = ROOT / "docs/reference.md"
GUARANTEES = ROOT / "docs/guarantees.md"
NAMED_TEST = re.compile(r"`([\w/]+\.py)::([\w:]+)`")


def code_in(page):
    spans = re.findall(r"`+([^`]+)`+", page.read_text())
    return {word for span in spans for word in re.findall(r"\w+", span)}


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield (page.parent / path).resolve() if path else page, anchor


def names_in(node):
    """Yield the name of each test in a module or class, as pytest spells it."""
    for child in node.body:
        if isinstance(child, ast.ClassDef):
            yield from (f"{child.name}::{name}" for name in names_in(child))
        elif isinstance(child, ast.FunctionDef) and child.name.startswith("test_"):
            yield child.name


def test_every_policy_setting_is_in_the_reference():
    assert SETTINGS.keys() - code_in(REFERENCE) == set()


def test_the_reference_gives_the_true_defaults():
    stated = dict(re.findall(r"`([a-z_]+)=([^`]+)`", REFERENCE.read_text()))
    assert stated
    assert {name: SETTINGS[name].read(text) for name, text in stated.items()} == {
        name: SETTINGS[name].default_value for name in stated
    }


def test_every_command_is_in_the_reference():
    ours = {
        name
        for name, app in get_commands().items()
        if not app.startswith(("django", "allauth", "drf_"))
    }
    assert ours - {"changepassword"} - code_in(REFERENCE) == set()


def test_every_link_leads_somewhere():
    broken = [
        f"{page.relative_to(ROOT)}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_every_page_is_listed_in_the_readme_or_the_reference():
    readme, *others = PAGES
    listed = {target for page in (readme, REFERENCE) for target, _ in links(page)}
    assert {page.resolve() for page in others} - listed == set()


def test_every_guarantee_names_a_test():
    rows = re.findall(r"^\| (?!Guarantee ).+", GUARANTEES.read_text(), re.MULTILINE)
    assert rows
    assert [row for row in rows if not NAMED_TEST.search(row)] == []


def test_every_test_that_a_guarantee_names_exists():
    missing = [
        f"{file}::{name}"
        for file, name in NAMED_TEST.findall(GUARANTEES.read_text())
        if name not in names_in(ast.parse((ROOT / "tests" / file).read_text()))
    ]
    assert missing == []
