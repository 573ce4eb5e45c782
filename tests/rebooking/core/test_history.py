"""A row of the log, of a history or of the export shows what was true when it was written."""

import json
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from approvals import door, payouts, questions
from approvals.results import Outcome
from rebooking.core import events, history
from rebooking.core.models import Event
from rebooking.core.templatetags import about
from rebooking.core.views import LOG_TOPICS, LogFilterForm
from tests.agent.conftest import script  # noqa: F401
from tests.approvals import finance
from tests.approvals.accounting.helpers import approved, table
from tests.approvals.gateways.conftest import payment, stripe  # noqa: F401
from tests.pages.conftest import records  # noqa: F401
from tests.stored import make
from tests.world import AIRLINE, fresh

REFERENCE = "RF-20270208-000000000000000000000000114"


def row(page, title):
    [found] = [part for part in page.split("<tr>") if f">{title}</" in part and "<td" in part]
    return found


def rows(kind=""):
    found = Event.objects.filter(kind__startswith=kind).order_by("id")
    return [about(event, subject) for event, subject in history.with_subjects(found)]


def pages(desk, booking):
    browser = desk.browser(desk.auditor)
    addresses = ("/log/", booking.get_absolute_url())
    return [browser.get(address).text.partition("<tbody>")[2] for address in addresses]


def paid_and_returned(desk):
    refund = approved(desk)
    [payout] = payouts.collect(actor=AIRLINE)
    payouts.settle(payout, Outcome(paid=True, reference=REFERENCE), actor=AIRLINE)
    returned = Outcome(paid=False, reference="RET-9", failure="Ada Okafor's account is closed")
    payouts.settle(payout, returned, actor=AIRLINE)
    return refund


@pytest.fixture
def external(settings):
    settings.DESK_PAYMENTS = "external"


@pytest.mark.slow
def test_a_paid_row_keeps_its_amount_and_reference_after_a_return(desk, external):
    for page in pages(desk, paid_and_returned(desk).booking):
        sent, paid, failed = (row(page, f"Payout {state}") for state in ("sent", "paid", "failed"))
        assert all("$500.00" in text for text in (sent, paid, failed))
        assert [REFERENCE in text for text in (sent, paid, failed)] == [False, True, False]
        for later in ("RET-9", "is closed"):
            assert [later in text for text in (sent, paid, failed)] == [False, False, True]


def test_the_export_has_amounts_and_references_but_nobodys_words(desk, external):
    paid_and_returned(desk)
    rows = table(desk.browser(desk.auditor), "/log.csv?kind=money")
    steps = [line for line in rows if not line["kind"].startswith("discrepancy.")]
    assert {(line["amount"], line["currency"]) for line in steps} == {("500.00", "USD")}
    references = {line["kind"]: line["reference"] for line in steps if line["reference"]}
    assert references == {"payout.paid": REFERENCE, "payout.failed": "RET-9"}
    [data] = [json.loads(line["data"]) for line in rows if line["kind"] == "payout.paid"]
    assert data.items() >= {"amount": "500.00", "currency": "USD", "reference": REFERENCE}.items()
    assert "Okafor" not in str(list(Event.objects.values()))


@pytest.mark.slow
def test_the_export_takes_no_more_queries_for_more_rows(desk, external):
    browser, counts = desk.browser(desk.auditor), []
    for _ in range(3):
        paid_and_returned(desk)
        with CaptureQueriesContext(connection) as queries:
            table(browser, "/log.csv?kind=money")
        counts.append(len(queries))
    assert counts[1] == counts[2]


@pytest.mark.slow
def test_a_veto_and_an_answer_appear_only_on_their_own_rows(desk):
    refund = desk.refund()
    finance.stop(refund, desk.lead)
    asked = questions.ask(refund, "Did they fly?", actor=desk.approver)
    questions.answer(asked, "Never.", actor=desk.reviewer)
    for page in pages(desk, refund.booking):
        assert "Looks odd" not in row(page, "Countdown started")
        assert "Looks odd" in row(page, "Countdown vetoed")
        assert "Never." not in row(page, "Finance asked")
        assert "Never." in row(page, "Finance was answered")
    rows = table(desk.browser(desk.auditor), "/log.csv?kind=countdown.started")
    assert [line["amount"] for line in rows] == ["212.50"]


@pytest.mark.slow
def test_a_partly_settled_refund_logs_each_part(desk):
    refund = desk.refund("500.00")
    finance.settle_elsewhere(refund, desk.approver, "120.00")
    finance.approve(refund, desk.approver, typed="380.00")
    desk.settle()
    rows = {line["kind"]: line for line in table(desk.browser(desk.auditor), "/log.csv")}
    kinds = ("refund.requested", "finance.settled_elsewhere", "payout.paid", "refund.paid")
    assert [rows[kind]["amount"] for kind in kinds] == ["500.00", "120.00", "380.00", "380.00"]
    assert rows["finance.settled_elsewhere"]["reference"] == "CHQ-7"


