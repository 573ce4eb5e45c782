"""Who must have a second factor, and by when. It only reads, so the readiness checks may use it."""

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
    return Role.ADMIN in staff.roles or _is_named_approver(staff)


def is_late(staff: Staff) -> bool:
    """Whether setting up a first factor now would count as naming a new approver.

    A password is all that it takes, and one that has stood alone for long may be someone else's.
    """
    if not settings.DESK_REQUIRE_MFA or not _is_named_approver(staff):
        return False
    if holders().filter(pk=staff.pk).exists():
        return False
    starts = (ApproverLimit.of(staff).named_at(), staff.credentials_issued_at)
    return not any(start and timezone.now() - start <= TIME_TO_SET_UP for start in starts)


def holders() -> QuerySet[Staff]:
    return Staff.objects.filter(
        pk__in=Authenticator.objects.filter(type=Authenticator.Type.TOTP).values("user")
    )


def _is_named_approver(staff: Staff) -> bool:
    """In office, or waiting out the veto window."""
    return Role.APPROVER in staff.roles or bool(ApproverLimit.of(staff).awaited())
