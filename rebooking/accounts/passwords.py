"""Checking and changing passwords, and the invitation links with which staff choose one."""

import hashlib
import logging
import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth import authenticate
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.mail import send_mail
from django.db import transaction
from django.template.loader import render_to_string
from django.utils import timezone

from rebooking.accounts import factors, sso
from rebooking.core import events, throttle
from rebooking.core.actors import Actor
from rebooking.core.errors import Expired, Invalid, NotAllowed
from rebooking.core.locks import Space, lock
from rebooking.core.models import Invitation, Staff

PER_NAME = throttle.Limit("sign-in name", 10, timedelta(minutes=15))
PER_SOURCE = throttle.Limit("sign-in address", 50, timedelta(minutes=15))
INVITATION_LIFETIME = timedelta(days=3)

logger = logging.getLogger(__name__)


def check(username: str, password: str, *, source: str) -> Staff:
    """Return the person whom a user name and password belong to, under the limits on guesses.

    `source` is the network address, or the known browser, that the guess comes from.
    """
    with throttle.limiting_guesses((PER_NAME, username.casefold()), (PER_SOURCE, source)):
        found = Staff.called(username)
        stored = found[0].username if len(found) == 1 else username
        staff = authenticate(username=stored, password=password)
        if not isinstance(staff, Staff):
            raise Invalid("That user name and password do not match.")
    if sso.is_linked(staff):  # An earlier release left the password in place on linking.
        raise NotAllowed(f"Your account signs in with {settings.DESK_OIDC_NAME}, not a password.")
    return staff


def change(staff: Staff, *, present: str, password: str, again: str) -> None:
    """Change a person's own password.

    Django then ends every session that began under the old one.
    """
    with throttle.limiting_guesses((PER_NAME, staff.username.casefold())):
        if not staff.check_password(present):
            raise Invalid("That is not your present password.")
    _set_new_password(staff, password, again)
    with transaction.atomic():
        factors.lock_account(staff)
        staff.save(update_fields=["password"])
        events.record("staff.password_changed", staff, actor=Actor.of(staff))


def _set_new_password(staff: Staff, password: str, again: str) -> None:
    """Validate and hash a new password, without saving it.

    Hashing is slow, so callers do this before they take any lock.
    """
    if password != again:
        raise Invalid("The two passwords differ.")
    try:
        validate_password(password, staff)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages)) from None
    staff.set_password(password)


def issue_invitation(staff: Staff, *, actor: Actor) -> str:
    """Create an invitation link and return its secret. The person's earlier link stops working."""
    secret = secrets.token_urlsafe(32)
    Invitation.objects.update_or_create(
        {"secret_hash": _hash(secret), "expires_at": timezone.now() + INVITATION_LIFETIME},
        staff=staff,
    )
    events.record("staff.invited", staff, actor=actor)
    return secret


def send_invitation(staff: Staff, link: str, *, sender: Staff) -> bool:
    """E-mail the link, and return whether it was sent.

    It is not queued like other mail, since that would store the link.
    """
    if not (settings.DESK_EMAIL_URL and staff.email):
        return False
    context = {"staff": staff, "sender": sender, "link": link, "lifetime": INVITATION_LIFETIME}
    body = render_to_string("rebooking/accounts/invitation.txt", context)
    try:
        send_mail("[Rebooking Desk] Your invitation", body, None, [staff.email])
    except OSError as error:  # smtplib's errors are all OSErrors.
        logger.warning("The invitation of %s could not be e-mailed: %s", staff, error)
        return False
    return True


def find_invitation(secret: str) -> Invitation:
    """Return the invitation for a link's secret. Raises Expired if there is no live one."""
    invitation = Invitation.objects.filter(secret_hash=_hash(secret)).first()
    if invitation is None or invitation.has_expired:
        raise Expired("This link has expired, been used or been replaced. Ask for a new one.")
    return invitation


def accept_invitation(secret: str, *, password: str, again: str) -> Staff:
    """Set the invited person's password and use up the link."""
    staff = find_invitation(secret).staff
    _set_new_password(staff, password, again)
    with transaction.atomic():
        lock(Space.POLICY, 0)
        find_invitation(secret).delete()
        staff.save(update_fields=["password"])
        staff.note_new_credentials()
        events.record("staff.invitation_accepted", staff, actor=Actor.of(staff))
    return staff


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
