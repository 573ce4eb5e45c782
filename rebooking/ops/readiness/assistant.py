"""Checks of the live release."""

import re

from agent.evaluation import gate
from agent.runtime import catalogue, shipped
from rebooking.core.templatetags import moment
from rebooking.ops.readiness.results import Unmet

_TOOLS, _LEFT_OUT = "5", "5.6"


def prompt_is_three_paragraphs() -> str:
    release = catalogue.live()
    paragraphs = len(re.split(r"\n\s*\n", release.content.prompt.strip()))
    if paragraphs != 3:
        raise Unmet(
            f"The prompt of release {release.number} has {paragraphs}.",
            "Roll out a release whose prompt says who the assistant is, what its modes are and "
            "when to hand over, in a paragraph each. Put the rest in skills.",
            page="agent:releases",
        )
    return f"{release} has three, with {len(release.content.prompt.split())} words in all."


def manifest_matches_the_spec() -> str:
    from agent.tools.manifest import LEFT_OUT  # Slow to import, and most pages do without it.

    release = catalogue.live()
    spec, tools = release.content.spec, set(release.content.tool_names)
    named = set(re.findall(r"`(\w+)`", _section(spec, _TOOLS)))
    ruled_out = " ".join(_section(spec, _LEFT_OUT).lower().split())
    differences = {
        "The spec does not name": tools - named,
        "The spec names, but the release lacks": named - tools,
        "The spec does not rule out": {
            each.what.lower() for each in LEFT_OUT if each.what.lower() not in ruled_out
        },
    }
    problems = [f"{how}: {', '.join(sorted(what))}." for how, what in differences.items() if what]
    if not shipped.fits(release.content):
        problems.append("Its tools are not those of this version of the desk.")
    if problems:
        raise Unmet(
            " ".join(problems),
            f"Roll out a release whose tools are exactly those in section {_TOOLS} of its spec.",
            page="agent:releases",
        )
    return f"{release} has the {len(tools)} tools that its spec names, and no other."


def gate_is_passed() -> str:
    release = catalogue.live()
    passed = gate.deciding(release, release)
    if (why := gate.why_not(release, release)) or not (passed and passed.ended_at):
        raise Unmet(
            f"{release} is live. {why}",
            "Evaluate it. If it fails, roll out a release that passes.",
            page="agent:evaluations",
            command="evaluate",
        )
    found = f"{release} passed on {moment(passed.ended_at)}, on the model {release.model}."
    return " ".join([found, *gate.untested(release.content, release.content)])


def _section(spec: str, number: str) -> str:
    """With its subsections."""
    own = re.escape(number)
    found = re.search(rf"^##+ {own}\.? .*?(?=^##+ (?!{own}\.)\d|\Z)", spec, re.M | re.S)
    return found[0] if found else ""
