from django.apps import AppConfig
from django.db.models.signals import post_migrate


class ReviewConfig(AppConfig):
    name = "review"

    def ready(self) -> None:
        from approvals.signals import refund_changed
        from rebooking.core import drills, triggers, work
        from rebooking.core.signals import roles_lost
        from rebooking.core.webhooks import catalogue
        from rebooking.signals import offer_accepted
        from review import (
            confirming,
            erasing,
            handover,
            intake,
            outcomes,
            probe,
            redrafting,
            webhooks,
        )
        from review.articles import changes, starter
        from review.oversight import wiring as oversight
        from review.passenger import wiring as passenger
        from review.queue import claims, decisions
        from review.rights import wiring as rights
        from review.storm import wiring as storm
        from review.takeover import wiring as takeover

        triggers.register(*changes.TRIGGERS)
        post_migrate.connect(starter.install, sender=self)
        work.register_sweeps(
            intake.admit_forgotten,
            redrafting.where_records_changed,
            decisions.carry_out_due,
            handover.divert_if_killed,
        )
        catalogue.register(*webhooks.TYPES)
        drills.probes.update(probe.PROBES)
        offer_accepted.connect(outcomes.confirm_rebooking)
        offer_accepted.connect(redrafting.after_acceptance)
        refund_changed.connect(outcomes.report_refund)
        refund_changed.connect(redrafting.after_payment_news)
        roles_lost.connect(claims.free_those_of_a_leaver)
        for area in (confirming, erasing, oversight, passenger, rights, storm, takeover):
            area.connect()
