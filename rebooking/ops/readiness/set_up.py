"""What takes a desk from empty to live, in order. Each step is read from the records."""

from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.urls import reverse

from rebooking.accounts import factor_rules
from rebooking.bookings import feed
from rebooking.core import approvers, places, policy_changes
from rebooking.core.airline import AIRLINE_NAME, AIRLINE_PHONE
from rebooking.core.models import Appointment, Role
from rebooking.core.rights import GO_LIVE_DATE
from rebooking.models import Booking, Flight
from rebooking.ops.readiness import checks, reach, status


@dataclass(frozen=True)
class Step:
    title: str
    why: str
    button: str
    url: str
    is_done: bool
    due_at: datetime | None = None
    """When what the admin asked for takes effect, while that waits out a veto window."""
    note: str = ""
    """Why it is not done, where that is not obvious."""


def is_empty() -> bool:
    return not Booking.objects.exists()


def is_live() -> bool:
    return GO_LIVE_DATE.get() is not None


def steps() -> list[Step]:
    named = set(Appointment.objects.filter(staff__is_active=True).values_list("role", flat=True))
    able_approvers = checks.holding(Role.APPROVER)
    if settings.DESK_REQUIRE_MFA:
        able_approvers &= set(factor_rules.holders())
    imports, readiness = reverse("rebooking:imports"), status.now()
    has_flights, no_mail = Flight.objects.exists(), reach.why_no_mail()
    return [
        Step(
            "Name a Finance approver",
            "Only they can release money over the line. Naming one waits out the veto window, "
            "so do this first.",
            "Invite an approver",
            reverse("staff"),
            bool(able_approvers),
            policy_changes.due_at(approvers.PREFIX),
            note="One is named, but has yet to sign in and set up their account."
            if Role.APPROVER in named
            else "",
        ),
        Step(
            "Invite a lead and your reviewers",
            "Reviewers check the assistant's replies. A lead runs them, and plans for storms.",
            "Invite staff",
            reverse("staff"),
            bool(checks.holding(Role.LEAD) and checks.holding(Role.REVIEWER)),
            note="They are invited, and a lead and a reviewer each have to sign in."
            if {Role.LEAD, Role.REVIEWER} <= named
            else "",
        ),
        Step(
            "Give the airline's name and phone number",
            "Passengers see both on their page.",
            "Open Controls",
            places.link_to(AIRLINE_NAME),
            bool(AIRLINE_NAME.get() and AIRLINE_PHONE.get()),
        ),
        Step(
            "Bring in flights",
            "Upload a file, or issue an API key so that the reservation system can send them.",
            "Import flights",
            imports,
            has_flights and not feed.is_stale(),
            note="Nothing has come in lately, so no offer can be made." if has_flights else "",
        ),
        Step(
            "Bring in bookings",
            "Passengers can then find their trips, and write in.",
            "Import bookings",
            imports,
            not is_empty(),
        ),
        Step(
            "Set up e-mail to passengers",
            "Without it, nobody hears of a cancellation or a reply unless they open their page.",
            "Open Readiness",
            reverse("agent:readiness"),
            not no_mail,
            note=no_mail,
        ),
        Step(
            "Pass the readiness checks",
            "They try the guarantees on this desk, and each failure says what to do.",
            "Open Readiness",
            reverse("agent:readiness"),
            readiness.is_ready,
            note=_why_not_ready(readiness),
        ),
        Step(
            "Set the go-live date",
            "From that day, the desk writes to disrupted passengers and raises automatic refunds. "
            "Setting it waits out the veto window.",
            "Set the date",
            places.link_to(GO_LIVE_DATE),
            is_live(),
            policy_changes.due_at(GO_LIVE_DATE.name),
        ),
    ]


def _why_not_ready(readiness: status.Status) -> str:
    if failures := readiness.failures:
        return f"{readiness}. The first that fails: “{failures[0].title}”."
    return f"{readiness}. The rest have to be run."
