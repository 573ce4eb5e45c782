"""The disruption report, through its command, its page and its spreadsheet."""

import io
import json
from datetime import date, timedelta
from decimal import Decimal

import openpyxl
import pytest
from django.core.management import CommandError
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals import batches, door, journal
from rebooking.core.actors import COMMAND
from rebooking.core.money import Money
from rebooking.privacy import erasure
from review import door as review_door
from review.models import Channel, Handover
from review.portal import bounces, mail, notifications
from review.queue import together
from review.reporting import report, spreadsheet
from review.reporting.period import Period
from review.reporting.tables import Table
from tests import parties
from tests.approvals import finance
from tests.rebooking.confirming.helpers import chosen, say
from tests.rebooking.privacy.helpers import close, run
from tests.review.helpers import drafted
from tests.world import AIRLINE, fresh


def figures(*options):
    found = json.loads(run("report", "--json", *options))
    del found["made_at"]
    return found


def column(found, table, name):
    return {next(iter(row.values())): row[name] for row in found[table]}


def about(seconds):
    return pytest.approx(seconds, abs=25)  # The clock runs while a test does.


def counts(found):
    return tuple(found["passengers"][name] for name in ("affected", "rebooked", "refunded"))


@pytest.mark.slow
def test_passengers_are_counted_by_their_own_outcome_and_erasure_changes_nothing(desk):
    lost, spare = desk.cancelled_flight(number=7, cause="weather"), desk.flight(seats=30)
    shared = desk.cancelled_flight(carrier="AA", operating_carrier="B6", operating_number=7)
    family = desk.family(lost)
    parties.agree(desk, parties.refund_for(desk, family, "Bo"))
    parties.agree(desk, parties.flights_for(desk, family, "Ada Cy Di", spare))
    waiting = desk.refund("500.00", booking=desk.booking(shared, fare="500.00", party=2))
    moved = desk.booking(lost)
    desk.send(drafted(desk, moved))
    desk.accept(*desk.show(moved, flights=[spare]))
    desk.booking(lost, desk.cancelled_flight(hours=60, route="FLL-EWR"))
    desk.booking(spare)
    assert counts(figures()) == (8, 4, 0)

    desk.wait(minutes=11)
    found = figures()
    assert (counts(found), found["passengers"]["lap_infants"]) == ((8, 4, 1), 1)
    assert column(found, "outcomes", "passengers") == {
        "Rebooked here": 4,
        "Refunded here": 1,
        "Refund not yet decided": 2,
        "No new flight or refund": 1,
    }
    assert column(found, "flights", "affected")["B6 7 EWR–FLL"] == 8
    assert column(found, "lateness", "passengers")["3 to 6 hours"] == 4
    assert found["paid"] == [{"kind": "refund", "currency": "USD", "amount": "140.00"}]
    assert column(found, "owed", "amount") == {"Awaiting approval": "1000.00"}
    assert column(found, "unclaimed", "amount") == {"Refund, if they do not travel": "425.00"}

    finance.approve(waiting, desk.approver)
    for booking in (family, moved):
        close(desk, booking)
    desk.wait(days=4)
    found = figures()
    assert (counts(found), column(found, "cost_by_cause", "paid")) == (
        (8, 4, 3),
        {"Weather": "1140.00"},
    )
    for booking in (family, moved):
        assert erasure.request_erasure(booking, actor=COMMAND).finished_at
    assert not Handover.objects.filter(conversation__booking=moved).exists()
    assert figures() == found


@pytest.mark.slow
def test_a_reinstated_flight_affects_only_those_who_had_left_it(desk):
    lost, home = desk.cancelled_flight(), desk.flight(hours=90, route="FLL-EWR")
    desk.booking(lost, party=4)
    desk.accept(*desk.show(desk.booking(lost, party=2), flights=[desk.flight()]))
    desk.refund(booking=desk.booking(lost, home, fare="100.00"))
    desk.wait(minutes=11)
    desk.change_flight(lost, status="scheduled")
    desk.change_flight(home, status="cancelled")
    desk.settle()
    found = figures()
    assert (counts(found), found["passengers"]["restored"]) == ((3, 2, 1), 4)
    assert [row["day"] for row in found["flights"]] == ["2027-02-08"]


