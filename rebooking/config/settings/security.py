"""What browsers are told, which hosts are served, and whom the database trusts less."""

from urllib.parse import urlsplit

from csp.constants import NONE, SELF

from rebooking.config import environment as env
from rebooking.config.settings.base import DESK_URL, MIDDLEWARE

DESK_AGENT_ROLE = env.text("DESK_AGENT_ROLE")

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *filter(None, [urlsplit(DESK_URL).hostname])]
CSRF_TRUSTED_ORIGINS = [DESK_URL] if DESK_URL else []
CSRF_FAILURE_VIEW = "rebooking.config.views.stale_form"
DATA_UPLOAD_MAX_MEMORY_SIZE = 256 * 1024

_is_https = DESK_URL.startswith("https:")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _is_https
SECURE_SSL_HOST = urlsplit(DESK_URL).netloc
SECURE_REDIRECT_EXEMPT = [r"^healthz$"]  # Health checks do not come through the proxy.
SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60 if _is_https else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = _is_https

MIDDLEWARE.insert(
    MIDDLEWARE.index("django.middleware.security.SecurityMiddleware") + 1,
    "csp.middleware.CSPMiddleware",
)
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [NONE],
        "script-src": [SELF],
        "style-src": [SELF],
        "img-src": [SELF],
        "connect-src": [SELF],
        "form-action": [SELF],
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
    }
}
