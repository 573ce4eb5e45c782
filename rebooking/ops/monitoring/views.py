"""The health and metrics endpoints, and the middleware that logs and times every request."""

import logging
import os
import re
import socket
import time
from collections.abc import Callable
from functools import wraps

from django.conf import settings
from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from rebooking.core.models import PolicyValue, Role
from rebooking.core.pages import StaffRequest, for_roles
from rebooking.ops.monitoring import health, heartbeats, logs
from rebooking.ops.monitoring.metrics import REGISTRY, REQUEST_SECONDS

View = Callable[[HttpRequest], HttpResponse]

logger = logging.getLogger(__name__)

Handler = Callable[[HttpRequest], HttpResponseBase]

_HOST = socket.gethostname()
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_PROXY_REQUEST_ID = re.compile(r"[0-9a-f-]{32,36}")


@never_cache
def ready(request: HttpRequest) -> JsonResponse:
    """Answer a load balancer: 200 while the database does.

    It ignores the workers, since pages that still work must not be taken out of service for them.
    """
    try:
        PolicyValue.objects.exists()
    except DatabaseError:
        return _database_down()
    return JsonResponse({"status": "ok"})


@for_roles(*Role)
def health_page(request: StaffRequest) -> HttpResponse:
    context = {
        "report": health.report(),
        "is_one_process": not settings.REDIS_URL,
        "longest_silence": heartbeats.MAX_SILENCE,
        "late_after": health.LATE_AFTER,
        "longest_standstill": health.MAX_STANDSTILL,
    }
    return render(request, "rebooking/ops/monitoring/health.html", context)


def for_monitors(view: View) -> View:
    """Decorate a view that needs DESK_METRICS_TOKEN, except from loopback on a private desk."""

    @wraps(view)
    def guarded(request: HttpRequest) -> HttpResponse:
        if has_metrics_token(request) or _is_local_and_private(request):
            return view(request)
        return JsonResponse(
            {"status": "send DESK_METRICS_TOKEN as a bearer token"},
            status=401,
            headers={"WWW-Authenticate": "Bearer"},
        )

    return guarded


@never_cache
@for_monitors
@require_safe
def health_json(request: HttpRequest) -> HttpResponse:
    """Give a monitor the health report, with status 503 if anything has stalled."""
    try:
        report = health.report()
    except DatabaseError:
        return _database_down()
    processes = {
        process.process: {"status": process.state, "heard_at": process.heard_at}
        for process in report.processes
    }
    work = {
        backlog.name: {
            "status": backlog.state,
            "waiting": backlog.waiting,
            "oldest_seconds": round(backlog.age.total_seconds()),
            "process": backlog.look_at,
        }
        for backlog in report.work
    }
    return JsonResponse(
        {"status": report.state, "processes": processes, "work": work},
        status=503 if report.state == health.State.STALLED else 200,
    )


@never_cache
@for_monitors
@require_safe
def metrics_page(request: HttpRequest) -> HttpResponse:
    return HttpResponse(generate_latest(REGISTRY), content_type=CONTENT_TYPE_PLAIN_0_0_4)


def _database_down() -> JsonResponse:
    return JsonResponse({"status": "the database does not answer"}, status=503)


def has_metrics_token(request: HttpRequest) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    token = settings.DESK_METRICS_TOKEN
    return bool(token) and scheme.lower() == "bearer" and constant_time_compare(given, token)


def _is_local_and_private(request: HttpRequest) -> bool:
    """Whether the request is from loopback, on a desk with no token, public address or proxy.

    Behind a proxy, the whole world may look like loopback.
    """
    if settings.DESK_METRICS_TOKEN or settings.DESK_URL or settings.DESK_PROXY:
        return False
    return request.META.get("REMOTE_ADDR") in ("127.0.0.1", "::1")


# The middleware


_FOR_MONITORS: dict[str, Handler] = {"/metrics": metrics_page, "/health.json": health_json}


def request_middleware(get_response: Handler) -> Handler:
    """Give each request an id, one log line and one timing.

    They name its route and not its path, which may hold a passenger's access token.
    """

    def middleware(request: HttpRequest) -> HttpResponseBase:
        started, request_id = time.perf_counter(), _request_id(request)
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
    """Serve a monitor that has the token directly, and anyone else through the other middleware.

    A monitor asks each process at its own address, which is neither DESK_URL nor HTTPS.
    """
    view = _FOR_MONITORS.get(request.path_info)
    return view(request) if view and has_metrics_token(request) else get_response(request)


def _request_id(request: HttpRequest) -> str:
    given = str(request.META.get("HTTP_X_REQUEST_ID", ""))
    return (
        given if settings.DESK_PROXY and _PROXY_REQUEST_ID.fullmatch(given) else os.urandom(8).hex()
    )


def _route_of(request: HttpRequest) -> str:
    if request.resolver_match:
        return f"/{request.resolver_match.route.removeprefix('^')}"
    if request.path_info in _FOR_MONITORS:
        return request.path_info
    return "static" if request.path_info.startswith("/static/") else "unmatched"
