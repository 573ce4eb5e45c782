"""What takes a desk from empty to live, in order. Each step is read from the records."""

from dataclasses import dataclass
from datetime import datetime

from django.urls import reverse

from agent.readiness import runs
from rebooking.core.models import Appointment, Role
from rebooking.core.policy import approvers, changes, places
from rebooking.core.policy.airline import AIRLINE_NAME, AIRLINE_PHONE
from rebooking.core.policy.rights import GO_LIVE_DATE
from rebooking.models import Booking, Flight


@dataclass(frozen=True)
class Step:
    title: str
    why: str
    button: str
    url: str
    is_done: bool
    due_at: datetime | None = None
    """When what the admin asked for takes effect, while that waits out a veto window."""


def is_empty() -> bool:
    return not Booking.objects.exists()


def is_live() -> bool:
    return GO_LIVE_DATE.get() is not None


def steps() -> list[Step]:
    roles = set(Appointment.objects.filter(staff__is_active=True).values_list("role", flat=True))
    imports, checked = reverse("rebooking:imports"), runs.latest()
    return [
        Step(
            "Name a Finance approver",
            "Only they can release money over the line. Naming one waits out the veto window, "
            "so do this first.",
            "Invite an approver",
            reverse("staff"),
            Role.APPROVER in roles,
            changes.due_at(approvers.PREFIX),
        ),
        Step(
            "Invite a lead and your reviewers",
            "Reviewers check the assistant's replies. A lead runs them, and plans for storms.",
            "Invite staff",
            reverse("staff"),
            Role.LEAD in roles and Role.REVIEWER in roles,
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
            Flight.objects.exists(),
        ),
        Step(
            "Bring in bookings",
            "Passengers can then find their trips, and write in.",
            "Import bookings",
            imports,
            not is_empty(),
        ),
        Step(
            "Pass the readiness checks",
            "They try the guarantees on this desk, and each failure says what to do.",
            "Open Readiness",
            reverse("agent:readiness"),
            bool(checked and checked.is_ready),
        ),
        Step(
            "Set the go-live date",
            "From that day, the desk writes to disrupted passengers and raises automatic refunds. "
            "Setting it waits out the veto window.",
            "Set the date",
            places.link_to(GO_LIVE_DATE),
            is_live(),
            changes.due_at(GO_LIVE_DATE.name),
        ),
    ]
