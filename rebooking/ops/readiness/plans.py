"""For when it goes wrong: the way back, and who is on call."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import QuerySet

from agent.models.readiness import OnCall, RollbackPlan
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.alerts import STEWARDS
from rebooking.core.errors import Invalid
from rebooking.core.models import Role, Staff
from review import texts

PLANNERS = (Role.LEAD, Role.ADMIN)
LONGEST_PLAN = 4_000
FEWEST_WORDS = 10


@transaction.atomic
def write_plan(way: str, text: str, *, actor: Actor) -> RollbackPlan:
    staff = actor.require(*PLANNERS)
    if len(text.split()) < FEWEST_WORDS:
        raise Invalid(
            f"A plan needs at least {FEWEST_WORDS} words. Say who decides to go back, "
            "on what sign, and who takes the passengers."
        )
    text = texts.clean(text, longest=LONGEST_PLAN)
    plan = RollbackPlan.objects.create(way=RollbackPlan.Way(way), text=text, written_by=staff)
    events.record("rollback_plan.written", plan, actor=actor, way=way)
    return plan


def able_to_act() -> QuerySet[Staff]:
    stewards = Staff.objects.filter(is_active=True, appointments__role__in=STEWARDS)
    return stewards.distinct().order_by("username")


@transaction.atomic
def put_on_call(staff_ids: Collection[int], *, actor: Actor) -> OnCall:
    staff = actor.require(*PLANNERS)
    people = [each for each in able_to_act() if each.pk in staff_ids]
    if len(people) != len(set(staff_ids)):
        raise Invalid("Only an active lead, approver or admin can be on call.")
    on_call = OnCall.objects.create(named_by=staff)
    on_call.people.set(people)
    events.record("on_call.named", on_call, actor=actor, people=sorted(staff_ids))
    return on_call
