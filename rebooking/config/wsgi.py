"""The WSGI application for another server than `web`. It makes the same start-up checks."""

import os

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.wsgi import get_wsgi_application
from django.db import connections
from waitress.proxy_headers import proxy_headers_middleware

from rebooking.config import production
from rebooking.core.errors import Refusal

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "rebooking.config.settings")
_pages = get_wsgi_application()

from rebooking.config import processes  # noqa: E402  # These need the apps to be loaded.
from rebooking.core import database  # noqa: E402

try:
    # Where the server listens is not known here, so a trial has to say so in DESK_URL.
    production.require("web", listening_on="0.0.0.0")
    processes.require_redis()
    database.make_ready()
except Refusal as refusal:
    raise ImproperlyConfigured(str(refusal)) from None
processes.prepare_assistant()
connections.close_all()  # The server may fork.

application = proxy_headers_middleware(
    _pages,
    trusted_proxy=settings.DESK_PROXY or None,
    trusted_proxy_headers={"x-forwarded-for", "x-forwarded-proto"},
)
