"""Changes to other people's accounts, by an admin or by a command on the server.

An admin who resets someone's sign-in could then sign in as them. So every such reset takes an
approver's role away at once, and gives it back only after a new veto window. Commands act at once,
since whoever runs them already holds the database. Every change takes the policy lock.
"""

from collections.abc import Collection
from dataclasses import replace

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.dispatch import Signal

from rebooking.accounts import factors, passwords, sso
from rebooking.core import events, policy_changes
from rebooking.core.actors import COMMAND, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.approvers import DEFAULT_APPROVER_LIMIT, ApproverLimit
from rebooking.core.errors import Invalid, NotAllowed, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Appointment, Invitation, Role, Staff
from rebooking.core.money import Money

roles_lost = Signal()
"""Sent with `staff`, inside the transaction that took one or all of their roles."""


@transaction.atomic
def invite(
    *, username: str, name: str, email: str, roles: Collection[Role], limit: str, actor: Actor
) -> tuple[Staff, str]:
    """Add a person, and return them with the secret of their invitation link.

    `limit` applies if one of the roles is approver.
    """
    admin = _require_admin(actor)
    if not roles:
        raise Invalid("Choose at least one role.")
    first_name, _, last_name = " ".join(name.split()).partition(" ")
    username = Staff.normalize_username(username)
    if Staff.called(username):
        raise Invalid(f"There is already someone called {username}.")
    staff = Staff(username=username, first_name=first_name, last_name=last_name)
    _save_without_a_password(staff, email)
    for role in sorted(set(roles) - {Role.APPROVER}):
        _appoint(staff, role, actor)
    if Role.APPROVER in roles:
        _name_approver(staff, limit, f"invited by {admin}", actor)
    held = ", ".join(role.label for role in roles)
    raise_alert(Topic.ACCESS, f"{admin} invited {_with_address(staff)} as {held}")
    return staff, passwords.issue_invitation(staff, actor=actor)


@transaction.atomic
def start_over(staff: Staff, *, email: str, actor: Actor) -> str:
    """Wipe a person's password, link and second factor, and return a new invitation's secret.

    This is also the only way to resend a link, change an address or reactivate someone.
    """
    admin = _require_admin(actor, over=staff)
    was_active, staff.is_active = staff.is_active, True
    _save_without_a_password(staff, email)
    sso.unlink(staff)
    if factors.is_enrolled(staff):
        factors.remove(staff, actor=actor)
    staff.end_sessions()
    events.record("staff.sign_in_reset" if was_active else "staff.reactivated", staff, actor=actor)
    action = "reset the sign-in of" if was_active else "reactivated"
    raise_alert(Topic.ACCESS, f"{admin} {action} {_with_address(staff)}")
    _restart_veto_window(staff, f"whose sign-in {admin} reset", actor)
    return passwords.issue_invitation(staff, actor=actor)


@transaction.atomic
def reset_factor(staff: Staff, *, actor: Actor) -> None:
    """Remove a person's second factor, so that they can set up another."""
    admin = _require_admin(actor, over=staff)
    factors.remove(staff, actor=actor)
    raise_alert(Topic.ACCESS, f"{admin} reset the second factor of {_with_address(staff)}")
    _restart_veto_window(staff, f"whose second factor {admin} reset", actor)


@transaction.atomic
def give_role(staff: Staff, role: Role, *, limit: str = "", actor: Actor) -> None:
    """Give a person a role: at once, or after the veto window for an approver."""
    admin = _require_admin(actor, over=staff)
    if not staff.is_active:
        raise Stale(f"{staff} has been deactivated.")
    if staff.appointments.filter(role=role).exists():
        raise Stale(f"{staff} already has the role of {role.label}.")
    if role == Role.APPROVER:
        _name_approver(staff, limit, f"named by {admin}", actor)
    else:
        _appoint(staff, role, actor)
        raise_alert(Topic.ACCESS, f"{admin} made {_with_address(staff)} {role.label}")


@transaction.atomic
def dismiss(staff: Staff, role: Role | None, *, actor: Actor) -> None:
    """Take away one role or, with None, every role and the right to sign in."""
    admin = _require_admin(actor, over=staff)
    if not staff.is_active:
        raise Stale(f"{staff} has already been deactivated.")
    if role and not staff.appointments.filter(role=role).exists():
        raise Stale(f"{staff} does not have the role of {role.label}.")
    _remove_roles(staff, role, actor=actor)
    action = f"took the role of {role.label} from" if role else "deactivated"
    raise_alert(Topic.ACCESS, f"{admin} {action} {_with_address(staff)}")


