"""Each person's own account. It needs no role: a new approver has none until their window ends."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from rebooking.accounts import factors, passwords, sessions, standing
from rebooking.accounts.signing_in import NewPasswordForm, Password
from rebooking.core.models import Staff
from rebooking.core.pages import reporting, to_sign_in


class ChangePasswordForm(NewPasswordForm):
    present = Password("Present password")


@never_cache
def account(request: HttpRequest) -> HttpResponse:
    staff = request.user
    if not isinstance(staff, Staff):
        return to_sign_in(request)
    if request.method == "POST":
        with reporting(request):
            passwords.change(staff, **ChangePasswordForm(request.POST).values())
            sessions.carry_on(request, staff)
            messages.success(request, "Your password is changed, and your other sessions ended.")
        return redirect("account")
    context = {"person": standing.of(staff), "codes_left": factors.recovery_codes_left(staff)}
    return render(request, "rebooking/accounts/account.html", context)
