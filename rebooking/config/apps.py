from django.apps import AppConfig
from django.core import checks


class DeskConfig(AppConfig):
    name = "rebooking.config"

    def ready(self) -> None:
        from rebooking.config import production, readiness
        from rebooking.config.agent_role import wiring as agent_role
        from rebooking.config.celery import app
        from rebooking.config.monitoring import wiring as monitoring

        app.set_default()  # For every thread, not just this one.
        checks.register(production.check_deployment, checks.Tags.security, deploy=True)
        agent_role.connect()
        readiness.connect()
        monitoring.connect()
