"""Payment runs: export cleared payouts as a numbered CSV file, and import the file of results.

They are for an airline that pays with its own system and does not use the API. A results file is
uploaded, previewed and then confirmed. Only the last step changes the ledger.
"""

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
"""A long number that a spreadsheet has turned into scientific notation."""


# Making a run


def create(*, actor: Actor) -> PaymentRun:
    """Hand the cleared payouts over as a new run.

    The handover happens here, once, so downloading the run's file again hands over nothing.
    """
    staff = actor.require(Role.APPROVER)
    with transaction.atomic():
        lock(Space.NAME, "payment runs")
        if collected := payouts.collect(most=MAX_PAYOUTS, actor=actor):
            last = PaymentRun.objects.aggregate(number=Max("number", default=0))["number"]
            run = PaymentRun.objects.create(number=last + 1, made_by=staff)
            run.payouts.add(*collected)
            events.record("payment_run.made", run, actor=actor, payouts=len(collected))
            return run
    # Raised after the commit, so that requests which the door referred to Finance stay referred.
    raise Refusal(_why_no_payouts())


def rows(run: PaymentRun) -> Iterator[tuple[object, ...]]:
    """Yield the rows of a run's file, in the order of `COLUMNS`.

    A payout that has a result shows it, so that a second download does not get it paid again. A
    payout on hold is marked as such and has no payee.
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


def _why_no_payouts() -> str:
    if PAYOUTS_PAUSED.get():
        return "Payouts are paused."
    if feed.holds_payouts():
        return "No payout is ready to go. Automatic ones wait for the reservation system's feed."
    return "No payout is ready to go."


# Recording its results


@dataclass(frozen=True)
class Result:
    """One row of a results file. `outcome` is None if the row has no result yet."""

    payout: Payout
    outcome: Outcome | None

    @property
    def effect(self) -> Effect:
        return effect_of(self.payout, self.outcome)


def upload_results(content: bytes, *, actor: Actor) -> ResultsUpload:
    """Validate a results file and store its rows for the preview. The ledger does not change."""
    staff = actor.require(Role.APPROVER)
    rows = [
        [result.payout.pk, result.outcome and astuple(result.outcome)[:3]]
        for result in read_results(content)
    ]
    return ResultsUpload.objects.create(uploaded_by=staff, rows=rows)


def preview_results(uploaded: ResultsUpload) -> list[Result]:
    """Compare an upload with the current ledger. Rows that need attention come first."""
    ids = (payout_id for payout_id, _ in uploaded.rows)
    known = {payout.pk: payout for payout in bulk.among(Payout.in_full(), "id", ids)}
    results = [Result(known[pk], outcome and Outcome(*outcome)) for pk, outcome in uploaded.rows]
    order = list(Effect)
    return sorted(results, key=lambda result: order.index(result.effect))


def fingerprint(results: list[Result]) -> str:
    """Hash what a preview says would happen, so that confirming can detect a change since."""
    effects = [(result.payout.pk, result.effect.name) for result in results]
    return hashlib.sha256(json.dumps(effects).encode()).hexdigest()


@transaction.atomic
def confirm_results(uploaded: ResultsUpload, *, seen: str, actor: Actor) -> Counter[Effect]:
    """Record all of an upload's results, or none. `seen` is the fingerprint of its preview."""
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
    """Delete uploads that nobody confirmed within `KEPT_FOR`."""
    old = ResultsUpload.objects.filter(uploaded_at__lte=timezone.now() - KEPT_FOR)
    if old.exists():  # Check first: there are usually none, and a read takes no write lock.
        old.delete()


def read_results(content: bytes) -> list[Result]:
    """Parse and validate a results file. It is read twice, so that payouts are fetched in bulk."""
    keys: set[uuid.UUID | None] = set()
    with suppress(Invalid):  # The second pass reports every error.
        tables.read(content, RESULTS_LAYOUT, lambda row: keys.add(as_key(row["payout"])))
    external = Payout.objects.filter(gateway=EXTERNAL).select_related("request", "decision")
    known: dict[uuid.UUID | None, Payout] = {
        payout.key: payout
        for batch in bulk.batches(filter(None, keys))
        for payout in external.filter(key__in=batch)
    }
    seen: dict[int, Result] = {}

    def parse(row: dict[str, str]) -> None:
        payout = _validated_payout(known.get(as_key(row["payout"])), row)
        result = Result(payout, _parse_outcome(row))
        if payout.sent_at is None and result.effect != Effect.CONTRADICTS:
            raise _not_handed_over(row)
        if seen.setdefault(payout.pk, result) != result:
            raise Invalid("This payout is listed twice, with different results.")

    tables.read(content, RESULTS_LAYOUT, parse)
    return list(seen.values())


def _validated_payout(payout: Payout | None, row: dict[str, str]) -> Payout:
    """Return the payout that a row names, if it exists and has the row's amount and currency."""
    if not row["payout"]:
        raise Invalid("The payout's id is missing.")
    if payout is None:
        raise _not_handed_over(row)
    amount = payout.amount
    if row["currency"].upper() not in ("", amount.currency) or not _matches_amount(
        row["amount"], amount
    ):
        raise Invalid(
            f"The payout is for {amount}, not {row['amount'][:40]} {row['currency'][:9]}."
        )
    return payout


def _not_handed_over(row: dict[str, str]) -> Invalid:
    return Invalid(f"“{row['payout'][:40]}” is not a payout that was handed over.")


def _matches_amount(text: str, amount: Money) -> bool:
    """Whether the text is this amount, with either decimal mark and any grouping or symbol."""
    text = unicodedata.normalize("NFKC", text)
    if re.fullmatch(r"\d([.,]\d+)?[Ee][-+]?\d\d?", text):
        return Decimal(text.replace(",", ".")) == amount.decimal
    digits = "".join(char for char in text if char.isdigit() or char in ".,-(\N{MINUS SIGN}")
    for spelling in (digits, digits.translate(str.maketrans(".,", ",."))):
        with suppress(Invalid):
            if Money.parse(spelling, amount.currency) == amount:
                return True
    return not text


def _parse_outcome(row: dict[str, str]) -> Outcome | None:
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
