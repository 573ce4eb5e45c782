from django.conf import settings
from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from rebooking.core.models import PolicyValue, Role
from rebooking.core.pages import StaffRequest, for_roles
from rebooking.ops.monitoring import health, pulses
from rebooking.ops.monitoring.monitors import for_monitors
from rebooking.ops.monitoring.registry import REGISTRY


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
        "longest_silence": pulses.LONGEST_SILENCE,
        "late_after": health.LATE_AFTER,
        "longest_standstill": health.LONGEST_STANDSTILL,
    }
    return render(request, "ops/monitoring/health.html", context)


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
def metrics(request: HttpRequest) -> HttpResponse:
    return HttpResponse(generate_latest(REGISTRY), content_type=CONTENT_TYPE_PLAIN_0_0_4)


def _without_a_database() -> JsonResponse:
    return JsonResponse({"status": "the database does not answer"}, status=503)
