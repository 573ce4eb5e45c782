"""How staff sign in."""

from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from rebooking.config import environment as env
from rebooking.config.settings.base import INSTALLED_APPS, MIDDLEWARE

# What operators set. Each is described in docs/reference.md.

DESK_OIDC_ISSUER = env.url("DESK_OIDC_ISSUER", "https", "http")
DESK_OIDC_CLIENT_ID = env.text("DESK_OIDC_CLIENT_ID")
DESK_OIDC_CLIENT_SECRET = env.text("DESK_OIDC_CLIENT_SECRET")
DESK_OIDC_NAME = env.text("DESK_OIDC_NAME", "single sign-on")
DESK_OLD_TOKEN_KEY = env.text("DESK_OLD_TOKEN_KEY")

if DESK_OIDC_ISSUER:
    _issuer = urlsplit(DESK_OIDC_ISSUER)
    # It is TLS that vouches for the tokens which the desk fetches from the provider.
    if _issuer.scheme == "http" and _issuer.hostname not in ("localhost", "127.0.0.1", "::1"):
        raise ImproperlyConfigured("DESK_OIDC_ISSUER must begin with https://.")
    for _name in ("DESK_OIDC_CLIENT_ID", "DESK_OIDC_CLIENT_SECRET"):
        if not env.text(_name):
            raise ImproperlyConfigured(f"DESK_OIDC_ISSUER is set, so {_name} must be too.")

# Django

AUTH_USER_MODEL = "core.Staff"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "home"
SESSION_COOKIE_AGE = 12 * 60 * 60
MIDDLEWARE.append("rebooking.accounts.sessions.StaffSessions")

# allauth speaks OpenID Connect and keeps second factors. None of its pages is served.

INSTALLED_APPS.extend(["allauth.account", "allauth.mfa", "allauth.socialaccount"])
MIDDLEWARE.append("allauth.account.middleware.AccountMiddleware")
SOCIALACCOUNT_ADAPTER = "rebooking.accounts.oidc.Adapter"
MFA_ADAPTER = "rebooking.accounts.sealing.Adapter"
MFA_RECOVERY_CODE_COUNT = 10
MFA_RECOVERY_CODE_DIGITS = 12
MFA_TOTP_ISSUER = "Rebooking Desk"
MFA_TOTP_TOLERANCE = 1  # The step before and the step after, for a phone whose clock is off.
