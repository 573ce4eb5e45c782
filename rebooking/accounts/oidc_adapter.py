from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from django.conf import settings
from django.db import transaction
from django.http import HttpRequest

from rebooking.accounts import oidc, sessions, sso
from rebooking.accounts.oidc import Provider
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import NotAllowed
from rebooking.core.locks import Space, lock
from rebooking.core.models import Invitation, Role, Staff

_YES = ("true", "1")
"""Entra ID documents `xms_edov` as a boolean, but also sends it as text."""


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
        next_path = sociallogin.state.get("next", "")
        # allauth's own way on would keep the provider's tokens in the session while a code is due.
        response = sessions.sign_in(request, staff, by="oidc", next_path=next_path)
        raise ImmediateHttpResponse(response)

    def on_authentication_error(
        self, *args: Any, exception: Exception | None = None, **kwargs: Any
    ) -> NoReturn:
        oidc.give_up(exception)
