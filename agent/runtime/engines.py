"""Makes the client for a language model, and reports how the engine in use is doing."""

import threading
from functools import cached_property
from typing import TYPE_CHECKING

from django.conf import settings

from agent import breakers
from agent.llm import spending
from agent.models import BUILTIN, Breaker, Release, Rollout
from rebooking.core import policy
from rebooking.core.money import Money

if TYPE_CHECKING:
    from pydantic_ai.models import Model


# A model's HTTP client belongs to the event loop of the thread that first used it.
_this_thread = threading.local()


def model(name: str) -> "Model":
    """Return this thread's client for the named model, making it on first use."""
    from agent.llm.providers import make_model  # Seconds to import, and no use to a web process.

    made: dict[str, Model] = vars(_this_thread)
    if name not in made:
        made[name] = make_model(name)
    return made[name]


class Status:
    """The engine's health and spending, for banners and the controls page.

    It loads no model, and a page pays only for the properties that it reads.
    """

    @cached_property
    def model(self) -> str:
        """The live release's model, or DESK_MODEL.

        Unlike `catalogue.live`, this never creates the first release.
        """
        live = Release.objects.filter(rollouts__state=Rollout.State.LIVE)
        return str(live.values_list("model", flat=True).first() or settings.DESK_MODEL)

    @cached_property
    def open_breakers(self) -> list[Breaker]:
        """The open breakers, except those of models that are no longer in use."""
        if not (found := [breaker for breaker in breakers.all_failing() if breaker.opened_at]):
            return []
        ours = breakers.for_model(self.model)
        return [
            breaker
            for breaker in found
            if breaker.name == ours or not breaker.name.startswith("model ")
        ]

    @cached_property
    def outage(self) -> Breaker | None:
        """The open breaker that keeps the model from answering anyone, if there is one."""
        if not self.open_breakers:
            return None
        fatal = (breakers.EMBEDDINGS, breakers.for_model(self.model))
        return next((breaker for breaker in self.open_breakers if breaker.name in fatal), None)

    @cached_property
    def has_fallen_back(self) -> bool:
        """Whether the built-in engine is answering in the model's place."""
        can = self.outage and self.outage.name != breakers.EMBEDDINGS and self.model != BUILTIN
        return bool(can) and policy.BUILTIN_FALLBACK.get()

    @cached_property
    def spent(self) -> tuple[Money, int, str]:
        """Today's dollars, its tokens, and a note if some had no known price."""
        today = spending.today()
        note = spending.UNKNOWN_PRICE if today.unpriced_tokens else ""
        return spending.in_dollars(today), today.tokens, note
