"""Counts what language models use and cost, and enforces the ceilings on it (spec 8)."""

import math
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from django.conf import settings
from django.db.models import F
from django.utils import timezone

from agent.models import Spending
from rebooking.core import policy
from rebooking.core.alerts import clear_alarm, sound_alarm
from rebooking.core.money import Money
from rebooking.core.policy_kinds import stored_together

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage, ModelResponse
    from pydantic_ai.tools import ToolDefinition
    from pydantic_ai.usage import RequestUsage

CHARACTERS_PER_TOKEN = 4
ASSUMED_PRICE = (10, 50)
"""Dollars for a million tokens read and written, when the price is unknown: a top model's."""
UNKNOWN_PRICE = (
    f"This model's price is not known, so it is counted at ${ASSUMED_PRICE[0]} for a million "
    f"tokens read and ${ASSUMED_PRICE[1]} written. Set DESK_MODEL_PRICE, to 0/0 if it is free."
)
_ALARM = "model spend"
_MICRODOLLARS_PER_CENT = 10_000


@dataclass(frozen=True)
class Ceilings:
    """The policy's limits for one turn and for one day."""

    rounds: int
    tokens: int
    turn_seconds: int
    round_seconds: int
    daily_cents: int
    daily_tokens: int

    @classmethod
    def in_force(cls) -> Self:
        per_turn = (policy.TURN_ROUNDS, policy.TURN_TOKENS, policy.TURN_TIME, policy.ROUND_TIME)
        return cls(*stored_together(*per_turn, policy.DAILY_MODEL_SPEND, policy.DAILY_MODEL_TOKENS))

    @property
    def lease(self) -> timedelta:
        """A lease longer than one round, so that a live worker never loses its turn."""
        return timedelta(seconds=self.round_seconds + 15)


def today() -> Spending:
    return Spending.objects.filter(day=timezone.localdate()).first() or Spending()


def in_dollars(spent: Spending) -> Money:
    return Money(spent.microdollars // _MICRODOLLARS_PER_CENT)


def exceeded_ceiling(ceilings: Ceilings) -> str:
    """Return a message for staff if a daily ceiling is used up, or else ""."""
    spent = today()
    if in_dollars(spent).minor >= ceilings.daily_cents:
        cause = f"Today's ceiling of {Money(ceilings.daily_cents)} on model spend is used up."
        return f"{cause} {UNKNOWN_PRICE}" if spent.unpriced_tokens else cause
    if spent.tokens >= ceilings.daily_tokens:
        return f"Today's ceiling of {ceilings.daily_tokens:,} model tokens is used up."
    return ""


def estimate_tokens(
    messages: Iterable["ModelMessage"], tools: Iterable["ToolDefinition"] = ()
) -> int:
    """Estimate a request's tokens from its length, without reasoning, which may not be sent."""
    described = (f"{tool.name}{tool.description}{tool.parameters_json_schema}" for tool in tools)
    parts = (part for message in messages for part in message.parts if part.part_kind != "thinking")
    return _tokens_in([*described, *map(_text_of, parts)])


def usage_of(response: "ModelResponse", estimated_input: int) -> "RequestUsage":
    """Return a response's token counts, with an estimate for any that are missing or 0."""
    usage = copy(response.usage)
    usage.input_tokens = usage.input_tokens or estimated_input
    usage.output_tokens = usage.output_tokens or _tokens_in(map(_text_of, response.parts))
    usage.unmeasured_requests = 0  # Pydantic AI will not price an unmeasured request.
    return usage


def example(model: str, usage: "RequestUsage") -> "ModelResponse":
    """Return an empty response of this size from the model, so that it can be priced."""
    from pydantic_ai.messages import ModelResponse  # Slow to import.

    provider, _, name = model.partition(":")
    return ModelResponse(
        [], usage=usage, model_name=name, provider_name=provider.removesuffix("-chat")
    )


def microdollars(response: "ModelResponse", model: str) -> int | None:
    """Return a response's cost, or None if the model's price is unknown."""
    usage = response.usage
    if (price := settings.DESK_MODEL_PRICE) and model == settings.DESK_MODEL:
        return round(usage.input_tokens * price[0] + usage.output_tokens * price[1])
    try:
        return round(response.cost().total_price * 1_000_000)
    except (LookupError, ValueError, AssertionError):
        return None


def add(usage: "RequestUsage", cost: int | None) -> None:
    """Add one request to today's totals. `cost` is in microdollars, or None if unknown."""
    day, tokens = timezone.localdate(), usage.input_tokens + usage.output_tokens
    assumed = usage.input_tokens * ASSUMED_PRICE[0] + usage.output_tokens * ASSUMED_PRICE[1]
    totals = {
        "tokens": F("tokens") + tokens,
        "microdollars": F("microdollars") + (assumed if cost is None else cost),
        "unpriced_tokens": F("unpriced_tokens") + (tokens if cost is None else 0),
    }
    if not Spending.objects.filter(day=day).update(**totals):
        Spending.objects.get_or_create(day=day)
        Spending.objects.filter(day=day).update(**totals)


def alert_at_ceiling() -> None:
    """Raise an alert while a daily ceiling is used up, and clear it afterwards."""
    if today().tokens and (cause := exceeded_ceiling(Ceilings.in_force())):
        sound_alarm(_ALARM, f"{cause} Every message goes to people.")
    else:
        clear_alarm(_ALARM)


def _text_of(part: object) -> str:
    return "".join(str(getattr(part, name, "")) for name in ("content", "tool_name", "args"))


def _tokens_in(texts: Iterable[str]) -> int:
    return math.ceil(sum(map(len, texts)) / CHARACTERS_PER_TOKEN)
