"""The entry point behind both `rebooking-desk` and `manage.py`."""

import gc
import os
import signal
import sys
from importlib import import_module

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

_NOT_FOR_THE_DEMO = (
    "DATABASE_URL",
    "REDIS_URL",
    "DESK_URL",
    "DESK_PAYMENTS",
    "DESK_EMAIL_URL",
    "DESK_CHAT_WEBHOOK",
)


def main() -> None:
    # Neither the environment nor an option picks the settings: another project's must not be
    # picked up, and only `demo` may ever switch on the demo's one-click sign-in.
    if any(argument.partition("=")[0] == "--settings" for argument in sys.argv):
        sys.exit("There is no --settings option. Use the environment or a .env file.")
    module = "rebooking.config.settings"
    if sys.argv[1:2] == ["demo"]:
        module = "rebooking.config.demo.settings"
        os.environ.update(dict.fromkeys(_NOT_FOR_THE_DEMO, ""))  # Even a bad one is ignored.
    os.environ["DJANGO_SETTINGS_MODULE"] = module
    gc.set_threshold(20_000)  # At the usual 700, collecting takes a good part of every start.
    try:
        import_module(module)
    except ImproperlyConfigured as problem:
        sys.exit(f"Bad setting. {problem}")
    _ignore_other_celery_settings()
    # The matrices are small, and on a busy machine more threads only spin, for seconds.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    try:
        execute_from_command_line()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _ignore_other_celery_settings() -> None:
    """Celery prefers these to our own, so another project's broker would get the desk's tasks."""
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    os.environ["CELERY_SKIP_CHECKS"] = "true"
