"""Rescale stored amounts from Babel 2.19.0's display precision to ISO 4217's minor units.

Nothing else holds minor units but the event log, which cannot change. Whole amounts are written and
digested as before, so tokens, decisions, closed months, stored answers and webhooks stay valid.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import F, QuerySet

# Babel 2.19.0 gives each of these no decimal places. It agrees with ISO 4217 on all the others.
FACTORS = {
    100: "AFN ALL COP HUF IDR IRR KPW LAK LBP MGA MMK SOS SYP YER".split(),  # noqa: SIM905
    1000: ["IQD"],
}

# Each model, where its currency is, and its amounts.
AMOUNTS = [
    ("rebooking.Booking", "currency", ["paid_minor"]),
    ("rebooking.Segment", "booking__currency", ["fare_minor", "taxes_minor", "extras_minor"]),
    ("rebooking.Offer", "currency", ["amount_minor"]),
    ("rebooking.Ruling", "currency", ["amount_minor"]),
    ("approvals.RefundRequest", "currency", ["amount_minor", "taxes_minor", "extras_minor"]),
    ("approvals.Decision", "currency", ["amount_minor"]),
    ("approvals.JournalLine", "currency", ["debit_minor"]),
]


def stored_amounts(apps: Apps) -> Iterator[tuple[QuerySet[Any], list[str], int]]:
    """Yield each set of rows to rescale, with its amount fields and its factor."""
    meters = apps.get_model("review.Meter").objects.filter(name="minor_units")
    for factor, currencies in FACTORS.items():
        for label, currency, fields in AMOUNTS:
            rows = apps.get_model(label).objects.filter(**{f"{currency}__in": currencies})
            yield rows, fields, factor
        yield meters.filter(label__regex=f" ({'|'.join(currencies)})$"), ["total"], factor


@contextmanager
def without_triggers(schema_editor: BaseDatabaseSchemaEditor, table: str) -> Iterator[None]:
    """Suspend the triggers that fix a table's terms. On SQLite, `migrate` has dropped them."""
    if schema_editor.connection.vendor != "postgresql":
        yield
        return
    schema_editor.execute(f"ALTER TABLE {table} DISABLE TRIGGER USER")
    yield
    schema_editor.connection.check_constraints()  # A table with checks pending cannot be altered.
    schema_editor.execute(f"ALTER TABLE {table} ENABLE TRIGGER USER")


def to_minor_units(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for rows, fields, factor in stored_amounts(apps):
        if rows.exists():
            with without_triggers(schema_editor, rows.model._meta.db_table):
                rows.update(**{field: F(field) * factor for field in fields})


def refuse_to_go_back(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    if any(rows.exists() for rows, _, _ in stored_amounts(apps)):
        raise RuntimeError("Whole units cannot hold these amounts. Restore a backup instead.")


class Migration(migrations.Migration):
    dependencies = [
        ("rebooking", "0003_offer_for_two_journeys"),
        ("approvals", "0001_initial"),
        ("review", "0001_initial"),
    ]

    operations = [migrations.RunPython(to_minor_units, refuse_to_go_back)]
