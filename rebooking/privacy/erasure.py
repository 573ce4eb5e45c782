"""The one function that erases, whether by age or on request."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing

from django.db import connection, transaction

from rebooking.core import database, events
from rebooking.core.actors import Actor
from rebooking.core.locks import Space, lock
from rebooking.models import Booking
from rebooking.privacy import inventory

ERASED = "conversation.erased"


@transaction.atomic
def erase(bookings: Sequence[Booking], *, on_request: bool, actor: Actor) -> dict[int, list[str]]:
    """Returns, for each booking that it had to leave whole, the reasons."""
    lock(Space.BOOKING, *(each.pk for each in bookings))
    obstacles = inventory.obstacles([each.pk for each in bookings], on_request=on_request)
    if free := [each for each in bookings if each.pk not in obstacles]:
        for part in inventory.goes:
            if on_request or not part.only_on_request:
                part.erase(part.rows([each.pk for each in free]))
        why = {"on_request": on_request}
        events.record_many(ERASED, ((each, why) for each in free), actor=actor)
        if database.is_embedded():
            transaction.on_commit(_empty_the_write_ahead_log, robust=True)
    return obstacles


def _empty_the_write_ahead_log() -> None:
    """SQLite zeroes what is deleted, but old pages stay in its log until they are written over.

    This has a connection of its own so as to give up quickly: writers wait while it waits.
    """
    with closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=1)) as brief:
        brief.execute("PRAGMA wal_checkpoint(TRUNCATE)")
