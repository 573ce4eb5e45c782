from django.contrib.auth.signals import user_logged_in

from rebooking.core.accounts import sessions


def connect() -> None:
    """Called once, when the app is ready."""
    user_logged_in.connect(sessions.begin)
