"""Signing the live release's spec off: three teams, and three different people."""

import hashlib

from django.db import transaction
from django.utils import timezone

from agent.models import Release
from agent.models.readiness import Signature
from agent.runtime import catalogue
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import NotAllowed, Stale
from rebooking.core.models import Role

Team = Signature.Team
SIGNERS = tuple(Role(team.value) for team in Team)


def digest_of(release: Release) -> str:
    """Of the spec alone, so that a release which changes only the rest keeps its signatures."""
    return hashlib.sha256(release.content.spec.encode()).hexdigest()


def standing(release: Release) -> dict[Team, Signature]:
    signed = Signature.objects.select_related("staff").filter(
        spec_digest=digest_of(release),
        withdrawn_at=None,
        appointment__isnull=False,
        staff__is_active=True,
    )
    return {Team(each.team): each for each in signed}


@transaction.atomic
def sign(team: Team, *, seen: str, actor: Actor) -> Signature:
    """`seen` is the digest of the spec that the signer had in front of them."""
    staff = actor.require(Role(team.value))
    catalogue.lock()
    release = catalogue.live()
    if seen != digest_of(release):
        raise Stale("The spec changed while you were reading. Read it again before you sign.")
    signed = standing(release)
    if team in signed:
        raise Stale(f"{signed[team].staff} has already signed for {team.label}.")
    if own := next((each for each in signed.values() if each.staff == staff), None):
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
    signature = standing(catalogue.live()).get(team)
    if signature is None or signature.staff != staff:
        raise Stale(f"You have no signature for {team.label} to withdraw.")
    signature.withdrawn_at = timezone.now()
    signature.save(update_fields=["withdrawn_at"])
    events.record("spec.signature_withdrawn", signature, actor=actor)
