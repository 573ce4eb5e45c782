from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        """Register what this app adds to the mechanisms of the layers below it."""
        from approvals import announcements, door, erasing, probe, replay
        from approvals.triggers import TRIGGERS
        from rebooking.core import drills, policy, triggers, veto
        from rebooking.core.policy import previews
        from rebooking.core.webhooks import catalogue
        from rebooking.privacy import inventory

        triggers.register(*TRIGGERS)
        veto.register(door.AutomaticRefund())
        catalogue.register(*announcements.TYPES)
        inventory.register(*erasing.INVENTORY)
        drills.probes.update(probe.PROBES)
        limits = (*policy.GROUPS["Automatic money"], policy.SECOND_APPROVER_ABOVE)
        previews.register(replay.requests_under, *limits)
        previews.register(replay.goodwill_under, policy.GOODWILL_CEILING)
