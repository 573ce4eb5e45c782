"""Every API error is {"code", "detail"}, with "fields" when particular fields are at fault."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework.exceptions import ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from rebooking.core.errors import Refusal


def as_response(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, Refusal):
        return Response({"code": error.code, "detail": str(error)}, error.status)
    if isinstance(error, RequestDataTooBig):
        return Response({"code": "too_large", "detail": "A request can be 256 KB at most."}, 413)
    if isinstance(error, ValidationError):
        fields = dict(_flatten(error.detail))
        detail = " ".join(f"{name}: {problem}" for name, problem in fields.items())
        return Response({"code": "invalid", "detail": detail, "fields": fields}, 400)
    response = exception_handler(error, context)
    if response is not None:
        detail = response.data["detail"]
        response.data = {"code": getattr(detail, "code", "error"), "detail": str(detail)}
    return response


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    hint = "" if request.path.endswith("/") else " Routes end with a slash."
    return JsonResponse({"code": "not_found", "detail": f"No such route.{hint}"}, status=404)


def _flatten(detail: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Name nested fields by their path, such as segments.0.fare."""
    if isinstance(detail, str):
        yield path or "body", str(detail)
        return
    for key, inner in detail.items() if isinstance(detail, dict) else enumerate(detail):
        names_a_field = key != "non_field_errors" and not isinstance(inner, str)
        yield from _flatten(inner, f"{path}.{key}".lstrip(".") if names_a_field else path)
