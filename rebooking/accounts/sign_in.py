"""The pages for signing in, built on allauth's views.

The first step is a password, the single sign-on provider or an invitation. The second is giving a
code, or setting up the authenticator app that makes them.
"""

import secrets
from base64 import b32encode
from datetime import timedelta
from textwrap import wrap
from typing import Any, NoReturn

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.forms import LoginForm
from allauth.account.utils import get_login_redirect_url, get_next_redirect_url
from allauth.account.views import LoginView
from allauth.mfa.base.views import AuthenticateView
from allauth.mfa.recovery_codes.views import ViewRecoveryCodesView
from allauth.mfa.totp.views import ActivateTOTPView
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.forms import UsernameField
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from rebooking.accounts import factor_rules, factors, passwords, sessions
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.forms import Form
from rebooking.core.models import Staff
from rebooking.core.policy import POLICY_VETO_WINDOW

# A whole office can share one network address. So a browser in which someone has signed in has its
# wrong guesses counted separately, under that person's id, which this cookie holds.
_KNOWN_BROWSER = "known_browser"
_KNOWN_FOR = timedelta(days=180)

_NEW_SECRET = "new_factor"
"""The session's key for the encrypted secret of an app that is being set up."""


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    """The desk's rules for allauth: how a password is checked, and where a sign-in may lead."""

    def authenticate(self, request: HttpRequest, **credentials: Any) -> Staff:
        """Check a password under the desk's own throttle. A failure raises Refusal."""
        known = request.get_signed_cookie(_KNOWN_BROWSER, "", max_age=_KNOWN_FOR)
        return passwords.check(**credentials, source=known or request.META.get("REMOTE_ADDR", ""))

    def get_login_redirect_url(self, request: HttpRequest) -> str:
        # A new approver has no role until their veto window ends.
        return reverse("home" if getattr(request.user, "roles", None) else "account")

    def is_safe_url(self, url: str) -> bool:
        is_ours = url.startswith("/") and url_has_allowed_host_and_scheme(url, allowed_hosts=None)
        return is_ours and url.isprintable() and len(url) < 2000

    def is_ajax(self, request: HttpRequest) -> bool:
        return False

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        """Drop allauth's notices, such as "Successfully signed in"."""


class Password(forms.CharField):
    def __init__(self, label: str) -> None:
        super().__init__(label=label, strip=False, max_length=1000)


class SignInForm(LoginForm):  # type: ignore[misc]
    password = Password("Password")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["login"] = UsernameField(label="User name", max_length=150)

    def add_prefix(self, field_name: str) -> str:
        """Read allauth's `login` field from the input that the page calls `username`."""
        return "username" if field_name == "login" else field_name


class NewPasswordForm(Form):
    password = Password("New password")
    again = Password("New password again")


class SetUpForm(forms.Form):
    """Stands in for allauth's form, which would keep the new secret in the session unencrypted."""

    code = factors.Code()
    present_code = factors.Code(required=False)

    def __init__(self, *, secret: str, user: object, **options: Any) -> None:
        super().__init__(**options)
        self.secret = secret


class SignInView(LoginView):  # type: ignore[misc]
    """Asks for a user name and password, unless the second step is all that remains."""

    form_class = SignInForm

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        next_path = _next_path(request)
        if sessions.awaits_code(request):
            return _redirect("second_factor", next_path)
        staff = sessions.owner(request)
        if staff is None or not sessions.needs_code(request, staff):
            return _sign_in_page(request)
        if factors.is_enrolled(staff):  # Signed in without allauth, as the demo does.
            return sessions.restart(request, staff, next_path)
        return _redirect("set_up_factor", next_path)

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            response: HttpResponse = super().post(request, *args, **kwargs)
        except Refusal as refusal:
            return _sign_in_page(request, refusal)
        return response

    def form_invalid(self, form: SignInForm) -> NoReturn:
        raise _first_error(form)

    def form_valid(self, form: SignInForm) -> HttpResponse:
        request = self.request
        response = sessions.sign_in(
            request, form.user, by="password", next_path=_next_path(request)
        )
        response.set_signed_cookie(
            _KNOWN_BROWSER,
            str(form.user.pk),
            max_age=_KNOWN_FOR,
            path=request.path,
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite="Strict",
        )
        return response


