"""Staff pages for finding a booking and reading its history."""

from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from rebooking.core import events
from rebooking.core.access import StaffRequest, for_roles
from rebooking.core.forms import SearchForm
from rebooking.core.models import Event, Role
from rebooking.core.views.lists import page_of
from rebooking.models import Booking, Flight, Passenger
from rebooking.verification import clean_locator, name_key


@for_roles(*Role)
def find_booking(request: StaffRequest) -> HttpResponse:
    query = SearchForm(request.GET).query()
    if exact := Booking.objects.filter(locator=clean_locator(query)).first():
        return redirect(exact)
    found = _matching(query).prefetch_related("passengers", "segments__flight")
    return render(request, "rebooking/find.html", {"query": query, "page": page_of(request, found)})


@for_roles(*Role)
def booking_page(request: StaffRequest, locator: str) -> HttpResponse:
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
        "segments": segments,
        "offers": booking.offers.prefetch_related("legs__flight", "holds"),
        "history": events.with_subjects(history),
    }
    return render(request, "rebooking/booking.html", context)


def _matching(query: str) -> QuerySet[Booking]:
    """By the start of a reference or last name, a whole name, or an e-mail address."""
    if not query:
        return Booking.objects.order_by("-id")
    matches = Q(locator__startswith=clean_locator(query)) | Q(email__iexact=query)
    first, _, last = query.partition(" ")
    for first_name, last_name in (("", query), (first, last)):
        if key := name_key(last_name):
            named = Passenger.objects.filter(
                first_name__istartswith=first_name, last_name_key__startswith=key
            )
            matches |= Q(pk__in=named.values("booking"))
    return Booking.objects.filter(matches).order_by("locator")
