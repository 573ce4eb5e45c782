"""The first step: a password, the airline's provider, or an invitation."""

from datetime import timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.forms import UsernameField
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from rebooking.accounts import invitations, links, passwords, sessions
from rebooking.core.errors import Refusal
from rebooking.core.forms import Form

# A whole office can share one address. So a browser where someone has signed in has its wrong
# guesses counted apart, under that person's id, which this cookie holds.
_KNOWN_BROWSER = "known_browser"
_KNOWN_FOR = timedelta(days=180)


class Password(forms.CharField):
    def __init__(self, label: str) -> None:
        super().__init__(label=label, strip=False, max_length=1000)


class SignInForm(Form):
    username = UsernameField(label="User name", max_length=150)
    password = Password("Password")


class NewPasswordForm(Form):
    password = Password("New password")
    again = Password("New password again")


@never_cache
def sign_in(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        staff = sessions.claimant(request)
        if staff and sessions.owes_a_code(request, staff):
            return links.onward(request, staff, links.wanted(request))
        return _sign_in_page(request)
    try:
        form = SignInForm(request.POST).values()
        known = request.get_signed_cookie(_KNOWN_BROWSER, "", max_age=_KNOWN_FOR)
        staff = passwords.check(**form, source=known or request.META.get("REMOTE_ADDR", ""))
    except Refusal as refusal:
        return _sign_in_page(request, refusal)
    sessions.sign_in(request, staff, by="password")
    response = links.onward(request, staff, links.wanted(request))
    response.set_signed_cookie(
        _KNOWN_BROWSER,
        str(staff.pk),
        max_age=_KNOWN_FOR,
        path=request.path,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Strict",
    )
    return response


@require_GET
@never_cache
def to_provider(request: HttpRequest) -> HttpResponse:
    if not settings.DESK_OIDC_ISSUER:
        raise Http404
    from rebooking.accounts import oidc

    try:
        return oidc.start(request, then=links.wanted(request))
    except Refusal as refusal:
        return _sign_in_page(request, refusal)


@require_GET
@never_cache
def from_provider(request: HttpRequest) -> HttpResponse:
    if not settings.DESK_OIDC_ISSUER:
        raise Http404
    from rebooking.accounts import oidc

    try:
        return oidc.finish(request)
    except Refusal as refusal:
        return _sign_in_page(request, refusal)


@never_cache
def invitation(request: HttpRequest, secret: str) -> HttpResponse:
    context: dict[str, Any] = {"provider": _provider()}
    try:
        context["invited"] = invitations.find(secret).staff
        if request.method == "POST":
            staff = invitations.accept(secret, **NewPasswordForm(request.POST).values())
            sessions.sign_in(request, staff, by="invitation")
            return links.onward(request, staff, "")
    except Refusal as refusal:
        context["refusal"] = refusal
        return render(request, "rebooking/accounts/invitation.html", context, status=refusal.status)
    return render(request, "rebooking/accounts/invitation.html", context)


def _sign_in_page(request: HttpRequest, refusal: Refusal | None = None) -> HttpResponse:
    context = {
        "refusal": refusal,
        "next": links.wanted(request),
        "provider": _provider(),
        "timed_out": sessions.timed_out(request),
    }
    return render(request, "rebooking/accounts/sign_in.html", context)


def _provider() -> str:
    return settings.DESK_OIDC_NAME if settings.DESK_OIDC_ISSUER else ""
