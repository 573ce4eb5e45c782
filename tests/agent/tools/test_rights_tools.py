"""The assistant offers what the law gives, and never names the sum."""

from rebooking.models import Offer
from review.models import Handover
from tests.agent.moves import call, take_turn
from tests.rebooking.entitlements.helpers import in_europe


def test_compensation_and_care_come_from_the_records(desk, script):
    once_more = call("offer_care", summary="Again.")
    moves = call("offer_compensation"), call("offer_care"), once_more, "Here you are."
    money, meal, again = take_turn(desk, script, in_europe(desk), *moves)[:3]
    assert (money["offers"][0]["amount"], money["finance_will_decide"]) == ("€250.00", True)
    assert (meal["offers"][0]["amount"], meal["finance_will_decide"]) == ("$25.00", False)
    assert "already carries" in again["error"]


def test_nothing_is_offered_that_is_not_owed(desk, script):
    moves = call("offer_compensation"), call("offer_care"), "Sorry."
    results = take_turn(desk, script, desk.booking(), *moves)[:2]
    assert all("is owed on this booking" in each["error"] for each in results)
    assert not Offer.objects.exists()


def test_an_unknown_cause_goes_to_staff(desk, script):
    take_turn(desk, script, in_europe(desk, cause=""), call("offer_compensation"))
    assert "depends on the cause" in Handover.objects.get(reason="rights").note
