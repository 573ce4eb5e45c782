from django.apps import AppConfig


class DeskConfig(AppConfig):
    name = "rebooking.config"

    def ready(self) -> None:
        from rebooking.config import readiness
        from rebooking.config.celery import app

        app.set_default()  # For every thread, not just this one.
        readiness.connect()