class CodeView(AuthenticateView):  # type: ignore[misc]
    """Asks for a code from the app or a recovery code, and then completes the sign-in."""

    form_class = factors.CodeForm
    template_name = "rebooking/accounts/code.html"

    @method_decorator(never_cache)
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not (request.user.is_authenticated or sessions.awaits_code(request)):
            return _redirect("login", _next_path(request))
        response: HttpResponse = super().dispatch(request, *args, **kwargs)
        return response

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return {"staff": self.stage.login.user, "next": _next_path(self.request), **kwargs}

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            if "code" not in request.POST:  # allauth would take it for a passkey.
                raise Invalid("Code: This field is required.")
            with factors.checking_code(self.stage.login.user):
                response: HttpResponse = super().post(request, *args, **kwargs)
        except Refusal as refusal:
            return _refused(self, refusal)
        return response

    def form_invalid(self, form: factors.CodeForm) -> NoReturn:
        raise _first_error(form)

    def form_valid(self, form: factors.CodeForm) -> HttpResponse:
        if next_path := _next_path(self.request):  # They may have asked for another page since.
            self.stage.login.redirect_url = next_path
        response: HttpResponse = super().form_valid(form)
        sessions.record_code(self.request, form.user)
        if form.is_recovery_code:
            left = factors.recovery_codes_left(form.user)
            advice = "If your phone is gone, set up another from your account page."
            messages.info(self.request, f"Recovery codes left: {left}. {advice}")
        return response


class SetUpView(ActivateTOTPView):  # type: ignore[misc]
    """Sets up an authenticator app, for the first time or in place of another."""

    form_class = SetUpForm
    template_name = "rebooking/accounts/set_up.html"

    @method_decorator(never_cache)
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        staff = sessions.owner(request)
        if staff is None or (sessions.needs_code(request, staff) and factors.is_enrolled(staff)):
            return _redirect("login", _next_path(request))
        request.user = self.staff = staff  # Only this page opens before a required factor exists.
        # Skip allauth's own dispatch, which would have an old app removed first. That would leave
        # the account on a password alone.
        response: HttpResponse = super(ActivateTOTPView, self).dispatch(request, *args, **kwargs)
        return response

    def get_form_kwargs(self) -> dict[str, Any]:
        return {**super().get_form_kwargs(), "secret": _new_secret(self.request)}

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context: dict[str, Any] = super().get_context_data(**kwargs)
        return context | {
            "staff": self.staff,
            "next": _next_path(self.request),
            "key": _in_fours(context["form"].secret),
            "replacing": factors.is_enrolled(self.staff),
            "wait": factor_rules.is_late(self.staff) and POLICY_VETO_WINDOW.get(),
            "is_required": sessions.needs_code(self.request, self.staff),
        }

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if _NEW_SECRET not in request.session and factors.is_enrolled(self.staff):
            # The page of recovery codes was reloaded, which posts this form again.
            advice = "If you did not keep your recovery codes, set it up again for new ones."
            messages.info(request, f"Your second factor is already set up. {advice}")
            return redirect("account")
        try:
            response: HttpResponse = super().post(request, *args, **kwargs)
        except Refusal as refusal:
            return _refused(self, refusal)
        return response

    def form_invalid(self, form: SetUpForm) -> NoReturn:
        raise _first_error(form)

    def form_valid(self, form: SetUpForm) -> HttpResponse:
        with factors.enrolling(self.staff, secret=form.secret, **form.cleaned_data):
            onward = super().form_valid(form).url
        del self.request.session[_NEW_SECRET]
        sessions.record_code(self.request, self.staff)
        show_codes = RecoveryCodesView.as_view(extra_context={"onward": onward})
        response: HttpResponse = show_codes(self.request)
        return response

    def get_success_url(self) -> str:
        return str(get_login_redirect_url(self.request))


