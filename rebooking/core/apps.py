from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate


class CoreConfig(AppConfig):
    name = "rebooking.core"

    def ready(self) -> None:
        from rebooking.core import triggers, veto, work
        from rebooking.core.policy.changes import Loosening

        triggers.register(*triggers.append_only("core_event"))
        pre_migrate.connect(triggers.before_migrating, sender=self)
        post_migrate.connect(triggers.after_migrating, sender=self)
        veto.register(Loosening())
        work.register_sweeps(veto.finish_due)
