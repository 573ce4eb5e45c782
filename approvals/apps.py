from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        """Register what this app adds to the mechanisms of the layers below it."""
        from approvals import announcements, door, erasure, self_tests
        from approvals.accounting import replay
        from approvals.triggers import TRIGGERS
        from rebooking.core import policy, previews, triggers, veto
        from rebooking.integrations.webhooks import catalogue
        from rebooking.ops.readiness import drills
        from rebooking.privacy import inventory

        triggers.register(*TRIGGERS)
        veto.register(door.AutomaticRefund())
        catalogue.register(*announcements.TYPES)
        inventory.register(*erasure.INVENTORY)
        drills.probes.update(self_tests.PROBES)
        limits = (*policy.GROUPS["Automatic money"], policy.SECOND_APPROVER_ABOVE)
        previews.register(replay.requests_under, *limits)
        previews.register(replay.goodwill_under, policy.GOODWILL_CEILING)
