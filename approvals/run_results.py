"""The file of results that comes back from a payment run."""

import re
import unicodedata
import uuid
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from django.db import transaction

from approvals import payouts, requests
from approvals.gateways.base import Outcome
from approvals.models import EXTERNAL, Payout
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.core.tables import reading

LAYOUT = reading.Layout(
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


@dataclass(frozen=True)
class Result:
    payout: Payout
    outcome: Outcome | None


@transaction.atomic
def record_results(content: bytes, *, actor: Actor) -> Counter[str]:
    """All of the file or none of it. A row with no result is left for a later upload."""
    actor.require(Role.APPROVER)
    results = read_results(content)
    requests.lock_all(result.payout.request_id for result in results)
    counts: Counter[str] = Counter()
    for result in results:
        before = result.payout.state
        if result.outcome is None:
            counts["without a result"] += 1
        elif (after := payouts.settle(result.payout, result.outcome, actor=actor).state) != before:
            counts[after] += 1
        else:
            counts["already recorded"] += 1
    return counts


def read_results(content: bytes) -> list[Result]:
    seen: dict[int, Result] = {}

    def parse(row: dict[str, str]) -> None:
        result = Result(_payout(row), _outcome(row))
        if seen.setdefault(result.payout.pk, result) != result:
            raise Invalid("This payout is listed twice, with different results.")
        if result.outcome and result.outcome.paid and result.payout.state == Payout.State.FAILED:
            raise Invalid("This payout is recorded as failed, so it cannot become paid.")

    reading.read(content, LAYOUT, parse)
    return list(seen.values())


def _payout(row: dict[str, str]) -> Payout:
    if not row["payout"]:
        raise Invalid("The payout's id is missing.")
    try:
        handed_over = Payout.objects.filter(gateway=EXTERNAL).exclude(sent_at=None)
        payout = handed_over.select_related("request").get(key=uuid.UUID(row["payout"]))
    except (ValueError, Payout.DoesNotExist):
        raise Invalid(f"“{row['payout'][:40]}” is not a payout that was handed over.") from None
    amount = payout.request.amount
    if row["currency"].upper() not in ("", amount.currency) or not _says(row["amount"], amount):
        raise Invalid(
            f"The payout is for {amount}, not {row['amount'][:40]} {row['currency'][:9]}."
        )
    return payout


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
    if word in ("", "pending"):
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
