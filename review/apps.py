from django.apps import AppConfig
from django.db.models.signals import post_migrate


class ReviewConfig(AppConfig):
    name = "review"

    def ready(self) -> None:
        from approvals.signals import refund_changed
        from rebooking.core import drills, triggers, work
        from rebooking.signals import offer_accepted
        from review import handover, intake, notices, probe
        from review.articles import changes, starter

        triggers.register(*changes.TRIGGERS)
        post_migrate.connect(starter.install, sender=self)
        work.register_sweeps(intake.admit_forgotten, handover.divert_if_killed)
        drills.probes.update(probe.PROBES)
        offer_accepted.connect(notices.confirm_rebooking)
        offer_accepted.connect(intake.redraft_after_acceptance)
        refund_changed.connect(notices.report_refund)
