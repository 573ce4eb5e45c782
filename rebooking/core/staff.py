"""Naming staff."""

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from rebooking.core import events
from rebooking.core.actors import COMMAND
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid
from rebooking.core.models import Appointment, Role, Staff
from rebooking.core.money import Money

DEFAULT_APPROVER_LIMIT = Money(10_000_00)


@transaction.atomic
def appoint_by_command(
    username: str, role: Role, *, password: str | None, limit: Money | None = None
) -> Appointment:
    """Add a person or give them another role. A password of None leaves theirs as it is."""
    if limit is not None and role != Role.APPROVER:
        raise Invalid("Only an approver has a limit.")
    staff = Staff.objects.filter(username__iexact=username).first() or Staff(username=username)
    was_reset = _save_with_password(staff, password)
    appointment, created = Appointment.objects.get_or_create(staff=staff, role=role)
    if role == Role.APPROVER and (created or limit is not None):
        appointment.limit_cents = (limit or DEFAULT_APPROVER_LIMIT).minor
        appointment.save(update_fields=["limit_cents"])
    events.record(
        "staff.appointed", appointment, actor=COMMAND, role=role, limit=appointment.limit_cents
    )
    if was_reset:
        events.record("staff.password_reset", staff, actor=COMMAND)

    # Whoever resets an approver's password can sign in as them, so that is naming one too.
    approver = staff.appointments.filter(role=Role.APPROVER).first()
    if approver and (was_reset or role == Role.APPROVER):
        how = "Named again by a password reset" if was_reset else "Named"
        raise_alert(Topic.LOOSENED_BY_COMMAND, f"{how}: {approver}")
    return appointment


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