def test_a_flights_row_says_what_its_status_became(desk):
    booking = desk.booking(flight := desk.flight())
    desk.change_flight(flight, status="cancelled")
    desk.change_flight(flight, status="scheduled")
    page = desk.browser(desk.lead).get(booking.get_absolute_url()).text
    first, second = (part for part in page.split("<tr>") if "Flight changed" in part)
    assert (", cancelled" in first, ", scheduled" in second) == (True, True)


@pytest.mark.slow
def test_typed_references_are_shown_but_never_stored_in_an_event(desk, external):
    refund, typed = desk.refund("500.00"), "Cheque 7 to Ada Okafor"
    door.settle_elsewhere(
        refund,
        typed="200",
        reference=typed,
        reason="Paid.",
        seen=refund.version,
        actor=desk.approver,
    )
    finance.approve(refund, desk.approver)
    [payout] = payouts.collect(actor=AIRLINE)
    for paid, reference in ((True, "To Okafor"), (False, "From Okafor"), (True, "Okafor again")):
        payouts.settle(payout, Outcome(paid=paid, reference=reference), actor=AIRLINE)
    finance.find(refund, "no_change", desk.approver)
    finance.find(refund, "paid", desk.approver)
    payouts.settle(payout, Outcome(paid=True, reference="BANK-1"), actor=AIRLINE)

    assert "Okafor" not in str(list(Event.objects.values()))
    assert rows("finance.settled_elsewhere") == [f"$200.00 (“Paid.”), reference {typed}"]
    first, second = rows("payout.paid")
    assert ("To Okafor" in first, "Okafor again" in second) == (True, True)
    assert rows("refund.paid")[0] == "Refund of $500.00, $300.00 after the part settled elsewhere"


def test_a_debts_row_says_what_is_still_owed(desk):
    finance.reject(refund := desk.refund("500.00"), desk.approver)
    door.find_not_owed(refund, reason="Fraud.", seen=fresh(refund).version, actor=desk.approver)
    assert rows("refund.debt_changed")[-1] == "Refund of $500.00, $0.00 still owed"


def test_rerouting_or_retiming_a_flight_leaves_earlier_rows_alone(desk):
    booking, flight = desk.booking(), desk.flight()
    desk.accept(*desk.show(booking, flights=[flight]))
    for change in (
        {"destination": "MIA"},
        {
            "original_date": flight.date,
            "departs": flight.departs + timedelta(hours=13),
            "arrives": flight.arrives + timedelta(hours=13),
        },
        {"destination": "PBI"},
    ):
        before = rows()
        desk.change_flight(flight, **change)
        assert rows()[: len(before)] == before
    assert [text.split(" ", 2)[2] for text in rows("flight.changed")] == [
        "EWR–MIA, Mon 8 Feb, scheduled",
        "EWR–MIA, Mon 8 Feb, scheduled",
        "EWR–PBI, Mon 8 Feb, scheduled",
    ]
    for page in pages(desk, booking):
        assert "EWR–FLL, Mon 8 Feb" in row(page, "Booking rebooked")
    trace = reverse("agent:trace", args=[desk.conversation(booking).pk])
    assert "PBI" not in desk.browser(desk.lead).get(trace).text


@pytest.mark.slow
class TestEveryKindOfEvent:
    @pytest.fixture
    def clock(self, clock):
        """In January, so that there is a month to close."""
        clock.shift(timedelta(days=-10))
        return clock

    def test_no_row_changes_afterwards(
        self, transactional_db, desk, settings, request, monkeypatch
    ):
        """If this fails for a new model, name its changing field in `history.LATER_FIELDS`."""
        record, when_written = events.record, {}

        def describe(found):
            return {
                event.pk: (event.kind, about(event, subject))
                for event, subject in history.with_subjects(found)
                if subject
            }

        def read_the_new():
            when_written.update(describe(Event.objects.filter(pk__gt=max(when_written, default=0))))

        def record_and_read(*arguments, **data):
            record(*arguments, **data)
            transaction.on_commit(read_the_new)

        monkeypatch.setattr(events, "record", record_and_read)
        make.a_month_of_money(desk, settings, request)
        make.rights_and_a_storm(desk)
        with transaction.atomic():
            desk.policy(second_look_sample="0")
            made = request.getfixturevalue("records")
        make.tending_the_assistant(desk, made)
        make.keeping_house(desk)
        desk.wait(days=1)

        now = describe(Event.objects.all())
        both = [pk for pk in now.keys() & when_written.keys() if now[pk][1] != "Erased"]
        assert {when_written[pk]: now[pk] for pk in both if when_written[pk] != now[pk]} == {}
        assert len({now[pk][0] for pk in both}) > 60
        in_a_topic = [
            event.pk for topic in LOG_TOPICS for event in LogFilterForm({"kind": topic}).matching()
        ]
        assert not {event.kind for event in Event.objects.exclude(pk__in=in_a_topic)}
