"""Payment runs: cleared payouts as a numbered file. `run_results` reads what comes back."""

# MERGED: The file of results that comes back from a payment run: read, previewed, then recorded.

import hashlib
import json
import re
import unicodedata
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass
from datetime import timedelta
from decimal import Decimal

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from approvals import payouts, requests
from approvals.gateways import as_key
from approvals.models import EXTERNAL, PaymentRun, Payout, ResultsUpload
from approvals.results import Effect, Outcome, effect_of
from rebooking.bookings import feed
from rebooking.core import bulk, events, tables
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.core.policy import PAYOUTS_PAUSED

MAX_PAYOUTS = 500
ON_HOLD = "on hold"
COLUMNS = (
    *("run", "payout", "booking", "kind", "payee", "name", "email", "amount", "currency"),
    *("result", "reference", "failure"),
)
_RESULTS: dict[str, str] = {Payout.State.SENT: "", Payout.State.DUPLICATE: Payout.State.PAID}


KEPT_FOR = timedelta(hours=12)
RESULTS_LAYOUT = tables.Layout(
    {
        "payout": ("payout id", "id"),
        "result": ("status", "outcome"),
        "amount": (),
        "currency": (),
        "reference": ("ref", "transaction id"),
        "failure": ("error", "reason", "failure reason"),
    },
    required=("payout", "result"),
)
_PAID = {"paid", "ok", "success", "succeeded", "successful", "completed"}
_FAILED = {"failed", "failure", "error", "rejected", "returned", "declined"}
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")


def create(*, actor: Actor) -> PaymentRun:
    """Handing over happens here, once. Downloading the file again hands over nothing."""
    staff = actor.require(Role.APPROVER)
    with transaction.atomic():
        lock(Space.NAME, "payment runs")
        if collected := payouts.collect(most=MAX_PAYOUTS, actor=actor):
            last = PaymentRun.objects.aggregate(number=Max("number", default=0))["number"]
            run = PaymentRun.objects.create(number=last + 1, made_by=staff)
            run.payouts.add(*collected)
            events.record("payment_run.made", run, actor=actor, payouts=len(collected))
            return run
    # Only after the commit, so that payouts which the door sent back to Finance stay there.
    raise Refusal(_why_none())


def rows(run: PaymentRun) -> Iterator[tuple[object, ...]]:
    """A row that has its result says so, so that a second download is not paid again.

    One that is on hold says that, and names no payee.
    """
    in_run = Payout.in_full().filter(run=run)
    for payout in in_run.prefetch_related("request__booking__passengers"):
        refund, booking = payout.request, payout.request.booking
        result, payee = _RESULTS.get(payout.state, payout.state), payout.payee
        if not result and payout.is_on_hold:
            result, payee = ON_HOLD, ""
        yield (
            *(run.number, str(payout.key), booking.locator, refund.kind, payee),
            *(booking.names, booking.email, payout.amount.decimal, refund.currency),
            *(result, payout.reference, payout.failure if result == Payout.State.FAILED else ""),
        )


def _why_none() -> str:
    if PAYOUTS_PAUSED.get():
        return "Payouts are paused."
    if feed.holds_payouts():
        return "No payout is ready to go. Automatic ones wait for the reservation system's feed."
    return "No payout is ready to go."


@dataclass(frozen=True)
class Result:
    payout: Payout
    outcome: Outcome | None

    @property
    def effect(self) -> Effect:
        return effect_of(self.payout, self.outcome)


def upload_results(content: bytes, *, actor: Actor) -> ResultsUpload:
    """Check a file and keep its rows for the preview. Nothing in the ledger changes."""
    staff = actor.require(Role.APPROVER)
    rows = [
        [result.payout.pk, result.outcome and astuple(result.outcome)[:3]]
        for result in read_results(content)
    ]
    return ResultsUpload.objects.create(uploaded_by=staff, rows=rows)


def preview_results(uploaded: ResultsUpload) -> list[Result]:
    """Its rows against the ledger as it is now, those that need a look first."""
    ids = (payout_id for payout_id, _ in uploaded.rows)
    known = {payout.pk: payout for payout in bulk.among(Payout.in_full(), "id", ids)}
    results = [Result(known[pk], outcome and Outcome(*outcome)) for pk, outcome in uploaded.rows]
    order = list(Effect)
    return sorted(results, key=lambda result: order.index(result.effect))


