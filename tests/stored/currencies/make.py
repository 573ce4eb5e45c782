"""How the backups in this folder were made. It runs only in a checkout of version 0.1.0:

pytest make.py && TEST_DATABASE=sqlite pytest make.py
"""

import json
import lzma
from datetime import date
from functools import partial
from pathlib import Path

from approvals.books import months
from approvals.gateways.base import Outcome
from django.db import connection
from django.utils import timezone
from rebooking.config.monitoring import meters
from rebooking.core.api import keys
from rebooking.core.models.webhooks import WebhookDelivery
from rebooking.core.webhooks import bodies, endpoints, following
from rebooking.reservations import ReportedSegment

from approvals import payouts
from approvals.models import RefundRequest
from rebooking.core import backups, chain
from rebooking.core.actors import COMMAND
from rebooking.core.models import Scope
from rebooking.core.money import Money
from rebooking.entitlements import rulings
from rebooking.imports import exports, uploads
from tests.approvals import finance
from tests.approvals.books.helpers import approved, download
from tests.rebooking.entitlements.helpers import in_europe, rights
from tests.stored import KEYS
from tests.stored.make import clock  # noqa: F401
from tests.world import AIRLINE

RATES = {"HUF": "0.003", "IQD": "0.00076", "IDR": "0.000056", "JPY": "0.0063", "EUR": "0.0108"}


def test_store_a_desk_with_many_currencies(transactional_db, desk, settings, tmp_path):
    for name, key in KEYS.items():
        setattr(settings, name, key)
    settings.DESK_PAYMENTS = "external"
    kept = a_closed_month(desk) | work_in_hand(desk)
    kept |= {
        "at": timezone.now().isoformat(),
        "head": str(chain.verify().head),
        "bookings": "".join(exports.lines("bookings")),
        "amounts": {refund.pk: str(refund.amount) for refund in RefundRequest.objects.all()},
    }
    stem = Path(__file__).with_name(connection.vendor)
    backups.make(backup := tmp_path / "backup")
    stem.with_suffix(".backup.xz").write_bytes(lzma.compress(backup.read_bytes()))
    stem.with_suffix(".json").write_text(json.dumps(kept, indent=1) + "\n")


def enter_rates(desk):
    for currency, dollars in RATES.items():
        finance.enter_rate(currency, dollars, desk.approver)


def settle(refund, outcome):
    payouts.collect(actor=AIRLINE)
    payouts.settle(refund.payouts.last(), outcome, actor=AIRLINE)


def a_closed_month(desk):
    enter_rates(desk)
    fare, taxes, extras = (Money.parse(text, "HUF") for text in ("200000", "30000", "4000"))
    segment = ReportedSegment(desk.cancelled_flight(), fare, False, taxes=taxes, extras=extras)
    paid = approved(desk, booking=desk.booking(currency="HUF", segments=[segment], fare="1"))
    settle(paid, Outcome(paid=True, reference="BANK-1"))
    returned = approved(desk, "900000", currency="IQD")
    settle(returned, Outcome(paid=True, reference="BANK-2"))
    settle(returned, Outcome(paid=False, reference="RETURN-2", failure="Account closed"))
    settle(approved(desk, "90000", currency="JPY"), Outcome(paid=True, reference="BANK-3"))
    finance.stop(desk.refund(), desk.lead)
    desk.wait(days=10)
    months.close(date(2027, 1, 1), actor=desk.approver)
    journal = download(desk.browser(desk.approver), "/approvals/books/2027-01.csv").decode()
    assert "HUF" in journal
    return {"paid": paid.pk, "returned": returned.pk, "journal": journal}


def work_in_hand(desk):
    enter_rates(desk)
    unknown = in_europe(desk, cause="")
    question, each = rights(unknown).questions[0].key, Money.parse("95000", "HUF")
    ruling = rulings.settle(unknown, question, each, note="Crew.", actor=desk.lead)
    endpoint, _ = endpoints.add("Kept", "http://127.0.0.1:9/kept", ["refund.*"], actor=desk.admin)
    stranded = partial(desk.booking, desk.cancelled_flight(hours=96))
    [shown] = desk.show(stranded(fare="45000", currency="HUF"), refund=True)
    [accepted] = desk.show(stranded(fare="1500000", currency="IDR"), refund=True)
    key = keys.issue("kept", list(Scope), actor=COMMAND)
    request = {"token": desk.token(accepted)}
    headers = {"Authorization": f"Bearer {key}", "Idempotency-Key": "once"}
    answer = desk.api().post("/api/v1/acceptances/", request, "application/json", headers=headers)
    kept = {
        "ruling": ruling.pk,
        "token": desk.token(shown),
        "repeat": {"request": request, "headers": headers, "answer": answer.json()},
        "counting_down": accepted.refund_request.pk,
        "undervalued": desk.refund(booking=stranded(fare="4800.00", currency="EUR")).pk,
        "with_finance": desk.refund(booking=stranded(fare="300000", currency="HUF")).pk,
        "cleared": approved(desk, booking=stranded(fare="800000", currency="IQD")).pk,
    }
    header, *_, row = exports.lines("bookings")
    row = row.replace(RefundRequest.objects.get(pk=kept["with_finance"]).booking.locator, "UPLOAD")
    upload = uploads.receive("bookings", "b.csv", (header + row).encode(), actor=desk.lead)
    uploads.work_on(upload.pk)
    chain.seal()
    meters.READER.catch_up()
    following.read_on(endpoint)
    waiting = bodies.write(list(WebhookDelivery.objects.all()))
    return kept | {"upload": upload.pk, "webhooks": waiting}
