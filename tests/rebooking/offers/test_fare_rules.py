import pytest

from rebooking.bookings import trips
from rebooking.bookings.reports import ReportedPassenger
from rebooking.core import policy_changes, veto
from rebooking.core.actors import ASSISTANT
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.policy_travel import GOODWILL_DELAY, FareRule, FareTerms, fare_terms_for
from rebooking.offers import money_offers, quotes
from rebooking.offers.showing import show as show_offers
from tests.rebooking.offers.helpers import at, propose, show

FLEXIBLE = "change=0 cancel=0 back=refund cutoff=2h"
WITH_FEES = "change=75 cancel=100 back=credit cutoff=0s"


def on_time(desk, **fields):
    return desk.booking(desk.flight(hours=20), **fields)


def to_change(booking):
    return quotes.for_change(booking, trips.journey_to_change(booking))


def cancel(desk, booking, actor=ASSISTANT):
    return show_offers(
        booking, [money_offers.offer_cancellation(booking, actor=actor)], actor=desk.reviewer
    )[0]


def test_a_family_follows_its_own_rule_or_else_the_default(desk):
    flexible, other = on_time(desk, fare_family="Blue  FLEX"), on_time(desk, party=2)
    assert not to_change(other).has_a_rule
    desk.policy(fare_rule=WITH_FEES)
    policy_changes.set_by_command(FareRule.of("blue flex"), FLEXIBLE)
    assert to_change(flexible).is_free
    assert (to_change(other).is_free, str(to_change(other).fee)) == (False, "$150.00")


def test_a_free_change_is_an_ordinary_offer_until_the_cut_off(desk, flight):
    desk.policy(fare_rule=FLEXIBLE)
    first, second = on_time(desk), on_time(desk)
    desk.wait(hours=17.9)
    offer, too_late = show(desk, first, flight), show(desk, second, flight)
    assert (offer.ground, offer.basis) == ("fare_rules", "This fare allows free changes.")
    desk.accept(offer)
    assert desk.flights_of(first) == [flight]
    desk.wait(hours=0.2)
    with pytest.raises(Stale, match="no longer free"):
        desk.accept(too_late)


def test_what_costs_money_is_for_staff_and_carries_its_quote(desk, flight):
    desk.policy(fare_rule=WITH_FEES)
    booking = on_time(desk)
    with pytest.raises(quotes.NotFree, match=r"costs \$75.00"):
        propose(booking, flight)
    with pytest.raises(quotes.NotFree, match=r"leaves \$112.50 in credit"):
        money_offers.offer_cancellation(booking, actor=ASSISTANT)
    assert propose(booking, flight, actor=desk.reviewer).ground == "goodwill"
    offer = desk.accept(cancel(desk, booking, desk.reviewer))
    assert (offer.kind, str(offer.refund_request.amount)) == ("voucher", "$112.50")
    assert trips.segments_ahead(booking) == []


def test_a_free_cancellation_meets_the_same_line(desk):
    desk.policy(fare_rule=FLEXIBLE)
    made = [desk.accept(cancel(desk, on_time(desk, fare=fare))) for fare in ("400", "400.01")]
    assert [offer.refund_request.state for offer in made] == ["in_veto_window", "awaiting_approval"]


def test_a_cancellation_is_checked_again_when_it_is_accepted(desk):
    desk.policy(fare_rule=FLEXIBLE)
    offer = cancel(desk, on_time(desk))
    desk.policy(fare_rule="change=0 cancel=1 back=refund cutoff=0s")
    with pytest.raises(Stale, match="terms for cancelling"):
        desk.accept(offer)


def test_credit_never_stands_in_for_a_refund_that_is_owed(desk):
    desk.policy(fare_rule="change=0 cancel=0 back=credit cutoff=0s")
    booking = on_time(desk)
    credit = cancel(desk, booking)
    desk.change_flight(desk.flights_of(booking)[0], status="cancelled")
    with pytest.raises(Stale):
        desk.accept(credit)
    assert (credit.kind, cancel(desk, booking).kind) == ("voucher", "refund")


