"""Which staff may open which page."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, cast

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.cache import add_never_cache_headers
from django_htmx.http import HttpResponseClientRefresh
from django_htmx.middleware import HtmxDetails

from rebooking.core.errors import Refusal
from rebooking.core.models import Role, Staff


class StaffRequest(HttpRequest):
    user: Staff
    htmx: HtmxDetails


View = TypeVar("View", bound=Callable[..., HttpResponseBase])


@dataclass
class Reported:
    status: int = 200


@contextmanager
def reporting(request: HttpRequest) -> Iterator[Reported]:
    """Show a Refusal raised inside as a message. A page drawn afterwards takes its `status`."""
    reported = Reported()
    try:
        yield reported
    except Refusal as refusal:
        messages.error(request, str(refusal))
        reported.status = refusal.status


def to_sign_in(request: HttpRequest) -> HttpResponse:
    if request.headers.get("HX-Request"):
        response = HttpResponseClientRefresh()
        response["Desk-Signed-Out"] = "true"  # For live.js, which first looks for unsaved words.
        return response
    return redirect_to_login(request.get_full_path())


def for_roles(*roles: Role) -> Callable[[View], View]:
    """Open a page to these roles. An auditor may read every page, and post to none."""

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            if not isinstance(request.user, Staff):
                return to_sign_in(request)
            reading = request.method in ("GET", "HEAD")
            if request.user.roles.isdisjoint({*roles, Role.AUDITOR} if reading else roles):
                raise PermissionDenied(f"It is for: {', '.join(role.label for role in roles)}.")
            response = view(request, *args, **kwargs)
            add_never_cache_headers(response)
            return response

        return cast(View, guarded)

    return decorate
