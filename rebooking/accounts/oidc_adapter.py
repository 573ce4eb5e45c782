"""allauth's hooks for single sign-on: which provider to use, and which member of staff came back.

Nobody is ever signed up. An identity must match an account that an admin has already made.
"""

from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from django.conf import settings
from django.db import transaction
from django.http import HttpRequest

from rebooking.accounts import oidc, sessions, sso
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import NotAllowed
from rebooking.core.locks import Space, lock
from rebooking.core.models import Invitation, Role, Staff

_TRUE_VALUES = ("true", "1")
"""Entra ID documents `xms_edov` as a boolean, but also sends it as text."""


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def list_apps(self, *args: Any, **kwargs: Any) -> list[SocialApp]:
        """Return the provider in the settings, never one from the database."""
        issuer = settings.DESK_OIDC_ISSUER
        app = SocialApp(
            provider=oidc.Provider.id,
            provider_id=issuer,  # So links do not carry over to another issuer.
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
        """Sign in the member of staff whom the provider has identified."""
        answers = sociallogin.account.extra_data
        token, userinfo = answers["id_token"], answers["userinfo"]
        if token["sub"] != userinfo["sub"]:
            raise ValueError("The provider spoke of two people.")
        with transaction.atomic():
            staff = _staff_for(token["sub"], userinfo if "email_verified" in userinfo else token)
            sso.note_sign_in(staff, sociallogin.token.token_secret)
        next_path = sociallogin.state.get("next", "")
        # Left to go on, allauth would keep the provider's tokens in the session until the code.
        response = sessions.sign_in(request, staff, by="oidc", next_path=next_path)
        raise ImmediateHttpResponse(response)

    def on_authentication_error(
        self, *args: Any, exception: Exception | None = None, **kwargs: Any
    ) -> NoReturn:
        oidc.refuse(exception)


@transaction.atomic
def _staff_for(subject: str, claims: dict[str, Any]) -> Staff:
    """Return the member of staff for an identity, linking their account the first time.

    The first match is by an e-mail address that the provider has verified. Later ones are by
    subject, the provider's own id for the person.
    """
    lock(Space.POLICY, 0)
    accounts = sso.accounts()
    known = accounts.filter(uid=subject).first()
    if known and known.user.is_active:
        return Staff.objects.get(pk=known.user_id)
    staff = _holder_of(claims)
    if accounts.filter(user=staff).exists():
        raise NotAllowed("Another account there is linked to that address. Ask an admin.")
    accounts.filter(uid=subject).delete()  # Any such link is to a deactivated account.
    accounts.create(provider=settings.DESK_OIDC_ISSUER, uid=subject, user=staff)
    if invitation := Invitation.objects.filter(staff=staff).first():
        if not invitation.has_expired:
            staff.note_new_credentials()
        invitation.delete()  # It is no longer needed, and an admin may have seen the link.
    events.record("staff.single_sign_on_linked", staff, actor=Actor.of(staff))
    if Role.APPROVER in staff.roles:
        raise_alert(Topic.ACCESS, f"{staff} began to use {settings.DESK_OIDC_NAME}")
    return staff


def _holder_of(claims: dict[str, Any]) -> Staff:
    """Return the one active member of staff who has the verified address in the claims."""
    email = claims.get("email")
    verified = claims.get("email_verified", claims.get("xms_edov"))
    if not (email and isinstance(email, str) and str(verified).lower() in _TRUE_VALUES):
        raise NotAllowed(
            "Your provider did not give an e-mail address that it has verified. An admin can have "
            "it send the claim email_verified or, for Microsoft Entra ID, xms_edov."
        )
    # Ignore case only in ASCII, since databases confuse other letters with look-alikes.
    match = {"email__iexact" if email.isascii() else "email": email}
    holders = list(Staff.objects.filter(is_active=True, **match))
    if len(holders) != 1:
        who = "More than one person" if holders else "Nobody"
        raise NotAllowed(f"{who} at this desk has the address {email}. Ask an admin.")
    return holders[0]
