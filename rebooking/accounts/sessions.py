"""When a session counts as its person: while it is in use, and once it has any code that it owes.

Until then `request.user` is anonymous, so that no page has to remember to check.
"""

# MERGED: Where people are sent.

from collections.abc import Callable
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.middleware import get_user
from django.contrib.auth.models import AnonymousUser
from django.db import transaction
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.urls import reverse
from django.utils import timezone
from django.utils.functional import SimpleLazyObject
from django.utils.http import url_has_allowed_host_and_scheme

from rebooking.accounts import factor_rules, factors, sso
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.models import Staff
from rebooking.core.policy import STAFF_IDLE_TIME

_NOTED_EVERY = 60
"""Seconds. Activity is written down no more often than this."""

_NEVER_IDLE_WITHIN = STAFF_IDLE_TIME.read(STAFF_IDLE_TIME.minimum)

# Kept in the session.
_ACTIVE_AT, _HAS_FACTOR, _GAVE_CODE, _TIMED_OUT = "active_at", "has_factor", "gave_code", "idled"
# Kept in the request's META, where no header can reach.
_IS_STAFF, _IS_POLL = "desk.is_staff", "desk.is_poll"


class StaffSessions:
    """Lazy, so that a request which never asks who is signed in costs nothing."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        request.user = SimpleLazyObject(lambda: _admitted(request))  # type: ignore[assignment]
        response = self.get_response(request)
        is_poll = request.META.get(_IS_POLL) or (
            request.method == "GET" and "HX-Request" in request.headers
        )
        if request.META.get(_IS_STAFF) and not is_poll and _idle(request) >= _NOTED_EVERY:
            request.session[_ACTIVE_AT] = _now()
        return response


def only_polling(request: HttpRequest) -> None:
    """Say that a page sent this request by itself, so it is no sign of anyone being there."""
    request.META[_IS_POLL] = True


def sign_in(request: HttpRequest, staff: Staff, *, by: str) -> None:
    auth.login(request, staff)
    with transaction.atomic():
        events.record("staff.signed_in", staff, actor=Actor.of(staff), by=by)


def begin(request: HttpRequest, user: Staff, **_: Any) -> None:
    request.session.update(
        {_ACTIVE_AT: _now(), _HAS_FACTOR: factors.has_one(user), _GAVE_CODE: False}
    )
    # A fixed end, which noting activity does not put off.
    request.session.set_expiry(timezone.now() + timedelta(seconds=settings.SESSION_COOKIE_AGE))


def claimant(request: HttpRequest) -> Staff | None:
    """Whoever has passed the first step in this session, whether or not they owe a code."""
    staff = get_user(request)
    if not isinstance(staff, Staff) or auth.SESSION_KEY not in request.session:
        return None
    idle = _idle(request)
    if idle >= _NEVER_IDLE_WITHIN and idle >= STAFF_IDLE_TIME.get().total_seconds():
        request.session.flush()
        request.session[_TIMED_OUT] = True
        return None
    return staff if sso.may_stay_signed_in(staff) else None


def owes_a_code(request: HttpRequest, staff: Staff) -> bool:
    if request.session.get(_GAVE_CODE):
        return False
    return bool(request.session.get(_HAS_FACTOR)) or factor_rules.is_required_of(staff)


def note_code(request: HttpRequest, staff: Staff) -> None:
    """Under a new key, so that a copy of the cookie from before the code gains nothing by it."""
    request.session.update({_GAVE_CODE: True, _ACTIVE_AT: _now()})
    carry_on(request, staff)


def carry_on(request: HttpRequest, staff: Staff) -> None:
    """Keep this session through a change that ends their others."""
    request.session.cycle_key()
    request.session[auth.HASH_SESSION_KEY] = staff.get_session_auth_hash()


def timed_out(request: HttpRequest) -> bool:
    return bool(request.session.get(_TIMED_OUT)) and auth.SESSION_KEY not in request.session


def _admitted(request: HttpRequest) -> Staff | AnonymousUser:
    staff = claimant(request)
    if staff is None or owes_a_code(request, staff):
        return AnonymousUser()
    request.META[_IS_STAFF] = True
    return staff


def _idle(request: HttpRequest) -> int:
    """Seconds. None pass in a session that has just been signed out."""
    now = _now()
    return now - int(request.session.get(_ACTIVE_AT, now))


def _now() -> int:
    return int(timezone.now().timestamp())


def next_path(request: HttpRequest) -> str:
    """The page that they were on their way to, if it is one of the desk's."""
    path = request.POST.get("next") or request.GET.get("next", "")
    is_ours = path.startswith("/") and url_has_allowed_host_and_scheme(path, allowed_hosts=None)
    return path if is_ours and path.isprintable() and len(path) < 2000 else ""


def redirect_onward(request: HttpRequest, staff: Staff, path: str) -> HttpResponseRedirect:
    """To the code that they owe, or else to `path` or their own work."""
    if owes_a_code(request, staff):
        return redirect_to("second_factor", then=path)
    return HttpResponseRedirect(path or reverse("home" if staff.roles else "account"))


def redirect_to(page: str, *, then: str) -> HttpResponseRedirect:
    return HttpResponseRedirect(reverse(page) + (f"?{urlencode({'next': then})}" if then else ""))
