"""Naming and dismissing staff by a server command, which acts at once."""

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from rebooking.accounts import factors, roster, sso
from rebooking.core import events, policy_changes
from rebooking.core.actors import COMMAND
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.approvers import ApproverLimit
from rebooking.core.errors import Invalid
from rebooking.core.locks import Space, lock
from rebooking.core.models import Appointment, Invitation, Role, Staff
from rebooking.core.money import Money

DEFAULT_APPROVER_LIMIT = Money(10_000_00)


@transaction.atomic
def appoint_by_command(
    username: str, role: Role, *, password: str | None, limit: Money | None = None, email: str = ""
) -> Appointment:
    """Add a person or give them another role. A password of None leaves theirs as it is.

    Any other unlinks them from single sign-on, which is the way back in when that fails.
    """
    if limit is not None and (role != Role.APPROVER or not limit.minor):
        raise Invalid("Only an approver has a limit, and it must be more than nothing.")
    lock(Space.POLICY, 0)
    staff = Staff.objects.filter(username__iexact=username).first() or Staff(username=username)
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
    if (was_approver or awaited) and (was_reset or is_readdressed):  # Others may sign in as them.
        by = "a password reset" if was_reset else "a new e-mail address"
        raise_alert(Topic.LOOSENED_BY_COMMAND, f"Named again by {by}: {staff}")
    return appointment


@transaction.atomic
def dismiss_by_command(username: str, role: Role | None) -> Staff:
    """Take away one role or, with None, all of them and the right to sign in."""
    staff = _called(username)
    if role and role not in staff.roles:
        raise Invalid(f"{staff} does not have the role of {role.label}.")
    roster.strip(staff, role, actor=COMMAND)
    return staff


@transaction.atomic
def reset_factor_by_command(username: str) -> Staff:
    staff = _called(username)
    factors.forget(staff, actor=COMMAND)
    staff.note_new_credentials()
    again = ", which names them again" if Role.APPROVER in staff.roles else ""
    raise_alert(Topic.LOOSENED_BY_COMMAND, f"Second factor reset{again}: {staff}")
    return staff


def _called(username: str) -> Staff:
    lock(Space.POLICY, 0)
    staff = Staff.objects.filter(username__iexact=username).first()
    if staff is None:
        raise Invalid(f"There is nobody called {username}.")
    return staff


def _save_with_password(staff: Staff, password: str | None) -> bool:
    """Return whether this replaced the password of someone who already existed."""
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
