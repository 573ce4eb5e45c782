"""Checks that news can get in from the reservation system, and out to passengers."""

from django.conf import settings
from django.core.mail import get_connection

from rebooking.bookings import feed
from rebooking.core.templatetags import age
from rebooking.ops.readiness.results import Unmet
from review.portal import passenger_unreached

_RESTART = "on the web process and the desk worker, and restart the desk."


def why_no_mail() -> str:
    """Which setting keeps useful e-mail from passengers; or nothing."""
    if not settings.DESK_EMAIL_URL:
        return "DESK_EMAIL_URL is not set, so the desk sends no e-mail."
    if settings.DEFAULT_FROM_EMAIL.endswith("@localhost"):
        return "DESK_EMAIL_FROM is not set, so e-mail would come from no real address."
    if not settings.DESK_URL:
        return "DESK_URL is not set, so the link in each e-mail would work only on this machine."
    return ""


def passengers_can_be_reached() -> str:
    if problem := why_no_mail():
        raise Unmet(problem, f"Set it {_RESTART}", command="readiness")
    found = f"By e-mail from {settings.DEFAULT_FROM_EMAIL}, with links to {settings.DESK_URL}."
    # A bad address is work for the contact centre, and no fault of the installation.
    if waiting := passenger_unreached.conversation_ids().count():
        found += f" Bookings that mail has not reached, listed for the contact centre: {waiting:,}."
    return found


def mail_server_answers() -> str:
    """Connect and sign in, and send nothing."""
    if not settings.DESK_EMAIL_URL:
        raise Unmet("None is named.", f"Set DESK_EMAIL_URL {_RESTART}", command="readiness")
    try:
        with get_connection():
            return "The desk could connect to it, and sent nothing."
    except OSError as error:  # smtplib's errors are all OSErrors.
        raise Unmet(
            f"The desk could not connect or sign in to it ({type(error).__name__}).",
            "Check the host, port, user and password in DESK_EMAIL_URL.",
            command="readiness",
        ) from None


def mail_settings() -> object:
    names = ("EMAIL_HOST", "EMAIL_PORT", "EMAIL_HOST_USER", "EMAIL_USE_TLS", "EMAIL_USE_SSL")
    return [bool(settings.DESK_EMAIL_URL), *(getattr(settings, name) for name in names)]


def feed_is_fresh() -> str:
    state = feed.current()
    if state.heard_at is None or state.is_stale:
        when = f"for {age(state.heard_at)}" if state.heard_at else "yet"
        raise Unmet(
            f"It has sent nothing {when}.",
            "Have it send flights, bookings and heartbeats through the API, or import files.",
            page="rebooking:imports",
        )
    guard = "" if state.stale_after else " The guard against old seat counts is off."
    return f"Last heard from {age(state.heard_at)} ago.{guard}"
