"""What an admin does to other people's accounts.

Whoever resets a way of signing in could then use it. So each reset takes an approver's role away at
once and names them anew, to wait out the veto window. All of it happens under the policy lock.
"""

from collections.abc import Collection
from dataclasses import replace

from django.core.exceptions import ValidationError
from django.db import transaction

from rebooking.accounts import factors, invitations, sso
from rebooking.accounts.signals import roles_lost
from rebooking.core import events, policy_changes
from rebooking.core.actors import Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.approvers import ApproverLimit
from rebooking.core.errors import Invalid, NotAllowed, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Invitation, Role, Staff


@transaction.atomic
def invite(
    *, username: str, name: str, email: str, roles: Collection[Role], limit: str, actor: Actor
) -> tuple[Staff, str]:
    """Return the new person, and the secret of their link. `limit` is for an approver."""
    admin = _admin(actor)
    if not roles:
        raise Invalid("Choose at least one role.")
    first_name, _, last_name = " ".join(name.split()).partition(" ")
    username = Staff.normalize_username(username)
    if Staff.objects.filter(username__iexact=username).exists():
        raise Invalid(f"There is already someone called {username}.")
    staff = Staff(username=username, first_name=first_name, last_name=last_name)
    _save_without_a_password(staff, email)
    for role in sorted(set(roles) - {Role.APPROVER}):
        _appoint(staff, role, actor)
    if Role.APPROVER in roles:
        _name_approver(staff, limit, f"invited by {admin}", actor)
    held = ", ".join(role.label for role in roles)
    raise_alert(Topic.ACCESS, f"{admin} invited {_in_full(staff)} as {held}")
    return staff, invitations.issue(staff, actor=actor)


@transaction.atomic
def start_over(staff: Staff, *, email: str, actor: Actor) -> str:
    """Wipe every way in that they have, and return the secret of a new link.

    It is the only way to send another link, to change an address, or to bring someone back.
    """
    admin = _admin(actor, over=staff)
    was_active, staff.is_active = staff.is_active, True
    _save_without_a_password(staff, email)
    sso.unlink(staff)
    if factors.has_one(staff):
        factors.forget(staff, actor=actor)
    staff.end_sessions()
    events.record("staff.sign_in_reset" if was_active else "staff.reactivated", staff, actor=actor)
    deed = "reset the sign-in of" if was_active else "reactivated"
    raise_alert(Topic.ACCESS, f"{admin} {deed} {_in_full(staff)}")
    _name_again(staff, f"whose sign-in {admin} reset", actor)
    return invitations.issue(staff, actor=actor)


@transaction.atomic
def reset_factor(staff: Staff, *, actor: Actor) -> None:
    admin = _admin(actor, over=staff)
    factors.forget(staff, actor=actor)
    raise_alert(Topic.ACCESS, f"{admin} reset the second factor of {_in_full(staff)}")
    _name_again(staff, f"whose second factor {admin} reset", actor)


@transaction.atomic
def give_role(staff: Staff, role: Role, *, limit: str = "", actor: Actor) -> None:
    admin = _admin(actor, over=staff)
    if not staff.is_active:
        raise Stale(f"{staff} has been deactivated.")
    if staff.appointments.filter(role=role).exists():
        raise Stale(f"{staff} already has the role of {role.label}.")
    if role == Role.APPROVER:
        _name_approver(staff, limit, f"named by {admin}", actor)
    else:
        _appoint(staff, role, actor)
        raise_alert(Topic.ACCESS, f"{admin} made {_in_full(staff)} {role.label}")


@transaction.atomic
def dismiss(staff: Staff, role: Role | None, *, actor: Actor) -> None:
    """Take away one role or, with None, all of them and the right to sign in."""
    admin = _admin(actor, over=staff)
    if not staff.is_active:
        raise Stale(f"{staff} has already been deactivated.")
    if role and not staff.appointments.filter(role=role).exists():
        raise Stale(f"{staff} does not have the role of {role.label}.")
    strip(staff, role, actor=actor)
    deed = f"took the role of {role.label} from" if role else "deactivated"
    raise_alert(Topic.ACCESS, f"{admin} {deed} {_in_full(staff)}")


def strip(staff: Staff, role: Role | None, *, actor: Actor) -> None:
    """A dismissal itself, for a caller who holds the policy lock and has checked who may."""
    if role in (None, Role.APPROVER):
        policy_changes.withdraw(ApproverLimit.of(staff), actor=actor)
    staff.appointments.filter(role__in=[role] if role else list(Role)).delete()
    if role is None:
        staff.is_active = False
        staff.save(update_fields=["is_active"])
        sso.sign_out(staff)  # Or their sessions would come back with the account.
        Invitation.objects.filter(staff=staff).delete()
    events.record("staff.dismissed", staff, actor=actor, role=role)
    roles_lost.send(Staff, staff=staff)


def _admin(actor: Actor, *, over: Staff | None = None) -> Staff:
    """Checked under the lock, and never over themselves: so one admin is always left."""
    lock(Space.POLICY, 0)
    admin = actor.require(Role.ADMIN)
    if over == admin:
        raise NotAllowed("Nobody changes their own access. Ask another admin.")
    if over:
        over.refresh_from_db()
    return admin


def _appoint(staff: Staff, role: Role, actor: Actor) -> None:
    staff.appointments.create(role=role)
    events.record("staff.appointed", staff, actor=actor, role=role)


def _name_again(staff: Staff, why: str, actor: Actor) -> None:
    policy_changes.name_again(ApproverLimit.of(staff), why, actor=actor)


def _name_approver(staff: Staff, amount: str, why: str, actor: Actor) -> None:
    limit = ApproverLimit.of(staff)
    if not limit.clean(amount):
        raise Invalid("An approver's limit must be more than nothing.")
    policy_changes.propose(
        replace(limit, label=f"{limit.label}, {why}"), amount, seen=0, actor=actor
    )


def _save_without_a_password(staff: Staff, email: str) -> None:
    others = Staff.objects.filter(is_active=True).exclude(pk=staff.pk)
    if email and (holder := others.filter(email__iexact=email).first()):
        raise Invalid(f"{holder} already has that e-mail address.")
    staff.email = email
    staff.set_unusable_password()
    try:
        staff.full_clean()
    except ValidationError as error:
        raise Invalid(" ".join(error.messages)) from None
    staff.save()


def _in_full(staff: Staff) -> str:
    return f"{staff} ({staff.email or staff.username})"
