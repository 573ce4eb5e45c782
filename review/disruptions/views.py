"""A lead's pages for a storm: the board, recovery plans and the storm profile."""

from collections import Counter
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from rebooking.core.actors import Actor
from rebooking.core.alerts import SUPERVISORS
from rebooking.core.forms import Form, SearchForm
from rebooking.core.models import Role
from rebooking.core.pages import StaffRequest, for_roles, paginate, showing_refusals
from rebooking.core.policy import LAUNCH_OFFER_TIME, LONGEST_STORM_PROFILE
from rebooking.core.times import parse_duration, short_duration
from rebooking.models import Flight
from rebooking.models.recovery import Reason, Stage
from rebooking.recovery.planning import Comparison
from review.disruptions import costs, recoveries, reports, storm_profile
from review.models import Channel, Recovery

PLANS_LISTED = 5
ROWS_ON_A_PAGE = 50


class FlightForm(Form):
    flight = forms.IntegerField()


class LaunchForm(Form):
    offers_last = forms.CharField(max_length=40, required=False)
    wording = forms.BooleanField(error_messages={"required": "Say that you have read the samples."})


class ProfileForm(Form):
    length = forms.CharField(max_length=40)


@for_roles(Role.LEAD)
def disruptions(request: StaffRequest) -> HttpResponse:
    """Show the storm board or, with `?flight=`, the bookings on one disrupted flight."""
    asked = request.GET.get("days")
    days = next((days for days in reports.DAYS_BACK if str(days) == asked), reports.USUAL_DAYS_BACK)
    if flight := _chosen_flight(request):
        return _one_flight(request, flight, days)
    tallies, query = reports.storm_board(days=days), SearchForm(request.GET).query()
    flights = Flight.objects.filter(pk__in=list(tallies.by_flight)).order_by("departs", "pk")
    if query:
        flights = flights.filter(Q(origin=query.upper()) | Q(destination=query.upper()))
    page, longest = paginate(request, flights), LONGEST_STORM_PROFILE.get()
    context = {
        "board": tallies,
        "query": query,
        "page": page,
        "days": days,
        "days_back": reports.DAYS_BACK,
        "totals": _by_column(tallies, tallies.everyone),
        "rows": [
            (flight, tally["affected"], _by_column(tallies, tally))
            for flight in page
            for tally in [tallies.by_flight[flight.pk]]
        ],
        "plans": list(Recovery.objects.select_related("asked_by").order_by("-pk")[:PLANS_LISTED]),
        "profile_ends_at": storm_profile.ends_at(),
        "effects": storm_profile.effects(),
        "longest": longest,
        "suggested_length": short_duration(min(longest, timedelta(hours=12))),
        "is_lead": Role.LEAD in request.user.roles,
    }
    return render(request, "review/disruptions/board.html", context)


def _chosen_flight(request: StaffRequest) -> Flight | None:
    form = FlightForm(request.GET)
    return get_object_or_404(Flight, pk=form.cleaned_data["flight"]) if form.is_valid() else None


def _by_column(board: reports.Board, tally: reports.Tally) -> list[tuple[reports.Column, int]]:
    return [(reports.COLUMNS[name], tally[name]) for name in board.columns]


def _one_flight(request: StaffRequest, flight: Flight, days: int) -> HttpResponse:
    parties, passengers = reports.parties_of(flight, days=days), Counter[str]()
    for party in parties:
        passengers[party.standing] += len(party.passengers)
    only = request.GET.get("only", "")
    shown = [party for party in parties if only not in passengers or party.standing == only]
    page = Paginator(shown, ROWS_ON_A_PAGE).get_page(request.GET.get("page"))
    context = {
        "flight": flight,
        "page": page,
        "rows": page.object_list,
        "only": only if only in passengers else "",
        "everyone": passengers.total(),
        "tabs": [(name, reports.COLUMNS[name], count) for name, count in passengers.items()],
    }
    return render(request, "review/disruptions/flight.html", context)


