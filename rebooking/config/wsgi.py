"""For running the pages under another WSGI server."""

import os

from django.core.wsgi import get_wsgi_application
from django.db import connections

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "rebooking.config.settings")
application = get_wsgi_application()

from rebooking.core import database  # noqa: E402  # It needs the apps to be loaded.

database.make_ready()
connections.close_all()  # The server may fork.
