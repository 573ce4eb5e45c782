"""Notices of a broken trip, filled from records."""

import re

from rebooking.core import times
from rebooking.core.money import Money
from rebooking.entitlements import Break, Rights
from rebooking.entitlements.wording import REFUND_RIGHT
from rebooking.trips import Trouble

_STATUS: dict[str, str] = {
    Trouble.CANCELLED: "Your flight {flight} is cancelled.",
    Trouble.DENIED_BOARDING: "You were denied boarding on {flight}.",
    Trouble.MISSED_CONNECTION: "You can no longer make your connection to {flight}.",
    Trouble.DELAYED: "Your flight {flight} is delayed, and is now due in on {arrives}.",
    Trouble.EARLIER: "Your flight {flight} now leaves earlier, on {departs}.",
    Trouble.MOVED: "The airline has moved you to {flight}, leaving on {departs}.",
}
_ASK_STAFF = "If you still want to travel, ask our staff here."
IF_SILENT = (
    "If you choose nothing, we will refund the journey that cannot be flown and take you off its "
    "flights. Any other journey stays booked."
)
_THE_RIGHT = re.compile(rf"{re.escape(REFUND_RIGHT)}( That is [^\n]*)?\s*")


def notice(breaks: list[Break], rights: Rights, *, is_automatic: bool) -> str:
    """The status, then the right to a refund, and only then anything else."""
    refund = rights.refund_right + (f" That is {rights.refund.amount}." if rights.refund else "")
    is_paid_for = not breaks[0].segment.booking.charged_back
    choices = "You can choose other flights here, at no cost." if is_paid_for else _ASK_STAFF
    if rights.compensation or rights.care:
        choices += " This page shows what else you are owed."
    paragraphs = [status(breaks), refund, choices, is_automatic and IF_SILENT]
    return "\n\n".join(each for each in paragraphs if each)


def status(breaks: list[Break]) -> str:
    return " ".join(map(_status, breaks))


def without_the_refund_right(notice: str) -> str:
    """For their page, which opens with that right for as long as they have it."""
    return _THE_RIGHT.sub("", notice).strip()


def raised_by_law(amount: Money) -> str:
    return (
        f"Your flight was cancelled and you have not chosen another, so we are refunding {amount} "
        "to the way that you paid, as US law requires. If you still want to travel, press Withdraw "
        "before it is paid."
    )


def _status(found: Break) -> str:
    flight = found.segment.flight
    route = f"from {flight.origin} to {flight.destination}"
    return _STATUS[found.trouble].format(
        flight=f"{flight.code} {route} on {times.day(flight.date)}",
        departs=times.moment(flight.local_departs),
        arrives=times.moment(flight.local_arrives),
    )