def fingerprint(results: list[Result]) -> str:
    effects = [(result.payout.pk, result.effect.name) for result in results]
    return hashlib.sha256(json.dumps(effects).encode()).hexdigest()


@transaction.atomic
def confirm_results(uploaded: ResultsUpload, *, seen: str, actor: Actor) -> Counter[Effect]:
    """Record all of the file or none of it. `seen` is the fingerprint of the preview."""
    actor.require(Role.APPROVER)
    requests.lock_all(result.payout.request_id for result in preview_results(uploaded))
    if not ResultsUpload.objects.filter(pk=uploaded.pk).delete()[0]:
        raise Stale("This file has already been recorded or discarded.")
    results = preview_results(uploaded)
    if fingerprint(results) != seen:
        raise Stale("Other results have arrived since this preview. Check it again.")
    counts = Counter(result.effect for result in results)
    for result in results:
        if result.outcome and result.effect != Effect.KNOWN:
            payouts.settle(result.payout, result.outcome, actor=actor)
    return counts


def discard_old_uploads() -> None:
    old = ResultsUpload.objects.filter(uploaded_at__lte=timezone.now() - KEPT_FOR)
    if old.exists():  # Usually not, and a read blocks nobody.
        old.delete()


def read_results(content: bytes) -> list[Result]:
    """The file is read twice, so that its payouts are fetched together."""
    keys: set[uuid.UUID | None] = set()
    with suppress(Invalid):  # The second reading names every fault.
        tables.read(content, RESULTS_LAYOUT, lambda row: keys.add(as_key(row["payout"])))
    external = Payout.objects.filter(gateway=EXTERNAL).select_related("request", "decision")
    known: dict[uuid.UUID | None, Payout] = {
        payout.key: payout
        for batch in bulk.batches(filter(None, keys))
        for payout in external.filter(key__in=batch)
    }
    seen: dict[int, Result] = {}

    def parse(row: dict[str, str]) -> None:
        payout = _checked(known.get(as_key(row["payout"])), row)
        result = Result(payout, _outcome(row))
        if payout.sent_at is None and result.effect != Effect.CONTRADICTS:
            raise _not_handed_over(row)
        if seen.setdefault(payout.pk, result) != result:
            raise Invalid("This payout is listed twice, with different results.")

    tables.read(content, RESULTS_LAYOUT, parse)
    return list(seen.values())


def _checked(payout: Payout | None, row: dict[str, str]) -> Payout:
    if not row["payout"]:
        raise Invalid("The payout's id is missing.")
    if payout is None:
        raise _not_handed_over(row)
    amount = payout.amount
    if row["currency"].upper() not in ("", amount.currency) or not _says(row["amount"], amount):
        raise Invalid(
            f"The payout is for {amount}, not {row['amount'][:40]} {row['currency'][:9]}."
        )
    return payout


def _not_handed_over(row: dict[str, str]) -> Invalid:
    return Invalid(f"“{row['payout'][:40]}” is not a payout that was handed over.")


def _says(text: str, amount: Money) -> bool:
    """Whether the text is this amount, with either decimal mark and any grouping or symbol."""
    text = unicodedata.normalize("NFKC", text)
    if re.fullmatch(r"\d([.,]\d+)?[Ee][-+]?\d\d?", text):
        return Decimal(text.replace(",", ".")) == amount.decimal
    digits = "".join(each for each in text if each.isdigit() or each in ".,-(\N{MINUS SIGN}")
    for spelling in (digits, digits.translate(str.maketrans(".,", ",."))):
        with suppress(Invalid):
            if Money.parse(spelling, amount.currency) == amount:
                return True
    return not text


def _outcome(row: dict[str, str]) -> Outcome | None:
    word = row["result"].lower()
    if word in ("", "pending", ON_HOLD):
        return None
    if word not in _PAID | _FAILED:
        raise Invalid(f"The result must be paid, failed or empty, not “{row['result'][:40]}”.")
    if len(row["reference"]) > 100 or len(row["failure"]) > 300:
        raise Invalid("A reference has at most 100 characters, and a failure 300.")
    if _ROUNDED.fullmatch(row["reference"]):
        raise Invalid(
            f"A spreadsheet has rounded the reference to {row['reference']}. "
            "Format that column as text, and enter it again."
        )
    return Outcome(word in _PAID, row["reference"], "" if word in _PAID else row["failure"])
