"""Error responses.

Every API error is {"code", "detail"}, with "fields" when particular fields are at fault. The
handlers that Django calls for any URL give that to the API, and an HTML page to everyone else.
"""

import logging
import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from django.views import defaults
from django.views.decorators.csrf import csrf_exempt
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from rebooking.core import database
from rebooking.core.browser_language import for_error_page, respond_in
from rebooking.core.errors import Refusal, Throttled
from rebooking.integrations.fields import serialize
from rebooking.integrations.unknown_fields import ignored_field

MAX_FIELDS = 50

COMMON = {
    400: "`invalid`: a field or parameter is wrong. `parse_error`: the body cannot be read.",
    401: "`authentication_failed`: the key is missing, unknown or no longer good.",
    403: "`permission_denied`: the key lacks this route's scope.",
    404: "`not_found`: there is no such route or record.",
    405: "`method_not_allowed`: `Allow` lists the route's methods.",
    406: "`not_acceptable`: `Accept` rules out JSON.",
    409: "`idempotency_key_reused`: the key was used for a different request.",
    413: "`too_large`: the body is over the limit.",
    415: "`unsupported_media_type`: the body's `Content-Type` is not this route's.",
    429: "`rate_limited`: too many requests. Wait for `Retry-After` seconds.",
    500: "`server_error`: a fault in the desk, which has logged it.",
    503: "`unavailable`: the database is down or busy. Try again after `Retry-After` seconds.",
}
ABOUT_A_BODY = (409, 413, 415)

logger = logging.getLogger(__name__)

_SECONDS_TO_WAIT = 5


class ErrorOut(serializers.Serializer[Any]):
    code = serializers.CharField(help_text="For your code to act on. More may be added.")
    detail = serializers.CharField(help_text="The cause, in words. They may change.")
    fields = serializers.DictField(  # type: ignore[assignment]
        child=serializers.CharField(),
        required=False,
        help_text=f"Up to {MAX_FIELDS} faults, by a path such as `segments.0.fare`.",
    )
    ignored = ignored_field(required=False)
    example = {
        "code": "invalid",
        "detail": "segments.0.fare: This field is required.",
        "fields": {"segments.0.fare": "This field is required."},
    }


class TooLarge(Refusal):
    status = 413
    code = "too_large"


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    """DRF's exception handler. It returns None for an unexpected error, which Django then logs."""
    if isinstance(error, RequestDataTooBig):
        error = TooLarge(
            f"A request can be {settings.DATA_UPLOAD_MAX_MEMORY_SIZE // 1024} KB at most."
        )
    if isinstance(error, Refusal):
        response = Response(_body(error.code, str(error)), error.status)
        if isinstance(error, Throttled):
            response["Retry-After"] = math.ceil(error.wait.total_seconds())
        return response
    if isinstance(error, ValidationError):
        fields = dict(islice(_flatten(error.detail), MAX_FIELDS))
        detail = " ".join(f"{name}: {problem}" for name, problem in fields.items())
        return Response(_body("invalid", detail, fields=fields), 400)
    if (handled := exception_handler(error, context)) is not None:
        detail = handled.data["detail"]
        handled.data = _body(getattr(detail, "code", "error"), str(detail))
    return handled


def json_error(status: int, code: str, detail: str) -> JsonResponse:
    """Return an API error from outside a DRF view."""
    return JsonResponse(_body(code, detail), status=status)


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    """Answer a request for an unknown URL under /api/."""
    hint = (
        "They are listed at /api/v1/docs/."
        if request.path.endswith("/")
        else "Routes end with a slash."
    )
    return json_error(404, "not_found", f"No such route. {hint}")


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Django's `handler400`."""
    if not is_for_the_api(request):
        return respond_in(for_error_page(request), lambda: defaults.bad_request(request, exception))
    detail = "The request names a host that is not the desk's, or has too many fields or files."
    return json_error(400, "bad_request", detail)


def server_error(request: HttpRequest) -> HttpResponse:
    """Django's `handler500`."""
    if not is_for_the_api(request):
        return respond_in(for_error_page(request), lambda: defaults.server_error(request))
    return json_error(500, "server_error", "The desk failed, and has logged why.")


def is_for_the_api(request: HttpRequest) -> bool:
    return request.path_info.startswith("/api/")


class DatabaseOutages(MiddlewareMixin):
    """Middleware that answers 503 with Retry-After while the database is down or busy."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, database.FAULTS):
            return None
        logger.warning("The database is unavailable: %s", error.__cause__ or error)
        response: HttpResponse
        if is_for_the_api(request):
            detail = "The desk cannot use its database just now. Try again."
            response = json_error(503, "unavailable", detail)
        else:
            # Render without the request, whose context processors would query the database.
            response = respond_in(
                for_error_page(request),
                lambda: HttpResponse(render_to_string("503.html"), status=503),
            )
        response["Retry-After"] = _SECONDS_TO_WAIT
        return response


def _body(code: str, detail: str, **more: Any) -> dict[str, Any]:
    return serialize(ErrorOut, {"code": code, "detail": detail, **more})


def _flatten(detail: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Yield each validation error with its field's path, such as segments.0.fare."""
    if isinstance(detail, str):
        yield path or "body", str(detail)
        return
    for key, inner in detail.items() if isinstance(detail, dict) else enumerate(detail):
        names_a_field = key != "non_field_errors" and not isinstance(inner, str)
        yield from _flatten(inner, f"{path}.{key}".lstrip(".") if names_a_field else path)
