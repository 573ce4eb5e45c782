"""On either database, a backup is restored by the real command in a process of its own."""

import io
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from django.core.management import CommandError
from django.db import connection
from filelock import FileLock

from approvals import discrepancies
from approvals.models import Payout
from rebooking.accounts import passwords, roster
from rebooking.config.management.commands import restore
from rebooking.core import database, triggers, veto
from rebooking.core.errors import Expired
from rebooking.core.models import Role
from rebooking.privacy import erasure
from tests.approvals import finance
from tests.approvals.gateways.conftest import payment, stripe  # noqa: F401
from tests.rebooking.privacy.helpers import run, spoken
from tests.system.harness import Installation


def refusal(*command):
    with pytest.raises(CommandError) as refused:
        run(*map(str, command))
    return str(refused.value)


def test_a_desk_comes_back_whole_and_paused(transactional_db, desk, tmp_path, request, settings):
    settings.MIGRATION_MODULES = {}  # Under --nomigrations, the tables are there but unrecorded.
    run("migrate", "--fake")
    paid = desk.refund()
    desk.wait(minutes=11)
    waiting, file = desk.refund(), tmp_path / "a desk?.backup"
    spoken(desk, "zqkept")
    erasure.request_erasure(spoken(desk, "zqwrote " * 200), actor=desk.admin)
    desk.browser(desk.admin)
    if database.is_embedded():  # The erased words are not even in its free pages or its log.
        live = Path(connection.settings_dict["NAME"])
        on_disk = b"".join(file.read_bytes() for file in live.parent.glob(f"{live.name}*"))
        assert (b"zqkept" in on_disk, b"zqwrote" in on_disk) == (True, False)
    head = run("verify_audit").split()[-1]

    with closing(connection.copy()) as writer, writer.cursor() as cursor:
        cursor.execute("BEGIN")
        cursor.execute("UPDATE review_message SET text = 'Half done'")
        run("backup", str(file))
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    assert "already exists" in refusal("backup", file)
    assert "No such file" in refusal("backup", tmp_path / "nowhere/desk")
    assert "not empty" in refusal("restore", file)
    assert "Cannot read" in refusal("restore", "no")
    whole, other = file.read_bytes(), tmp_path / "other"
    other_kind = b"PGDMP" if database.is_embedded() else b"SQLite format 3\0"
    for content, cause in {
        b"": "is not a backup",
        other_kind: "but this desk is on",
        whole[: len(whole) - 3000]: "is damaged",
    }.items():
        other.write_bytes(content)
        assert cause in refusal("restore", other)
    file.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    assert "does not match a desk?.backup.sha256" in refusal("restore", file)
    file.write_bytes(whole)

    if database.is_embedded():
        with FileLock(settings.DESK_HOME / "server.lock"):
            assert "already running" in refusal("restore", "--already-loaded")

    url = "" if database.is_embedded() else request.getfixturevalue("postgresql").new_database("b")
    with Installation(tmp_path / "new", DATABASE_URL=url) as new:
        printed = new.run("restore", file)
        assert "may have been paid since: 1." in printed
        assert "All is in order" in printed
        with closing(
            psycopg.connect(url) if url else sqlite3.connect(new.home / "desk.sqlite3")
        ) as restored:

            def rows(sql):
                return restored.execute(sql).fetchall()

            position, link = head.split(":")
            assert rows(f"SELECT link FROM core_event WHERE position = {position}") == [(link,)]
            assert rows("SELECT id, state FROM approvals_refundrequest ORDER BY id") == [
                (paid.pk, "paid"),
                (waiting.pk, "awaiting_approval"),
            ]
            assert ("payouts_paused", 1) in rows("SELECT name, value FROM core_policyvalue")
            assert ("zqkept",) in rows("SELECT text FROM review_message")
            assert rows("SELECT * FROM django_session") == []
            assert len(rows("SELECT * FROM rebooking_retentionround")) == 1


def test_after_a_restore_nothing_is_paid_again_by_itself(desk, stripe, payment):  # noqa: F811
    """The desk is as it was at the backup. Stripe has since paid one, and forgotten its key."""
    desk.policy(payouts_paused="on")
    cleared = desk.refund(payment_reference=payment)
    desk.wait(minutes=11)
    in_its_window = desk.refund(payment_reference=stripe.payment(1000_00))
    key = str(Payout.objects.get(state="cleared").key)
    stripe.refund(payment, 212_50, metadata={"rebooking_desk_payout": key})

    assert discrepancies.hold_unpaid_after_restore() == 2
    desk.policy(payouts_paused="off")
    desk.wait(minutes=11)

    assert finance.standing(cleared) == "paid restored"
    assert finance.standing(in_its_window) == "awaiting_approval restored"
    assert len(stripe.refunds) == 1
    assert "All is in order" in run("verify_audit")


def test_a_restore_lets_no_countdown_slip_through_and_revives_no_invitation(desk, monkeypatch):
    """Since the backup, this naming may have been vetoed and this link used."""
    monkeypatch.setattr(restore, "call_command", lambda *_, **__: None)  # Tested above.
    monkeypatch.setattr(triggers, "migrations_pending", bool)
    noor, secret = roster.invite(
        username="noor", name="", email="", roles=[Role.APPROVER], limit="900", actor=desk.admin
    )
    desk.clock.shift(49 * 3600)
    restore.Command(stdout=io.StringIO()).handle(file=None, already_loaded=True)

    with pytest.raises(Expired):
        passwords.find_invitation(secret)
    desk.wait(hours=47)
    assert (noor.appointments.exists(), veto.running().count()) == (False, 1)
    desk.wait(hours=1)
    assert noor.appointments.exists()
