"""Payment runs, and the files of results that come back."""

from functools import partial

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals import payouts
from approvals.accounting import payment_runs
from approvals.models import PaymentRun, Payout
from rebooking.core.errors import NotAllowed
from rebooking.core.models import Event
from tests.approvals.accounting.helpers import (
    approved,
    confirm,
    download,
    preview_results,
    record_results,
    table,
    upload,
)
from tests.approvals.finance import payout_states, standing
from tests.world import AIRLINE

pytestmark = pytest.mark.usefixtures("external")

RESULTS = "/approvals/runs/results/"


def make_run(page):
    return page.post("/approvals/runs/new/", follow=True).text


def in_run(page, number):
    return [row["payout"] for row in table(page, f"/approvals/runs/{number}.csv")]


def collect(desk):
    response = desk.api().post(
        "/api/v1/payouts/collect/",
        content_type="application/json",
        headers={"Idempotency-Key": "a"},
    )
    return [payout["id"] for payout in response.json()["results"]]


def key(refund):
    return str(refund.payouts.last().key)


@pytest.mark.slow
def test_runs_are_numbered_and_share_no_payout_with_each_other_or_the_api(desk, page):
    first = approved(desk)
    assert "Payment run 1 is ready" in make_run(page)
    second = approved(desk)
    assert collect(desk) == [key(second)]
    assert "No payout is ready" in make_run(page)
    third = approved(desk)
    assert "Payment run 2 is ready" in make_run(page)

    assert (in_run(page, 1), in_run(page, 2)) == ([key(first)], [key(third)])


@pytest.mark.slow
def test_a_run_says_whom_to_pay_and_downloading_it_hands_over_nothing(desk, page):
    refund = approved(desk, "1212.50", payment_reference="card-77")
    make_run(page)
    later = approved(desk)

    [row] = table(page, "/approvals/runs/1.csv")
    assert (row["payee"], row["amount"], row["currency"]) == ("card-77", "1212.50", "USD")
    assert (payout_states(refund), payout_states(later)) == (["sent"], ["cleared"])


@pytest.mark.slow
def test_a_run_shows_its_total_and_what_is_owed_shows_where_each_payout_is(desk, page):
    approved(desk, "500.25"), approved(desk, "600.00")
    assert "$1,100.25" in make_run(page)
    approved(desk)
    owed = page.get("/approvals/owed/").text
    assert (owed.count("Sent in payment run 1"), owed.count("Waiting to be handed over")) == (2, 1)


def test_no_run_is_made_while_payouts_are_paused(desk, page):
    approved(desk)
    desk.policy(payouts_paused="on")
    assert "Payouts are paused." in make_run(page)
    assert not PaymentRun.objects.exists()


@pytest.mark.slow
def test_a_payout_that_the_door_turns_back_reaches_finance_though_no_run_is_made(desk, page):
    refund = desk.refund()
    desk.wait(minutes=10)
    desk.policy(approval_line="100")

    assert "No payout is ready" in make_run(page)
    assert standing(refund) == "awaiting_approval over_the_line"


def test_only_an_approver_makes_a_run_or_records_results(desk):
    for action in (payment_runs.create, partial(payment_runs.upload_results, b"")):
        with pytest.raises(NotAllowed):
            action(actor=desk.auditor)


@pytest.mark.postgresql
class TestRaces:
    @pytest.fixture
    def times_handed_over(self, desk, race):
        def run():
            approved(desk)
            race(
                partial(payment_runs.create, actor=desk.approver),
                partial(payouts.collect, actor=AIRLINE),
                pause_after="approvals.door._objections",
            )
            return Event.objects.filter(kind="payout.sent").count()

        return run

    def test_a_run_and_the_api_hand_a_payout_over_once(self, times_handed_over):
        assert times_handed_over() == 1

    def test_without_the_bookings_lock_both_would(self, times_handed_over, unlock):
        unlock("rebooking.models.bookings")
        unlock("approvals.requests")
        assert times_handed_over() == 2

    def test_two_approvers_at_once_make_one_run(self, desk, colleague, race):
        approved(desk)
        both = (
            partial(payment_runs.create, actor=approver) for approver in (desk.approver, colleague)
        )
        outcomes = race(*both, pause_after="approvals.door._objections")
        assert list(map(str, outcomes)) == ["Payment run 1", "No payout is ready to go."]


