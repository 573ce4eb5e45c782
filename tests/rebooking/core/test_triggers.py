"""History and terms cannot be rewritten, whatever writes to the database."""

import pytest
from django.core.management import CommandError, call_command
from django.db import IntegrityError, connection, transaction
from django.test.utils import CaptureQueriesContext

from approvals.models import Decision, ExchangeRate, Payout, RefundRequest
from rebooking.core import triggers
from rebooking.core.models import Event
from rebooking.models import Acceptance, Leg, Offer
from tests.approvals import finance

APPEND_ONLY = [Event, Decision, ExchangeRate, Acceptance, Leg]
NEVER_DELETED = [*APPEND_ONLY, RefundRequest, Payout]
FIXED = {
    Offer: ["booking_id", "kind", "amount_minor", "currency", "party_size"],
    RefundRequest: ["booking_id", "payee", "amount_minor", "currency", "usd_cents"],
    Payout: ["request_id", "decision_id", "key"],
}
OTHER_VALUES = {"kind": "voucher", "currency": "GBP", "payee": "x", "key": "0" * 32}


@pytest.fixture(autouse=True)
def _a_row_in_every_table(desk):
    desk.show(desk.booking(), flights=[desk.flight()])
    finance.enter_rate("EUR", "1.10", desk.approver)
    finance.approve(desk.refund("500.00", currency="EUR"), desk.approver)


def run(sql, *values):
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(sql, values)


def refused(why):
    return pytest.raises(IntegrityError, match=why)


@pytest.mark.parametrize("model", APPEND_ONLY)
def test_history_is_never_edited(model):
    with refused("append-only|never change"), transaction.atomic():
        model.objects.update(id=999_999)
    with refused("append-only"):
        run(f"UPDATE {model._meta.db_table} SET id = id")


@pytest.mark.parametrize("model", NEVER_DELETED)
def test_history_is_never_deleted(model):
    table = model._meta.db_table
    with refused(f"rows of {table} are never deleted"):
        run(f"DELETE FROM {table}")

    if connection.vendor == "postgresql":
        run("SET CONSTRAINTS ALL IMMEDIATE")
        shortcut = f"TRUNCATE {table} CASCADE"
    else:
        shortcut = f"INSERT OR REPLACE INTO {table} SELECT * FROM {table}"
    with refused(f"rows of {table} are never deleted"):
        run(shortcut)


def test_bulk_operations_cannot_rewrite_the_log():
    event = Event.objects.last()
    upsert = {"update_conflicts": True, "unique_fields": ["id"], "update_fields": ["kind"]}
    for write in (
        lambda: Event.objects.bulk_update([event], ["kind"]),
        lambda: Event.objects.bulk_create([event], **upsert),
        lambda: Event.objects.all().delete(),
    ):
        with refused("core_event"), transaction.atomic():
            write()


@pytest.mark.parametrize("model", FIXED)
def test_terms_never_change(model):
    for column in FIXED[model]:
        value = OTHER_VALUES.get(column, 30_000)
        with refused("never change"), transaction.atomic():
            model.objects.update(**{column: value})
        with refused("never change"):
            run(f'UPDATE {model._meta.db_table} SET "{column}" = %s', value)


def test_a_decision_cannot_be_taken_off_its_payout():
    with refused("never change"):
        Payout.objects.update(decision=None)


class TestStarting:
    def test_without_its_triggers_the_desk_refuses_until_migrate_restores_them(self):
        connection.check_constraints()
        triggers.drop()
        with pytest.raises(CommandError, match=r"lost the triggers .*payout_within_the_line"):
            call_command("policy")

        call_command("migrate", verbosity=0)
        assert triggers.missing() == []

    def test_a_migration_with_nothing_to_do_leaves_them_alone(self):
        with CaptureQueriesContext(connection) as queries:
            triggers.after_migrating()
        assert not [query for query in queries if "TRIGGER " in query["sql"]]

    @pytest.mark.postgresql
    def test_a_disabled_trigger_counts_as_lost(self):
        run("ALTER TABLE core_event DISABLE TRIGGER core_event_sealed_once")
        with pytest.raises(CommandError, match="lost the triggers core_event_sealed_once"):
            call_command("policy")
