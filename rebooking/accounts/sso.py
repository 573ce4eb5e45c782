"""Accounts that are linked to the single sign-on provider.

A linked account has no password. Its sessions count only while the provider keeps accepting its
refresh token, so removing someone there signs them out here.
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
"""How often the provider is asked about someone who is signed in."""
MAX_UNCONFIRMED = timedelta(hours=1)
"""How long sessions outlast a provider that is down, or that gives no refresh token."""


def accounts() -> QuerySet[SocialAccount]:
    """Return the links to the configured provider. Links to an earlier one count for nothing."""
    found: QuerySet[SocialAccount] = SocialAccount.objects.filter(
        provider=settings.DESK_OIDC_ISSUER
    )
    return found


def is_linked(staff: Staff) -> bool:
    return bool(settings.DESK_OIDC_ISSUER) and accounts().filter(user=staff).exists()


def note_sign_in(staff: Staff, refresh_token: str) -> None:
    """Record that the provider has just confirmed the person, and wipe any password."""
    if staff.has_usable_password():
        staff.set_unusable_password()  # This also ends the sessions that began with it.
    if refresh_token:
        staff.refresh_token = encrypt(refresh_token)
    staff.provider_asked_at = staff.provider_confirmed_at = timezone.now()
    staff.save(
        update_fields=["password", "refresh_token", "provider_asked_at", "provider_confirmed_at"]
    )


def unlink(staff: Staff) -> bool:
    """Remove a person's link, and return whether they had one.

    Their sessions end, since nothing would check them any more.
    """
    was_linked = bool(SocialAccount.objects.filter(user=staff).delete()[0])
    if was_linked:
        sign_out(staff)
    return was_linked


def sign_out(staff: Staff) -> None:
    """End a person's sessions, and forget their refresh token."""
    Staff.objects.filter(pk=staff.pk).update(refresh_token="", provider_confirmed_at=None)
    staff.end_sessions()


def may_stay_signed_in(staff: Staff) -> bool:
    """Return whether a person's sessions still count, asking the provider if a check is due."""
    if _is_confirmed_within(staff, CHECK_INTERVAL) or not is_linked(staff):
        return True
    if staff.refresh_token and _claim_check(staff):
        _ask_provider(staff)
    return _is_confirmed_within(staff, MAX_UNCONFIRMED)


def _is_confirmed_within(staff: Staff, length: timedelta) -> bool:
    confirmed_at = staff.provider_confirmed_at
    return confirmed_at is not None and timezone.now() - confirmed_at < length


def _claim_check(staff: Staff) -> bool:
    """Return True to one request in each interval, since a refresh token may work only once."""
    now = timezone.now()
    due = Staff.objects.filter(pk=staff.pk, provider_asked_at__lte=now - CHECK_INTERVAL)
    return bool(due.update(provider_asked_at=now))


def _ask_provider(staff: Staff) -> None:
    """Refresh the person's token, and sign them out if the provider refuses it."""
    from rebooking.accounts import oidc  # Slow to import.

    # If a sign-in or a reset replaces the token meanwhile, this answer is out of date.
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
