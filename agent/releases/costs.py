"""What one round of a release costs: estimated from its length, and measured once it has run."""

import json
from dataclasses import asdict, dataclass
from statistics import fmean

from agent.content import BUILTIN
from agent.llm import spending
from agent.models import Release, Step

CONVERSATION_TOKENS, REPLY_TOKENS = 1_000, 200
"""Assumed for a typical round, on top of what every request carries."""
_LATEST_ROUNDS = 200


@dataclass(frozen=True)
class RoundCost:
    """In dollars. None where the price is not known, or nothing has been measured."""

    fixed_tokens: int
    uncached: float | None
    cached: float | None
    measured: float | None


def per_round(release: Release) -> RoundCost:
    content = release.content
    tools = json.dumps([asdict(tool) for tool in content.tools])
    fixed = (len(content.instructions) + len(tools)) // spending.CHARACTERS_A_TOKEN
    if release.model == BUILTIN:
        return RoundCost(fixed, 0, 0, None)
    uncached, cached = (_estimate(release.model, fixed, cached) for cached in (0, fixed))
    return RoundCost(fixed, uncached, cached, _measured(release))


def in_words(dollars: float | None) -> str:
    if dollars is None:
        return "\N{EN DASH}"
    return f"${dollars:.4f}" if dollars else "$0"


def _estimate(model: str, fixed_tokens: int, cached_tokens: int) -> float | None:
    from pydantic_ai.messages import ModelResponse  # Slow to import.
    from pydantic_ai.usage import RequestUsage

    provider, _, name = model.partition(":")
    usage = RequestUsage(
        input_tokens=fixed_tokens + CONVERSATION_TOKENS,
        cache_read_tokens=cached_tokens,
        output_tokens=REPLY_TOKENS,
    )
    typical = ModelResponse([], usage=usage, model_name=name, provider_name=provider)
    cost = spending.microdollars(typical, model)
    return None if cost is None else cost / 1e6


def _measured(release: Release) -> float | None:
    rounds = Step.objects.filter(turn__rollout__release=release, kind=Step.Kind.ROUND)
    latest = rounds.order_by("-pk").values_list("details", flat=True)[:_LATEST_ROUNDS]
    costs = [cost for each in latest if (cost := each.get("microdollars")) is not None]
    return fmean(costs) / 1e6 if costs else None
