from rebooking.config import environment as env
from rebooking.core.keyfiles import read_or_create

# What operators set. Each is described in docs/reference.md.

DESK_HOME = env.home()
DESK_URL = env.url("DESK_URL", "https", "http").rstrip("/")
DESK_MODEL = env.model("DESK_MODEL")
DESK_MODEL_PRICE = env.price("DESK_MODEL_PRICE")
DESK_EMBEDDINGS = env.folder("DESK_EMBEDDINGS")
DESK_PAYMENTS = env.one_of("DESK_PAYMENTS", "external", "stripe", "sandbox")
DESK_TOKEN_KEY = env.text("DESK_TOKEN_KEY")
DESK_REQUIRE_MFA = env.one_of("DESK_REQUIRE_MFA", "true", "false") == "true"
DESK_PROXY = env.text("DESK_PROXY")
DESK_EMAIL_URL = env.url("DESK_EMAIL_URL", "smtp+tls", "smtp+ssl", "smtp")
DESK_CHAT_WEBHOOK = env.url("DESK_CHAT_WEBHOOK", "https", "http")
DEFAULT_FROM_EMAIL = env.text("DESK_EMAIL_FROM", "rebooking-desk@localhost")
STRIPE_SECRET_KEY = env.text("STRIPE_SECRET_KEY")
STRIPE_WEBHOOK_SECRET = env.text("STRIPE_WEBHOOK_SECRET")
STRIPE_API_BASE = env.url("STRIPE_API_BASE", "https", "http")
DATABASE_URL = env.url("DATABASE_URL", "postgresql", "postgres")
REDIS_URL = env.url("REDIS_URL", "redis", "rediss")
SECRET_KEY = env.text("DESK_SECRET_KEY") or read_or_create(DESK_HOME / "secret.key")
TIME_ZONE = env.time_zone("DESK_TIME_ZONE")

# Django

DESK_LINKS_TO = DESK_URL or "http://127.0.0.1:8000"
EMAIL_TIMEOUT = 10
globals().update(env.email(DESK_EMAIL_URL))

DATABASES = {
    "default": env.postgresql(DATABASE_URL)
    if DATABASE_URL
    else env.sqlite(DESK_HOME / "desk.sqlite3")
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
USE_I18N = False

# Django's admin is left out on purpose: it would be a way round every door.
INSTALLED_APPS = [
    "rebooking.config",
    "agent",
    "review",
    "approvals",
    "rebooking",
    "rebooking.core",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.gzip.GZipMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "rebooking.integrations.outages.DatabaseOutages",
]
ROOT_URLCONF = "rebooking.config.urls"
WSGI_APPLICATION = "rebooking.config.wsgi.application"

CONTEXT_PROCESSORS = [
    "django.template.context_processors.request",
    "django.contrib.auth.context_processors.auth",
    "django.contrib.messages.context_processors.messages",
    "rebooking.config.navigation.frame",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [env.CHECKOUT / "templates" if env.CHECKOUT else env.PACKAGE / "_templates"],
        "OPTIONS": {
            "context_processors": CONTEXT_PROCESSORS,
            "builtins": ["rebooking.core.templatetags", "django.templatetags.static"],
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # So that there is no collectstatic step.
WHITENOISE_MAX_AGE = 600
