from django.apps import AppConfig


class ReviewConfig(AppConfig):
    name = "review"

    def ready(self) -> None:
        """Register what this app adds to the mechanisms of the layers below it."""
        from rebooking.core import triggers, veto
        from rebooking.integrations.webhooks import catalogue
        from rebooking.privacy import inventory
        from review import erasure, webhooks
        from review.articles import editing
        from review.oversight import phases

        triggers.register(*editing.TRIGGERS)
        veto.register(phases.MoveToPeriodic())
        catalogue.register(*webhooks.TYPES)
        inventory.register(*erasure.INVENTORY)
