"""Who may decide a request, and what the decision is bound to."""

import pytest

from approvals import rules
from rebooking.bookings.reports import BookingReport, ReportedSegment
from rebooking.core.actors import ASSISTANT, COMMAND, DESK, PASSENGER, Actor
from rebooking.core.errors import Invalid, NotAllowed, Stale
from rebooking.core.models import ActorKind, Event, Staff
from rebooking.door import acceptance, updates
from rebooking.offers import money_offers, showing
from tests.approvals import finance
from tests.approvals.finance import payout_states, standing
from tests.world import AIRLINE, fresh

either_way = pytest.mark.parametrize("decide", [finance.approve, finance.reject])


@pytest.fixture
def refund(desk):
    return desk.refund("500.00")


def change_booking(desk, refund):
    flights = [segment.flight for segment in refund.offer.segments.all()]
    desk.booking(*flights, locator=refund.booking.locator, fare="500.00", payment_reference="new")


def report_as(actor, booking):
    segments = [ReportedSegment(segment.flight, segment.fare) for segment in booking.segments.all()]
    report = BookingReport(
        locator=booking.locator,
        email="changed@example.com",
        currency=booking.currency,
        passengers=[("Ada", "Okafor")],
        segments=segments,
    )
    updates.apply_report(report, actor=actor)


@pytest.mark.slow
def test_an_approval_is_paid_once_in_the_approvers_name(desk, bank, refund):
    decision = finance.approve(refund, desk.approver)
    desk.wait(minutes=5)
    desk.wait(minutes=5)

    assert list(bank.paid.values()) == [refund.pk]
    assert refund.payouts.get().decision == decision
    assert Event.objects.get(kind="finance.approved").actor == "approver"


@either_way
def test_nobody_but_an_approver_decides(desk, refund, decide):
    Staff.objects.filter(username="admin").update(is_superuser=True, is_staff=True)
    people = [desk.reviewer, desk.lead, desk.admin, desk.auditor]
    for actor in [*people, AIRLINE, COMMAND, DESK, ASSISTANT, PASSENGER]:
        with pytest.raises(NotAllowed):
            decide(refund, actor)


@pytest.mark.slow
@either_way
def test_an_approver_who_has_been_deactivated_cannot_decide(desk, refund, decide):
    Staff.objects.filter(username="approver").update(is_active=False)
    with pytest.raises(NotAllowed):
        decide(refund, desk.approver)


@pytest.mark.slow
def test_a_personal_limit_must_cover_the_whole_bookings_total(desk, refund):
    small = desk.goodwill(refund.booking, "10.00")
    with pytest.raises(NotAllowed, match=r"\$510.00 is above your limit of \$509.99"):
        finance.approve(small, desk.staff("approver", "junior", limit="509.99"))
    assert finance.approve(small, desk.staff("approver", "senior", limit="510.00")).request == small


@pytest.mark.slow
@either_way
@pytest.mark.parametrize("hand", ["offered it", "recorded the consent"])
def test_nobody_decides_what_they_had_a_hand_in(desk, decide, hand):
    both = desk.staff("reviewer", "approver")
    by = both if hand == "offered it" else desk.reviewer
    [offer] = desk.show(desk.booking(fare="500.00"), refund=True, by=by)
    if hand == "offered it":
        desk.accept(offer)
    else:
        acceptance.record_consent(offer, channel="phone", actor=both)

    with pytest.raises(NotAllowed, match="had a hand"):
        decide(fresh(offer).refund_request, both)


def test_whoever_sent_the_assistants_offer_cannot_decide_it(desk):
    both, booking = desk.staff("reviewer", "approver"), desk.booking(fare="500.00")
    [offer] = showing.show(
        booking, [money_offers.offer_refund(booking, actor=ASSISTANT)], actor=both
    )
    with pytest.raises(NotAllowed, match="had a hand"):
        finance.approve(desk.accept(offer).refund_request, both)


