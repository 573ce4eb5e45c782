"""The demo's guide, its one-click sign-in, and the bar that tells a visitor what to try next."""

import random
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.contrib.auth import login
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from approvals.models import AUTOMATIC_REFUND, RefundRequest
from rebooking.core import veto
from rebooking.core.models import Role
from rebooking.core.policy import KILL_SWITCH
from rebooking.demo import airline, outbox, seed
from rebooking.demo.airline import DemoPassenger
from rebooking.models import Booking, Flight, Offer
from review.inbox import ownership
from review.models import Conversation, Draft
from review.portal import access_tokens
from review.queue import claims

_PART_COOKIE = "demo_part"


@never_cache
def guide(request: HttpRequest) -> HttpResponse:
    real = Flight.objects.filter(origin__in=airline.REAL_ORIGINS)
    context = {
        "tours": {name.replace("-", "_"): Tour(part) for name, part in airline.PASSENGERS.items()},
        "storm_day": airline.cancelled_flights().earliest("date").date,
        "flights": f"{real.count():,}",
        "cancelled": real.filter(status=Flight.Status.CANCELLED).count(),
        "drafts": claims.in_order().count(),
        "requests": RefundRequest.objects.filter(state__in=RefundRequest.FOR_FINANCE).count(),
        "unanswered": ownership.unanswered().count(),
    }
    return render(request, "rebooking/demo/guide.html", context)


@never_cache
def sent(request: HttpRequest) -> HttpResponse:
    """Show the texts and e-mails that the demo would have sent, or those that hold some words."""
    wanted = request.GET.get("q", "").strip()
    found = [
        message
        for message in outbox.read()
        if wanted.casefold() in "{kind} {to} {body}".format(**message).casefold()
    ]
    context = {"page": Paginator(found, 20).get_page(request.GET.get("page")), "wanted": wanted}
    return render(request, "rebooking/demo/outbox.html", context)


@require_POST
def be_staff(request: HttpRequest, role: str) -> HttpResponse:
    """Sign in as one of the demo's staff, and go to the work that the tour has waiting for them."""
    if role not in airline.STAFF:
        raise Http404
    # Signing in renews the CSRF secret, which would break the passenger's page in another tab.
    csrf_secret = request.META["CSRF_COOKIE"]
    login(request, airline.staff_actor(role).staff)
    request.META["CSRF_COOKIE"] = csrf_secret

    nothing_to_veto = not veto.running().filter(use=AUTOMATIC_REFUND).exists()
    if role in (Role.ADMIN, Role.LEAD) and nothing_to_veto and not KILL_SWITCH.get():
        seed.start_a_refund(random.Random())
    if "rush" in request.POST:
        seed.start_a_rush(random.Random())
        return redirect("review:queue")
    if "storm" in request.POST:
        return redirect("review:storm")
    if "report" in request.POST:
        return redirect("review:report")
    tour = _tour(request)
    work = tour.waiting_for(role) if tour else None
    return redirect(work or "home")


@require_POST
def be_passenger(request: HttpRequest, part: str) -> HttpResponse:
    """Open a demo passenger's page, on a new booking if asked."""
    if part not in airline.PASSENGERS:
        raise Http404
    passenger = airline.PASSENGERS[part]
    booking = passenger.book_again() if "again" in request.POST else passenger.booking()
    response = access_tokens.admit(booking.conversation.pk)
    response.set_cookie(_PART_COOKIE, part, samesite="Lax")
    return response


def demo_bar(request: HttpRequest) -> dict[str, Any]:
    """The context processor for the demo's bar."""
    tour = _tour(request)
    part = request.COOKIES[_PART_COOKIE] if tour else next(iter(airline.PASSENGERS))
    return {"demo": {"part": part, "tour": tour}}


@dataclass(frozen=True)
class Tour:
    """How far a visitor has got with one demo passenger, and what to try next."""

    part: DemoPassenger

    @cached_property
    def booking(self) -> Booking:
        return self.part.booking()

    @cached_property
    def conversation(self) -> Conversation:
        return self.booking.conversation

    @cached_property
    def has_begun(self) -> bool:
        conversation = self.conversation
        has_written = conversation.last_from_passenger is not None
        return has_written or conversation.is_with_staff or self.booking.offers.exists()

    @property
    def line_to_send(self) -> str:
        return "" if self.has_begun else self.part.line

    def waiting_for(self, role: str) -> Draft | RefundRequest | Conversation | None:
        conversation = self.conversation
        if role == Role.REVIEWER:
            return conversation.drafts.filter(state=Draft.State.WAITING).last()
        if role == Role.APPROVER:
            return self.booking.refund_requests.filter(state__in=RefundRequest.FOR_FINANCE).last()
        is_unanswered = conversation.is_with_staff and conversation.waiting_since
        return conversation if role == Role.LEAD and is_unanswered else None

    @property
    def next_step(self) -> str:
        name, state = self.part.first_name, self.conversation.state
        if not self.has_begun:
            return f"Next, as Passenger: send {name}'s message."
        if self.waiting_for(Role.REVIEWER) or state == Conversation.State.ASSISTANT_WORKING:
            return f"Next, as Reviewer: send the reply to {name}."
        if self.waiting_for(Role.LEAD):
            return f"Next, as Lead: answer {name}."
        if self.waiting_for(Role.APPROVER):
            return f"Next, as Finance: decide on {name}'s money."
        if self.booking.refund_requests.filter(state=RefundRequest.State.IN_VETO_WINDOW).exists():
            return "Next: wait a minute, or veto it as Admin."
        if self.booking.offers.filter(state__in=Offer.OPEN).exists():
            return f"Next, as Passenger: press Accept for {name}."
        if state == Conversation.State.IN_REVIEW:
            return f"Next, as Passenger: read the reply to {name}."
        return "Next: play another part from the guide."


def _tour(request: HttpRequest) -> Tour | None:
    """Return the tour of the passenger whom this visitor chose last, if any."""
    part = airline.PASSENGERS.get(request.COOKIES.get(_PART_COOKIE, ""))
    return Tour(part) if part else None
