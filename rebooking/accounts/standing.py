"""How people's accounts stand, for the pages that show them."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.conf import settings

from rebooking.accounts import factor_rules, sso
from rebooking.core import veto
from rebooking.core.approvers import ApproverLimit
from rebooking.core.models import Appointment, Countdown, Invitation, PolicyChange, Staff
from rebooking.core.policy_changes import Loosening


@dataclass(frozen=True)
class Standing:
    staff: Staff
    appointments: list[Appointment]
    invitation: Invitation | None
    has_factor: bool
    is_linked: bool
    naming: Countdown | None
    """Their wait to become an approver, or for a higher limit."""

    @property
    def ways_in(self) -> str:
        if self.is_linked:
            return settings.DESK_OIDC_NAME
        return "password" if self.staff.has_usable_password() else ""

    @property
    def lacks_a_factor(self) -> bool:
        needs_one = any(each.role in factor_rules.REQUIRED_OF for each in self.appointments)
        return (
            settings.DESK_REQUIRE_MFA and (needs_one or bool(self.naming)) and not self.has_factor
        )


def of(staff: Staff) -> Standing:
    return of_all([staff])[0]


def of_all(people: Iterable[Staff]) -> list[Standing]:
    people = list(people)
    appointments = list(Appointment.objects.filter(staff__in=people).order_by("role"))
    invitations = {each.staff_id: each for each in Invitation.objects.filter(staff__in=people)}
    with_factor = set(factor_rules.holders().values_list("pk", flat=True))
    linked = set(sso.accounts().filter(user__in=people).values_list("user", flat=True))
    waiting = _waiting_changes()
    return [
        Standing(
            staff,
            appointments=[each for each in appointments if each.staff_id == staff.pk],
            invitation=invitations.get(staff.pk),
            has_factor=staff.pk in with_factor,
            is_linked=staff.pk in linked,
            naming=waiting.get(ApproverLimit.of(staff).name),
        )
        for staff in people
    ]


def _waiting_changes() -> dict[str, Countdown]:
    countdowns = {each.subject_id: each for each in veto.running().filter(use=Loosening.name)}
    changes = PolicyChange.objects.filter(pk__in=countdowns)
    return {change.name: countdowns[change.pk] for change in changes}
