"""Accounts that are linked to the single sign-on provider, which then has the last word on them.

They have no password, and their sessions count only while the provider goes on vouching for them.
"""

from datetime import timedelta

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from rebooking.accounts.factors import decrypt, encrypt
from rebooking.core import events
from rebooking.core.actors import DESK
from rebooking.core.errors import NotAllowed, Refusal
from rebooking.core.models import Staff

CHECK_INTERVAL = timedelta(minutes=5)
MAX_UNCONFIRMED = timedelta(hours=1)
"""How long sessions outlast a provider that is down, or that gives no refresh token."""


def accounts() -> QuerySet[SocialAccount]:
    found: QuerySet[SocialAccount] = SocialAccount.objects.filter(
        provider=settings.DESK_OIDC_ISSUER
    )
    return found


def is_linked(staff: Staff) -> bool:
    return bool(settings.DESK_OIDC_ISSUER) and accounts().filter(user=staff).exists()


def note_sign_in(staff: Staff, refresh_token: str) -> None:
    """Record that the provider has just vouched for them, and wipe any password."""
    if staff.has_usable_password():
        staff.set_unusable_password()  # Which also ends the sessions that began with it.
    if refresh_token:
        staff.refresh_token = encrypt(refresh_token)
    staff.provider_asked_at = staff.provider_confirmed_at = timezone.now()
    staff.save(
        update_fields=["password", "refresh_token", "provider_asked_at", "provider_confirmed_at"]
    )


def unlink(staff: Staff) -> bool:
    """Return whether they were linked. Their sessions end, since nothing would check them."""
    was_linked = bool(SocialAccount.objects.filter(user=staff).delete()[0])
    if was_linked:
        sign_out(staff)
    return was_linked


def sign_out(staff: Staff) -> None:
    """End their sessions, and forget what the provider said of them."""
    Staff.objects.filter(pk=staff.pk).update(refresh_token="", provider_confirmed_at=None)
    staff.end_sessions()


def may_stay_signed_in(staff: Staff) -> bool:
    """Whether their sessions still count. It asks the provider, if that is due."""
    if _is_confirmed_within(staff, CHECK_INTERVAL) or not is_linked(staff):
        return True
    if staff.refresh_token and _claim_check(staff):
        _ask_provider(staff)
    return _is_confirmed_within(staff, MAX_UNCONFIRMED)


def _is_confirmed_within(staff: Staff, length: timedelta) -> bool:
    confirmed_at = staff.provider_confirmed_at
    return confirmed_at is not None and timezone.now() - confirmed_at < length


def _claim_check(staff: Staff) -> bool:
    """Let one request ask in each interval, since a refresh token may work only once."""
    now = timezone.now()
    due = Staff.objects.filter(pk=staff.pk, provider_asked_at__lte=now - CHECK_INTERVAL)
    return bool(due.update(provider_asked_at=now))


def _ask_provider(staff: Staff) -> None:
    from rebooking.accounts import oidc  # Slow to import.

    # A sign-in or a reset meanwhile has replaced the token, and outweighs this answer.
    unchanged = Staff.objects.filter(pk=staff.pk, refresh_token=staff.refresh_token)
    try:
        token = oidc.refresh(decrypt(staff.refresh_token))
    except NotAllowed:
        with transaction.atomic():
            if unchanged.update(refresh_token=""):
                sign_out(staff)
                events.record("staff.signed_out_by_provider", staff, actor=DESK)
        staff.provider_confirmed_at = None
    except Refusal:
        return  # There was no answer, or the token was stored under another key.
    else:
        staff.provider_confirmed_at = timezone.now()
        unchanged.update(
            refresh_token=encrypt(token), provider_confirmed_at=staff.provider_confirmed_at
        )
