from django.dispatch import Signal

roles_lost = Signal()
"""Sent with `staff`, inside the transaction that took one or all of their roles."""
