"""Today's code opens the desk that each release stored, and offers all that it offered."""

import json
import lzma
from collections import Counter
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal

import pytest
import time_machine
from django.apps import apps
from django.contrib.contenttypes.models import ContentType
from django.db import connection
from django.test import Client, override_settings
from standardwebhooks.webhooks import Webhook

from approvals import journal
from approvals.models import RefundRequest
from rebooking.config.processes import sync_releases
from rebooking.core import database
from rebooking.core.actors import Actor
from rebooking.core.models import Staff
from rebooking.core.models.integrations import WebhookEndpoint
from rebooking.core.policy import SETTINGS
from rebooking.imports import exports
from rebooking.integrations.webhooks import transport
from rebooking.models import Booking, Leg, Passenger
from rebooking.ops import backups
from review.models import Draft
from tests.pages.routes import PAGES
from tests.rebooking.accounts.helpers import CODE, Phone, lands, sign_in
from tests.rebooking.privacy.helpers import run
from tests.stored import KEYS, RELEASES, interface
from tests.world import World

NEW_DEFAULTS = {"0.1.0": {"feed_stale_after": 6 * 3600}}
"""Settings that a release's desk never chose, and whose defaults have changed since."""

RECOVERY_CODES = {"postgresql": "5609 2542 5754", "sqlite": "1411 2729 9331"}
"""One from each of 0.1.0's backups. Later releases store theirs beside the backup."""

each_release = pytest.mark.parametrize(
    "release", RELEASES, ids=lambda each: each.name, scope="module"
)


@pytest.fixture(scope="module")
def stored(release, request, django_db_setup, django_db_blocker, tmp_path_factory):
    """That release's backup, loaded and migrated, in place of the tests' own database."""
    stem, folder = release / connection.vendor, tmp_path_factory.mktemp("stored")
    (backup := folder / "backup").write_bytes(
        lzma.decompress(stem.with_suffix(".backup.xz").read_bytes())
    )
    name = folder / "desk.sqlite3"
    if not database.is_embedded():
        request.getfixturevalue("postgresql").new_database(name := "stored")
    with django_db_blocker.unblock(), using(name), override_settings(MIGRATION_MODULES={}, **KEYS):
        backups.load(backup)
        before = rows_by_table()
        run("migrate")
        database.make_ready()
        yield json.loads(stem.with_suffix(".json").read_text()) | {"rows": before}


@pytest.fixture
def kept(stored, db):
    """The stored desk, with the clock at the moment when it was stored."""
    with time_machine.travel(datetime.fromisoformat(stored["at"])) as clock:
        yield stored | {"desk": Reopened(clock)}


class Reopened(World):
    def __init__(self, clock):
        self.clock = clock


@contextmanager
def using(name):
    def switch(to):
        connection.close()
        connection.settings_dict["NAME"] = to
        ContentType.objects.clear_cache()

    usual = connection.settings_dict["NAME"]
    switch(name)
    try:
        yield
    finally:
        switch(usual)


def rows_by_table():
    with connection.cursor() as cursor:
        return {
            table: cursor.execute(f'SELECT count(*) FROM "{table}"').fetchone()[0]
            for table in connection.introspection.table_names()
        }


def test_the_migrations_match_the_models(db, settings):
    settings.MIGRATION_MODULES = {}
    assert run("makemigrations", "--check", "--dry-run") == "No changes detected\n"


def test_some_release_is_kept():
    assert RELEASES[0].name == "0.1.0"


