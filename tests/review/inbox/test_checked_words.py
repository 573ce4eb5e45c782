"""Staff's own words meet the validation gate."""

import re

import pytest

from rebooking.models import Offer
from review.models import Overrule
from tests.review.helpers import roles


def findings_in(response):
    return re.search(r'name="overruled" value="([^"]*)"', response.text)[1]


@pytest.mark.slow
def test_a_stopped_reply_holds_no_seat_and_its_overrule_is_in_the_timeline(
    desk, case, mine, flight, passenger, page
):
    form = {"text": "Your refund is $999.00.", "flights": flight.pk}
    stopped = mine.press("answer", **form)
    assert (stopped.status_code, roles(case), desk.seats_left(flight)) == (422, ["passenger"], 9)
    assert "$999.00.</textarea>" in stopped.text

    mine.press("answer", **form, overruled=findings_in(stopped), overrule="Agreed by Finance.")
    assert Overrule.objects.get().message.offers.count() == 1
    assert "Agreed by Finance." in mine.read()
    assert "Agreed by Finance." not in passenger.get(page).text


def test_you_are_now_booked_passes_only_with_their_agreement(desk, case, mine, flight):
    form = {"text": f"You are now booked on {flight.code}.", "flights": flight.pk}
    assert mine.press("answer", **form).status_code == 422
    assert mine.press("answer", **form, agreed="phone").status_code == 302
    assert desk.flights_of(case.booking) == [flight]
    assert case.messages.get(role="staff").offers.get().state == "accepted"


def test_nothing_is_booked_if_the_words_are_stopped(desk, case, mine, flight):
    form = {"text": "Your refund is $999.00.", "flights": flight.pk, "agreed": "phone"}
    assert mine.press("answer", **form).status_code == 422
    assert (Offer.objects.count(), roles(case)) == (0, ["passenger"])


def test_consent_is_not_recorded_over_an_unread_message(desk, case, mine, flight):
    [offer] = desk.show(case.booking, flights=[flight])
    seen = case.last_spoken
    desk.write(case.booking, "Wait, not that one!")
    assert mine.press("consent", offer=offer.pk, channel="phone", seen=seen).status_code == 409