def test_where_nothing_comes_back_not_even_staff_have_a_sum_to_offer(desk):
    for rule, fields in [
        ("change=0 cancel=no back=refund cutoff=0s", {}),
        (WITH_FEES, {"fare": "100"}),
        (WITH_FEES, {"currency": "EUR"}),
        ("change=0 cancel=0 back=credit cutoff=0s", {"paid_through_agency": True}),
        ("change=0 cancel=0 back=credit cutoff=0s", {"charged_back": True}),
        ("change=0 cancel=0 back=refund cutoff=21h", {}),
    ]:
        desk.policy(fare_rule=rule)
        with pytest.raises(Refusal, match="no sum to offer"):
            money_offers.offer_cancellation(on_time(desk, **fields), actor=desk.reviewer)


def test_goodwill_frees_a_change_after_a_delay_or_from_a_tier(desk):
    late = desk.booking(desk.flight(estimated_departs=at(25)))
    gold = on_time(desk, passengers=[ReportedPassenger("Ada", "Okafor", tier=2)])
    for delay, tier, expected in [("0", "0", False), ("61m", "3", False), ("1h", "2", True)]:
        desk.policy(goodwill_delay=delay, goodwill_tier=tier)
        assert [to_change(booking).is_free for booking in (late, gold)] == [expected] * 2
    assert not quotes.for_cancelling(late).is_free
    desk.policy(goodwill_credit="on")
    assert (cancel(desk, late).kind, quotes.for_cancelling(on_time(desk)).is_free) == (
        "voucher",
        False,
    )


def test_a_rule_that_is_kinder_in_any_respect_is_a_loosening():
    old = FareTerms.parse("change=50 cancel=50 back=credit cutoff=2h")
    for new, expected in [
        ("change=49.99 cancel=no back=credit cutoff=9h", True),
        ("change=no cancel=0 back=credit cutoff=2h", True),
        ("change=50 cancel=50 back=refund cutoff=2h", True),
        ("change=50 cancel=50 back=credit cutoff=1h", True),
        ("change=51 cancel=no back=refund cutoff=3h", False),
        ("change=no cancel=no back=credit cutoff=0s", False),
    ]:
        assert FareTerms.parse(new).is_kinder_than(old) == expected, new
    moves = [(0, 60), (60, 30), (30, 60), (60, 0)]
    assert [GOODWILL_DELAY.loosens(*move) for move in moves] == [True, True, False, False]
    for bad in ("free", "change=-1 cancel=0 back=credit cutoff=0", FLEXIBLE + "91d"):
        with pytest.raises(Invalid):
            FareTerms.parse(bad)


def test_the_admin_sets_rules_in_the_browser_and_a_kinder_one_waits(desk):
    def post(actor, family, **fields):
        form = {"family": family, "back": "credit", "seen": FareRule.of(family).stored(), **fields}
        return desk.browser(actor).post("/fare-rules/", form, follow=True)

    assert post(desk.lead, "flex", change_fee="0").status_code == 403
    refused = post(desk.admin, "flex", change_fee="lots", is_new="on")
    assert (refused.status_code, 'value="lots"' in refused.text) == (400, True)

    assert "Becoming: change free" in post(desk.admin, "Flex", change_fee="0").text
    assert fare_terms_for("flex") is None
    desk.wait(hours=48)
    assert str(fare_terms_for("flex")) == "change free, no cancelling, until departure"
    assert "In force now" in post(desk.admin, "flex", change_fee="25").text

    desk.policy(fare_rule=FLEXIBLE)
    post(desk.admin, "flex", remove="on")
    veto.veto(veto.running().get(), reason="Too kind.", actor=desk.lead)
    assert fare_terms_for("flex").change_fee.minor == 25_00
