"""The link with which someone chooses their password."""

import hashlib
import logging
import secrets
from datetime import timedelta

from django.conf import settings
from django.core.mail import send_mail
from django.db import transaction
from django.template.loader import render_to_string
from django.utils import timezone

from rebooking.accounts import passwords
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Expired
from rebooking.core.locks import Space, lock
from rebooking.core.models import Invitation, Staff

LIFETIME = timedelta(days=3)

logger = logging.getLogger(__name__)


def issue(staff: Staff, *, actor: Actor) -> str:
    """Return the link's secret. Any earlier link of theirs stops working."""
    secret = secrets.token_urlsafe(32)
    Invitation.objects.update_or_create(
        {"secret_hash": _hash(secret), "expires_at": timezone.now() + LIFETIME}, staff=staff
    )
    events.record("staff.invited", staff, actor=actor)
    return secret


def send(staff: Staff, link: str, *, sender: Staff) -> bool:
    """Whether it went. It is not queued like other mail, since that would store the link."""
    if not (settings.DESK_EMAIL_URL and staff.email):
        return False
    context = {"staff": staff, "sender": sender, "link": link, "lifetime": LIFETIME}
    body = render_to_string("rebooking/accounts/invitation.txt", context)
    try:
        send_mail("[Rebooking Desk] Your invitation", body, None, [staff.email])
    except OSError as error:  # smtplib's errors are all OSErrors.
        logger.warning("The invitation of %s could not be e-mailed: %s", staff, error)
        return False
    return True


def find(secret: str) -> Invitation:
    invitation = Invitation.objects.filter(secret_hash=_hash(secret)).first()
    if invitation is None or invitation.has_expired:
        raise Expired("This link has expired, been used or been replaced. Ask for a new one.")
    return invitation


def accept(secret: str, *, password: str, again: str) -> Staff:
    staff = find(secret).staff
    passwords.choose(staff, password, again)
    with transaction.atomic():
        lock(Space.POLICY, 0)
        find(secret).delete()
        staff.save(update_fields=["password"])
        staff.note_new_credentials()
        events.record("staff.invitation_accepted", staff, actor=Actor.of(staff))
    return staff


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
