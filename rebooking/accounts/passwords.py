"""Checking and choosing passwords."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth import authenticate
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from rebooking.accounts import factors, sso
from rebooking.core import events, throttle
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, NotAllowed
from rebooking.core.models import Staff

PER_NAME = throttle.Limit("sign-in name", 10, timedelta(minutes=15))
PER_SOURCE = throttle.Limit("sign-in address", 50, timedelta(minutes=15))


def check(username: str, password: str, *, source: str) -> Staff:
    """`source` names the network address or the known browser that the guess comes from."""
    with throttle.guessing((PER_NAME, username.casefold()), (PER_SOURCE, source)):
        staff = authenticate(username=username, password=password)
        if not isinstance(staff, Staff):
            raise Invalid("That user name and password do not match.")
    if sso.is_linked(staff):  # Linked by a version that left the password in place.
        raise NotAllowed(f"Your account signs in with {settings.DESK_OIDC_NAME}, not a password.")
    return staff


def change(staff: Staff, *, present: str, password: str, again: str) -> None:
    """Their own. Django then ends every session that began under the old one."""
    with throttle.guessing((PER_NAME, staff.username.casefold())):
        if not staff.check_password(present):
            raise Invalid("That is not your present password.")
    choose(staff, password, again)
    with transaction.atomic():
        factors.hold_still(staff)
        staff.save(update_fields=["password"])
        events.record("staff.password_changed", staff, actor=Actor.of(staff))


def choose(staff: Staff, password: str, again: str) -> None:
    """Does not save it: hashing is slow, and so is done before any lock is taken."""
    if password != again:
        raise Invalid("The two passwords differ.")
    try:
        validate_password(password, staff)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages)) from None
    staff.set_password(password)
