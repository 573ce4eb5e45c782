"""The manual names everything that an operator can set or run, and its links lead somewhere."""

import re
from pathlib import Path

from django.core.management import get_commands

from rebooking.core.policy import SETTINGS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_in(*pages):
    spans = (span for page in pages for span in re.findall(r"`+([^`]+)`+", page.read_text()))
    return {word for span in spans for word in re.findall(r"\w+", span)}


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_every_policy_setting_is_described():
    assert SETTINGS.keys() - code_in(*PAGES) == set()


def test_every_command_is_in_the_reference():
    ours = {
        name
        for name, app in get_commands().items()
        if not app.startswith(("django", "allauth", "drf_"))
    }
    assert ours - {"changepassword"} - code_in(ROOT / "docs/reference.md") == set()


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
