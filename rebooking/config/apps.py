from django.apps import AppConfig


class DeskConfig(AppConfig):
    name = "rebooking.config"

    def ready(self) -> None:
        from rebooking.config import readiness
        from rebooking.config.celery import app
        from rebooking.config.monitoring import wiring as monitoring

        app.set_default()  # For every thread, not just this one.
        readiness.connect()
        monitoring.connect()
