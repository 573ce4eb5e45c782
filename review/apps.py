from django.apps import AppConfig


class ReviewConfig(AppConfig):
    name = "review"

    def ready(self) -> None:
        """Register what this app adds to the mechanisms of the layers below it."""
        from rebooking.core import drills, triggers, veto
        from rebooking.core.webhooks import catalogue
        from rebooking.privacy import inventory
        from review import erasing, probe, webhooks
        from review.articles import changes
        from review.oversight import moves

        triggers.register(*changes.TRIGGERS)
        veto.register(moves.MoveToPeriodic())
        catalogue.register(*webhooks.TYPES)
        inventory.register(*erasing.INVENTORY)
        drills.probes.update(probe.PROBES)
