"""Whatever the environment says, nothing here leads out of the process."""

from rebooking.config.settings import *  # noqa: F403
from rebooking.config.settings import INSTALLED_APPS

# Each thread has a connection, and so a database, of its own.
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": ":memory:",
        "OPTIONS": {"init_command": "PRAGMA recursive_triggers=ON", "cached_statements": 2_000},
    }
}
# Tables made straight from the models are the same, seconds sooner.
MIGRATION_MODULES = {app.rpartition(".")[2]: None for app in INSTALLED_APPS}
DATABASE_URL = REDIS_URL = DESK_URL = DESK_PROXY = DESK_TOKEN_KEY = ""
DESK_EMAIL_URL = DESK_CHAT_WEBHOOK = STRIPE_SECRET_KEY = STRIPE_WEBHOOK_SECRET = ""
DESK_PAYMENTS = "sandbox"
DESK_REQUIRE_MFA = False
DESK_OIDC_ISSUER = ""
EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"
ALLOWED_HOSTS = ["testserver"]
