"""Hashes, checks, files and differences, which need no database."""

from dataclasses import replace

import pytest

from agent.models import Content, ToolDescription
from agent.prompts import brief
from agent.releases import drafting
from agent.runtime import catalogue
from rebooking.core.errors import Invalid


@pytest.fixture(scope="module")
def content():
    return replace(catalogue.shipped_content("openai:some"), settings={"temperature": 0.2})


def test_the_hash_is_the_same_on_any_machine_and_in_any_order_of_keys():
    def plain(schema):
        tools = (ToolDescription("look", "Looks.", schema),)
        return Content(spec="S", prompt="é", skills={"a": "A"}, tools=tools, model="builtin")

    one, other = plain({"x": 1, "y": 2}), plain({"y": 2, "x": 1})
    assert one.digest == other.digest == "dba6241ad8d1"


def test_every_part_changes_the_hash_and_only_tools_change_theirs(content):
    tool, *others = content.tools
    retooled = [
        replace(content, tools=tuple(others)),
        replace(content, tools=(replace(tool, schema={}), *others)),
        replace(content, tools=(replace(tool, description="Other."), *others)),
    ]
    reworded = [
        content,
        *(replace(content, **{part: "Other."}) for part in ("spec", "prompt", "model")),
        replace(content, skills=dict(reversed(content.skills.items()))),
        replace(content, settings={"temperature": 0.3}),
    ]
    assert len({variant.digest for variant in retooled + reworded}) == 9
    assert len({variant.tools_digest for variant in retooled + reworded}) == 4
    assert all(drafting.changes_between(content, variant) for variant in retooled + reworded[1:])


def test_it_survives_json_and_files_and_a_browsers_line_endings(content, tmp_path):
    drafting.write_folder(content, tmp_path / "out")
    copies = [
        Content.from_json(content.to_json()),
        drafting.read_folder(
            tmp_path / "out",
            over=replace(catalogue.shipped_content("builtin"), prompt="", skills={}),
        ),
        drafting.clean_content(replace(content, spec=content.spec.replace("\n", "\r\n") + "\r\n")),
    ]
    assert {(copy.digest, copy.instructions) for copy in copies} == {
        (content.digest, brief.instructions())
    }
    with pytest.raises(Invalid, match="not empty"):
        drafting.write_folder(content, tmp_path / "out")


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("prompt.md", b" \n", "The prompt is empty"),
        ("prompt.md", b"\xff", "not UTF-8"),
        ("prompt.md", b"a\nb\0", "line 2, a control character"),
        ("prompt.md", b"a" * 40_001, "40,001 characters"),
        ("prompt.md", b"a" * 160_001, "over 160 kB"),
        ("prompt.md", b"Use sk-" + b"x" * 30, "looks like a key"),
        ("spec.md", b"## 1. Only", "no heading for section"),
        ("Read Me.md", b"Hello", "cannot name a skill"),
        ("notes.txt", b"Hello", "no place in a release"),
        ("release.toml", b"model =", "cannot be read"),
        ("release.toml", b"modle = 'x'", "has “modle”"),
        ("release.toml", b"model = 4", "model must be a string"),
        ("release.toml", b"model = 'gpt'", "The model can be"),
        ("release.toml", b"model = 'antropic:x'", "antropic:x cannot be used"),
        (
            "release.toml",
            b"model = 'anthropic:x'\nsettings = {thinking = 'low', max_tokens = 1024}",
            "max_tokens above 1,024",
        ),
        ("release.toml", b"tools = ['shell']", "no tool “shell”"),
        ("release.toml", b"tools = [[]]", "a list of names"),
        ("release.toml", b"skills = ['absent']", "which has no file"),
        ("release.toml", b"settings.extra_headers.key = 'x'", "no setting “extra_headers”"),
        ("release.toml", b"settings.temperature = nan", "a number from 0 to 2"),
        ("release.toml", b"settings.seed = true", "a whole number"),
        ("release.toml", b"settings.thinking = []", "thinking can be"),
        ("release.toml", b"model = 'builtin'\nsettings.seed = 1", "takes no settings"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(content, name, data, cause):
    with pytest.raises(Invalid, match=cause):
        drafting.parse_files([(name, data)], over=content)


def test_the_difference_shows_the_words_that_changed_and_folds_the_rest(content):
    [change] = drafting.changes_between(
        content, replace(content, spec=f"{content.spec}\nBe proactive.")
    )
    assert (change.part, [stretch.added for stretch in change.stretches if stretch.added]) == (
        "Spec",
        ["Be proactive.\n"],
    )
    assert len(change.stretches[0].same.splitlines()) == 5