@pytest.mark.slow
def test_a_hand_in_one_booking_is_no_bar_to_deciding_another(desk, refund):
    both = desk.staff("reviewer", "approver")
    [offer] = desk.show(desk.booking(), refund=True)
    acceptance.record_consent(offer, channel="phone", actor=both)
    report_as(both, desk.booking())
    assert finance.approve(refund, both).request == refund


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "name", "is_barred"),
    [("staff", "approver", True), ("staff", "lead", False), ("api", "approver", False)],
)
def test_whoever_imported_the_booking_cannot_decide_it(desk, refund, kind, name, is_barred):
    report_as(Actor(ActorKind(kind), name), refund.booking)
    mandate = rules.Mandate(desk.approver.staff, [refund])
    assert bool(mandate.why_cannot_approve(fresh(refund))) == is_barred


def test_an_approval_with_no_amount_asks_for_it(desk, refund):
    with pytest.raises(Invalid, match="Type the amount"):
        finance.approve(refund, desk.approver, typed=" ")


@pytest.mark.slow
@pytest.mark.parametrize("typed", ["499.99", "5000", "50000", "500.001", "€500", "yes"])
def test_an_approval_needs_the_exact_amount(desk, refund, typed):
    with pytest.raises(Invalid):
        finance.approve(refund, desk.approver, typed=typed)
    assert not refund.decisions.exists()


def test_a_rejection_needs_a_reason(desk, refund):
    with pytest.raises(Invalid):
        finance.reject(refund, desk.approver, reason=" \n")


@pytest.mark.slow
@either_way
@pytest.mark.parametrize("first", [finance.approve, finance.reject])
def test_a_decision_is_final(desk, refund, first, decide):
    first(refund, desk.approver)
    with pytest.raises(Stale):
        decide(refund, desk.staff("approver", "another"))


@pytest.mark.slow
@either_way
def test_a_withdrawn_request_cannot_be_decided(desk, refund, decide):
    finance.withdraw(refund)
    with pytest.raises(Stale, match="withdrawn"):
        decide(refund, desk.approver)


@pytest.mark.slow
@either_way
def test_a_decision_on_a_booking_that_has_since_changed_is_refused(desk, refund, decide):
    seen = finance.revision(refund)
    change_booking(desk, refund)
    with pytest.raises(Stale, match="booking changed"):
        decide(refund, desk.approver, seen=seen)


@pytest.mark.slow
def test_deciding_one_request_leaves_its_neighbour_waiting(desk, refund):
    twin = desk.goodwill(refund.booking, "500.00")
    finance.approve(twin, desk.approver)
    desk.wait(days=1)
    assert (fresh(refund).state, fresh(twin).state) == ("awaiting_approval", "paid")


def test_a_change_to_the_booking_sends_an_automatic_refund_to_finance(desk):
    refund = desk.refund("100.00")
    change_booking(desk, refund)
    assert standing(refund) == "awaiting_approval booking_changed"


@pytest.mark.slow
def test_a_change_after_approval_recalls_the_payout_until_it_is_approved_again(desk, refund):
    finance.approve(refund, desk.approver)
    change_booking(desk, refund)
    assert (fresh(refund).state, payout_states(refund)) == ("awaiting_approval", ["recalled"])

    finance.approve(refund, desk.approver)
    desk.settle()
    assert payout_states(refund) == ["recalled", "paid"]


@pytest.mark.slow
@pytest.mark.parametrize("fare", ["100.00", "500.00"])
def test_a_retry_after_the_booking_changed_goes_back_to_finance(desk, bank, fare):
    refund, bank.declines = desk.refund(fare), True
    if fresh(refund).state == "awaiting_approval":
        finance.approve(refund, desk.approver)
    desk.wait(minutes=10)
    change_booking(desk, refund)

    finance.retry(refund, desk.approver)
    assert (fresh(refund).state, payout_states(refund)) == ("awaiting_approval", ["failed"])
