"""The Django project: settings, URLs, the Celery app, and the commands that start processes.

Only this package, `rebooking.ops` and `rebooking.demo` may import the other apps.
"""
