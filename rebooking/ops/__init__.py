"""Running an installation: monitoring, readiness, backups, database roles and the sandbox.

It may import every app, and only `rebooking.config` imports it.
"""
