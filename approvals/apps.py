from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        """Register what this app adds to the mechanisms of the layers below it."""
        from approvals import door, erasure, self_tests, serializers
        from approvals.accounting import replay
        from approvals.triggers import TRIGGERS
        from rebooking.core import policy, policy_kinds, triggers, veto
        from rebooking.integrations.webhooks import catalogue
        from rebooking.ops.readiness import drills
        from rebooking.privacy import inventory

        triggers.register(*TRIGGERS)
        veto.register(door.AutomaticRefund())
        catalogue.register(*serializers.TYPES)
        inventory.register(*erasure.INVENTORY)
        drills.probes.update(self_tests.PROBES)
        limits = (*policy.GROUPS["Automatic money"], policy.SECOND_APPROVER_ABOVE)
        policy_kinds.register(replay.requests_under, *limits)
        policy_kinds.register(replay.goodwill_under, policy.GOODWILL_CEILING)
