"""How the assistant is doing, for banners and the controls page. It loads no model."""

from functools import cached_property

from django.conf import settings

from agent import breakers
from agent.content import BUILTIN
from agent.llm import spending
from agent.models import Breaker, Release, Rollout
from rebooking.core import policy
from rebooking.core.money import Money


class Status:
    @cached_property
    def model(self) -> str:
        """The live release's. A banner is not worth starting the desk for."""
        live = Release.objects.filter(rollouts__state=Rollout.State.LIVE)
        return str(live.values_list("model", flat=True).first() or settings.DESK_MODEL)

    @cached_property
    def open_breakers(self) -> list[Breaker]:
        """Less those of models that are no longer in use."""
        if not (found := [each for each in breakers.every() if each.opened_at]):
            return []
        ours = breakers.for_model(self.model)
        return [each for each in found if each.name == ours or not each.name.startswith("model ")]

    @cached_property
    def outage(self) -> Breaker | None:
        """What keeps the chosen model from answering anyone."""
        if not self.open_breakers:
            return None
        fatal = (breakers.EMBEDDINGS, breakers.for_model(self.model))
        return next((each for each in self.open_breakers if each.name in fatal), None)

    @cached_property
    def has_fallen_back(self) -> bool:
        can = self.outage and self.outage.name != breakers.EMBEDDINGS and self.model != BUILTIN
        return bool(can) and policy.BUILTIN_FALLBACK.get()

    @cached_property
    def spent(self) -> tuple[Money, int, int]:
        """Today's dollars, its tokens, and how many of those had no known price."""
        today = spending.today()
        return spending.in_dollars(today), today.tokens, today.unpriced_tokens
