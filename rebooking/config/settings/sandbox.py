"""The evaluation sandbox's settings.

Whatever the environment says, all its data stays in memory.
"""

from rebooking.config.settings import *  # noqa: F403
from rebooking.config.settings import INSTALLED_APPS
from rebooking.config.settings.offline import *  # noqa: F403

# Each thread has a connection, and so a database, of its own.
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": ":memory:",
        "OPTIONS": {"init_command": "PRAGMA recursive_triggers=ON", "cached_statements": 2_000},
    }
}
# Tables made straight from the models are the same, and take seconds less.
MIGRATION_MODULES = {app.rpartition(".")[2]: None for app in INSTALLED_APPS}
EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"
ALLOWED_HOSTS = ["testserver"]
