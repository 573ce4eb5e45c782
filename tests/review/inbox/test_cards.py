"""A card for the wrong sum: questioned before it goes, and withdrawn or replaced after."""

import pytest

from rebooking.core.errors import Stale
from rebooking.core.models import Event
from rebooking.models import Offer
from tests.approvals.finance import staff_offer
from tests.world import fresh


def withdraw(desk, offer, by=None):
    page = desk.conversation(offer.booking).get_absolute_url()
    return desk.browser(by or desk.reviewer).post(
        f"{page}withdraw/", {"card": offer.pk}, follow=True
    )


@pytest.mark.slow
def test_a_second_goodwill_card_replaces_the_first(desk):
    booking = desk.booking()
    staff_offer(desk, booking, "goodwill", "250")
    token = desk.token(booking.offers.get())
    staff_offer(desk, booking, "goodwill", "25")

    with pytest.raises(Stale, match="A newer offer replaced this one"):
        desk.redeem(token)
    desk.accept(booking.offers.latest("id"))
    desk.wait(minutes=10)
    assert list(booking.refund_requests.values_list("amount_minor", "state")) == [(25_00, "paid")]


@pytest.mark.slow
def test_cards_for_different_things_all_stand(desk):
    booking = desk.booking()
    for money in ("goodwill", "voucher", "expenses", "expenses"):
        staff_offer(desk, booking, money, "20")
    assert [offer.state for offer in booking.offers.all()] == ["shown"] * 4


@pytest.mark.slow
@pytest.mark.parametrize("minutes", [0, 45])
def test_staff_can_withdraw_a_card_even_one_that_could_be_renewed(desk, minutes):
    booking = desk.booking()
    [offer] = desk.show(booking, goodwill="250")
    token = desk.token(offer)
    desk.wait(minutes=minutes)
    page = desk.browser(desk.lead).get(desk.conversation(booking).get_absolute_url())
    assert "Withdraw this card" in page.text

    withdraw(desk, offer, desk.lead)
    assert "Withdraw this card" not in withdraw(desk, offer, desk.lead).text
    with pytest.raises(Stale, match="Our staff withdrew"):
        desk.redeem(token)
    assert Event.objects.get(kind="offer.withdrawn").actor_name == "lead"
    notices = desk.conversation(booking).messages.filter(text__contains="withdrawn")
    assert [notice.text for notice in notices] == ["We have withdrawn our offer of $250.00."]


def test_withdrawing_flights_frees_their_seats(desk):
    flight = desk.flight(seats=9)
    [offer] = desk.show(desk.booking(), flights=[flight])
    withdraw(desk, offer)
    assert desk.seats_left(flight) == 9


def test_an_accepted_card_stays_accepted(desk):
    refund = desk.goodwill(desk.booking(), "25")
    assert "already accepted" in withdraw(desk, refund.offer).text
    assert fresh(refund.offer).state == "accepted"


def test_a_card_is_withdrawn_only_by_the_contact_centre_and_from_its_own_page(desk):
    [offer] = desk.show(desk.booking(), goodwill="25")
    assert withdraw(desk, offer, desk.auditor).status_code == 403
    offer.booking = desk.booking()
    assert "no such offer" in withdraw(desk, offer).text
    assert fresh(offer).state == "shown"


@pytest.mark.slow
@pytest.mark.parametrize("money", ["goodwill", "voucher", "hotel", "expenses"])
def test_an_unusual_sum_goes_out_only_once_it_is_confirmed(desk, money):
    booking = desk.booking()
    asked = staff_offer(desk, booking, money, "99,999,999")
    assert "$99,999,999.00 is unusually large" in asked.text
    assert 'name="confirmed_sum" value="$99,999,999.00"' in asked.text
    staff_offer(desk, booking, money, "9,999", confirmed_sum="$99,999,999.00")
    assert not Offer.objects.exists()

    staff_offer(desk, booking, money, "9,999", confirmed_sum="$9,999.00")
    assert booking.offers.get().state == "shown"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fare", "currency", "amount", "goes"),
    [
        ("212.50", "USD", "1000.00", True),
        ("212.50", "USD", "1000.01", False),
        ("3000.00", "USD", "3000.00", True),
        ("9000", "JPY", "15000", True),
        ("9000", "JPY", "1500000", False),
    ],
)
def test_what_is_unusual_depends_on_the_booking(desk, fare, currency, amount, goes):
    staff_offer(desk, desk.booking(fare=fare, currency=currency), "goodwill", amount)
    assert Offer.objects.exists() == goes


def test_an_unusual_ruling_is_questioned_too(desk):
    page = desk.conversation(desk.booking(party=2)).get_absolute_url()
    form = {"ruling_question": "any", "ruling_amount": "60000", "ruling_currency": "EUR"}
    assert "€60,000.00 is unusually" in desk.browser(desk.lead).post(f"{page}settle/", form).text
