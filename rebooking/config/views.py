from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django_htmx.http import HttpResponseClientRefresh

from rebooking.core.access import StaffRequest, for_roles
from rebooking.core.models import PolicyValue, Role

_OWN_WORK = {
    Role.APPROVER: "approvals:queue",
    Role.LEAD: "review:inbox",
    Role.REVIEWER: "review:queue",
    Role.ADMIN: "controls",
    Role.AUDITOR: "log",
}


@never_cache
def health(request: HttpRequest) -> JsonResponse:
    try:
        PolicyValue.objects.exists()
    except DatabaseError:
        return JsonResponse({"status": "the database does not answer"}, status=503)
    return JsonResponse({"status": "ok"})


@for_roles(*Role)
def home(request: StaffRequest) -> HttpResponse:
    return redirect(next(page for role, page in _OWN_WORK.items() if role in request.user.roles))


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    if request.headers.get("HX-Request"):
        return HttpResponseClientRefresh()
    return render(request, "403_csrf.html", status=403)