@pytest.mark.slow
def test_new_flights_count_only_once_they_are_confirmed(desk):
    desk.policy(confirm_changes="on")
    say(chosen(desk, party=4), "confirmed")
    say(chosen(desk, party=2), "refused")
    chosen(desk)
    assert column(figures(), "outcomes", "passengers") == {
        "Rebooked here": 4,
        "New flights not yet confirmed": 1,
        "No new flight or refund": 2,
    }


def test_a_missed_connection_counts_under_the_late_flight_and_a_short_delay_does_not(desk):
    inbound = desk.flight(hours=1, route="BOS-EWR", number=1)
    desk.booking(inbound, desk.flight(hours=5), party=2)
    desk.booking(inbound)
    desk.booking(abroad := desk.flight(hours=2, route="AMS-JFK", carrier="KL", number=2))
    desk.change_flight(inbound, estimated_departs=inbound.departs + timedelta(hours=1))
    late = {"estimated_departs": abroad.departs + timedelta(hours=4.5), "status": "landed"}
    desk.change_flight(abroad, **late, cause="carrier")
    desk.clock.shift(timedelta(days=9))
    found = figures()
    assert column(found, "flights", "affected") == {"B6 1 BOS–EWR": 2, "KL 2 AMS–JFK": 1}
    assert column(found, "lateness", "arrived")["3 to 6 hours"] == 1
    assert column(found, "unclaimed", "amount")["Compensation"] == "600.00"


@pytest.mark.slow
def test_only_news_that_arrived_counts_as_reached(desk, settings):
    settings.DESK_EMAIL_URL = "smtp://unused"  # The tests' backend keeps mail in memory.
    desk.policy(go_live_date="2027-02-07")
    lost = desk.cancelled_flight()
    looked, _, bounced = (desk.booking(lost, party=party) for party in (1, 2, 4))
    desk.wait(seconds=30)
    assert [figures()["passengers"][name] for name in ("told", "reached")] == [7, 0]
    page = desk.conversation(looked).pk
    notifications.mark_seen(page, up_to=notifications.latest_unseen(page))
    desk.wait(minutes=10)
    mail.enqueue_if_due()
    mail.send(Channel.EMAIL)
    assert figures()["passengers"]["reached"] == 7
    assert bounces.record(bounced.email, actor=AIRLINE) == 1
    found = figures()
    assert found["passengers"]["reached"] == 3
    [step] = (row for row in found["steps"] if row["step"] == "Disruption to reached")
    assert list(step.values())[1:] == [2, 1, about(330), about(630)]


@pytest.mark.slow
def test_money_agrees_with_the_journal_and_periods_add_up(desk):
    late, overdue, rejected, part = (desk.refund("500.00") for _ in range(4))
    desk.goodwill(desk.booking(desk.flight()), "20.00")
    yen = desk.refund("30000", currency="JPY")
    finance.enter_rate("JPY", "0.0065", desk.approver)
    desk.clock.shift(timedelta(hours=1))
    finance.reject(rejected, desk.approver)
    finance.settle_elsewhere(part, desk.approver, "100.00")
    for refund in (part, yen):
        finance.approve(refund, desk.approver)
    desk.settle()
    desk.wait(days=30)
    finance.approve(late, desk.approver)
    desk.settle()

    found = figures()
    paid = {"JPY": Decimal(0), "USD": Decimal(0)}
    for row in found["paid"]:
        paid[row["currency"]] += Decimal(row["amount"])
    assert paid == {"JPY": 30000, "USD": 920} == {m.currency: m.decimal for m in journal.paid_out()}
    months = [(row["month"], row["cost"], row["elsewhere"]) for row in found["cost_by_month"]]
    assert months == [
        ("2027-02", "30000", "0"),
        ("2027-02", "520.00", "100.00"),
        ("2027-03", "500.00", "0.00"),
    ]
    assert column(found, "owed", "amount") == {
        "Awaiting approval": "500.00",
        "Rejected, but owed by law": "500.00",
    }
    assert found["unclaimed"] == []
    assert [list(row.values())[1:] for row in found["deadlines"]] == [[2, 1, 2, 0, 0]]
    assert set(column(found, "missed_deadlines", "amount")) == {
        refund.booking.locator for refund in (late, overdue, rejected)
    }
    assert column(found, "steps", "median_seconds")["Request to decision"] == about(3600)

    before, storm = figures("--to", "2027-02-07"), figures("--from", "2027-02-08")
    assert (counts(before), counts(storm)) == ((0, 0, 0), (5, 0, 3))
    assert column(before, "cost_by_flight", "paid") == {"No disrupted flight": "20.00"}
    assert [row["amount"] for row in storm["paid"]] == ["30000", "900.00"]
    assert figures("--from", "2027-02-09")["paid"] == []


