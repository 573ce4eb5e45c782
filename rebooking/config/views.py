from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django_htmx.http import HttpResponseClientRefresh

from rebooking.core.access import StaffRequest, for_roles
from rebooking.core.models import Role

_OWN_WORK = {
    Role.APPROVER: "approvals:queue",
    Role.LEAD: "review:inbox",
    Role.REVIEWER: "review:queue",
    Role.ADMIN: "controls",
    Role.AUDITOR: "log",
}


@for_roles(*Role)
def home(request: StaffRequest) -> HttpResponse:
    return redirect(next(page for role, page in _OWN_WORK.items() if role in request.user.roles))


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    if request.headers.get("HX-Request"):
        return HttpResponseClientRefresh()
    return render(request, "403_csrf.html", status=403)
