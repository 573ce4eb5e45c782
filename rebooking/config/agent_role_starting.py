"""What an agent worker has been given, against what it needs."""

from django.conf import settings

from rebooking.config import environment as env
from rebooking.core.errors import Refusal
from rebooking.ops import catalogue

_SECRETS = (
    *("DESK_TOKEN_KEY", "DESK_SECRET_KEY", "STRIPE_SECRET_KEY", "STRIPE_WEBHOOK_SECRET"),
    *("DESK_OLD_TOKEN_KEY", "DESK_OIDC_CLIENT_SECRET", "DESK_METRICS_TOKEN"),
    *("DESK_EMAIL_URL", "DESK_CHAT_WEBHOOK"),
)
_REMEDY = "Name its role in DESK_AGENT_ROLE, and run `rebooking-desk migrate`."


def require_enough() -> None:
    """Or else it would start, and every turn would fail."""
    role = catalogue.current_role()
    # An owner lacks something only before a migration, which the next check reports.
    if not catalogue.is_above_grants(role) and (tables := catalogue.too_closed(role)):
        raise Refusal(f"This worker's database role lacks rights to {_some(tables)}. {_REMEDY}")


def surplus() -> list[str]:
    """Only warnings, because a desk with one role and one set of settings must still work."""
    found = []
    if given := [name for name in _SECRETS if env.text(name)]:
        found.append(f"An agent worker needs no {', '.join(given)}. Keep secrets away from it.")
    if (settings.DESK_HOME / "token.key").exists():
        found.append("An agent worker can read token.key. Give it a DESK_HOME of its own.")
    role = catalogue.current_role()
    if catalogue.is_above_grants(role):
        found.append(
            f"An agent worker connects as {role}, which can change anything. "
            "Give it a role of its own, named in DESK_AGENT_ROLE when you migrate."
        )
    elif tables := catalogue.too_open(role):
        found.append(f"An agent worker can do more with {_some(tables)} than it needs. {_REMEDY}")
    return found


def _some(tables: list[str]) -> str:
    return ", ".join(tables[:3]) + (f" and {len(tables) - 3} more tables" if tables[3:] else "")
