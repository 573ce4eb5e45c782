"""The three writes that every round makes."""

from datetime import date, datetime

from django.db.models import Exists, F, OuterRef

from agent.models import Spending, Step, Turn
from rebooking.core import jobs
from rebooking.core.models import PolicyValue
from rebooking.core.policy import KILL_SWITCH
from review.models import Conversation, Message

_IS_WANTED = Exists(
    Message.objects.filter(
        pk=OuterRef("message"), conversation__state=Conversation.State.ASSISTANT_WORKING
    )
)
_IS_KILLED = Exists(PolicyValue.objects.filter(name=KILL_SWITCH.name, value=1))


def renew_lease(turn: Turn, until: datetime) -> bool:
    """Only while the turn is this worker's, its reply is wanted, and the kill switch is off."""
    # A join would move the lease's own conditions into a subquery, which PostgreSQL does not
    # check again after waiting for whoever is overtaking the turn.
    wanted = jobs.still_leased(turn).filter(_IS_WANTED, ~_IS_KILLED)
    return bool(wanted.update(leased_until=until, wake_at=until))


def add_step(step: Step) -> None:
    step.save()


def add_spending(day: date, **used: int) -> None:
    today = Spending.objects.filter(day=day)
    totals = {name: F(name) + amount for name, amount in used.items()}
    if not today.update(**totals):
        Spending.objects.get_or_create(day=day)
        today.update(**totals)
