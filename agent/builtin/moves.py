"""A script yields tool calls, is sent their results, and returns a reply."""

from collections.abc import Generator
from dataclasses import asdict

from pydantic_ai.messages import ToolCallPart

from agent.builtin.handovers import Handover
from agent.tools.facts import Facts

Script = Generator[ToolCallPart, Facts, str]


def hand_over(handover: Handover) -> Script:
    yield ToolCallPart("hand_over", asdict(handover))
    return ""  # The turn ends with the call, so nobody reads this.
