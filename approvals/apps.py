from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        """Register what this app adds to the mechanisms of the layers below it."""
        from approvals import door, erasure, serializers
        from approvals.accounting import replay
        from approvals.triggers import TRIGGERS
        from rebooking.core import policy, policy_kinds, triggers, veto
        from rebooking.integrations.webhooks import catalogue
        from rebooking.privacy import inventory

        triggers.register(*TRIGGERS)
        veto.register(door.AutomaticRefund())
        veto.register(door.AutomaticCare())
        catalogue.register(*serializers.WEBHOOK_TYPES)
        inventory.register(*erasure.INVENTORY)
        limits = (*policy.GROUPS["Automatic money"], policy.SECOND_APPROVER_ABOVE)
        policy_kinds.register_replay(replay.preview_limit, *limits)
        policy_kinds.register_replay(replay.preview_goodwill_ceiling, policy.GOODWILL_CEILING)
