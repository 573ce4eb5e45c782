import csv
import io

from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction

from approvals import payouts
from approvals.results import Outcome
from rebooking.core.money import Money
from rebooking.models import Offer
from rebooking.offers import money_offers, showing
from tests.approvals import finance
from tests.world import AIRLINE, fresh


def approved(desk, fare="500.00", **fields):
    refund = desk.refund(fare, **fields)
    finance.approve(refund, desk.approver)
    return fresh(refund)


def asked_for(desk, kind, amount, booking=None):
    """Goodwill of that kind, which staff offered and the passenger has just accepted."""
    booking = booking or desk.booking()
    desk.conversation(booking)
    money = Money.parse(amount, booking.currency)
    with transaction.atomic():
        offer = money_offers.offer_money(
            booking, kind, Offer.Ground.GOODWILL, money, note="A bad day.", actor=desk.reviewer
        )
        showing.show(booking, [offer], actor=desk.reviewer)
    return desk.accept(offer).refund_request


def report(refund, *, paid):
    """As the airline's own system would, collecting the payout first if need be."""
    payouts.collect(actor=AIRLINE)
    payouts.settle(refund.payouts.last(), Outcome(paid), actor=AIRLINE)


def download(browser, address):
    return browser.get(address).getvalue()


def table(browser, address):
    return list(csv.DictReader(io.StringIO(download(browser, address).decode(), newline="")))


def upload(browser, address, text):
    """Returns the page that follows."""
    file = SimpleUploadedFile("upload.csv", text.encode())
    return browser.post(address, {"file": file}, follow=True).text


def preview_results(browser, text):
    file = SimpleUploadedFile("results.csv", text.encode())
    return browser.post("/approvals/runs/results/", {"file": file}, follow=True)


def confirm(browser, preview):
    address = preview.request["PATH_INFO"]
    return browser.post(address, {"seen": preview.context["seen"]}, follow=True).text


def record_results(browser, text):
    return confirm(browser, preview_results(browser, text))
