from django.apps import AppConfig


class RebookingConfig(AppConfig):
    name = "rebooking"

    def ready(self) -> None:
        """Register what this app adds to the mechanisms of the layers below it."""
        from rebooking.bookings import webhooks
        from rebooking.confirming import WEBHOOK_TYPES
        from rebooking.core import triggers, veto
        from rebooking.entitlements.records import Records
        from rebooking.integrations.webhooks import catalogue
        from rebooking.offers.departures import Departures
        from rebooking.privacy import erasure, inventory, legal_holds
        from rebooking.triggers import TRIGGERS

        triggers.register(*TRIGGERS)
        veto.register(legal_holds.LiftHold())
        catalogue.register(*webhooks.TYPES, *WEBHOOK_TYPES)
        inventory.register(*erasure.INVENTORY)
        Records.read_departures = Departures
