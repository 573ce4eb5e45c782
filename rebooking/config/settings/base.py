"""A real desk's settings. docs/reference.md describes those that come from the environment."""

from urllib.parse import urlsplit

from csp.constants import NONE, SELF
from django.core.exceptions import ImproperlyConfigured

from rebooking.config import environment as env
from rebooking.core.keyfiles import read_or_create

# The installation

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
DESK_SMS_FROM = env.text("DESK_SMS_FROM")
TWILIO_ACCOUNT_SID = env.text("TWILIO_ACCOUNT_SID")
TWILIO_AUTH_TOKEN = env.text("TWILIO_AUTH_TOKEN")
TWILIO_API_BASE = env.url("TWILIO_API_BASE", "https", "http").rstrip("/")
DESK_TEXT_OUTBOX = ""  # The demo names a stand-in for Twilio here, which turns both channels on.
STRIPE_SECRET_KEY = env.text("STRIPE_SECRET_KEY")
STRIPE_WEBHOOK_SECRET = env.text("STRIPE_WEBHOOK_SECRET")
STRIPE_API_BASE = env.url("STRIPE_API_BASE", "https", "http")
DESK_ECB_URL = (
    env.url("DESK_ECB_URL", "https", "http")
    or "https://www.ecb.europa.eu/stats/eurofxref/eurofxref-daily.xml"
)
DATABASE_URL = env.url("DATABASE_URL", "postgresql", "postgres")
REDIS_URL = env.url("REDIS_URL", "redis", "rediss")
SECRET_KEY = env.text("DESK_SECRET_KEY") or read_or_create(DESK_HOME / "secret.key")
TIME_ZONE = env.time_zone("DESK_TIME_ZONE")
DESK_AGENT_ROLE = env.text("DESK_AGENT_ROLE")
DESK_OLD_TOKEN_KEY = env.text("DESK_OLD_TOKEN_KEY")
DESK_LINKS_TO = DESK_URL or "http://127.0.0.1:8000"

# Django

# Django's admin is left out on purpose: it would let staff bypass every door.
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
    "drf_spectacular_sidecar",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
]
MIDDLEWARE = [
    "rebooking.ops.monitoring.views.request_middleware",
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.middleware.gzip.GZipMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "rebooking.integrations.errors.DatabaseOutages",
    "rebooking.accounts.sessions.StaffSessions",
    "allauth.account.middleware.AccountMiddleware",
]
ROOT_URLCONF = "rebooking.config.urls"
WSGI_APPLICATION = "rebooking.config.wsgi.application"

# No middleware activates a language, so staff pages are in English. See `core/phrases.py`.
LANGUAGE_CODE = "en"
LOCALE_PATHS = [env.PACKAGE / "locale"]
LANGUAGES = [
    (code, code)
    for code in ("en", *sorted(path.name for path in LOCALE_PATHS[0].iterdir() if path.is_dir()))
]

