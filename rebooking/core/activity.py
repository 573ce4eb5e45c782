from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from rebooking.core import alerts
from rebooking.core.forms import Form
from rebooking.core.models import Role
from rebooking.core.pages import StaffRequest, for_roles


class MarkReadForm(Form):
    up_to = forms.DateTimeField()


@for_roles(Role.REVIEWER, *alerts.STEWARDS)
def alert_digest(request: StaffRequest) -> HttpResponse:
    now = timezone.now()
    if request.method == "POST":
        form = MarkReadForm(request.POST)
        if form.is_valid():  # Only what was on the page, not what has arrived since.
            request.user.alerts_read_at = min(form.cleaned_data["up_to"], now)
            request.user.save(update_fields=["alerts_read_at"])
        return redirect("alerts")
    context = {"digest": alerts.digest(alerts.unread(request.user)), "up_to": now.isoformat()}
    return render(request, "core/alerts.html", context)
