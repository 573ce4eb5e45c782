import random
from typing import Any

from django.contrib.auth import login
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from approvals.models import AUTOMATIC_REFUND, RefundRequest
from rebooking.core import veto
from rebooking.core.models import Role
from rebooking.core.policy import KILL_SWITCH
from rebooking.demo import airline, blizzard, seed
from rebooking.demo.story import Story
from rebooking.models import Flight
from review.inbox import inbox
from review.portal import access_tokens
from review.queue import claims

_PART_COOKIE = "demo_part"


@never_cache
def guide(request: HttpRequest) -> HttpResponse:
    real = Flight.objects.exclude(origin=blizzard.MADE_UP_ROUTE[0])
    context = {
        "stories": {name.replace("-", "_"): Story(part) for name, part in airline.PARTS.items()},
        "storm_day": airline.stormbound().earliest("date").date,
        "flights": f"{real.count():,}",
        "cancelled": real.filter(status=Flight.Status.CANCELLED).count(),
        "drafts": claims.in_order().count(),
        "requests": RefundRequest.objects.filter(state__in=RefundRequest.FOR_FINANCE).count(),
        "unanswered": inbox.unanswered().count(),
    }
    return render(request, "demo/guide.html", context)


@require_POST
def be_staff(request: HttpRequest, role: str) -> HttpResponse:
    if role not in airline.STAFF:
        raise Http404
    # Signing in renews the CSRF secret, which would break the passenger's page in another tab.
    csrf_secret = request.META["CSRF_COOKIE"]
    login(request, airline.staff_actor(role).staff)
    request.META["CSRF_COOKIE"] = csrf_secret

    nothing_to_veto = not veto.running().filter(use=AUTOMATIC_REFUND).exists()
    if role in (Role.ADMIN, Role.LEAD) and nothing_to_veto and not KILL_SWITCH.get():
        seed.start_a_refund(random.Random())
    if "storm" in request.POST:
        return redirect("review:storm")
    story = _story(request)
    work = story.waiting_for(role) if story else None
    return redirect(work or "home")


@require_POST
def be_passenger(request: HttpRequest, part: str) -> HttpResponse:
    if part not in airline.PARTS:
        raise Http404
    played = airline.PARTS[part]
    booking = played.book_again() if "again" in request.POST else played.booking()
    response = access_tokens.admit(booking.conversation.pk)
    response.set_cookie(_PART_COOKIE, part, samesite="Lax")
    return response


def demo_bar(request: HttpRequest) -> dict[str, Any]:
    story = _story(request)
    part = request.COOKIES[_PART_COOKIE] if story else next(iter(airline.PARTS))
    return {"demo": {"part": part, "story": story}}


def _story(request: HttpRequest) -> Story | None:
    """Of the passenger whom this visitor played last."""
    part = airline.PARTS.get(request.COOKIES.get(_PART_COOKIE, ""))
    return Story(part) if part else None
