"""The OpenID Connect client, which talks to the airline's single sign-on provider.

allauth runs the protocol, and `oidc_adapter` decides who has signed in. This module is slow to
import, so it is loaded when it is first needed.
"""

import logging
from http import HTTPStatus
from typing import NoReturn

from allauth.socialaccount.adapter import get_adapter
from allauth.socialaccount.models import SocialApp
from allauth.socialaccount.providers import registry
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from rebooking.core import pages
from rebooking.core.errors import NotAllowed, Refusal

logger = logging.getLogger(__name__)

_BAD_ANSWERS = (OSError, KeyError, TypeError, ValueError)
"""What a provider that is down or misconfigured causes. requests' errors are OSErrors."""
_REFUSALS = ("invalid_grant", "interaction_required", "login_required", "consent_required")
"""OAuth errors that are about the person, and not about the desk or the provider."""


def start(request: HttpRequest, *, next_path: str) -> HttpResponse:
    """Return the redirect that sends the browser to the provider."""
    try:
        exchange = _exchange(request)
        provider, scope = exchange.get_provider(), ["openid", "profile", "email"]
        # This scope asks for a refresh token. A provider that does not offer it may refuse it.
        if "offline_access" in exchange.openid_config.get("scopes_supported", []):
            scope.append("offline_access")
        response: HttpResponse = provider.redirect(request, "login", next_path, scope=scope)
    except _BAD_ANSWERS as error:
        refuse(error)
    return response


def finish(request: HttpRequest) -> HttpResponse:
    """Handle the provider's callback. allauth exchanges its code, and then calls the adapter."""
    try:
        response: HttpResponse = OAuth2CallbackView.adapter_view(_exchange(request))(request)
    except _BAD_ANSWERS as error:
        refuse(error)
    return response


def refresh(token: str) -> str:
    """Exchange a refresh token, and return the one to use next time.

    Raises NotAllowed if the provider no longer accepts the person, and another Refusal if it gave
    no clear answer.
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
        refuse(error)
    return str(answer.get("refresh_token") or token)


class Exchange(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    """allauth's OpenID Connect client, with the desk's own callback URL."""

    @property
    def basic_auth(self) -> bool:
        """Prefer HTTP Basic, which is the standard's default and what clients usually register."""
        basic = "client_secret_basic"
        return basic in self.openid_config.get("token_endpoint_auth_methods_supported", [basic])

    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return pages.absolute_url(request, reverse("oidc_callback"))


class Provider(OpenIDConnectProvider):  # type: ignore[misc]
    oauth2_adapter_class = Exchange


registry.register(Provider)


def _exchange(request: HttpRequest) -> Exchange:
    return Exchange(request, settings.DESK_OIDC_ISSUER)


def refuse(error: Exception | None) -> NoReturn:
    """Log why the exchange failed, and raise a Refusal to show on the sign-in page."""
    name = settings.DESK_OIDC_NAME
    if error is None:
        raise Refusal(f"Signing in with {name} was cancelled, or took too long. Try again.")
    logger.warning("OpenID Connect failed: %s", error.__cause__ or error)
    raise Refusal(f"The desk got no answer that it can trust from {name}. Try again.") from None
