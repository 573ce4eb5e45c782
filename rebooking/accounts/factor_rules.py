"""Who must have a second factor, and by when.

It only reads, so the readiness checks may import it without reaching the code that changes
accounts.
"""

from datetime import timedelta

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from rebooking.core.approvers import ApproverLimit
from rebooking.core.models import Role, Staff

REQUIRED_OF = (Role.APPROVER, Role.ADMIN)
TIME_TO_SET_UP = timedelta(days=1)


def is_required_of(staff: Staff) -> bool:
    return settings.DESK_REQUIRE_MFA and is_privileged(staff)


def is_privileged(staff: Staff) -> bool:
    """Return whether the person is an admin or an approver, or is waiting to become an approver."""
    return Role.ADMIN in staff.roles or _is_named_approver(staff)


def is_late(staff: Staff) -> bool:
    """Return whether setting up a first factor now would count as naming a new approver.

    Setting one up takes only the password, and a password that has stood alone for over a day may
    have been stolen.
    """
    if not settings.DESK_REQUIRE_MFA or not _is_named_approver(staff):
        return False
    if holders().filter(pk=staff.pk).exists():
        return False
    starts = (ApproverLimit.of(staff).named_at(), staff.credentials_issued_at)
    return not any(start and timezone.now() - start <= TIME_TO_SET_UP for start in starts)


def holders() -> QuerySet[Staff]:
    """Return the staff who have set up an authenticator app."""
    return Staff.objects.filter(
        pk__in=Authenticator.objects.filter(type=Authenticator.Type.TOTP).values("user")
    )


def _is_named_approver(staff: Staff) -> bool:
    """Return whether the person is an approver, or is waiting out the veto window to become one."""
    return Role.APPROVER in staff.roles or bool(ApproverLimit.of(staff).awaited())
