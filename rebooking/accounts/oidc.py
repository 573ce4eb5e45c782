"""Signing in through the airline's OpenID Connect provider.

allauth runs the protocol. Once it knows who is there, the desk takes over, so allauth never signs
anyone in or up. This module is slow to import, and is loaded when it is first needed.
"""

import logging
from http import HTTPStatus
from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers import registry
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from rebooking.accounts import links, sessions, sso
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import NotAllowed, Refusal
from rebooking.core.locks import Space, lock
from rebooking.core.models import Invitation, Role, Staff

logger = logging.getLogger(__name__)

_BAD_ANSWERS = (OSError, KeyError, TypeError, ValueError)
"""From a provider that is down, or that is not one. requests' errors are OSErrors."""
_REFUSALS = ("invalid_grant", "interaction_required", "login_required", "consent_required")
"""Errors that are about the person, and not about the desk or the provider."""
_YES = ("true", "1")
"""Entra ID documents `xms_edov` as a boolean, but also sends it as text."""


def start(request: HttpRequest, *, then: str) -> HttpResponse:
    try:
        exchange = _exchange(request)
        provider, scope = exchange.get_provider(), ["openid", "profile", "email"]
        # For a refresh token. A provider that does not offer this scope may refuse it.
        if "offline_access" in exchange.openid_config.get("scopes_supported", []):
            scope.append("offline_access")
        response: HttpResponse = provider.redirect(request, "login", then, scope=scope)
    except _BAD_ANSWERS as error:
        _give_up(error)
    return response


def finish(request: HttpRequest) -> HttpResponse:
    try:
        response: HttpResponse = OAuth2CallbackView.adapter_view(_exchange(request))(request)
    except _BAD_ANSWERS as error:
        _give_up(error)
    return response


def refresh(token: str) -> str:
    """Ask whether the provider still vouches for a refresh token's owner, and return the next one.

    Raises NotAllowed if it does not, and another Refusal if it could not say.
    """
    exchange = _exchange(HttpRequest())
    form = {"grant_type": "refresh_token", "refresh_token": token}
    client = (settings.DESK_OIDC_CLIENT_ID, settings.DESK_OIDC_CLIENT_SECRET)
    try:
        if not exchange.basic_auth:
            form["client_id"], form["client_secret"] = client
        with get_adapter().get_requests_session() as session:
            auth = client if exchange.basic_auth else None
            response = session.post(exchange.access_token_url, form, auth=auth)
        answer = response.json()
        if response.status_code == HTTPStatus.BAD_REQUEST and answer["error"] in _REFUSALS:
            raise NotAllowed(f"{settings.DESK_OIDC_NAME} has ended your session.")
        if "access_token" not in answer:
            raise ValueError(f"A refresh was answered with status {response.status_code}.")
    except _BAD_ANSWERS as error:
        _give_up(error)
    return str(answer.get("refresh_token") or token)


@transaction.atomic
def recognise(subject: str, claims: dict[str, Any]) -> Staff:
    """By the subject or, the first time only, by an address that the provider has verified."""
    lock(Space.POLICY, 0)
    accounts = sso.accounts()
    known = accounts.filter(uid=subject).first()
    if known and known.user.is_active:
        return Staff.objects.get(pk=known.user_id)
    staff = _holder_of(claims)
    if accounts.filter(user=staff).exists():
        raise NotAllowed("Another account there is linked to that address. Ask an admin.")
    accounts.filter(uid=subject).delete()  # It was that of someone who has been deactivated.
    accounts.create(provider=settings.DESK_OIDC_ISSUER, uid=subject, user=staff)
    if invitation := Invitation.objects.filter(staff=staff).first():
        if not invitation.has_expired:
            staff.note_new_credentials()
        invitation.delete()  # They are in, and an admin may have seen it.
    events.record("staff.single_sign_on_linked", staff, actor=Actor.of(staff))
    if Role.APPROVER in staff.roles:
        raise_alert(Topic.ACCESS, f"{staff} began to use {settings.DESK_OIDC_NAME}")
    return staff


def _holder_of(claims: dict[str, Any]) -> Staff:
    email = claims.get("email")
    verified = claims.get("email_verified", claims.get("xms_edov"))
    if not (email and isinstance(email, str) and str(verified).lower() in _YES):
        raise NotAllowed(
            "Your provider did not give an e-mail address that it has verified. An admin can have "
            "it send the claim email_verified or, for Microsoft Entra ID, xms_edov."
        )
    # Only ASCII is folded, since a database takes some other letters for their look-alikes.
    match = {"email__iexact" if email.isascii() else "email": email}
    holders = list(Staff.objects.filter(is_active=True, **match))
    if len(holders) != 1:
        who = "More than one person" if holders else "Nobody"
        raise NotAllowed(f"{who} at this desk has the address {email}. Ask an admin.")
    return holders[0]


class Exchange(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    @property
    def basic_auth(self) -> bool:
        """The standard's default, and so what a client is usually registered for."""
        basic = "client_secret_basic"
        return basic in self.openid_config.get("token_endpoint_auth_methods_supported", [basic])

    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return links.absolute(request, reverse("oidc_callback"))


class Provider(OpenIDConnectProvider):  # type: ignore[misc]
    oauth2_adapter_class = Exchange


registry.register(Provider)


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def list_apps(self, *args: Any, **kwargs: Any) -> list[SocialApp]:
        """The one in the settings, never one from the database."""
        issuer = settings.DESK_OIDC_ISSUER
        app = SocialApp(
            provider=Provider.id,
            provider_id=issuer,  # A subject means nothing at another issuer.
            name=settings.DESK_OIDC_NAME,
            client_id=settings.DESK_OIDC_CLIENT_ID,
            secret=settings.DESK_OIDC_CLIENT_SECRET,
            settings={
                "server_url": issuer.rstrip("/"),
                "oauth_pkce_enabled": True,
                "openid_configuration_overrides": {"issuer": issuer},
            },
        )
        return [app]

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> NoReturn:
        answers = sociallogin.account.extra_data
        token, userinfo = answers["id_token"], answers["userinfo"]
        if token["sub"] != userinfo["sub"]:
            raise ValueError("The provider spoke of two people.")
        with transaction.atomic():
            staff = recognise(token["sub"], userinfo if "email_verified" in userinfo else token)
            sso.note_sign_in(staff, sociallogin.token.token_secret)
        sessions.sign_in(request, staff, by="oidc")
        raise ImmediateHttpResponse(links.onward(request, staff, sociallogin.state.get("next", "")))

    def on_authentication_error(
        self, *args: Any, exception: Exception | None = None, **kwargs: Any
    ) -> NoReturn:
        _give_up(exception)


def _exchange(request: HttpRequest) -> Exchange:
    return Exchange(request, settings.DESK_OIDC_ISSUER)


def _give_up(error: Exception | None) -> NoReturn:
    name = settings.DESK_OIDC_NAME
    if error is None:
        raise Refusal(f"Signing in with {name} was cancelled, or took too long. Try again.")
    logger.warning("OpenID Connect failed: %s", error.__cause__ or error)
    raise Refusal(f"The desk got no answer that it can trust from {name}. Try again.") from None