@each_release
class TestEachRelease:
    def test_no_row_is_lost(self, kept):
        """A migration that moves rows must say here where they went."""
        now = rows_by_table()
        assert [table for table, rows in kept["rows"].items() if now.get(table, 0) < rows] == []

    def test_every_row_loads_and_its_codes_still_mean_something(self, kept):
        unknown = {
            f"{field} = {value}"
            for model in apps.get_models()
            for row in model._default_manager.all()
            for field in model._meta.fields
            if field.choices and (value := getattr(row, field.attname))
            if value not in dict(field.flatchoices)
        }
        assert unknown == set()

    def test_its_audit_trail_and_its_books_hold(self, kept):
        assert run("verify_audit", "--head", kept["head"]).startswith("All is in order")

    def test_its_flights_bookings_and_policy_are_unchanged(self, release, kept):
        for kind, text in kept["exports"].items():
            for old, new in zip(
                text.splitlines(), "".join(exports.lines(kind)).splitlines(), strict=True
            ):
                assert new.startswith(old)  # Later releases may add columns.
        policy = kept["policy"] | NEW_DEFAULTS.get(release.name, {})
        assert {name: SETTINGS[name].stored() for name in policy} == policy

    def test_parties_stay_whole_until_an_admin_says_otherwise(self, release, kept):
        assert SETTINGS["divide_parties"].get() == (release.name != "0.1.0")

    def test_its_offers_have_a_seat_for_each_passenger(self, kept):
        seats = Leg.objects.values_list("seats", "offer__party_size")
        assert seats
        assert all(held == passengers for held, passengers in seats)

    def test_its_report_agrees_with_its_books_and_every_case_file_opens(self, kept):
        report = json.loads(run("report", "--json"))
        cash = Counter()
        for row in report["paid"]:
            cash[row["currency"]] += Decimal(row["amount"]) * (row["kind"] != "voucher")
        assert +cash == {paid.currency: paid.decimal for paid in journal.paid_out() if paid.minor}
        given_up = Passenger.objects.filter(booking__segments__state="given_up").distinct()
        assert 0 < report["passengers"]["refunded"] <= given_up.count()
        auditor = kept["desk"].browser(Actor.of(Staff.objects.get(username="auditor")))
        for booking in Booking.objects.all():
            assert "The check passed" in auditor.get(f"/bookings/{booking}/case-file/").text

    def test_every_page_opens(self, kept):
        auditor = kept["desk"].browser(Actor.of(Staff.objects.get(username="auditor")))
        for page in PAGES:
            try:
                address = page.format(**kept["pages"])
            except KeyError:
                continue  # It shows a kind of record that this release did not have.
            assert auditor.get(address, follow=True).status_code == 200, address

    def test_a_passenger_s_link_and_token_and_an_api_key_still_work(self, kept):
        assert kept["token"] in Client().get(kept["link"], follow=True).text
        channel = Client(headers={"Authorization": f"Bearer {kept['api_key']}"})
        answer = channel.post("/api/v1/acceptances/", {"token": kept["token"]}, "application/json")
        assert answer.json()["offer"]["state"] == "accepted"

    def test_a_password_and_a_second_factor_still_work(self, kept):
        browser = sign_in("careful")
        assert lands(browser) == CODE
        kept["desk"].clock.shift(60)  # A code works once.
        browser.post(CODE, {"code": Phone(f'id="key">{kept["second_factor"]}<').code()})
        assert lands(browser, "/controls/") == "/controls/"

    def test_a_recovery_code_still_works_once(self, kept):
        form = {"code": kept.get("recovery_code", RECOVERY_CODES[connection.vendor])}
        assert [sign_in("careful").post(CODE, form).status_code for _ in range(2)] == [302, 400]

    def test_webhooks_keep_their_secret(self, kept):
        endpoint = WebhookEndpoint.objects.get(pk=kept["webhook"]["endpoint"])
        assert transport.can_sign(endpoint)
        headers = transport.signature_headers(endpoint, "msg_1", '{"kept": true}')
        assert Webhook(kept["webhook"]["secret"]).verify('{"kept": true}', headers) == {
            "kept": True
        }

    def test_the_work_in_hand_is_finished(self, kept):
        refund = RefundRequest.objects.filter(pk=kept["counting_down"])
        drafts = Draft.objects.filter(answers=kept["unanswered"])
        assert (refund.get().state, drafts.count()) == ("in_veto_window", 0)
        sync_releases(follow=True)  # As a start does.
        kept["desk"].wait(minutes=11)
        assert (refund.get().state, drafts.count()) == ("paid", 1)

    def test_every_name_is_still_there_and_nothing_more_is_required(self, release, db):
        def names(lines):
            return {line.replace(interface.NEEDS, " takes ") for line in lines}

        then, now = set((release / "interface.txt").read_text().splitlines()), interface.lines()
        assert names(then) - names(now) == set()
        newly_needed = []
        for where, _, what in (line.partition(interface.NEEDS) for line in now - then):
            within = f"{where} takes {what.rpartition('.')[0]}" if "." in what else where
            if what and within in names(then):
                newly_needed.append((where, what))
        assert newly_needed == []
