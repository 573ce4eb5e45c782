"""Payment runs: cleared payouts as a numbered file. `run_results` reads what comes back."""

from collections.abc import Iterator

from django.db import transaction
from django.db.models import Max

from approvals import payouts
from approvals.models import PaymentRun, Payout
from rebooking.bookings import feed
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role
from rebooking.core.policy import PAYOUTS_PAUSED

LARGEST_RUN = 500
ON_HOLD = "on hold"
COLUMNS = (
    *("run", "payout", "booking", "kind", "payee", "name", "email", "amount", "currency"),
    *("result", "reference", "failure"),
)
_RESULTS: dict[str, str] = {Payout.State.SENT: "", Payout.State.DUPLICATE: Payout.State.PAID}


def make(*, actor: Actor) -> PaymentRun:
    """Handing over happens here, once. Downloading the file again hands over nothing."""
    staff = actor.require(Role.APPROVER)
    with transaction.atomic():
        lock(Space.NAME, "payment runs")
        if collected := payouts.collect(most=LARGEST_RUN, actor=actor):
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
