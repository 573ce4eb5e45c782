"""Staff pages for finding a booking and reading its history."""

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from rebooking.bookings import tickets
from rebooking.bookings.lookup import bookings_matching, clean_locator
from rebooking.core.actors import Actor
from rebooking.core.forms import Form, SearchForm
from rebooking.core.history import with_subjects
from rebooking.core.models import Event, Role
from rebooking.core.money import Money
from rebooking.core.pages import StaffRequest, for_roles, paginate, showing_refusals
from rebooking.door import passengers
from rebooking.models import Booking, Flight, Passenger, Segment
from rebooking.models.groups import in_groups

_MAX_LINKED = 20


class DayForm(Form):
    day = forms.DateField(label="Day of the flight", required=False)


@for_roles(*Role)
def find_booking(request: StaffRequest) -> HttpResponse:
    """Search for bookings, going straight to the booking if a reference matches only one."""
    query = SearchForm(request.GET).query()
    exact = Booking.objects.filter(locator=query.upper()) if "-" in query else None
    if len(exact := exact or Booking.with_reference(clean_locator(query))) == 1:
        return redirect(exact[0])
    day = None
    with showing_refusals(request):
        day = DayForm(request.GET).values()["day"]
    found = bookings_matching(query, day).prefetch_related("passengers", "segments__flight")
    context = {"query": query, "day": day, "page": paginate(request, found)}
    return render(request, "rebooking/find.html", context)


@for_roles(*Role)
def booking_page(request: StaffRequest, locator: str) -> HttpResponse:
    """Show a booking with its offers, and its history together with its flights' changes."""
    booking = get_object_or_404(Booking, locator=locator.upper())
    segments = booking.segments.select_related("flight").order_by("flight__departs", "id")
    its_flights = Q(
        kind="flight.changed",
        subject_type=Flight._meta.label_lower,
        subject_id__in=[str(segment.flight_id) for segment in segments],
        booking_id=None,
    )
    history = Event.objects.filter(Q(booking_id=booking.pk) | its_flights).order_by("id")
    context = {
        "booking": booking,
        "is_divided": any(segment.group for segment in segments),
        "namesakes": Booking.with_reference(booking.reference).exclude(pk=booking.pk),
        "same_tickets": tickets.other_bookings(booking)[:_MAX_LINKED],
        "segments": segments,
        "tickets": _tickets(booking),
        "offers": booking.offers.prefetch_related("legs__flight", "holds"),
        "history": with_subjects(history),
    }
    return render(request, "rebooking/booking.html", context)


def _tickets(booking: Booking) -> list[tuple[Passenger, list[tuple[Segment, dict[str, Money]]]]]:
    """Return each passenger with their segments, and the parts of their price on each."""
    party, segments = booking.party(), booking.every_segment()
    return [
        (
            passenger,
            [
                (segment, {part: Money(minor, booking.currency) for part, minor in parts.items()})
                for group in in_groups(booking, party, segments, [passenger])
                for segment in group.segments
                for parts in [group.prices(segment)[0]._asdict()]
            ],
        )
        for passenger in party
    ]


@require_POST
@for_roles(*passengers.END_ACCESS_ROLES)
def end_access(request: StaffRequest, locator: str) -> HttpResponse:
    """Revoke the passengers' links and sessions for a booking."""
    booking = get_object_or_404(Booking, locator=locator.upper())
    passengers.end_access_by_staff(booking, actor=Actor.signed_in(request))
    messages.success(
        request,
        "Every link to this booking has stopped working, and every device is signed out. "
        "Its passengers can sign in again with the reference and their last name.",
    )
    return redirect(booking)
