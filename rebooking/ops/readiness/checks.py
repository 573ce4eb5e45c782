"""Checks of who is there, and of what they have put their names to."""

from django.conf import settings

from agent.models.readiness import OnCall, RollbackPlan, Signature
from agent.releases import rollback
from agent.runtime import catalogue
from rebooking.accounts import factor_rules
from rebooking.core.alerts import STEWARDS
from rebooking.core.models import Role, Staff
from rebooking.core.policy import SECOND_APPROVER_ABOVE
from rebooking.core.templatetags import moment
from rebooking.ops.readiness import plans, sign_off
from rebooking.ops.readiness.results import Unmet
from review.conversations.handover import CONTACT_CENTRE


def spec_is_signed() -> str:
    signed = sign_off.standing(catalogue.live())
    if missing := [team.label for team in Signature.Team if team not in signed]:
        raise Unmet(
            f"The live release's spec has no signature for: {', '.join(missing)}.",
            "A lead, a Finance approver and an admin each read it and sign. They must be three "
            "people, and sign again when it changes.",
            page="agent:sign_off",
        )
    return f"Signed by {', '.join(map(str, signed.values()))}."


def staff_are_named() -> str:
    approvers, reviewers = holding(Role.APPROVER), holding(*CONTACT_CENTRE)
    if not approvers:
        raise Unmet(
            "Nobody can approve money.",
            "Name a Finance approver, and have them sign in. In the browser, naming one waits out "
            "the veto window.",
            page="staff",
            command="add_staff NAME --role approver",
        )
    if not reviewers - approvers:
        raise Unmet(
            "Everyone who can review is also an approver, and nobody decides what they sent."
            if reviewers
            else "Nobody can review replies.",
            "Name a reviewer who is not an approver, and have them sign in.",
            page="staff",
            command="add_staff NAME --role reviewer",
        )
    found = f"Approvers: {len(approvers)}. Reviewers and leads: {len(reviewers)}."
    if len(approvers) == 1:
        found += f" A total above {SECOND_APPROVER_ABOVE.get()} will need a second approver."
    return found


def second_factors_are_set_up() -> str:
    if not settings.DESK_REQUIRE_MFA:
        raise Unmet(
            "DESK_REQUIRE_MFA is false, so money can be decided on a password alone.",
            "Unset it, restart the desk, and check again.",
            command="readiness",
        )
    people = holding(*factor_rules.REQUIRED_OF)
    if without := people - set(factor_rules.holders()):
        raise Unmet(
            f"Still on a password alone, which is enough to set one up: {_listed(without)}.",
            "Have each sign in and set up their own, or take the role away.",
            page="staff",
        )
    return f"Approvers and admins: {len(people)}. Each has one."


def rollback_is_planned() -> str:
    if (plan := RollbackPlan.objects.last()) is None:
        raise Unmet(
            "None is written down.",
            "Write down who decides to go back, on what sign, and who takes the passengers.",
            page="agent:readiness",
        )
    if plan.way == RollbackPlan.Way.EARLIER_RELEASE and rollback.target() is None:
        raise Unmet(
            "The plan is to roll back, but there is no earlier release to go back to.",
            "Make the kill switch the plan's way back until there is one.",
            page="agent:readiness",
        )
    return f"{plan}. Written by {plan.written_by} on {moment(plan.written_at)}."


def someone_is_on_call() -> str:
    on_call = OnCall.objects.last()
    people = set(on_call.people.all()) if on_call else set()
    if powerless := people - holding(*STEWARDS):
        raise Unmet(
            f"On call, but no longer able to throw the kill switch: {_listed(powerless)}.",
            "Name who is on call again.",
            page="agent:readiness",
        )
    if not people & holding(*plans.PLANNERS):
        raise Unmet(
            "Nobody on call can roll a release back." if people else "Nobody is named.",
            "Put a lead or an admin on call.",
            page="agent:readiness",
        )
    if not settings.DESK_EMAIL_URL and not settings.DESK_CHAT_WEBHOOK:
        raise Unmet(
            "Alerts go nowhere but the desk's own pages, so they would wake nobody.",
            "Set DESK_EMAIL_URL or DESK_CHAT_WEBHOOK, restart the desk, and check again.",
            command="readiness",
        )
    without_mail = {each for each in people if not (settings.DESK_EMAIL_URL and each.email)}
    if without_mail and not settings.DESK_CHAT_WEBHOOK:
        raise Unmet(
            f"On call, but with no e-mail address: {_listed(without_mail)}.",
            "Give each an address. An empty password keeps the one that they have.",
            command="add_staff NAME --role ROLE --email ADDRESS",
        )
    return f"{on_call}. Alarms reach them {'in the chat channel' if without_mail else 'by e-mail'}."


def who_is_on_call() -> object:
    """All that `someone_is_on_call` reads, but for the chat channel, which only a worker knows."""
    on_call = OnCall.objects.last()
    people = on_call.people.order_by("pk") if on_call else []
    stewards, planners = holding(*STEWARDS), holding(*plans.PLANNERS)
    states = [(staff.pk, staff.email, staff in stewards, staff in planners) for staff in people]
    return states, bool(settings.DESK_EMAIL_URL)


def holding(*roles: Role) -> set[Staff]:
    """Those who can act in one of these roles: not anyone who has yet to take up an invitation."""
    able = Staff.objects.filter(is_active=True, invitation=None)
    return set(able.filter(appointments__role__in=roles))


def _listed(people: set[Staff]) -> str:
    return ", ".join(sorted(map(str, people)))
