"""Staff pages for finding a booking and reading its history."""

from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from rebooking.core import events
from rebooking.core.access import StaffRequest, for_roles
from rebooking.core.forms import SearchForm
from rebooking.core.models import Event, Role
from rebooking.core.views.lists import page_of
from rebooking.lookup import bookings_matching
from rebooking.models import Booking, Flight
from rebooking.verification import clean_locator


@for_roles(*Role)
def find_booking(request: StaffRequest) -> HttpResponse:
    query = SearchForm(request.GET).query()
    if exact := Booking.objects.filter(locator=clean_locator(query)).first():
        return redirect(exact)
    found = bookings_matching(query).prefetch_related("passengers", "segments__flight")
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
