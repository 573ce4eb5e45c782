"""Care comes first on the line, and a voucher for it follows the wait."""

from datetime import date, timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.db.models import Sum
from django.urls import reverse
from django.utils.html import strip_tags

from approvals import vouchers
from approvals.models import JournalLine, Voucher
from rebooking.offers import money_offers
from tests.languages import english_in
from tests.rebooking.entitlements.helpers import delay, shown
from tests.rebooking.offers.helpers import show
from tests.world import START, fresh

NOON_ON_TUESDAY = START + timedelta(hours=48)


def stranded(desk, **booking):
    """A booking on a flight that was to leave Newark at 7 am on Monday, and had no crew."""
    return desk.booking(desk.cancelled_flight(cause="crew"), **booking)


def take_care(desk, booking):
    """Accept the $25 meal and the $150 hotel, and return their requests."""
    return [desk.accept(card).refund_request for card in shown(money_offers.offer_care, booking)]


def states(*refunds):
    return [fresh(refund).state for refund in refunds]


def liability():
    lines = JournalLine.objects.filter(account="voucher_liability")
    return -lines.aggregate(net=Sum("debit_minor"))["net"]


class TestTheLine:
    def test_care_waits_neither_ten_minutes_nor_behind_finance(self, desk):
        booking = stranded(desk)
        with_finance = desk.goodwill(booking, "500")
        care = take_care(desk, booking)
        desk.settle()
        assert states(with_finance, *care) == ["awaiting_approval", "paid", "paid"]

    def test_compensation_leaves_room_for_care(self, desk):
        assert states(desk.goodwill(stranded(desk), "225.00")) == ["in_veto_window"]
        assert desk.goodwill(stranded(desk), "225.01").reasons == ["care_comes_first"]

    @pytest.mark.slow
    @pytest.mark.parametrize("has_left", [True, False])
    def test_what_leaves_with_no_decision_stays_within_it(self, desk, has_left):
        desk.policy(customer_cap="1000")
        booking = desk.booking(flight := desk.flight(hours=19))
        goodwill = desk.goodwill(booking, "300")
        desk.wait(minutes=11 if has_left else 1)
        desk.change_flight(flight, status="cancelled", cause="crew")
        meal, hotel = take_care(desk, booking)
        desk.settle()
        desk.wait(minutes=11)
        paid, waiting = (goodwill, hotel) if has_left else (hotel, goodwill)
        assert states(meal, paid, waiting) == ["paid", "paid", "awaiting_approval"]
        assert fresh(waiting).reasons == ["over_the_line"]
        call_command("verify_audit", stdout=StringIO())

    @pytest.mark.slow
    def test_new_flights_hold_back_only_care_that_they_end(self, desk):
        desk.policy(care_veto_window="5m")
        booking = stranded(desk)
        care = take_care(desk, booking)
        desk.accept(show(desk, booking, desk.flight(hours=25)))
        desk.settle()
        assert states(*care) == ["in_veto_window", "awaiting_approval"]
        desk.wait(minutes=6)
        assert states(*care) == ["paid", "awaiting_approval"]


@pytest.mark.slow
def test_a_voucher_ends_with_the_wait_and_the_journal_follows(desk):
    booking = stranded(desk)
    meal, hotel = take_care(desk, booking)
    desk.settle()

    def ends():
        return [fresh(refund).voucher.ends_at for refund in (meal, hotel)]

    def at(moment):
        desk.clock.move_to(moment)
        vouchers.post_endings()
        return liability()

    assert ends() == [NOON_ON_TUESDAY] * 2
    desk.accept(show(desk, booking, flight := desk.flight(hours=43)))
    assert ends() == [flight.departs] * 2
    assert at(flight.departs - timedelta(minutes=1)) == 175_00
    assert at(flight.departs) == 0

    delay(desk, flight, 20 * 60)
    desk.settle()
    assert ends() == [flight.estimated_departs, NOON_ON_TUESDAY]
    assert at(flight.departs + timedelta(minutes=5)) == 175_00
    assert at(NOON_ON_TUESDAY) == 25_00
    [listed] = (
        desk.api().get(f"/api/v1/vouchers/?code={fresh(meal).voucher.code}").json()["results"]
    )
    assert (listed["ground"], listed["airport"]) == ("meal", "EWR")
    assert listed["expires_on"] == "2027-02-10"
    call_command("verify_audit", stdout=StringIO())


@pytest.mark.slow
def test_a_refund_ends_a_voucher_but_an_older_one_keeps_its_date(desk):
    booking = stranded(desk)
    meal, hotel = take_care(desk, booking)
    desk.settle()
    old = {"airport": "", "day": None, "ends_at": None, "expires_on": date(2032, 2, 8)}
    Voucher.objects.filter(request=hotel).update(**old)
    desk.wait(minutes=1)
    desk.refund(booking=booking)
    assert not fresh(meal).voucher.is_over
    desk.wait(minutes=11)
    assert fresh(meal).voucher.is_over
    desk.wait(days=3)
    vouchers.post_endings()
    assert (fresh(hotel).voucher.expires_on, liability()) == (old["expires_on"], 150_00)


@pytest.mark.slow
def test_a_voucher_says_what_it_is_for_whom_where_and_how(desk):
    booking = stranded(desk, party=2)
    take_care(desk, booking)
    desk.settle()
    admin, address = desk.browser(desk.admin), reverse("rebooking:voucher_instructions")

    def page(booking=booking):
        url = reverse("review:passenger", args=[desk.conversation(booking).pk])
        return " ".join(desk.passenger_browser(booking).get(url).text.split())

    for words in (
        "For a hotel near Newark (EWR) on the night of Mon 8 Feb",
        "It is for Ada Okafor and Bo Okafor.",
        "Use it by Tue 9 Feb, 12:00 pm EST.",
        "Show this code to our staff at the airport",
    ):
        assert words in page()

    typed = {"airport": "ewr", "hotel_en": "Desk <b>4</b> {x}", "hotel_fr": "Comptoir 4"}
    assert desk.browser(desk.lead).post(address, typed).status_code == 403
    refused = admin.post(address, typed | {"is_new": "on", "meal_de": "x" * 301})
    assert "in German can have up to 300" in refused.text
    assert "Comptoir 4" in refused.text
    assert "not an IATA airport code" in admin.post(address, {"airport": "???"}).text
    assert admin.post(address, typed).status_code == 302
    assert "Desk &lt;b&gt;4&lt;/b&gt; {x}" in page()
    assert "Show this code at a restaurant" in page()

    french = stranded(desk, language="fr")
    take_care(desk, french)
    desk.settle()
    text = page(french)
    assert '<p class="note" lang="fr">Comptoir 4</p>' in text
    assert not english_in(strip_tags(text[text.index('<div id="thread"') :]))
