"""Sealing the log, and the triggers that keep it. Forgeries are tested with `verify_audit`."""

import pytest
from django.core.management import CommandError, call_command
from django.db import IntegrityError, connection, transaction

from rebooking.config import periodic_jobs
from rebooking.core import chain, events, triggers
from rebooking.core.actors import DESK
from rebooking.core.models import Event
from tests.races.conftest import Runner, race  # noqa: F401


@pytest.fixture
def write(desk):
    @transaction.atomic
    def write(kind, **data):
        events.record(kind, desk.admin.staff, actor=DESK, **data)

    return write


def sealed():
    in_order = Event.objects.exclude(position=None).order_by("position")
    return list(in_order.filter(kind__startswith="test").values_list("kind", flat=True))


def is_whole():
    verdict = chain.verify()
    return not verdict.problem and verdict.head.position == Event.objects.count()


def test_sealing_covers_everything_however_many_batches_it_takes(write, monkeypatch):
    monkeypatch.setattr(chain, "_SEAL_BATCH", 2)
    write("test.awkward", text="Zoë ✈", nested={"b": [1, None], "a": 2**60}, share=0.1)
    periodic_jobs.run_every_second()
    assert is_whole()


def test_an_event_is_sealed_only_once(write):
    chain.seal()
    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        Event.objects.update(link="0" * 64)


def test_an_event_is_vouched_for_even_before_it_is_sealed(write):
    write("test.first")
    triggers.drop()
    Event.objects.filter(kind="test.first").update(actor_name="someone else")
    assert chain.verify().problem.endswith("(test.first) was altered.")


@pytest.mark.postgresql
def test_a_slow_writer_holds_up_nobody_and_is_sealed_when_it_commits(transactional_db, write):
    @transaction.atomic
    def write_slowly():
        write("test.slow")
        slow.pause()

    def write_and_seal():
        write("test.quick")
        chain.seal()

    slow, quick = Runner(write_slowly), Runner(write_and_seal)
    for runner in (slow, quick):
        runner.start()
        runner.wait_until_still()
    meanwhile = sealed()
    slow.may_go_on.set()
    slow.join()
    quick.join()
    chain.seal()

    assert meanwhile == ["test.quick"]
    assert sealed() == ["test.quick", "test.slow"]
    assert is_whole()


@pytest.mark.postgresql
@pytest.mark.parametrize("locked", [True, False])
def test_two_sealers_do_not_collide(write, race, monkeypatch, locked):  # noqa: F811
    if not locked:
        monkeypatch.setattr(chain, "try_lock", lambda *_: True)
    outcomes = race(chain.seal, chain.seal, pause_after="rebooking.core.chain.Head.after")
    assert (outcomes == [None, None]) == locked
    assert is_whole()


GUARD = "core_event_sealed_once"
REPLACE = f"CREATE TRIGGER {GUARD} {{}} EXECUTE FUNCTION {GUARD}()"
HARMLESS = {
    "postgresql": [
        REPLACE.format("BEFORE UPDATE ON core_event FOR EACH ROW WHEN (false)"),
        REPLACE.format("BEFORE UPDATE OF kind ON core_event FOR EACH ROW"),
        REPLACE.format("BEFORE DELETE ON core_event FOR EACH ROW"),
        REPLACE.format("BEFORE UPDATE ON core_event FOR EACH STATEMENT"),
        REPLACE.format("BEFORE UPDATE ON django_migrations FOR EACH ROW"),
        REPLACE.format("BEFORE UPDATE ON core_event FOR EACH ROW")
        + f"; CREATE OR REPLACE FUNCTION {GUARD}() RETURNS trigger LANGUAGE plpgsql"
        " AS 'BEGIN RETURN NEW; END'",
    ],
    "sqlite": [f"CREATE TRIGGER {GUARD} BEFORE UPDATE ON core_event BEGIN SELECT 1; END"],
}


@pytest.mark.parametrize("replacement", HARMLESS[connection.vendor])
def test_a_trigger_replaced_by_a_harmless_one_stops_the_start(db, replacement):
    where = " ON core_event" if connection.vendor == "postgresql" else ""
    with connection.cursor() as cursor:
        cursor.execute(f"DROP TRIGGER {GUARD}{where}")
        cursor.execute(replacement)
    with pytest.raises(CommandError, match=rf"lost the triggers {GUARD}\."):
        call_command("policy")

    triggers.install()
    assert triggers.missing() == []
