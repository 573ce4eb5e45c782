"""Logs, metrics and proof of life. Each setting is described in docs/reference.md."""

from django.core.exceptions import ImproperlyConfigured

from rebooking.config import environment as env
from rebooking.config.settings.base import MIDDLEWARE, REDIS_URL

_SHORTEST_TOKEN = 32

DESK_HEARTBEAT_FILE = env.text("DESK_HEARTBEAT_FILE")
DESK_METRICS_TOKEN = env.text("DESK_METRICS_TOKEN")
if 0 < len(DESK_METRICS_TOKEN) < _SHORTEST_TOKEN:
    raise ImproperlyConfigured(
        f"DESK_METRICS_TOKEN needs {_SHORTEST_TOKEN} characters or more. Try: openssl rand -hex 32"
    )

# Separate processes are read by a collector, and the embedded desk by a person at a terminal.
_format, _level = ("json", "info") if REDIS_URL else ("plain", "warning")
DESK_LOG_FORMAT = env.one_of("DESK_LOG_FORMAT", *dict.fromkeys([_format, "json", "plain"]))
DESK_LOG_LEVEL = env.one_of(
    "DESK_LOG_LEVEL", *dict.fromkeys([_level, "debug", "info", "warning", "error"])
)

MIDDLEWARE.insert(0, "rebooking.ops.monitoring.traffic.watch")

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
