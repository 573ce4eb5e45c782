"""Who may read the metrics and the health report without signing in."""

# MERGED: One log line and one measurement for each request, by its route. A path may hold a pass.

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
_A_PROXYS_ID = re.compile(r"[0-9a-f-]{32,36}")


@never_cache
def ready(request: HttpRequest) -> JsonResponse:
    """It ignores the workers: pages that still serve must not be dropped for their sake."""
    try:
        PolicyValue.objects.exists()
    except DatabaseError:
        return _without_a_database()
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
    return render(request, "ops/monitoring/health.html", context)


def for_monitors(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest) -> HttpResponse:
        if has_metrics_token(request) or _is_on_a_private_desk(request):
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
    try:
        report = health.report()
    except DatabaseError:
        return _without_a_database()
    processes = {
        each.process: {"status": each.state, "heard_at": each.heard_at} for each in report.processes
    }
    work = {
        each.name: {
            "status": each.state,
            "waiting": each.waiting,
            "oldest_seconds": round(each.age.total_seconds()),
            "process": each.look_at,
        }
        for each in report.work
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


def _without_a_database() -> JsonResponse:
    return JsonResponse({"status": "the database does not answer"}, status=503)


def has_metrics_token(request: HttpRequest) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    token = settings.DESK_METRICS_TOKEN
    return bool(token) and scheme.lower() == "bearer" and constant_time_compare(given, token)


def _is_on_a_private_desk(request: HttpRequest) -> bool:
    """Once a desk has a public address, a proxy may make the whole world look like loopback."""
    if settings.DESK_METRICS_TOKEN or settings.DESK_URL or settings.DESK_PROXY:
        return False
    return request.META.get("REMOTE_ADDR") in ("127.0.0.1", "::1")


_FOR_MONITORS: dict[str, Handler] = {"/metrics": metrics_page, "/health.json": health_json}


def request_middleware(get_response: Handler) -> Handler:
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
    return view(request) if view and has_metrics_token(request) else get_response(request)


def _id_of(request: HttpRequest) -> str:
    given = str(request.META.get("HTTP_X_REQUEST_ID", ""))
    return given if settings.DESK_PROXY and _A_PROXYS_ID.fullmatch(given) else os.urandom(8).hex()


def _route_of(request: HttpRequest) -> str:
    if request.resolver_match:
        return f"/{request.resolver_match.route.removeprefix('^')}"
    if request.path_info in _FOR_MONITORS:
        return request.path_info
    return "static" if request.path_info.startswith("/static/") else "unmatched"
