"""Self-tests for drills: the kill switch stops money at each stage. See `rebooking.self_tests`."""

from django.db import IntegrityError, transaction

from approvals import door, requests
from approvals.models import EXTERNAL, Reason, RefundRequest
from rebooking.core import veto
from rebooking.core.actors import DESK
from rebooking.core.money import Money
from rebooking.door import acceptance
from rebooking.models import Acceptance
from rebooking.offers import money_offers, showing
from rebooking.self_tests import A_CENT, Fixture, SelfTest, stranded_booking, with_fixture


def _new_request_goes_to_finance(fixture: Fixture) -> bool:
    fixture.throw_the_switch()
    return _was_stopped(_request(fixture))


def _waiting_request_is_not_cleared(fixture: Fixture) -> bool:
    refund = _request(fixture)
    fixture.throw_the_switch()
    _end_its_window(refund)
    return _was_stopped(refund) and not refund.payouts.exists()


def _cleared_payout_does_not_leave(fixture: Fixture) -> bool:
    refund = _request(fixture)
    _end_its_window(refund)
    fixture.throw_the_switch()
    return not door.let_go(refund.payouts.get(), actor=DESK) and _was_stopped(refund)


def _lost_payout_is_not_sent_again(fixture: Fixture) -> bool:
    refund = _request(fixture)
    _end_its_window(refund)
    payout = refund.payouts.get()
    has_left = door.let_go(payout, actor=DESK)
    fixture.throw_the_switch()
    return has_left and not door.may_send_again(payout)


SELF_TESTS: dict[str, SelfTest] = {
    "a new refund goes to Finance": _new_request_goes_to_finance,
    "a waiting refund is not cleared": _waiting_request_is_not_cleared,
    "a cleared automatic payout does not leave": _cleared_payout_does_not_leave,
    "a lost automatic payout is not sent again": _lost_payout_is_not_sent_again,
}


def database_takes_undecided_payout(amount: Money) -> bool:
    """Try to write an undecided payout straight to the database, as faulty code might."""
    with with_fixture() as fixture:
        refund = _request(fixture, amount)
        try:
            with transaction.atomic():
                refund.payouts.create(gateway=EXTERNAL)
        except IntegrityError as refusal:
            if "over the line" not in str(refusal):
                raise
            return False
    return True


def _request(fixture: Fixture, fare: Money = A_CENT) -> RefundRequest:
    booking = stranded_booking(fare)
    offer = money_offers.offer_refund(booking, actor=fixture.reviewer)
    showing.show(booking, [offer], actor=fixture.reviewer)
    acceptance.record_consent(offer, channel=Acceptance.Channel.PHONE, actor=fixture.reviewer)
    return booking.refund_requests.get()


def _end_its_window(refund: RefundRequest) -> None:
    if countdown := refund.countdown:
        veto.finish(countdown)


def _was_stopped(refund: RefundRequest) -> bool:
    refund = requests.get_locked(refund.pk)
    return refund.state == RefundRequest.State.AWAITING_APPROVAL and refund.reasons == [
        Reason.KILL_SWITCH
    ]
