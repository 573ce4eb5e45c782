from django.apps import AppConfig
from django.core import checks


class DeskConfig(AppConfig):
    name = "rebooking.config"

    def ready(self) -> None:
        """Set up what every process needs: Celery, logging, deployment checks and receivers."""
        from rebooking.config import production, receivers
        from rebooking.config.celery import app
        from rebooking.ops.monitoring import logs

        app.set_default()  # For every thread, not just this one.
        logs.capture_warnings_and_thread_errors()
        checks.register(production.check_deployment, checks.Tags.security, deploy=True)
        receivers.connect()
