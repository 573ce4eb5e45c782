"""The Django app for `rebooking.core`."""

from django.apps import AppConfig


class CoreConfig(AppConfig):
    name = "rebooking.core"

    def ready(self) -> None:
        """Register the event log's triggers, and the veto window's use for loosening policy."""
        from rebooking.core import chain, triggers, veto
        from rebooking.core.policy_changes import Loosening

        triggers.register(*chain.TRIGGERS)
        veto.register(Loosening())
