"""What people commit to before going live: signing the spec, a rollback plan, and who is on call.

The spec needs three signatures, from three teams and three different people.
"""

import hashlib
from collections.abc import Collection

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agent.models import OnCall, Release, RollbackPlan, Signature
from agent.runtime import catalogue
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.alerts import SUPERVISORS
from rebooking.core.errors import Invalid, NotAllowed, Stale
from rebooking.core.models import Role, Staff
from review import models

Team = Signature.Team
SIGNERS = tuple(Role(team.value) for team in Team)

PLANNERS = (Role.LEAD, Role.ADMIN)
MAX_PLAN_LENGTH = 4_000
MIN_PLAN_WORDS = 10


def spec_digest(release: Release) -> str:
    """Hash the spec alone, so that a release which changes other parts keeps its signatures."""
    return hashlib.sha256(release.content.spec.encode()).hexdigest()


def current_signatures(release: Release) -> dict[Team, Signature]:
    """Return each team's signature of this release's spec, if its signer still has the role."""
    signed = Signature.objects.select_related("staff").filter(
        spec_digest=spec_digest(release),
        withdrawn_at=None,
        appointment__isnull=False,
        staff__is_active=True,
    )
    return {Team(signature.team): signature for signature in signed}


@transaction.atomic
def sign(team: Team, *, seen: str, actor: Actor) -> Signature:
    """Sign the live spec for a team. `seen` is the digest of the spec that the signer was shown."""
    staff = actor.require(Role(team.value))
    catalogue.lock()
    release = catalogue.live()
    if seen != spec_digest(release):
        raise Stale("The spec changed while you were reading. Read it again before you sign.")
    signed = current_signatures(release)
    if team in signed:
        raise Stale(f"{signed[team].staff} has already signed for {team.label}.")
    if own := next((other for other in signed.values() if other.staff == staff), None):
        raise NotAllowed(
            f"You have signed for {own.get_team_display()}, so someone else signs for {team.label}."
        )
    signature = Signature.objects.create(
        team=team, staff=staff, appointment=staff.appointments.get(role=team), spec_digest=seen
    )
    events.record("spec.signed", signature, actor=actor, spec=seen, release=release.digest)
    return signature


@transaction.atomic
def withdraw(team: Team, *, actor: Actor) -> None:
    staff = actor.require(*SIGNERS)
    catalogue.lock()
    signature = current_signatures(catalogue.live()).get(team)
    if signature is None or signature.staff != staff:
        raise Stale(f"You have no signature for {team.label} to withdraw.")
    signature.withdrawn_at = timezone.now()
    signature.save(update_fields=["withdrawn_at"])
    events.record("spec.signature_withdrawn", signature, actor=actor)


@transaction.atomic
def write_plan(way: str, text: str, *, actor: Actor) -> RollbackPlan:
    staff = actor.require(*PLANNERS)
    if way not in RollbackPlan.Way.values:
        raise Invalid("Choose the way back.")
    if len(text.split()) < MIN_PLAN_WORDS:
        raise Invalid(
            f"A plan needs at least {MIN_PLAN_WORDS} words. Say who decides to go back, "
            "on what sign, and who takes the passengers."
        )
    text = models.clean_text(text, max_length=MAX_PLAN_LENGTH)
    plan = RollbackPlan.objects.create(way=RollbackPlan.Way(way), text=text, written_by=staff)
    events.record("rollback_plan.written", plan, actor=actor, way=way)
    return plan


def on_call_candidates() -> QuerySet[Staff]:
    """Return the active staff who can throw the kill switch."""
    supervisors = Staff.objects.filter(is_active=True, appointments__role__in=SUPERVISORS)
    return supervisors.distinct().order_by("username")


@transaction.atomic
def put_on_call(staff_ids: Collection[int], *, actor: Actor) -> OnCall:
    staff = actor.require(*PLANNERS)
    people = [candidate for candidate in on_call_candidates() if candidate.pk in staff_ids]
    if len(people) != len(set(staff_ids)):
        raise Invalid("Only an active lead, approver or admin can be on call.")
    on_call = OnCall.objects.create(named_by=staff)
    on_call.people.set(people)
    events.record("on_call.named", on_call, actor=actor, people=sorted(staff_ids))
    return on_call