class RecoveryCodesView(ViewRecoveryCodesView):  # type: ignore[misc]
    """Shows new recovery codes as the answer to SetUpView's form.

    It has no URL of its own, so nobody can come back to read the codes.
    """

    template_name = "rebooking/accounts/recovery_codes.html"

    def post(self, request: HttpRequest) -> HttpResponse:
        context = self.get_context_data()
        codes = [_in_fours(code) for code in context["unused_codes"]]
        return render(request, self.template_name, context | {"codes": codes})


@require_GET
@never_cache
def to_provider(request: HttpRequest) -> HttpResponse:
    """Redirect to the single sign-on provider."""
    if not settings.DESK_OIDC_ISSUER:
        raise Http404
    from rebooking.accounts import oidc  # Slow to import.

    try:
        return oidc.start(request, next_path=_next_path(request))
    except Refusal as refusal:
        return _sign_in_page(request, refusal)


@require_GET
@never_cache
def from_provider(request: HttpRequest) -> HttpResponse:
    """Sign in whoever the single sign-on provider has sent back."""
    if not settings.DESK_OIDC_ISSUER:
        raise Http404
    from rebooking.accounts import oidc  # Slow to import.

    try:
        return oidc.finish(request)
    except Refusal as refusal:
        return _sign_in_page(request, refusal)


@never_cache
def invitation(request: HttpRequest, secret: str) -> HttpResponse:
    """Let the holder of an invitation link choose a password, and sign them in."""
    template = "rebooking/accounts/invitation.html"
    context: dict[str, Any] = {"provider": _provider_name()}
    try:
        context["invited"] = passwords.find_invitation(secret).staff
        if request.method == "POST":
            staff = passwords.accept_invitation(secret, **NewPasswordForm(request.POST).values())
            return sessions.sign_in(request, staff, by="invitation")
    except Refusal as refusal:
        return render(request, template, context | {"refusal": refusal}, status=refusal.status)
    return render(request, template, context)


def _sign_in_page(request: HttpRequest, refusal: Refusal | None = None) -> HttpResponse:
    context = {
        "refusal": refusal,
        "next": _next_path(request),
        "provider": _provider_name(),
        "timed_out": sessions.timed_out(request),
    }
    return render(request, "rebooking/accounts/sign_in.html", context)


def _refused(view: CodeView | SetUpView, refusal: Refusal) -> HttpResponse:
    context = view.get_context_data(refusal=refusal)
    return render(view.request, view.template_name, context, status=refusal.status)


def _first_error(form: forms.Form) -> Invalid:
    name, errors = next(iter(form.errors.items()))
    return Invalid(f"{form[name].label}: {errors[0]}")


def _new_secret(request: HttpRequest) -> str:
    """Return the secret to set up. It lasts until confirmed, so a typo needs no second scan."""
    try:
        return factors.decrypt(request.session[_NEW_SECRET])
    except (KeyError, Refusal):
        secret = b32encode(secrets.token_bytes(20)).decode()
        request.session[_NEW_SECRET] = factors.encrypt(secret)
        return secret


def _next_path(request: HttpRequest) -> str:
    """Return the page that the person was on their way to, if it is one of the desk's."""
    return get_next_redirect_url(request) or ""


def _redirect(url_name: str, next_path: str) -> HttpResponse:
    return HttpResponseRedirect(reverse(url_name, query={"next": next_path} if next_path else None))


def _provider_name() -> str:
    return settings.DESK_OIDC_NAME if settings.DESK_OIDC_ISSUER else ""


def _in_fours(text: str) -> str:
    return " ".join(wrap(text, 4))
