"""Disables Django's `createsuperuser`, which would add someone with no role and no event."""

from typing import Any

from django.core.management.base import BaseCommand, CommandError


class Command(BaseCommand):
    help = "Not available: use add_staff NAME --role admin."

    def handle(self, *args: Any, **options: Any) -> None:
        raise CommandError("The desk has no superuser. Use `add_staff NAME --role admin`.")
