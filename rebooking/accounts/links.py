"""Where people are sent."""

from urllib.parse import urlencode

from django.conf import settings
from django.http import HttpRequest, HttpResponseRedirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from rebooking.accounts import sessions
from rebooking.core.models import Staff


def absolute(request: HttpRequest, path: str) -> str:
    return settings.DESK_URL + path if settings.DESK_URL else request.build_absolute_uri(path)


def wanted(request: HttpRequest) -> str:
    """The page that they were on their way to, if it is one of the desk's."""
    path = request.POST.get("next") or request.GET.get("next", "")
    is_ours = path.startswith("/") and url_has_allowed_host_and_scheme(path, allowed_hosts=None)
    return path if is_ours and path.isprintable() and len(path) < 2000 else ""


def onward(request: HttpRequest, staff: Staff, path: str) -> HttpResponseRedirect:
    """To the code that they owe, or else to `path` or their own work."""
    if sessions.owes_a_code(request, staff):
        return to("second_factor", then=path)
    return HttpResponseRedirect(path or reverse("home" if staff.roles else "account"))


def to(page: str, *, then: str) -> HttpResponseRedirect:
    return HttpResponseRedirect(reverse(page) + (f"?{urlencode({'next': then})}" if then else ""))
