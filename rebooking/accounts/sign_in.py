"""The second step: giving a code, or setting up the app that makes them."""

from textwrap import wrap
from typing import Any

from allauth.mfa.adapter import get_adapter
from allauth.mfa.totp.internal.auth import generate_totp_secret
from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from rebooking.accounts import factor_rules, factors, links, sessions
from rebooking.core.errors import Refusal
from rebooking.core.forms import Form
from rebooking.core.models import Staff
from rebooking.core.policy import POLICY_VETO_WINDOW

_NEW_SECRET = "new_factor"


class CodeForm(Form):
    code = forms.CharField(max_length=40)


class SetUpForm(CodeForm):
    present_code = forms.CharField(max_length=40, required=False)


@never_cache
def second_factor(request: HttpRequest) -> HttpResponse:
    staff, then = sessions.claimant(request), links.wanted(request)
    if staff is None:
        return links.to("login", then=then)
    if not sessions.owes_a_code(request, staff):
        return links.onward(request, staff, then)
    if not factors.has_one(staff):
        return links.to("set_up_factor", then=then)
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
    return links.onward(request, staff, then)


@never_cache
def set_up(request: HttpRequest) -> HttpResponse:
    staff, then = sessions.claimant(request), links.wanted(request)
    if staff is None:
        return links.to("login", then=then)
    if factors.has_one(staff) and sessions.owes_a_code(request, staff):
        return links.to("second_factor", then=then)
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
        "onward": links.onward(request, staff, then).url,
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
        "next": links.wanted(request),
        "refusal": refusal,
        "key": " ".join(wrap(secret, 4)),
        "picture": adapter.build_totp_svg(adapter.build_totp_url(staff, secret)),
        "replacing": factors.has_one(staff),
        "wait": factor_rules.is_late(staff) and POLICY_VETO_WINDOW.get(),
        "is_owed": sessions.owes_a_code(request, staff),
    }
    status = refusal.status if refusal else 200
    return render(request, "rebooking/accounts/set_up.html", context, status=status)
