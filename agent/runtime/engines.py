"""The models that can answer, by the names that DESK_MODEL takes."""

# MERGED: How the assistant is doing, for banners and the controls page. It loads no model.

import threading
from functools import cached_property
from typing import TYPE_CHECKING

from django.conf import settings

from agent import breakers
from agent.language import loading
from agent.llm import spending
from agent.models import BUILTIN, Breaker, Release, Rollout
from rebooking.core import policy
from rebooking.core.errors import Refusal
from rebooking.core.money import Money

if TYPE_CHECKING:
    from pydantic_ai.models import Model

# A model's HTTP client belongs to the event loop of the thread that first used it.
_this_thread = threading.local()


def model(name: str) -> "Model":
    made: dict[str, Model] = vars(_this_thread)
    if name not in made:
        made[name] = _make(name)
    return made[name]


def check_setting() -> None:
    """Stop a start that could never answer anyone. It makes no request."""
    if settings.DESK_MODEL != BUILTIN:
        from pydantic_ai.exceptions import UserError

        try:
            _make(settings.DESK_MODEL)
        except (UserError, ImportError, ValueError) as error:
            raise Refusal(
                f"DESK_MODEL is {settings.DESK_MODEL}, which cannot be used. {error}"
            ) from None


class Status:
    @cached_property
    def model(self) -> str:
        """The live release's. A banner is not worth starting the desk for."""
        live = Release.objects.filter(rollouts__state=Rollout.State.LIVE)
        return str(live.values_list("model", flat=True).first() or settings.DESK_MODEL)

    @cached_property
    def open_breakers(self) -> list[Breaker]:
        """Less those of models that are no longer in use."""
        if not (found := [each for each in breakers.all_failing() if each.opened_at]):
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


def _make(name: str) -> "Model":
    # Each of these takes seconds to import, and a web process needs neither.
    if name == BUILTIN:
        from agent.builtin.engine import as_model

        return as_model(loading.classifier())
    from agent.llm.providers import make_model

    return make_model(name)
