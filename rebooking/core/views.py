"""The event log, narrowed by booking, person, kind and day."""

import json
from collections.abc import Iterator
from datetime import date, datetime, time
from functools import reduce
from itertools import islice
from operator import or_
from typing import Any

from django import forms
from django.apps import apps
from django.db import transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from rebooking.core import events, history
from rebooking.core.actors import Actor
from rebooking.core.chain import Head
from rebooking.core.forms import Form
from rebooking.core.lists import page_of
from rebooking.core.models import ActorKind, Event, Role, Staff
from rebooking.core.pages import StaffRequest, for_roles
from rebooking.core.writing import download

TOPICS = {
    "money": (
        "Money",
        "finance. refund. payout. payment_run. receipt. rights. rate. month. ledger. discrepancy.",
    ),
    "bookings": ("Offers and changes", "booking. offer. change. flights. seats. trip."),
    "replies": ("Replies and reviews", "draft. reply. staff.replied findings. review."),
    "conversations": ("Conversations", "conversation. passenger. notice. note. callback. email."),
    "policy": (
        "Policy and brakes",
        "policy. waiver. article. oversight. storm_profile. drill. desk.",
    ),
    "assistant": (
        "The assistant",
        "assistant. turn. guardian. release. evaluation. case. regression. readiness. spec. "
        "rollback_plan. on_call.",
    ),
    "flights": ("Flights and imports", "flight. import. feed. recovery."),
    "access": ("Staff, keys and webhooks", "staff. api_key. webhook"),
    "privacy": (
        "Privacy and exports",
        "erasure. legal_hold. conversation.erased customer.exported log.exported "
        "bookings.exported flights.exported",
    ),
}
"""Each with a label, and how its kinds of event begin. Where two fit, the longer beginning wins."""

COLUMNS = (
    *("position", "at", "kind", "actor_kind", "actor", "booking"),
    *("subject_type", "subject_id", "data", "link"),
    *("amount", "currency", "reference"),
)
_YEARS = range(2000, 3000)
_EXPORT_BATCH = 2_000


def _actors() -> list[tuple[str, str]]:
    """Those who have left are listed too."""
    names = [
        (f"{ActorKind.STAFF}:{each.username}", each.username)
        for each in Staff.objects.order_by("username")
    ]
    kinds = [(each.value, each.label) for each in ActorKind]
    return [("", "Anyone"), *kinds, *names]


class Day(forms.DateField):
    def validate(self, value: date | None) -> None:
        if value and value.year not in _YEARS:
            raise forms.ValidationError(self.error_messages["invalid"])


class Filters(Form):
    booking = forms.CharField(max_length=20, required=False)
    who = forms.ChoiceField(choices=_actors, required=False)
    kind = forms.RegexField(r"^[a-z_.]{1,48}$", required=False)
    since = Day(label="From", required=False)
    until = Day(label="To", required=False)

    def matching(self) -> QuerySet[Event]:
        """Nothing if a filter makes no sense, lest the whole log pass for the answer."""
        if not self.is_valid():
            return Event.objects.none()
        chosen, found = self.cleaned_data, Event.objects.all()
        if locator := chosen["booking"].upper():
            theirs = _bookings().filter(locator=locator).values("pk")
            found = found.filter(booking_id=Subquery(theirs))
        if who := chosen["who"]:
            kind, _, name = who.partition(":")
            found = found.filter(Q(actor_name=name) if name else Q(), actor_kind=kind)
        if kind := chosen["kind"]:
            found = found.filter(_about(kind) if kind in TOPICS else Q(kind=kind))
        if since := chosen["since"]:
            found = found.filter(at__gte=timezone.make_aware(datetime.combine(since, time.min)))
        if until := chosen["until"]:
            found = found.filter(at__lte=timezone.make_aware(datetime.combine(until, time.max)))
        return found

    def kinds(self) -> dict[str, str]:
        """The topics, and the single kind that a link in the list may have chosen."""
        kinds = {"": "Anything"} | {name: label for name, (label, _) in TOPICS.items()}
        if (chosen := self.cleaned_data.get("kind", "")) not in kinds:
            kinds[chosen] = str(Event(kind=chosen))
        return kinds


@require_safe
@for_roles(Role.ADMIN)
def event_log(request: StaffRequest) -> HttpResponse:
    filters = Filters(request.GET)
    page = page_of(request, _with_locators(filters.matching()).order_by("-id"))
    last = Event.objects.exclude(position=None).order_by("-position").first()
    context = {
        "filters": filters,
        "page": page,
        "history": events.with_subjects(page),
        "head": last and Head(last.position or 0, last.link),
    }
    return render(request, "core/log.html", context)


@require_safe
@for_roles(Role.ADMIN)
def export_log(request: StaffRequest) -> HttpResponseBase:
    with transaction.atomic():
        events.record("log.exported", request.user, actor=Actor.signed_in(request))
    rows = _rows(Filters(request.GET).matching())
    return download(f"events-{timezone.localdate()}.csv", COLUMNS, rows)


def _rows(found: QuerySet[Event]) -> Iterator[tuple[object, ...]]:
    """The events and their amounts, but not their subjects, which hold passengers' words."""
    remaining = _with_locators(found).order_by("id").iterator()
    while batch := list(islice(remaining, _EXPORT_BATCH)):
        history.add_amounts(batch)
        for event in batch:
            yield (
                *(event.position, timezone.localtime(event.at).isoformat(timespec="seconds")),
                *(event.kind, event.actor_kind, event.actor_name, event.locator),
                *(event.subject_type, event.subject_id, json.dumps(event.data), event.link),
                *((event.amount.decimal, event.amount.currency) if event.amount else ("", "")),
                event.reference,
            )


def _about(topic: str) -> Q:
    own = TOPICS[topic][1].split()
    every = (start for _, starts in TOPICS.values() for start in starts.split())
    taken = [each for each in every if each not in own and each.startswith(tuple(own))]
    about = reduce(or_, (Q(kind__startswith=each) for each in own)) & ~Q(kind__in=taken)
    if topic in ("money", "policy"):  # A countdown is to a booking's refund, or to a loosening.
        about |= Q(kind__startswith="countdown.", booking_id__isnull=topic == "policy")
    return about


def _bookings() -> QuerySet[Any]:
    """An event knows its booking only by number, and this layer imports none above it."""
    return QuerySet(apps.get_model("rebooking", "Booking"))


def _with_locators(found: QuerySet[Event]) -> QuerySet[Any]:
    theirs = _bookings().filter(pk=OuterRef("booking_id"))
    return found.annotate(locator=Subquery(theirs.values("locator")))
