"""Why a request is with Finance, as things stand now.

A request stores the reasons that brought it. Some of them pass: a rate is entered, an earlier
request is withdrawn, a discrepancy is settled.
"""

from functools import cache, cached_property

from approvals import authority, evidence, rates, rules
from approvals.models import Reason, RefundRequest
from rebooking.core.models import Appointment
from rebooking.core.money import Money
from rebooking.core.policy import APPROVAL_LINE, SECOND_APPROVER_ABOVE

_PAYEE_CHANGED = "Its payee changed after it was requested"
_RATE_CAME_LATER = "It had no exchange rate when it was requested"
_NONE_LEFT = "What brought it here has passed, but only a decision can pay it"


class Explainer:
    """Reads rates, policy and approvers once, for however many requests a page lists."""

    def __init__(self) -> None:
        self._estimate = cache(rates.estimate)
        self._line, self._two_above = APPROVAL_LINE.get(), SECOND_APPROVER_ABOVE.get()

    @cached_property
    def _approvers(self) -> dict[int, Appointment]:
        return rules.approvers_in_office()

    def reasons(self, refund: RefundRequest) -> list[str]:
        if refund.state != RefundRequest.State.AWAITING_APPROVAL:
            return refund.why_finance
        total, unpriced = self._total(refund), authority.unpriced(refund.booking)
        lacks_a_rate = not all(self._estimate(currency).is_trusted for currency in unpriced)
        signed = self._signatures(refund)
        applies = {
            Reason.OVER_THE_LINE: total.minor > self._line.minor
            and (Reason.OVER_THE_LINE in refund.reasons or not lacks_a_rate),
            Reason.NO_RATE: lacks_a_rate,
            Reason.SECOND_APPROVER: signed == 1 and total.minor > self._two_above.minor,
            Reason.NO_LONGER_BROKEN: Reason.NO_LONGER_BROKEN in refund.reasons
            and not evidence.is_disrupted(refund.booking, evidence.segments(refund)),
            Reason.NO_LONGER_OWED: Reason.NO_LONGER_OWED in refund.reasons
            and evidence.exceeds_what_is_owed(refund),
            Reason.DISCREPANCY: refund.is_on_hold,
            Reason.UNPAYABLE: Reason.UNPAYABLE in refund.reasons
            and bool(evidence.why_unpayable(refund)),
        }
        reasons = dict.fromkeys([*map(Reason, refund.reasons), *applies])
        labels = [reason.label for reason in reasons if applies.get(reason, True)]
        if refund.payee != refund.current_payee:
            labels = [
                _PAYEE_CHANGED,
                *(one for one in labels if one != Reason.BOOKING_CHANGED.label),
            ]
        if Reason.NO_RATE in refund.reasons and not lacks_a_rate:
            labels.append(_RATE_CAME_LATER)
        return labels or [_NONE_LEFT]

    def valuation(self, refund: RefundRequest) -> str:
        """The booking's total in dollars, how that was reached, and how many must approve."""
        total = self._total(refund)
        used = map(self._basis, authority.unpriced(refund.booking))
        needs = "two approvers" if total.minor > self._two_above.minor else "one approver"
        return f"{', '.join([f'A booking total of {total}', *used])}: it needs {needs}"

    def _basis(self, currency: str) -> str:
        estimate = self._estimate(currency)
        if estimate.is_trusted:
            return f"at {estimate.rate}"
        basis = "an unconfirmed rate" if estimate.rate else "no rate"
        return f"with {basis}, taking {currency} as {estimate.dollars_per_unit.normalize():f} USD"

    def _total(self, refund: RefundRequest) -> Money:
        return authority.booking_total(refund.booking, self._estimate)

    def _signatures(self, refund: RefundRequest) -> int:
        if not refund.decisions.all():
            return 0
        return len({each.approver_id for each in rules.standing_approvals(refund, self._approvers)})