DATABASES = {
    "default": env.postgresql(DATABASE_URL)
    if DATABASE_URL
    else env.sqlite(DESK_HOME / "desk.sqlite3")
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

EMAIL_TIMEOUT = 10
globals().update(env.email(DESK_EMAIL_URL))

CONTEXT_PROCESSORS = [
    "django.template.context_processors.request",
    "django.contrib.auth.context_processors.auth",
    "django.contrib.messages.context_processors.messages",
    "rebooking.config.navigation.navigation",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [env.CHECKOUT / "templates" if env.CHECKOUT else env.PACKAGE / "_templates"],
        "OPTIONS": {
            "context_processors": CONTEXT_PROCESSORS,
            "builtins": [
                "rebooking.core.templatetags",
                "django.templatetags.i18n",
                "django.templatetags.static",
            ],
            "libraries": {"evaluation": "agent.evaluation.views"},
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # So that there is no collectstatic step.
WHITENOISE_MAX_AGE = 600

# Hosts, HTTPS and browser security

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *filter(None, [urlsplit(DESK_URL).hostname])]
CSRF_TRUSTED_ORIGINS = [DESK_URL] if DESK_URL else []
CSRF_FAILURE_VIEW = "rebooking.config.navigation.stale_form"
DATA_UPLOAD_MAX_MEMORY_SIZE = 256 * 1024

_is_https = DESK_URL.startswith("https:")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _is_https
LANGUAGE_COOKIE_SECURE, LANGUAGE_COOKIE_HTTPONLY, LANGUAGE_COOKIE_SAMESITE = _is_https, True, "Lax"
SECURE_SSL_HOST = urlsplit(DESK_URL).netloc
SECURE_REDIRECT_EXEMPT = [r"^healthz$"]  # Health checks do not come through the proxy.
SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60 if _is_https else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = _is_https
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

# Staff sign-in

AUTH_USER_MODEL = "core.Staff"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "home"
SESSION_COOKIE_AGE = 12 * 60 * 60

DESK_OIDC_ISSUER = env.url("DESK_OIDC_ISSUER", "https", "http")
DESK_OIDC_CLIENT_ID = env.text("DESK_OIDC_CLIENT_ID")
DESK_OIDC_CLIENT_SECRET = env.text("DESK_OIDC_CLIENT_SECRET")
DESK_OIDC_NAME = env.text("DESK_OIDC_NAME", "single sign-on")
if DESK_OIDC_ISSUER:
    _issuer = urlsplit(DESK_OIDC_ISSUER)
    # It is TLS that vouches for the tokens which the desk fetches from the provider.
    if _issuer.scheme == "http" and _issuer.hostname not in ("localhost", "127.0.0.1", "::1"):
        raise ImproperlyConfigured("DESK_OIDC_ISSUER must begin with https://.")
    for _name in ("DESK_OIDC_CLIENT_ID", "DESK_OIDC_CLIENT_SECRET"):
        if not env.text(_name):
            raise ImproperlyConfigured(f"DESK_OIDC_ISSUER is set, so {_name} must be too.")

# allauth runs sign-in, second factors and OpenID Connect, through `rebooking.accounts`.
ACCOUNT_ADAPTER = "rebooking.accounts.sign_in.AccountAdapter"
ACCOUNT_AUTHENTICATED_LOGIN_REDIRECTS = False  # Someone else may sign in at the same browser.
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_LOGIN_TIMEOUT = SESSION_COOKIE_AGE  # The idle time ends a wait for a code sooner.
ACCOUNT_RATE_LIMITS = False  # They are per process. `core.throttle` counts in the database.
SOCIALACCOUNT_ADAPTER = "rebooking.accounts.oidc_adapter.Adapter"
MFA_ADAPTER = "rebooking.accounts.factors.MFAAdapter"
MFA_REAUTHENTICATION_REQUIRED = False  # Replacing an app takes a code from the old one instead.
MFA_RECOVERY_CODE_COUNT = 10
MFA_RECOVERY_CODE_DIGITS = 12
MFA_TOTP_DIGITS = 6
MFA_TOTP_PERIOD = 30
MFA_TOTP_ISSUER = "Rebooking Desk"
MFA_TOTP_TOLERANCE = 1  # The step before and the step after, for a phone whose clock is off.

# The API and its schema

_rate = env.text("DESK_API_RATE", "30000")
if not (_rate.isascii() and _rate.isdigit() and len(_rate) < 10 and int(_rate)):
    raise ImproperlyConfigured("DESK_API_RATE is requests a minute for each key, like 30000.")
DESK_API_RATE = int(_rate)

REST_FRAMEWORK = {
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "rebooking.integrations.schema.Operation",
    "EXCEPTION_HANDLER": "rebooking.integrations.errors.handle_exception",
    "URL_FORMAT_OVERRIDE": None,
}
# It is not an installed app, so that only a process that is asked for the schema imports it.
SPECTACULAR_SETTINGS = {
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "POSTPROCESSING_HOOKS": ["drf_spectacular.hooks.postprocess_schema_enum_id_removal"],
    "SORT_OPERATIONS": False,
    "SORT_OPERATION_PARAMETERS": False,
    "SERVE_AUTHENTICATION": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {
        "supportedSubmitMethods": [],  # The page only describes the API, and never calls it.
        "defaultModelRendering": "model",
        "defaultModelExpandDepth": 2,
        "defaultModelsExpandDepth": -1,
        "syntaxHighlight": False,
    },
}

# Heartbeats, metrics and logs

DESK_HEARTBEAT_FILE = env.text("DESK_HEARTBEAT_FILE")
DESK_METRICS_TOKEN = env.text("DESK_METRICS_TOKEN")
_MIN_TOKEN_LENGTH = 32
if 0 < len(DESK_METRICS_TOKEN) < _MIN_TOKEN_LENGTH:
    raise ImproperlyConfigured(
        f"DESK_METRICS_TOKEN needs {_MIN_TOKEN_LENGTH} characters or more. "
        "Try: openssl rand -hex 32"
    )

# Separate processes are read by a collector, and the embedded desk by a person at a terminal.
_format, _level = ("json", "info") if REDIS_URL else ("plain", "warning")
DESK_LOG_FORMAT = env.one_of("DESK_LOG_FORMAT", *dict.fromkeys([_format, "json", "plain"]))
DESK_LOG_LEVEL = env.one_of(
    "DESK_LOG_LEVEL", *dict.fromkeys([_level, "debug", "info", "warning", "error"])
)
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "json": {"()": "rebooking.ops.monitoring.logs.JsonLines"},
        "plain": {"()": "rebooking.ops.monitoring.logs.PlainLines"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": DESK_LOG_FORMAT}},
    "root": {"handlers": ["stderr"], "level": "ERROR" if DESK_LOG_LEVEL == "error" else "WARNING"},
    "loggers": {
        **{
            name: {"level": DESK_LOG_LEVEL.upper()}
            for name in ("agent", "review", "approvals", "rebooking")
        },
        **{
            name: {"level": "ERROR"}
            for name in ("django.request", "waitress.queue", "kombu.connection")
        },
    },
}
