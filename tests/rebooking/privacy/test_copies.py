"""A customer's copy of their records."""

import pytest

from rebooking.core.errors import NotAllowed
from rebooking.core.models import Event
from rebooking.core.money import Money
from rebooking.offers import money_offers
from rebooking.privacy import customers
from tests.agent.conftest import script  # noqa: F401
from tests.rebooking.privacy.helpers import spoken
from tests.rebooking.privacy.test_erasure import talked  # noqa: F401

PAGE = "/privacy/customer/?q=ada@example.com"


@pytest.mark.slow
def test_a_copy_holds_the_ticked_bookings_and_is_logged(desk):
    booking = spoken(desk, "My own words.", email="ada@example.com")
    spoken(desk, "Not ticked.", email="ada@example.com")
    desk.refund(booking=booking)
    money_offers.offer_goodwill(booking, Money(25_00), actor=desk.reviewer)  # Never sent.

    answer = desk.browser(desk.admin).post(PAGE, {"action": "copy", "bookings": [booking.pk]})
    [(locator, copy)] = answer.json().items()
    assert (locator, copy["booking"][0]["email"]) == (booking.locator, "ada@example.com")
    assert copy["messages"][0]["text"] == "My own words."
    assert copy["requests_for_money"][0]["amount"] == "212.50"
    assert [offer["kind"] for offer in copy["offers"]] == ["refund"]
    assert "Not ticked." not in answer.text
    assert Event.objects.get(kind="customer.exported").booking_id == booking.pk
    with pytest.raises(NotAllowed):
        customers.export([booking], actor=desk.lead)


@pytest.mark.slow
def test_it_holds_no_word_of_the_model_s_that_was_not_sent(desk, talked):  # noqa: F811
    copy = str(customers.export([talked], actor=desk.admin))
    by_people = ("zqwrote", "zqedited", "zqnoted", "zqtaxi")
    by_the_model = ("zqdrafted", "zqstopped", "zqunsure", "zqaccount", "zqhanded")
    assert tuple(word for word in (*by_people, *by_the_model) if word in copy) == by_people
