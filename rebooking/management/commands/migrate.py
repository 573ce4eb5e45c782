"""Django's `migrate`, except that it will not alter the embedded database under a running desk."""

from contextlib import nullcontext
from typing import Any

from django.core.management.base import CommandError
from django.core.management.commands import migrate

from rebooking.core import database, triggers
from rebooking.core.errors import Refusal


class Command(migrate.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        try:
            database.connect()
            may_alter = options["app_label"] or triggers.migrations_pending()
            with database.sole_use() if database.is_embedded() and may_alter else nullcontext():
                super().handle(*args, **options)
        except Refusal as refusal:
            raise CommandError(f"Cannot migrate. {refusal}") from None
