from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate


class CoreConfig(AppConfig):
    name = "rebooking.core"

    def ready(self) -> None:
        from rebooking.core import chain, digests, drills, throttle, triggers, veto, work
        from rebooking.core.accounts import wiring as accounts
        from rebooking.core.api import idempotency
        from rebooking.core.api import wiring as api
        from rebooking.core.policy.changes import Loosening
        from rebooking.core.webhooks import wiring as webhooks

        triggers.register(*chain.TRIGGERS)
        pre_migrate.connect(triggers.before_migrating, sender=self)
        post_migrate.connect(triggers.after_migrating, sender=self)
        veto.register(Loosening())
        work.register_sweeps(veto.finish_due, chain.seal)
        work.register_chores(
            drills.keep_schedule,
            digests.gather,
            digests.ring_forgotten,
            throttle.forget_old_attempts,
            idempotency.forget_old_responses,
        )
        accounts.connect()
        api.connect()
        webhooks.connect()
