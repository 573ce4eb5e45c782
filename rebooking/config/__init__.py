"""Settings, URLs, the Celery app and the entry point: the only part that knows every app."""
