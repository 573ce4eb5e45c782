"""The spec is the authority: all that cites it cites a real section, and admins can read it all."""

import re
from html import unescape
from pathlib import Path

import pytest
from django.utils.html import strip_tags

import agent
from agent.prompts import brief
from agent.tools.manifest import LEFT_OUT, MANIFEST

A_PAGE = 300
"""In words."""


def test_the_spec_has_its_eight_numbered_sections():
    assert [brief.cite(number) for number in brief.sections() if "." not in number] == [
        "1 Purpose",
        "2 Scope",
        "3 Out of scope",
        "4 Invariants",
        "5 Tools",
        "6 Acceptance criteria",
        "7 Oversight",
        "8 Cost",
    ]


def test_the_prompt_is_three_paragraphs_of_who_modes_and_handing_over():
    who, modes, when = brief.text("prompt").split("\n\n")
    assert who.startswith("You are")
    assert set(re.findall(r"<(\w+)>", modes)) == {"executor", "advisor", "guardian", "uncertain"}
    assert "hand_over" in when


@pytest.mark.parametrize(
    "skill", sorted(Path(brief.__file__).parent.glob("skills/*.md")), ids=lambda path: path.stem
)
def test_a_skill_is_under_a_page_names_its_sections_and_reaches_the_model(skill):
    text = skill.read_text().strip()
    served = re.findall(r"\d(?:\.\d)?", re.search(r"^Serves spec (\d.*)", text, re.M)[1])
    assert set(served) <= brief.sections().keys()
    assert len(text.split()) < A_PAGE
    assert text in brief.instructions()


@pytest.mark.parametrize("tool", MANIFEST.tools.values(), ids=MANIFEST.tools)
def test_a_tool_cites_the_section_that_names_it(tool):
    section = brief.text("spec").partition(f"### {tool.spec} ")[2].partition("\n#")[0]
    assert f"`{tool.name}`" in section


def test_every_section_that_the_code_cites_exists():
    code = "".join(path.read_text() for path in Path(agent.__file__).parent.rglob("*.py"))
    cited = set(re.findall(r'(?:[sS]pec |spec = "|SECTION = "|_refusal\(.*")(\d(?:\.\d)?)', code))
    assert {"5.1", "5.4", "5.6"} <= cited <= brief.sections().keys()


def test_the_admins_page_shows_all_that_it_is_told_can_do_and_cannot(desk):
    page = " ".join(unescape(strip_tags(desk.browser(desk.admin).get("/assistant/").text)).split())
    expected = [
        *brief.sections().values(),
        *brief.text("prompt").split("\n\n"),
        *(brief.text(f"skills/{skill}").splitlines()[2] for skill in brief.SKILLS),
        *(
            part
            for definition in MANIFEST.definitions
            for part in (definition.name, definition.description)
        ),
        *(f'"{field}"' for tool in MANIFEST.tools.values() for field in tool.model_fields),
        *(part for ability in LEFT_OUT for part in (ability.what, ability.why)),
    ]
    assert [text for text in expected if " ".join(text.split()) not in page] == []
