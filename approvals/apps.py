from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        from approvals import door, payouts, requests
        from approvals.triggers import TRIGGERS
        from rebooking import signals
        from rebooking.core import triggers, veto, work

        triggers.register(*TRIGGERS)
        veto.register(door.AutomaticRefund())
        work.register_sweeps(requests.divert_if_killed, payouts.ring_forgotten)
        signals.offer_accepted.connect(requests.open_for_accepted_offer)
        signals.booking_changed.connect(requests.refer_after_booking_change)