@pytest.mark.parametrize(
    ("first", "last", "problem"),
    [
        ("2027-02-30", "2027-03-01", "From: “2027-02-30” is not a day"),
        ("2027-02-01", "8/2/27", "To: “8/2/27” is not a day"),
        ("2027-02-01", "9999-12-31", "To: the year must be"),
        ("2027-02-09", "2027-02-08", "ends on 2027-02-08, before it begins on 2027-02-09"),
    ],
)
def test_a_bad_period_is_refused_with_its_cause(desk, first, last, problem):
    with pytest.raises(CommandError, match=problem):
        run("report", "--from", first, "--to", last)
    answer = desk.browser(desk.lead).get("/report.xlsx", {"from": first, "to": last})
    assert (answer.status_code, problem in answer.text) == (400, True)


@pytest.mark.slow
def test_the_page_the_spreadsheet_and_the_command_show_the_same(desk):
    browser, queries = desk.browser(desk.approver), []
    for _ in range(2):
        desk.refund("150.25")
        desk.wait(minutes=11)
        with CaptureQueriesContext(connection) as made:
            page = browser.get("/report/").text
        queries.append(len(made))
    assert queries[0] == queries[1]
    assert all("300.50" in text for text in (page, run("report")))
    assert "Bar chart. Cost in USD." in page
    book = openpyxl.load_workbook(io.BytesIO(browser.get("/report.xlsx").content))
    assert list(book["Paid"].values)[1] == ("refund", "USD", 300.5)
    assert book["Paid"]["C2"].number_format == "#,##0.00"
    assert book["Cost by flight"]["B2"].value.date() == date(2027, 2, 8)
    steps = {row[0]: row[3] for row in book["How long each step took"].values}
    assert steps["Request to payment"].total_seconds() == about(660)


def test_text_in_the_spreadsheet_is_never_a_formula(desk):
    made = report.build(Period(date(2027, 2, 8)))
    rows = [("=1+1", Money(-5, "KWD").decimal), ("#N/A", None), ("\x07@SUM(A1)", None)]
    made.tables.append(Table("typed", "Typed", "", {"text": "Text", "sum": "Sum"}, rows))
    sheet = openpyxl.load_workbook(io.BytesIO(spreadsheet.workbook(made)))["Typed"]
    cells = [(cell.value, cell.data_type) for cell in sheet["A"][1:]]
    assert cells == [("=1+1", "s"), ("#N/A", "s"), ("@SUM(A1)", "s")]
    assert (sheet["B2"].value, sheet["B2"].number_format) == (-0.005, "#,##0.000")


@pytest.mark.slow
def test_staff_time_counts_each_touch_once_and_only_work_that_was_done(desk):
    lost = desk.cancelled_flight()
    drafts = [drafted(desk, desk.booking(lost), text="Thank you for writing.") for _ in range(3)]
    group = together.take_next(actor=desk.reviewer)
    together.send(group.wording, shown=group.ids, ticked=group.ids[:2], actor=desk.reviewer)
    desk.send(fresh(drafts[2]))
    alone, *rest = (desk.refund(booking=desk.booking(lost, fare="500.00")) for _ in range(3))
    desk.show(alone.booking, goodwill="10.00")
    finance.approve(alone, desk.approver)
    rows = batches.read([refund.pk for refund in rest], desk.approver.staff)
    seen = {row.refund.pk: row.fingerprint for row in rows}
    door.approve_together(seen, typed={"USD": "1000"}, actor=desk.approver)
    desk.write(waiting := desk.booking(lost), "Hello?")
    review_door.announce(desk.take_over(waiting), text="Thank you.", actor=desk.lead)

    found = figures()
    assert [row["count"] for row in found["staff_time"]] == [1, 3, 3, 0, 2, 3]
    assert found["staff_seconds"] == 20 + 3 * 4 + 3 * 360 + 2 * 120 + 3
    assert column(found, "steps", "pending")["Message to reply"] == 1
    assert figures("--to", "2027-02-07")["staff_seconds"] == 0
