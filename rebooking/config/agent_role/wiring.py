from django.apps import apps
from django.db.models.signals import post_migrate, pre_migrate

from rebooking.config.agent_role import granting


def connect() -> None:
    """Called once, when the app is ready."""
    once = apps.get_app_config("core")  # The signals are sent for each app that has models.
    pre_migrate.connect(granting.before_migrating, sender=once)
    post_migrate.connect(granting.after_migrating, sender=once)