@require_POST
@for_roles(Role.LEAD)
def plan(request: StaffRequest) -> HttpResponse:
    """Ask for a new recovery plan."""
    with showing_refusals(request):
        return redirect(recoveries.ask_for_plan(actor=Actor.signed_in(request)))
    return redirect("review:storm")


@for_roles(Role.LEAD)
def recovery(request: StaffRequest, recovery_id: int) -> HttpResponse:
    """Show a recovery: its progress, its flights and, until it is launched, sample notices.

    With `?flight=`, show whom it puts on that flight.
    """
    found = get_object_or_404(Recovery, pk=recovery_id)
    if flight := _chosen_flight(request):
        return _planned_flight(request, found, flight)
    context: dict[str, Any] = {
        "recovery": found,
        "stage": Stage.values.index(found.stage) + 1 if found.stage else 0,
        "stages": len(Stage),
        "counts": reports.counts(found),
        "is_lead": Role.LEAD in request.user.roles,
    }
    if found.comparison:
        context["compared"] = Comparison.from_json(found.comparison)
    if not found.is_at_work:  # The page is then drawn every second.
        context["loads"] = reports.flight_loads(found)
        context["cost"] = found.state != Recovery.State.DROPPED and costs.outlook(found)
    if found.launched_at:
        context["answers"] = reports.answers(found)
    if found.can_be_launched:
        context["samples"] = reports.samples(found)
        context["sends_word"] = bool(Channel.in_use())
        context["by_day"] = LAUNCH_OFFER_TIME.get()
        context["offers_last"] = short_duration(found.offers_last) if found.offers_last else ""
    if (reason := request.GET.get("reason")) in Reason.values:
        context["reason"] = Reason(reason)
        context["page"] = paginate(request, reports.passed_over(found, Reason(reason)), size=20)
    return render(request, "review/disruptions/recovery.html", context)


def _planned_flight(request: StaffRequest, found: Recovery, flight: Flight) -> HttpResponse:
    page = paginate(request, reports.placed_on(found, flight), size=ROWS_ON_A_PAGE)
    rows = [(move, reports.who_boards(move, flight)) for move in page]
    context = {"recovery": found, "flight": flight, "page": page, "rows": rows}
    return render(request, "review/disruptions/planned_flight.html", context)


@require_POST
@for_roles(Role.LEAD)
def launch(request: StaffRequest, recovery_id: int) -> HttpResponse:
    found = get_object_or_404(Recovery, pk=recovery_id)
    with showing_refusals(request):
        text = LaunchForm(request.POST).values()["offers_last"]
        length = parse_duration(text) if text else None
        recoveries.launch(found, offers_last=length, actor=Actor.signed_in(request))
    return redirect(found)


@require_POST
@for_roles(Role.LEAD)
def ask_finance(request: StaffRequest, recovery_id: int) -> HttpResponse:
    found = get_object_or_404(Recovery, pk=recovery_id)
    with showing_refusals(request):
        budget = costs.ask_finance(found, actor=Actor.signed_in(request))
        messages.success(request, f"Finance has been asked for: {budget}.")
    return redirect(found)


@require_POST
@for_roles(Role.LEAD)
def stop(request: StaffRequest, recovery_id: int) -> HttpResponse:
    found = get_object_or_404(Recovery, pk=recovery_id)
    with showing_refusals(request):
        recoveries.stop(found, actor=Actor.signed_in(request))
    return redirect(found)


@require_POST
@for_roles(Role.LEAD)
def profile_on(request: StaffRequest) -> HttpResponse:
    with showing_refusals(request):
        length = parse_duration(ProfileForm(request.POST).values()["length"])
        storm_profile.switch_on(length, actor=Actor.signed_in(request))
    return redirect("review:storm")


@require_POST
@for_roles(*SUPERVISORS)
def profile_off(request: StaffRequest) -> HttpResponse:
    with showing_refusals(request):
        storm_profile.switch_off(actor=Actor.signed_in(request))
        messages.success(request, "The storm profile is off. The usual limits are back.")
    return redirect("review:storm" if Role.LEAD in request.user.roles else "home")
