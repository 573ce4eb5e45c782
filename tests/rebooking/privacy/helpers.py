import io

from django.apps import apps
from django.core.management import call_command
from django.db import connection

from rebooking.core import chain
from rebooking.privacy import erasure
from review.conversations import handover
from tests.review.helpers import drafted


def run(*command):
    call_command(*command, stdout=(printed := io.StringIO()))
    return printed.getvalue()


def spoken(desk, text="A secret.", **fields):
    """A booking whose passenger has written and been answered."""
    booking = desk.booking(**fields)
    desk.send(drafted(desk, booking, asking=text))
    return booking


def close(desk, booking):
    conversation = desk.conversation(booking)
    handover.close(conversation, seen=conversation.last_spoken, actor=desk.reviewer)


def said(booking):
    return list(booking.conversation.messages.exclude(text="").values_list("text", flat=True))


def later(desk, **length):
    """Move the clock, and run the periodic jobs that erase."""
    chain.seal()
    desk.wait(**length)
    erasure.finish_due_requests()
    erasure.erase_lapsed()


def places_of(*words):
    """Each word that is anywhere in the database, with the columns that hold it."""
    found = {}
    tables = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
    with connection.cursor() as cursor:
        for table in sorted(tables):
            cursor.execute(f"SELECT * FROM {table}")
            columns = [column[0] for column in cursor.description]
            for row in cursor.fetchall():
                for column, value in zip(columns, row, strict=True):
                    text = str(bytes(value) if isinstance(value, memoryview) else value).lower()
                    for word in (word for word in words if word.lower() in text):
                        found.setdefault(word, set()).add(f"{table}.{column}")
    return found