@transaction.atomic
def appoint_by_command(
    username: str, role: Role, *, password: str | None, limit: Money | None = None, email: str = ""
) -> Appointment:
    """Add a person or give them another role, at once.

    A password of None leaves theirs as it is. Any other also unlinks them from single sign-on,
    which is the way back in when the provider fails.
    """
    if limit is not None and (role != Role.APPROVER or not limit.minor):
        raise Invalid("Only an approver has a limit, and it must be more than nothing.")
    lock(Space.POLICY, 0)
    staff = _find(username) or Staff(username=username)
    is_readdressed = bool(staff.pk and email) and email.lower() != staff.email.lower()
    staff.email, staff.is_active = email or staff.email, True
    was_reset = _save_with_password(staff, password)
    if password is not None:
        was_reset |= sso.unlink(staff)
    elif is_readdressed:
        sso.unlink(staff)
    if was_reset:
        staff.note_new_credentials()
    if was_reset or is_readdressed or role == Role.APPROVER:  # An admin may have seen the link.
        Invitation.objects.filter(staff=staff).delete()
    was_approver = staff.appointments.filter(role=Role.APPROVER).exists()
    awaited = ApproverLimit.of(staff).awaited()
    if role != Role.APPROVER:
        staff.appointments.get_or_create(role=role)
    elif limit or not was_approver:
        amount = limit or (Money(awaited) if awaited else DEFAULT_APPROVER_LIMIT)
        policy_changes.set_by_command(ApproverLimit.of(staff), str(amount.decimal))
    appointment = staff.appointments.get(role=role)
    events.record("staff.appointed", staff, actor=COMMAND, role=role)
    if was_reset:
        events.record("staff.password_reset", staff, actor=COMMAND)
    if is_readdressed:
        events.record("staff.address_changed", staff, actor=COMMAND)
    # Someone else may hold the account.
    if (was_approver or awaited) and (was_reset or is_readdressed):
        by = "a password reset" if was_reset else "a new e-mail address"
        raise_alert(Topic.LOOSENED_BY_COMMAND, f"Named again by {by}: {staff}")
    return appointment


@transaction.atomic
def dismiss_by_command(username: str, role: Role | None) -> Staff:
    """Take away one role or, with None, every role and the right to sign in."""
    staff = _find_locked(username)
    if role and role not in staff.roles:
        raise Invalid(f"{staff} does not have the role of {role.label}.")
    _remove_roles(staff, role, actor=COMMAND)
    return staff


@transaction.atomic
def reset_factor_by_command(username: str) -> Staff:
    """Remove a person's second factor. An approver has a day to set up another with no wait."""
    staff = _find_locked(username)
    factors.remove(staff, actor=COMMAND)
    staff.note_new_credentials()
    again = ", which names them again" if Role.APPROVER in staff.roles else ""
    raise_alert(Topic.LOOSENED_BY_COMMAND, f"Second factor reset{again}: {staff}")
    return staff


def _remove_roles(staff: Staff, role: Role | None, *, actor: Actor) -> None:
    """Carry out a dismissal. The caller holds the policy lock, and has checked the actor."""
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


def _require_admin(actor: Actor, *, over: Staff | None = None) -> Staff:
    """Take the policy lock, and return the actor if they are an admin who may change `over`.

    The check is under the lock, and nobody changes their own account, so one admin is always left.
    """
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


def _restart_veto_window(staff: Staff, why: str, actor: Actor) -> None:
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


def _with_address(staff: Staff) -> str:
    return f"{staff} ({staff.email or staff.username})"


def _find(username: str) -> Staff | None:
    """Return the person with this user name, in any case. Refuse if it could mean several."""
    if len(found := Staff.called(username)) > 1:
        names = " or ".join(staff.username for staff in found)
        raise Invalid(f"{username} could mean {names}. Type the name exactly.")
    return found[0] if found else None


def _find_locked(username: str) -> Staff:
    """Take the policy lock, and return the person with this user name."""
    lock(Space.POLICY, 0)
    staff = _find(username)
    if staff is None:
        raise Invalid(f"There is nobody called {username}.")
    return staff


def _save_with_password(staff: Staff, password: str | None) -> bool:
    """Save a person, and return whether this replaced an existing person's password."""
    is_new = staff.pk is None
    is_reset = not is_new and password is not None and not staff.check_password(password)
    try:
        if password is not None:
            validate_password(password, staff)
        if is_new or is_reset:
            staff.set_password(password)
        staff.full_clean()
    except ValidationError as error:
        raise Invalid(" ".join(error.messages)) from None
    staff.save()
    return is_reset
