"""Reads and validates the operator's settings, from the environment or a `.env` file."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import environ
from django.core.exceptions import ImproperlyConfigured
from platformdirs import user_data_path

PACKAGE = Path(__file__).resolve().parent.parent
CHECKOUT = PACKAGE.parent if (PACKAGE.parent / "manage.py").exists() else None

_env = environ.Env()
for _folder in (Path.cwd(), CHECKOUT):
    if _folder and (_folder / ".env").is_file():
        _env.read_env(_folder / ".env")


def text(name: str, default: str = "") -> str:
    return str(_env.ENVIRON.get(name, "")).strip() or default


def one_of(name: str, *choices: str) -> str:
    """Read a setting that must be one of `choices`. The first is the default."""
    value = text(name, choices[0])
    if value not in choices:
        raise ImproperlyConfigured(f"{name} is “{value}”. It can be: {', '.join(choices)}.")
    return value


def url(name: str, *schemes: str) -> str:
    """Read an optional URL that has one of these schemes."""
    value = text(name)
    if not value:
        return ""
    # Neither complaint repeats the value, which may hold a password.
    if not value.startswith(tuple(f"{scheme}://" for scheme in schemes)):
        raise ImproperlyConfigured(f"{name} must begin with {schemes[0]}://.")
    if not _is_well_formed(value):
        raise ImproperlyConfigured(
            f"{name} has a faulty host or port. In a password, write / ? # as %2F %3F %23."
        )
    return value


def _is_well_formed(address: str) -> bool:
    try:
        parts = urlsplit(address)
        if parts.scheme.startswith("postgres"):  # It may name several hosts, or none.
            hosts = parts.netloc.rpartition("@")[2].split(",")
            return all(urlsplit(f"//{host}").port != 0 for host in hosts)
        return bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def model(name: str) -> str:
    value = text(name, "builtin")
    if not re.fullmatch(r"builtin|[\w-]{1,40}:\S{1,150}", value):
        raise ImproperlyConfigured(
            f"{name} is “{value}”. It can be: builtin, anthropic:NAME, openai:NAME."
        )
    return value


def price(name: str) -> tuple[float, float] | None:
    """Read a model's price, as dollars for a million tokens read and written."""
    if not text(name):
        return None
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) */ *(\d+(?:\.\d+)?)", text(name))):
        raise ImproperlyConfigured(
            f"{name} is dollars for a million tokens read/written, like 3/15."
        )
    return float(found[1]), float(found[2])


def folder(name: str) -> Path | None:
    return Path(text(name)).expanduser().resolve() if text(name) else None


def time_zone(name: str) -> str:
    try:
        return ZoneInfo(text(name, "UTC")).key
    except (KeyError, ValueError, OSError):
        raise ImproperlyConfigured(f"{name} must be a zone such as America/New_York.") from None


def home(subfolder: str = "") -> Path:
    """Return DESK_HOME, or a folder in it, creating it if need be."""
    default = CHECKOUT / ".desk" if CHECKOUT else user_data_path("rebooking-desk")
    path = (folder("DESK_HOME") or default) / subfolder
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"DESK_HOME cannot be made: {error}") from None
    return path


def postgresql(address: str) -> dict[str, Any]:
    """Build a DATABASES entry from a PostgreSQL URL."""
    from rebooking.config.postgresql import OPTIONS  # psycopg is slow to import.

    given = _env.db_url_config(address)
    # A server that vanishes silently, as in a failover, must not hang a thread for hours.
    timeouts = {"connect_timeout": 10, "tcp_user_timeout": 30_000, "keepalives_idle": 15}
    timeouts |= {"keepalives_interval": 5, "keepalives_count": 3}
    options = OPTIONS | timeouts | given.get("OPTIONS", {})
    return {**given, "OPTIONS": options, "CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}


def sqlite(path: Path) -> dict[str, Any]:
    """Build a DATABASES entry for the embedded database."""
    # Without recursive triggers, INSERT OR REPLACE would slip past the guards against deleting.
    # Without secure deletion, erased text would linger in free pages.
    pragmas = "PRAGMA journal_mode=WAL; PRAGMA recursive_triggers=ON; PRAGMA secure_delete=ON"
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": path,
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 300,  # Long enough to wait out an import, which is one transaction.
            "init_command": pragmas,
            "cached_statements": 2_000,  # A turn alone has more than Python's usual 128.
        },
    }


def email(address: str) -> dict[str, Any]:
    """Build Django's EMAIL_ settings from a URL."""
    return dict(_env.email_url_config(address)) if address else {}
