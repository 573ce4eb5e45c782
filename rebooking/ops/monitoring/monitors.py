"""Who may read the metrics and the health report without signing in."""

from collections.abc import Callable
from functools import wraps

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare

View = Callable[[HttpRequest], HttpResponse]


def has_the_token(request: HttpRequest) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    token = settings.DESK_METRICS_TOKEN
    return bool(token) and scheme.lower() == "bearer" and constant_time_compare(given, token)


def for_monitors(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest) -> HttpResponse:
        if has_the_token(request) or _is_on_a_private_desk(request):
            return view(request)
        return JsonResponse(
            {"status": "send DESK_METRICS_TOKEN as a bearer token"},
            status=401,
            headers={"WWW-Authenticate": "Bearer"},
        )

    return guarded


def _is_on_a_private_desk(request: HttpRequest) -> bool:
    """Once a desk has a public address, a proxy may make the whole world look like loopback."""
    if settings.DESK_METRICS_TOKEN or settings.DESK_URL or settings.DESK_PROXY:
        return False
    return request.META.get("REMOTE_ADDR") in ("127.0.0.1", "::1")