@pytest.mark.slow
class TestResults:
    @pytest.fixture
    def sent(self, desk, page):
        refunds = [approved(desk, "1212.50") for _ in range(2)]
        make_run(page)
        return refunds

    def test_the_run_itself_comes_back_filled_in(self, page, sent):
        run = download(page, "/approvals/runs/1.csv").decode()
        filled = run.replace('"","",""', "paid,TX-1,", 1)
        assert "1 paid, 1 without a result" in record_results(page, filled)

        filled = filled.replace('"","",""', "Returned,,Card closed")
        assert "1 failed, 1 already recorded" in record_results(page, filled)
        rows = table(page, "/approvals/runs/1.csv")
        assert [(row["result"], row["reference"], row["failure"]) for row in rows] == [
            ("paid", "TX-1", ""),
            ("failed", "", "Card closed"),
        ]

    @pytest.mark.parametrize(
        ("row", "complaint"),
        [
            ("nonsense,paid", "not a payout that was handed over"),
            ("{not_sent},failed", "not a payout that was handed over"),
            ("{second},maybe", "must be paid, failed or empty"),
            ("{second},paid,121.25", "is for $1,212.50"),
            ("{second},paid,-1212.50", "is for $1,212.50"),
            ("{second},paid,1.2E+03", "is for $1,212.50"),
            ("{second},paid,1212.50,EUR", "is for $1,212.50"),
            ("{second},paid,,," + "x" * 101, "at most 100 characters"),
            ("{second},paid,,,1.23457E+15", "has rounded the reference"),
            (",paid", "id is missing"),
            ("{first},failed", "listed twice"),
        ],
    )
    def test_one_bad_row_stops_the_whole_file(self, desk, page, sent, row, complaint):
        keys = {"first": key(sent[0]), "second": key(sent[1]), "not_sent": key(approved(desk))}
        text = f"payout,result,amount,currency,reference\n{{first}},paid\n{row}".format(**keys)

        answer = upload(page, RESULTS, text)
        assert "Line 3: " in answer
        assert complaint in answer
        assert not Payout.objects.exclude(settled_at=None).exists()

    def test_nothing_is_recorded_until_the_preview_is_confirmed(self, page, sent):
        record_results(page, f"payout,result\n{key(sent[0])},paid")
        preview = preview_results(page, f"id,status\n{key(sent[1])},paid\n{key(sent[0])},failed")
        assert "1 payout, $1,212.50:</strong> Failed, after being paid." in preview.text
        assert [payout_states(refund) for refund in sent] == [["paid"], ["sent"]]

        assert "1 returned, 1 paid" in confirm(page, preview)
        assert [payout_states(refund) for refund in sent] == [["failed"], ["paid"]]
        assert "already been recorded" in confirm(page, preview)

    def test_a_discarded_or_forgotten_file_changes_nothing(self, desk, page, sent):
        text = f"payout,result\n{key(sent[0])},paid"
        discarded, forgotten = preview_results(page, text), preview_results(page, text)
        page.post(discarded.request["PATH_INFO"], {"discard": "on"})
        assert "already been recorded or discarded" in confirm(page, discarded)
        desk.wait(hours=12)
        payment_runs.discard_old_uploads()
        assert "or discarded" in confirm(desk.browser(desk.approver), forgotten)
        assert payout_states(sent[0]) == ["sent"]

    def test_a_failed_payout_reported_paid_is_held_and_the_rest_is_recorded(self, page, sent):
        record_results(page, f"payout,result\n{key(sent[1])},failed")
        both = "".join(f"{key(refund)},paid\n" for refund in sent)
        assert "1 held for Finance, 1 paid" in record_results(page, f"id,status\n{both}")
        assert [payout_states(refund) for refund in sent] == [["paid"], ["failed"]]
        assert [refund.is_on_hold for refund in sent] == [False, True]

    def test_a_preview_that_has_been_overtaken_records_nothing(self, page, sent):
        text = "payout,result\n" + "".join(f"{key(refund)},paid\n" for refund in sent)
        preview = preview_results(page, text)
        record_results(page, f"payout,result\n{key(sent[1])},failed")

        assert "Other results have arrived" in confirm(page, preview)
        assert [payout_states(refund) for refund in sent] == [["sent"], ["failed"]]
        assert "held for Finance" in page.get(preview.request["PATH_INFO"]).text

    def test_a_preview_costs_the_same_however_long_the_file(self, page, sent):
        def queries(refunds):
            text = "payout,result\n" + "".join(f"{key(refund)},paid\n" for refund in refunds)
            with CaptureQueriesContext(connection) as made:
                preview_results(page, text)
            return len(made)

        queries(sent)  # The first visit also stores a session's state.
        assert queries(sent[:1]) == queries(sent)

    def test_an_amount_may_be_spelled_as_any_spreadsheet_would(self, sent):
        spellings = ["1212.5", "1.212,50", "$1,212.50", "1 212,50 USD", "1.21250E+03"]
        rows = "".join(f"{key(sent[0]).upper()};OK;{spelling}\n" for spelling in spellings)
        [result] = payment_runs.read_results(
            f"Payout ID;Status;Amount\n{rows}Total;;6062,50".encode()
        )
        assert result.outcome.paid
