"""The drill's probes of the money door."""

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


def _new_request_goes_to_finance(stage: Fixture) -> bool:
    stage.throw_the_switch()
    return _was_stopped(_request(stage))


def _waiting_request_is_not_cleared(stage: Fixture) -> bool:
    refund = _request(stage)
    stage.throw_the_switch()
    _end_its_window(refund)
    return _was_stopped(refund) and not refund.payouts.exists()


def _cleared_payout_does_not_leave(stage: Fixture) -> bool:
    refund = _request(stage)
    _end_its_window(refund)
    stage.throw_the_switch()
    return not door.let_go(refund.payouts.get(), actor=DESK) and _was_stopped(refund)


def _lost_payout_is_not_sent_again(stage: Fixture) -> bool:
    refund = _request(stage)
    _end_its_window(refund)
    payout = refund.payouts.get()
    has_left = door.let_go(payout, actor=DESK)
    stage.throw_the_switch()
    return has_left and not door.may_send_again(payout)


SELF_TESTS: dict[str, SelfTest] = {
    "a new refund goes to Finance": _new_request_goes_to_finance,
    "a waiting refund is not cleared": _waiting_request_is_not_cleared,
    "a cleared automatic payout does not leave": _cleared_payout_does_not_leave,
    "a lost automatic payout is not sent again": _lost_payout_is_not_sent_again,
}


def database_takes_undecided_payout(amount: Money) -> bool:
    """Try to write an undecided payout straight to the database, as faulty code might."""
    with with_fixture() as stage:
        refund = _request(stage, amount)
        try:
            with transaction.atomic():
                refund.payouts.create(gateway=EXTERNAL)
        except IntegrityError as refusal:
            if "over the line" not in str(refusal):
                raise
            return False
    return True


def _request(stage: Fixture, fare: Money = A_CENT) -> RefundRequest:
    booking = stranded_booking(fare)
    offer = money_offers.offer_refund(booking, actor=stage.reviewer)
    showing.show(booking, [offer], actor=stage.reviewer)
    acceptance.record_consent(offer, channel=Acceptance.Channel.PHONE, actor=stage.reviewer)
    return booking.refund_requests.get()


def _end_its_window(refund: RefundRequest) -> None:
    if countdown := refund.countdown:
        veto.finish(countdown)


def _was_stopped(refund: RefundRequest) -> bool:
    refund = requests.get_locked(refund.pk)
    return refund.state == RefundRequest.State.AWAITING_APPROVAL and refund.reasons == [
        Reason.KILL_SWITCH
    ]
