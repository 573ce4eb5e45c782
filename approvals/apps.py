from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        from approvals import (
            announcements,
            confirming,
            debts,
            discrepancies,
            door,
            erasing,
            payouts,
            probe,
            replay,
            requests,
            run_results,
            watch,
        )
        from approvals.books import reconciliation
        from approvals.triggers import TRIGGERS
        from rebooking import signals
        from rebooking.core import drills, policy, triggers, veto, work
        from rebooking.core.policy import previews
        from rebooking.core.webhooks import catalogue

        triggers.register(*TRIGGERS)
        veto.register(door.AutomaticRefund())
        drills.probes.update(probe.PROBES)
        limits = (*policy.GROUPS["Automatic money"], policy.SECOND_APPROVER_ABOVE)
        previews.register(replay.requests_under, *limits)
        previews.register(replay.goodwill_under, policy.GOODWILL_CEILING)
        catalogue.register(*announcements.TYPES)
        work.register_sweeps(
            requests.divert_if_killed, requests.refer_if_approver_left, payouts.ring_forgotten
        )
        work.register_chores(
            watch.remind,
            debts.assess_due,
            run_results.discard_old,
            watch.check_approvers,
            watch.check_authority,
            watch.check_unknown_outcomes,
            reconciliation.start_daily,
            reconciliation.ring_forgotten,
        )
        confirming.connect()
        signals.offer_accepted.connect(requests.open_for_accepted_offer)
        signals.booking_changed.connect(requests.refer_after_booking_change)
        signals.booking_changed.connect(discrepancies.record_booking_change)
        erasing.connect()
