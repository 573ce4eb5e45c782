"""The tests' one way to the money door, and a bank that remembers what it was asked to pay."""

from dataclasses import replace
from decimal import Decimal
from itertools import count

from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction

from approvals import door, rates, requests
from approvals.gateways import GATEWAYS, OutcomeUnknown
from approvals.results import Outcome
from rebooking.core import veto
from rebooking.core.actors import ASSISTANT, DESK, PASSENGER
from rebooking.core.money import Money
from rebooking.offers import money_offers, showing
from tests.world import fresh

PNG = b"\x89PNG\r\n\x1a\n"
_receipts = count()


def staff_offer(desk, booking, money, amount, *, by=None, **fields):
    """Take the conversation over, and send money from its page. Returns the page's answer."""
    browser, conversation = desk.browser(by or desk.reviewer), desk.conversation(booking)
    form = {"text": "Here.", "seen": conversation.last_spoken, "money": money, "amount": amount}
    if money == "expenses":
        form["receipt"] = upload(PNG + b"%d" % next(_receipts))
    browser.post(f"{conversation.get_absolute_url()}take-over/")
    return browser.post(f"{conversation.get_absolute_url()}answer/", form | fields)


def staff_request(desk, booking, money, amount, **fields):
    assert staff_offer(desk, booking, money, amount, **fields).status_code == 302
    return desk.accept(booking.offers.latest("id")).refund_request


def assistant_request(desk, booking, *, goodwill=None, release="first"):
    """The refund or goodwill that a release of the assistant offered, and a reviewer sent."""
    assistant = replace(ASSISTANT, name=release)
    desk.conversation(booking)
    with transaction.atomic():
        if goodwill:
            offer = money_offers.offer_goodwill(booking, Money.parse(goodwill), actor=assistant)
        else:
            offer = money_offers.offer_refund(booking, actor=assistant)
        showing.show(booking, [offer], actor=desk.reviewer)
    return desk.accept(offer).refund_request


def upload(content, name="receipt.png"):
    return SimpleUploadedFile(name, content)


def approve(refund, by, *, typed=None, seen=None):
    typed = str(fresh(refund).payable.decimal) if typed is None else typed
    return door.approve(refund, typed=typed, seen=seen or revision(refund), actor=by)


def reject(refund, by, *, reason="Not owed.", seen=None):
    return door.reject(refund, reason=reason, seen=seen or revision(refund), actor=by)


def reject_as_not_owed(refund, by):
    return door.reject(refund, reason="Fraud.", not_owed=True, seen=revision(refund), actor=by)


def recall(refund, by):
    return door.recall(refund, reason="Let me look again.", actor=by)


def settle_elsewhere(refund, by, typed=None, *, explains=(), seen=None, reference="CHQ-7"):
    """With no sum, all that is owed, with every discrepancy ticked."""
    refund = fresh(refund)
    if typed is None:
        typed, explains = str(refund.owed.decimal), refund.discrepancies.all()
    return door.settle_elsewhere(
        refund,
        typed=typed,
        reference=reference,
        reason="By cheque.",
        explains=[discrepancy.pk for discrepancy in explains],
        seen=seen or refund.version,
        actor=by,
    )


def write_off(refund, by, *, not_owed=False):
    seen = fresh(refund).version
    return door.write_off(refund, reason="No account.", not_owed=not_owed, seen=seen, actor=by)


def find(refund, finding, by):
    """Settle the request's first open discrepancy."""
    discrepancy = refund.discrepancies.filter(settled_at=None).earliest("id")
    seen = discrepancy.payout.state if discrepancy.payout else ""
    door.settle_discrepancy(discrepancy, finding, note="I asked the bank.", seen=seen, actor=by)


def unsettled(refund):
    return [discrepancy.says for discrepancy in refund.discrepancies.filter(settled_at=None)]


def told(desk, refund):
    """The latest notice to the passenger."""
    return desk.conversation(refund.booking).messages.filter(role="notice").latest("number").text


def retry(refund, by):
    door.retry(refund, actor=by)


def let_go(payout):
    return door.let_go(payout, actor=DESK)


def withdraw(refund):
    requests.withdraw(refund, actor=PASSENGER)


def stop(refund, by):
    veto.veto(refund.countdown, reason="Looks odd.", actor=by)


def enter_rate(currency, dollars, by):
    return rates.enter(currency, Decimal(dollars), actor=by)


def revision(refund):
    return fresh(refund.booking).revision


def form(refund, action, **fields):
    """What Finance's page would post if it were loaded now."""
    return {"action": action, "seen": revision(refund), **fields}


def standing(refund):
    """Its state, followed by any reasons why it needed Finance."""
    refund = fresh(refund)
    return " ".join([refund.state, *refund.reasons])


def payout_states(refund):
    return [payout.state for payout in refund.payouts.all()]


def segment_states(refund):
    return [segment.state for segment in refund.offer.segments.all()]


class Bank:
    """Stands in for a gateway. It pays a key once, and can be told to decline or to time out."""

    def __init__(self):
        self.asked = []
        self.paid = {}
        self.declines = False
        self.times_out = False
        self.on_payment = lambda payout: None

    def open(self, patch):
        patch.setitem(GATEWAYS, "sandbox", self)
        return self

    def pay(self, payout):
        self.asked.append(payout.key)
        if self.declines and payout.key not in self.paid:
            return Outcome(paid=False, failure="The card is closed.")
        self.on_payment(payout)
        self.paid[payout.key] = payout.request_id
        if self.times_out:
            raise OutcomeUnknown("It timed out.")
        return Outcome(paid=True, reference="bank-1")

    def look_up(self, payout):
        if self.times_out:
            raise OutcomeUnknown("It timed out.")
        return Outcome(paid=True, reference="bank-1") if payout.key in self.paid else None
