import os

import django
import environ
from django.utils import timezone

from rebooking.ops.sandbox import clock


def set_up() -> None:
    """Start Django with no `.env` file, and on the cases' clock."""
    environ.Env.read_env = lambda *_: None
    timezone.now = clock.now  # Before any model takes it for a default.
    os.environ["DJANGO_SETTINGS_MODULE"] = "rebooking.config.settings.sandbox"
    django.setup()
