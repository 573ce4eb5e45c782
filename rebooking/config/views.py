from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django_htmx.http import HttpResponseClientRefresh

from rebooking.core.models import Role
from rebooking.core.pages import StaffRequest, for_roles
from rebooking.ops.readiness import set_up

_OWN_WORK = {
    Role.APPROVER: "approvals:queue",
    Role.LEAD: "review:inbox",
    Role.REVIEWER: "review:queue",
    Role.ADMIN: "controls",
    Role.AUDITOR: "log",
}


@for_roles(*Role)
def home(request: StaffRequest) -> HttpResponse:
    page = next(page for role, page in _OWN_WORK.items() if role in request.user.roles)
    return redirect("setting_up" if page == "controls" and set_up.is_empty() else page)


@for_roles(Role.ADMIN)
def setting_up(request: StaffRequest) -> HttpResponse:
    steps = set_up.steps()
    following = next((step for step in steps if not step.is_done), None)
    return render(request, "ops/readiness/set_up.html", {"steps": steps, "next": following})


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    if request.headers.get("HX-Request"):
        return HttpResponseClientRefresh()
    return render(request, "403_csrf.html", status=403)
