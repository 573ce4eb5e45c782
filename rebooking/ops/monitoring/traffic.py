"""One log line and one measurement for each request, by its route. A path may hold a pass."""

import logging
import os
import re
import socket
import time
from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

from rebooking.ops.monitoring import logs, monitors, views
from rebooking.ops.monitoring.registry import REQUEST_SECONDS

logger = logging.getLogger(__name__)

Handler = Callable[[HttpRequest], HttpResponseBase]

_HOST = socket.gethostname()
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_A_PROXYS_ID = re.compile(r"[0-9a-f-]{32,36}")
_FOR_MONITORS: dict[str, Handler] = {"/metrics": views.metrics, "/health.json": views.health_json}


def watch(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        started, request_id = time.perf_counter(), _id_of(request)
        about: dict[str, object] = {"request_id": request_id}
        outside = logs.context.set(about)
        try:
            response = _answer(request, get_response)
            response["X-Request-ID"] = request_id
            seconds, status = time.perf_counter() - started, response.status_code
            method = request.method if request.method in _METHODS else "OTHER"
            route, process = _route_of(request), f"{_HOST}:{os.getpid()}"
            REQUEST_SECONDS.labels(process, method, route, f"{status // 100}xx").observe(seconds)
            about.update(method=method, route=route, status=status, ms=round(seconds * 1000, 1))
            logger.info("Answered.")
            return response
        finally:
            logs.context.reset(outside)

    return middleware


def _answer(request: HttpRequest, get_response: Handler) -> HttpResponseBase:
    """A monitor asks each process at its own address, which is neither DESK_URL nor HTTPS."""
    view = _FOR_MONITORS.get(request.path_info)
    return view(request) if view and monitors.has_the_token(request) else get_response(request)


def _id_of(request: HttpRequest) -> str:
    given = str(request.META.get("HTTP_X_REQUEST_ID", ""))
    return given if settings.DESK_PROXY and _A_PROXYS_ID.fullmatch(given) else os.urandom(8).hex()


def _route_of(request: HttpRequest) -> str:
    if request.resolver_match:
        return f"/{request.resolver_match.route.removeprefix('^')}"
    if request.path_info in _FOR_MONITORS:
        return request.path_info
    return "static" if request.path_info.startswith("/static/") else "unmatched"
