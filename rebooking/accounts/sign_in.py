"""The first step: a password, the airline's provider, or an invitation."""

# MERGED: The second step: giving a code, or setting up the app that makes them.

from datetime import timedelta
from textwrap import wrap
from typing import Any

from allauth.mfa.adapter import get_adapter
from allauth.mfa.totp.internal.auth import generate_totp_secret
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.forms import UsernameField
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from rebooking.accounts import factor_rules, factors, passwords, sessions
from rebooking.core.errors import Refusal
from rebooking.core.forms import Form
from rebooking.core.models import Staff
from rebooking.core.policy import POLICY_VETO_WINDOW

# A whole office can share one address. So a browser where someone has signed in has its wrong
# guesses counted apart, under that person's id, which this cookie holds.
_KNOWN_BROWSER = "known_browser"
_KNOWN_FOR = timedelta(days=180)


_NEW_SECRET = "new_factor"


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
            return sessions.redirect_onward(request, staff, sessions.next_path(request))
        return _sign_in_page(request)
    try:
        form = SignInForm(request.POST).values()
        known = request.get_signed_cookie(_KNOWN_BROWSER, "", max_age=_KNOWN_FOR)
        staff = passwords.check(**form, source=known or request.META.get("REMOTE_ADDR", ""))
    except Refusal as refusal:
        return _sign_in_page(request, refusal)
    sessions.sign_in(request, staff, by="password")
    response = sessions.redirect_onward(request, staff, sessions.next_path(request))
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
        return oidc.start(request, then=sessions.next_path(request))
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
        context["invited"] = passwords.find_invitation(secret).staff
        if request.method == "POST":
            staff = passwords.accept_invitation(secret, **NewPasswordForm(request.POST).values())
            sessions.sign_in(request, staff, by="invitation")
            return sessions.redirect_onward(request, staff, "")
    except Refusal as refusal:
        context["refusal"] = refusal
        return render(request, "rebooking/accounts/invitation.html", context, status=refusal.status)
    return render(request, "rebooking/accounts/invitation.html", context)


def _sign_in_page(request: HttpRequest, refusal: Refusal | None = None) -> HttpResponse:
    context = {
        "refusal": refusal,
        "next": sessions.next_path(request),
        "provider": _provider(),
        "timed_out": sessions.timed_out(request),
    }
    return render(request, "rebooking/accounts/sign_in.html", context)


def _provider() -> str:
    return settings.DESK_OIDC_NAME if settings.DESK_OIDC_ISSUER else ""


class CodeForm(Form):
    code = forms.CharField(max_length=40)


class SetUpForm(CodeForm):
    present_code = forms.CharField(max_length=40, required=False)


@never_cache
def second_factor(request: HttpRequest) -> HttpResponse:
    staff, then = sessions.claimant(request), sessions.next_path(request)
    if staff is None:
        return sessions.redirect_to("login", then=then)
    if not sessions.owes_a_code(request, staff):
        return sessions.redirect_onward(request, staff, then)
    if not factors.has_one(staff):
        return sessions.redirect_to("set_up_factor", then=then)
    context: dict[str, Any] = {"staff": staff, "next": then}
    if request.method != "POST":
        return render(request, "rebooking/accounts/code.html", context)
    try:
        was_recovery = factors.check(staff, **CodeForm(request.POST).values())
    except Refusal as refusal:
        context["refusal"] = refusal
        return render(request, "rebooking/accounts/code.html", context, status=refusal.status)
    sessions.note_code(request, staff)
    if was_recovery:
        left = factors.recovery_codes_left(staff)
        advice = "If your phone is gone, set up another from your account page."
        messages.info(request, f"Recovery codes left: {left}. {advice}")
    return sessions.redirect_onward(request, staff, then)


@never_cache
def set_up(request: HttpRequest) -> HttpResponse:
    staff, then = sessions.claimant(request), sessions.next_path(request)
    if staff is None:
        return sessions.redirect_to("login", then=then)
    if factors.has_one(staff) and sessions.owes_a_code(request, staff):
        return sessions.redirect_to("second_factor", then=then)
    if request.method == "POST" and _NEW_SECRET not in request.session and factors.has_one(staff):
        # The page of recovery codes was reloaded.
        advice = "If you did not keep your recovery codes, set it up again for new ones."
        messages.info(request, f"Your second factor is already set up. {advice}")
        return redirect("account")
    secret = _new_secret(request)
    if request.method != "POST":
        return _set_up_page(request, staff, secret)
    try:
        codes = factors.enrol(staff, secret=secret, **SetUpForm(request.POST).values())
    except Refusal as refusal:
        return _set_up_page(request, staff, secret, refusal)
    del request.session[_NEW_SECRET]
    sessions.note_code(request, staff)
    context = {
        "codes": [" ".join(wrap(code, 4)) for code in codes],
        "onward": sessions.redirect_onward(request, staff, then).url,
    }
    return render(request, "rebooking/accounts/recovery_codes.html", context)


def _new_secret(request: HttpRequest) -> str:
    """The same until it is confirmed, so that a mistyped code does not mean scanning again."""
    adapter = get_adapter()
    try:
        return str(adapter.decrypt(request.session[_NEW_SECRET]))
    except (KeyError, Refusal):
        secret = str(generate_totp_secret())
        request.session[_NEW_SECRET] = adapter.encrypt(secret)
        return secret


def _set_up_page(
    request: HttpRequest, staff: Staff, secret: str, refusal: Refusal | None = None
) -> HttpResponse:
    adapter = get_adapter()
    context = {
        "staff": staff,
        "next": sessions.next_path(request),
        "refusal": refusal,
        "key": " ".join(wrap(secret, 4)),
        "picture": adapter.build_totp_svg(adapter.build_totp_url(staff, secret)),
        "replacing": factors.has_one(staff),
        "wait": factor_rules.is_late(staff) and POLICY_VETO_WINDOW.get(),
        "is_owed": sessions.owes_a_code(request, staff),
    }
    status = refusal.status if refusal else 200
    return render(request, "rebooking/accounts/set_up.html", context, status=status)
