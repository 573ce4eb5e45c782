from agent.models import Release
from rebooking.core import triggers


def connect() -> None:
    """Called once, when the app is ready."""
    triggers.register(*triggers.append_only(Release._meta.db_table))
