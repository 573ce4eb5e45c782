"""Staff sessions: starting one, and deciding on each request whether it still counts.

A session counts while it is in use, while any single sign-on provider vouches for its owner, and
once it has passed any second factor that it needs. Otherwise `request.user` is anonymous, so no
page has to remember to check.
"""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from allauth.account.stages import LoginStageController
from allauth.account.utils import perform_login
from allauth.mfa.stages import AuthenticateStage
from django.conf import settings
from django.contrib import auth
from django.contrib.auth.middleware import get_user
from django.contrib.auth.models import AnonymousUser
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone
from django.utils.functional import SimpleLazyObject

from rebooking.accounts import factor_rules, factors, sso
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.models import Staff
from rebooking.core.policy import STAFF_IDLE_TIME

_ACTIVITY_INTERVAL = 60
"""Seconds. Activity is written to the session no more often than this."""

_MIN_IDLE_TIME = STAFF_IDLE_TIME.read(STAFF_IDLE_TIME.minimum)
"""Seconds. The policy cannot be lower, so a session that was active since need not read it."""

# Keys in the session.
_ACTIVE_AT, _HAS_FACTOR, _GAVE_CODE, _TIMED_OUT = "active_at", "has_factor", "gave_code", "idled"
# Keys in the request's META, spelled so that no header can set them.
_IS_STAFF, _IS_POLL = "desk.is_staff", "desk.is_poll"


class StaffSessions:
    """Middleware that sets `request.user`, and records activity for the idle timeout.

    The user is lazy, so a request that never asks who is signed in costs nothing.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        request.user = SimpleLazyObject(lambda: _current_user(request))  # type: ignore[assignment]
        response = self.get_response(request)
        is_poll = request.META.get(_IS_POLL) or (
            request.method == "GET" and "HX-Request" in request.headers
        )
        if request.META.get(_IS_STAFF) and not is_poll and _idle(request) >= _ACTIVITY_INTERVAL:
            request.session[_ACTIVE_AT] = _now()
        return response


def only_polling(request: HttpRequest) -> None:
    """Mark a request that a page sent by itself, so that it does not count as activity."""
    request.META[_IS_POLL] = True


def sign_in(request: HttpRequest, staff: Staff, *, by: str, next_path: str = "") -> HttpResponse:
    """Sign in someone who has passed the first step, or redirect them to give their code.

    `by` names that step in the audit log: "password", "invitation" or "oidc".
    """
    with transaction.atomic():
        events.record("staff.signed_in", staff, actor=Actor.of(staff), by=by)
    return restart(request, staff, next_path)


def restart(request: HttpRequest, staff: Staff, next_path: str) -> HttpResponse:
    """Hand the person to allauth's login, which asks for a code if they have a second factor.

    It starts from an empty session, so that an earlier session key or sign-in counts for nothing.
    """
    auth.logout(request)
    request.session[_ACTIVE_AT] = _now()
    response: HttpResponse = perform_login(request, staff, redirect_url=next_path)
    return response


def awaits_code(request: HttpRequest) -> bool:
    """Return whether allauth is holding a sign-in until its code is given. Ends an idle one."""
    stage = LoginStageController.enter(request, AuthenticateStage.key)
    return stage is not None and not _end_if_idle(request)


def begin(request: HttpRequest, user: Staff, **_: Any) -> None:
    """Set up the session after Django's login, whichever view called it.

    No code has been given yet, so a login that bypasses allauth cannot skip the second factor.
    """
    request.session.update(
        {_ACTIVE_AT: _now(), _HAS_FACTOR: factors.is_enrolled(user), _GAVE_CODE: False}
    )
    # A fixed date, since a length in seconds would start again whenever activity is saved.
    request.session.set_expiry(timezone.now() + timedelta(seconds=settings.SESSION_COOKIE_AGE))


def owner(request: HttpRequest) -> Staff | None:
    """Return whose session this is, even if it still needs a second factor. Ends an idle one."""
    staff = get_user(request)
    if not isinstance(staff, Staff) or auth.SESSION_KEY not in request.session:
        return None
    return staff if not _end_if_idle(request) and sso.may_stay_signed_in(staff) else None


def needs_code(request: HttpRequest, staff: Staff) -> bool:
    """Return whether the session must still pass a second factor, or set one up."""
    if request.session.get(_GAVE_CODE):
        return False
    return bool(request.session.get(_HAS_FACTOR)) or factor_rules.is_required_of(staff)


def record_code(request: HttpRequest, staff: Staff) -> None:
    """Record that the session has passed its second factor.

    It gets a new key, so that a copy of the cookie from before the code gains nothing.
    """
    request.session.update({_GAVE_CODE: True, _ACTIVE_AT: _now()})
    keep(request, staff)


def keep(request: HttpRequest, staff: Staff) -> None:
    """Keep this session, under a new key, through a change that ends the person's others."""
    request.session.cycle_key()
    request.session[auth.HASH_SESSION_KEY] = staff.get_session_auth_hash()


def timed_out(request: HttpRequest) -> bool:
    """Return whether this browser was signed out for being idle."""
    return bool(request.session.get(_TIMED_OUT)) and auth.SESSION_KEY not in request.session


def _current_user(request: HttpRequest) -> Staff | AnonymousUser:
    staff = owner(request)
    if staff is None or needs_code(request, staff):
        return AnonymousUser()
    request.META[_IS_STAFF] = True
    return staff


def _end_if_idle(request: HttpRequest) -> bool:
    idle = _idle(request)
    if idle < _MIN_IDLE_TIME or idle < STAFF_IDLE_TIME.get().total_seconds():
        return False
    request.session.flush()
    request.session[_TIMED_OUT] = True
    return True


def _idle(request: HttpRequest) -> int:
    """Return the seconds since the last activity, or 0 for a session that was just signed out."""
    now = _now()
    return now - int(request.session.get(_ACTIVE_AT, now))


def _now() -> int:
    return int(timezone.now().timestamp())
