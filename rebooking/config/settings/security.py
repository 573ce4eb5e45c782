"""What browsers are told, and which hosts are served."""

from urllib.parse import urlsplit

from rebooking.config.settings.base import DESK_URL

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *filter(None, [urlsplit(DESK_URL).hostname])]
CSRF_TRUSTED_ORIGINS = [DESK_URL] if DESK_URL else []
CSRF_FAILURE_VIEW = "rebooking.config.views.stale_form"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = DESK_URL.startswith("https:")
DATA_UPLOAD_MAX_MEMORY_SIZE = 256 * 1024
