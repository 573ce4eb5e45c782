"""What staff views share: role checks, showing refusals, pagination and resubmitted forms."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from functools import wraps
from typing import Any, TypeVar, cast

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.core.paginator import Page, Paginator
from django.db import transaction
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.crypto import salted_hmac
from django_htmx.http import HttpResponseClientRefresh
from django_htmx.middleware import HtmxDetails

from rebooking.core import policy
from rebooking.core.errors import Refusal, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Attempt, Role, Staff

Row = TypeVar("Row", bound=Model)


class StaffRequest(HttpRequest):
    """The type of a request that has passed `for_roles`."""

    user: Staff
    htmx: HtmxDetails


View = TypeVar("View", bound=Callable[..., HttpResponseBase])


@dataclass
class PageStatus:
    """The HTTP status for the page that is rendered after `showing_refusals`."""

    status: int = 200


@contextmanager
def showing_refusals(request: HttpRequest) -> Iterator[PageStatus]:
    """Catch a Refusal, add it to the page's messages, and note its HTTP status."""
    page = PageStatus()
    try:
        yield page
    except Refusal as refusal:
        messages.error(request, str(refusal))
        page.status = refusal.status


def to_sign_in(request: HttpRequest) -> HttpResponse:
    """Redirect to the sign-in page or, for an htmx request, make the page reload."""
    if request.headers.get("HX-Request"):
        response = HttpResponseClientRefresh()
        response["Desk-Signed-Out"] = "true"  # live.js first checks for unsaved text.
        return response
    return redirect_to_login(request.get_full_path())


def for_roles(*roles: Role) -> Callable[[View], View]:
    """Restrict a view to these roles. An auditor may read every page, and post to none."""

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            if not isinstance(request.user, Staff):
                return to_sign_in(request)
            reading = request.method in ("GET", "HEAD")
            if request.user.roles.isdisjoint({*roles, Role.AUDITOR} if reading else roles):
                raise PermissionDenied(f"It is for: {', '.join(role.label for role in roles)}.")
            with policy.read_once() if reading else nullcontext():
                response = view(request, *args, **kwargs)
            add_never_cache_headers(response)
            return response

        return cast(View, guarded)

    return decorate


def paginate(
    request: HttpRequest, rows: QuerySet[Row], *, size: int = 50, count: int | None = None
) -> Page[Row]:
    """Return the requested page of rows. Pass `count` if it is known, to save a query."""
    paginator = Paginator(rows, size)
    if count is not None:
        paginator.count = count
    return paginator.get_page(request.GET.get("page"))


@contextmanager
def refusing_resubmits(request: HttpRequest, *, advice: str) -> Iterator[None]:
    """Run the block in a transaction, unless this session has already sent the same form.

    It is for pages that answer a POST with a secret. They cannot redirect, since the secret would
    have to be stored on the way, so reloading one sends the form again. Django masks the CSRF token
    differently on every page, so a form that is filled in again does not count as the same.
    """
    form = repr([request.session.session_key, request.path, sorted(request.POST.lists())])
    digest = salted_hmac("sent form", form, algorithm="sha256").hexdigest()
    with transaction.atomic():
        lock(Space.IDEMPOTENCY_KEY, digest)
        if Attempt.objects.filter(bucket=digest).exists():
            raise Stale(f"This form was sent before, so nothing was done again. {advice}")
        until = timezone.now() + timedelta(seconds=settings.SESSION_COOKIE_AGE)
        Attempt.objects.create(bucket=digest, counts_until=until)
        yield


def absolute_url(request: HttpRequest, path: str) -> str:
    """Return the full URL of a path, under `DESK_URL` if that is set."""
    return settings.DESK_URL + path if settings.DESK_URL else request.build_absolute_uri(path)
