"""The entry point behind both `rebooking-desk` and `manage.py`."""

import os
import sys
from importlib import import_module

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    # Not setdefault: another project's settings in the environment must not be picked up, and
    # only this command may ever switch on the demo's one-click sign-in.
    module = "demo.settings" if sys.argv[1:2] == ["demo"] else "settings"
    os.environ["DJANGO_SETTINGS_MODULE"] = f"rebooking.config.{module}"
    os.environ.setdefault("CELERY_SKIP_CHECKS", "true")
    try:
        import_module(os.environ["DJANGO_SETTINGS_MODULE"])
    except ImproperlyConfigured as problem:
        sys.exit(f"Bad setting. {problem}")
    execute_from_command_line()
