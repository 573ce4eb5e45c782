"""Requests for money, decisions, payouts, discrepancies, exchange rates and the journal.

A passenger's acceptance creates a `RefundRequest`. Finance's answers are `Decision`s, and each
attempt to pay is a `Payout`. "The ledger" means these three, as opposed to a gateway's records.
Fields that end in `_minor` are in the currency's minor units, and `_cents` in US cents.
"""

import hashlib
import json
import uuid
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache

from django.db import models
from django.db.models import Case, Exists, F, OuterRef, Q, Value, When
from django.db.models.functions import Coalesce
from django.urls import reverse
from django.utils import timezone

from rebooking.bookings import feed
from rebooking.core import airports, money
from rebooking.core.models import Countdown, Job, Staff
from rebooking.core.money import USD, Money
from rebooking.core.phrases import phrase
from rebooking.core.policy import APPROVAL_LINE
from rebooking.models import Booking, Confirmation, Flight, Offer, offers

MAX_FACTOR = 3
"""A rate this many times above or below its reference is probably a mistake."""

AUTOMATIC_REFUND, AUTOMATIC_CARE = "automatic_refund", "automatic_care"
VETO_WINDOWS = (AUTOMATIC_REFUND, AUTOMATIC_CARE)
"""The name under which `door.AutomaticRefund` uses the veto window."""

NEARLY_OVERDUE = timedelta(hours=48)

EXTERNAL, STRIPE = "external", "stripe"

SANDBOX, VOUCHER = "sandbox", "voucher"


# Exchange rates


class ExchangeRate(models.Model):
    """A currency's value in dollars, as an approver entered it or the ECB published it.

    `needs_a_second` means that another approver must confirm it. `jump_from` is the recent rate
    that it is too far from, if any.
    """

    currency = models.CharField(max_length=3, db_index=True)
    dollars_per_unit = models.DecimalField(max_digits=14, decimal_places=9)
    dated = models.DateTimeField(help_text="When it was true, which is what its age counts from.")
    needs_a_second = models.BooleanField(default=False)
    jump_from = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    entered_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    entered_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["dated", "id"]

    def __str__(self) -> str:
        return f"1 {self.currency} = {self.dollars_per_unit.normalize():f} USD"

    @property
    def is_from_ecb(self) -> bool:
        return self.entered_by_id is None

    @property
    def source(self) -> str:
        return "the European Central Bank" if self.is_from_ecb else str(self.entered_by)

    @property
    def reference(self) -> Decimal | None:
        """The rough rate for this currency that comes with the desk, if there is one."""
        return money.REFERENCE_RATES.get(self.currency)

    @property
    def is_plausible(self) -> bool:
        usual = self.reference
        return usual is None or usual / MAX_FACTOR <= self.dollars_per_unit <= usual * MAX_FACTOR

    @property
    def doubt(self) -> str:
        """Describe how far this is from `jump_from`, or else from the reference."""
        if self.jump_from:
            before = self.jump_from.dollars_per_unit
            return f"{self.dollars_per_unit / before - 1:+.1%} from {before.normalize():f}"
        if (usual := self.reference) is None:
            return "no reference rate to compare"
        rounded = Decimal(f"{usual:.3g}")
        change = self.dollars_per_unit / usual - 1
        return f"{change:+.0%} from about {rounded:f} in {money.REFERENCE_RATES_DATE:%B %Y}"


class RateCheck(models.Model):
    """A second approver's confirmation or rejection of a rate that needed one."""

    rate = models.OneToOneField(ExchangeRate, models.PROTECT, related_name="second_look")
    approver = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    confirmed = models.BooleanField()
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return str(self.rate)


class RateFetch(Job):
    """The job of fetching the ECB's rates for one day. `problem` is why its last try failed."""

    day = models.DateField(unique=True)
    problem = models.TextField(blank=True)

    def __str__(self) -> str:
        rates = f"The European Central Bank's rates for {self.day}"
        return f"{rates} could not be fetched. {self.problem}" if self.problem else rates


# Requests and decisions


class Reason(models.TextChoices):
    """Why a request needs Finance."""

    OVER_THE_LINE = "over_the_line", "Over the line for this booking"
    CARE_COMES_FIRST = "care_comes_first", "It would leave too little for a meal or hotel"
    NO_RATE = "no_rate", "No fresh exchange rate"
    CUSTOMER_CAP = "customer_cap", "Over this customer's 24-hour cap"
    CUSTOMER_REQUESTS = "customer_requests", "Too many requests from this customer"
    DAILY_CAP = "daily_cap", "Over the desk's daily cap"
    RELEASE_CAP = "release_cap", "Over the assistant release's daily cap"
    SECOND_APPROVER = "second_approver", "Needs a second approver"
    KILL_SWITCH = "kill_switch", "The kill switch was on"
    VETOED = "vetoed", "Its automatic payment was vetoed"
    STOPPED_BEFORE = "stopped_before", "The same request was earlier vetoed, recalled or rejected"
    BOOKING_CHANGED = "booking_changed", "The booking changed after it was requested"
    MAY_HAVE_FLOWN = "may_have_flown", "A flight has left, and may have been flown"
    MAY_BE_DUPLICATED = "may_be_duplicated", "Another booking may be the same ticket"
    NO_LONGER_BROKEN = "no_longer_broken", "Its flights are no longer disrupted"
    NO_LONGER_OWED = "no_longer_owed", "The records no longer show this much as owed"
    UNREAD_RECEIPT = (
        "unread_receipt",
        "The passenger named the sum, and nobody has read the receipt",
    )
    NOT_CONFIRMED = "not_confirmed", "The reservation system refused to take its flights back"
    UNPAYABLE = "unpayable", "The records rule out paying it"
    RESTORED = "restored", "It may have been paid since the backup that the desk was restored from"
    DISCREPANCY = "discrepancy", "Another system contradicts the ledger"
    RECALLED = "recalled", "Finance recalled it"
    APPROVER_LEFT = "approver_left", "Its approver no longer has the authority"
    BUDGET_ENDED = "budget_ended", "The care that was approved in advance no longer covers it"
    PARTLY_SETTLED = "partly_settled", "Part of it was settled elsewhere"
    REST_OF_A_REFUND = "rest_of_a_refund", "It is the rest of a refund whose flights have gone"
    LESS_THAN_OWED = "less_than_owed", "The records show that more is owed for its flights"

    @property
    def in_words(self) -> str:
        """Its label, with the line's amount in place."""
        is_line = self == Reason.OVER_THE_LINE
        return f"Over the {APPROVAL_LINE.get()} line for this booking" if is_line else self.label


class RefundRequest(models.Model):
    """Money or a voucher that a passenger has asked for: not only refunds, despite the name.

    Its booking, payee and amount never change. `payee` is the one that the booking had at the time,
    and only a decision can send the money to a later one. Change its state with
    `requests.set_state`.
    """

    class State(models.TextChoices):
        IN_VETO_WINDOW = "in_veto_window", "In veto window"
        AWAITING_APPROVAL = "awaiting_approval", "Awaiting approval"
        PAYING = "paying"
        PAID = "paid"
        REJECTED = "rejected"
        WITHDRAWN = "withdrawn"
        FAILED = "failed"
        SETTLED_ELSEWHERE = "settled_elsewhere", "Settled elsewhere"
        WRITTEN_OFF = "written_off", "Written off"

    class Reminder(models.IntegerChoices):
        """The last reminder that Finance was sent about a request."""

        NONE = 0
        AGEING = 1
        NEARLY_OVERDUE = 2
        OVERDUE = 3

    WAITING = (State.IN_VETO_WINDOW, State.AWAITING_APPROVAL)
    FOR_FINANCE = (State.AWAITING_APPROVAL, State.FAILED)
    UNPAID = (*WAITING, State.PAYING, State.FAILED)
    UNCOUNTED = (State.REJECTED, State.WITHDRAWN)
    """States in which a request's amount does not count toward the booking's total."""
    OWED = Q(state__in=UNPAID) | Q(state=State.REJECTED, still_owed_minor__gt=0)
    OWED_MINOR = Case(
        When(state__in=UNPAID, then=F("amount_minor") - F("elsewhere_minor")),
        default=F("still_owed_minor"),
        output_field=models.BigIntegerField(),
    )
    """`owed`, as a query expression."""
    DEBT_KIND = Case(
        When(offer__ground=Offer.Ground.FARE_RULES, then=Value(Offer.Kind.REFUND)),
        default=F("kind"),
        output_field=models.CharField(),
    )
    """`debt_kind`, as a query expression."""

    booking = models.ForeignKey(Booking, models.PROTECT, related_name="refund_requests")
    offer = models.OneToOneField(Offer, models.PROTECT, related_name="refund_request")
    kind = models.CharField(max_length=16, choices=Offer.Kind)
    flight = models.ForeignKey(
        Flight,
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="The one that it is owed for.",
    )
    payee = models.CharField(max_length=120, db_index=True)
    customer = models.CharField(max_length=64, db_index=True, help_text="A hash of the e-mail.")
    release = models.CharField(max_length=64, blank=True)
    amount_minor = models.PositiveBigIntegerField()
    taxes_minor = models.PositiveBigIntegerField(default=0, help_text="Part of the amount.")
    extras_minor = models.PositiveBigIntegerField(default=0, help_text="Part of the amount.")
    currency = models.CharField(max_length=3)
    usd_cents = models.PositiveBigIntegerField(null=True, help_text="None without a fresh rate.")
    rate = models.ForeignKey(ExchangeRate, models.PROTECT, null=True, related_name="+")
    booking_revision = models.PositiveIntegerField()
    booking_facts = models.JSONField(default=dict, help_text="As requested, to show what changed.")
    requested_at = models.DateTimeField(default=timezone.now, db_index=True)
    due_at = models.DateTimeField()
    due_rule = models.CharField(max_length=100)

    state = models.CharField(max_length=20, choices=State)
    reasons = models.JSONField(default=list)
    reminded = models.PositiveSmallIntegerField(choices=Reminder, default=Reminder.NONE)
    is_reserved = models.BooleanField(default=False, help_text="Against the caps, until it leaves.")
    left_by_itself_at = models.DateTimeField(null=True, db_index=True)
    elsewhere_minor = models.PositiveBigIntegerField(default=0, help_text="Paid outside the desk.")
    paid_back_minor = models.PositiveBigIntegerField(
        default=0, help_text="What the airline had refunded of its flights when it was requested."
    )
    overpaid_minor = models.PositiveBigIntegerField(default=0, help_text="Paid, though not owed.")
    debt_minor = models.PositiveBigIntegerField(
        null=True, help_text="What the law owed when it was rejected. None until that is known."
    )
    still_owed_minor = models.PositiveBigIntegerField(
        default=0, help_text="The part of that debt which no later request covers."
    )
    debt_checked_at = models.DateTimeField(null=True, help_text="When a chore last assessed it.")

    class Meta:
        ordering = ["id"]
        constraints = [
            models.CheckConstraint(
                condition=Q(elsewhere_minor__lte=F("amount_minor")),
                name="no_more_is_settled_than_was_asked",
            ),
            models.CheckConstraint(
                condition=~Q(currency=USD)
                | Q(usd_cents=F("amount_minor"), usd_cents__isnull=False),
                name="dollars_are_worth_their_face",
            ),
        ]
        indexes = [
            models.Index(fields=["state", "due_at"], name="requests_by_deadline"),
            models.Index(
                fields=["due_at", "id"],
                condition=Q(state__in=["awaiting_approval", "failed"]),
                name="finance_queue",
            ),
            models.Index(
                fields=[
                    *("state", "currency", "due_at"),
                    *("requested_at", "amount_minor", "kind", "reasons"),
                ],
                name="totals_of_requests",
            ),
            models.Index(
                fields=["state", "flight", "kind", "currency", "amount_minor", "due_at"],
                name="requests_by_flight",
            ),
            models.Index(fields=["id"], condition=Q(is_reserved=True), name="reserved_requests"),
            models.Index(fields=["state", "still_owed_minor"], name="rejected_and_still_owed"),
        ]

    def __str__(self) -> str:
        return phrase("{what} of {amount}", what=self.what, amount=self.amount)

    def get_absolute_url(self) -> str:
        return reverse("approvals:request", args=[self.pk])

    @property
    def what(self) -> str:
        return self.offer.title

    @property
    def summary(self) -> str:
        return f"{self} on {self.booking.locator}"

    @property
    def amount(self) -> Money:
        return Money(self.amount_minor, self.currency)

    @property
    def elsewhere(self) -> Money:
        """The part of the amount that the passenger received outside the desk."""
        return Money(self.elsewhere_minor, self.currency)

    @property
    def overpaid(self) -> Money:
        return Money(self.overpaid_minor, self.currency)

    @property
    def payable(self) -> Money:
        """The part of the amount that is the desk's to pay."""
        return Money(self.amount_minor - self.elsewhere_minor, self.currency)

    @property
    def owed(self) -> Money:
        """What the passenger is still waiting for, including a legal debt left by a rejection."""
        is_unpaid = self.state in self.UNPAID
        return self.payable if is_unpaid else Money(self.still_owed_minor, self.currency)

    @property
    def counted_minor(self) -> int:
        """What this adds to the booking's total.

        That is its amount or, if it was rejected or withdrawn, whatever was paid on it anyway.
        """
        if self.state in self.UNCOUNTED:
            return self.elsewhere_minor + self.overpaid_minor
        return self.amount_minor

    @property
    def debt_kind(self) -> str:
        """Its kind, except that a voucher in place of flights counts as a refund."""
        is_voucher = self.kind == Offer.Kind.VOUCHER
        is_for_flights = is_voucher and self.offer.ground == Offer.Ground.FARE_RULES
        return Offer.Kind.REFUND if is_for_flights else self.kind

    @property
    def current_payee(self) -> str:
        return self.payee_for(self.kind, self.booking)

    @staticmethod
    def payee_for(kind: str, booking: Booking) -> str:
        """Return who is paid: the original payment for a refund, and otherwise the booking."""
        is_refund = kind == Offer.Kind.REFUND
        return (is_refund and booking.payment_reference) or f"booking {booking.locator}"

    @property
    def dollars(self) -> Money | None:
        return None if self.usd_cents is None else Money(self.usd_cents)

    @property
    def why_finance(self) -> list[str]:
        return [Reason(reason).in_words for reason in self.reasons]

    @property
    def requester(self) -> Staff | None:
        """The member of staff who made the offer or, if the assistant did, who sent its reply."""
        return self.offer.made_by or self.offer.shown_by

    @property
    def countdown(self) -> Countdown | None:
        return Countdown.objects.filter(use__in=VETO_WINDOWS, subject_id=self.pk).first()

    @property
    def pays_at(self) -> datetime | None:
        """When its veto window ends, if it is in one."""
        countdown = self.countdown if self.state == self.State.IN_VETO_WINDOW else None
        return countdown.due_at if countdown else None

    @property
    def is_overdue(self) -> bool:
        return bool(self.owed.minor) and self.due_at <= timezone.now()

    @property
    def is_nearly_overdue(self) -> bool:
        return bool(self.owed.minor) and self.due_at <= timezone.now() + NEARLY_OVERDUE

    @property
    def is_owed(self) -> bool:
        """Whether its flights cannot be given back, so that it cannot be withdrawn.

        That is so once a payout has failed, part has been paid elsewhere, or the reservation system
        may have taken the flights back.
        """
        is_asked = Q(request__offer__confirmations__state__in=Confirmation.STANDING)
        has_left = self.payouts.filter(Q(state="failed") | is_asked)
        return bool(self.elsewhere_minor) or has_left.exists()

    @property
    def can_be_withdrawn(self) -> bool:
        return self.state in self.WAITING and not self.is_owed and not self.is_on_hold

    @property
    def is_on_hold(self) -> bool:
        """Whether an open discrepancy stops its payment: its own, or one in `held_by`."""
        return self.has_open_discrepancy or bool(self.held_by)

    @property
    def held_by(self) -> list["RefundRequest"]:
        """The booking's other requests of the same kind that have an open discrepancy.

        They may be for the same debt.
        """
        others = (other for other in self.booking.refund_requests.all() if other != self)
        return [
            other
            for other in others
            if other.debt_kind == self.debt_kind and other.has_open_discrepancy
        ]

    @property
    def has_open_discrepancy(self) -> bool:
        return any(discrepancy.settled_at is None for discrepancy in self.discrepancies.all())

    @property
    def version(self) -> int:
        """A number that rises with each change that an approver must see before settling it."""
        records = (self.decisions, self.payouts, self.discrepancies)
        return self.booking.revision + sum(len(related.all()) for related in records)

    @property
    def can_be_held_back(self) -> bool:
        """Whether payment can still be stopped: it is waiting, or its payout has not been sent."""
        return self.state in self.WAITING or self.payouts.filter(state="cleared").exists()

    @property
    def can_be_recalled(self) -> bool:
        """Whether it is about to be paid or has a first approval, and nothing has been sent."""
        if self.state != self.State.AWAITING_APPROVAL:
            return self.can_be_held_back
        last = self.decisions.last()
        return bool(last and last.verdict == last.Verdict.APPROVED and not last.payouts.exists())

    @property
    def was_stopped(self) -> bool:
        """Whether someone vetoed or recalled it, and nobody has approved it since."""
        is_unapproved = self.state in (self.State.AWAITING_APPROVAL, self.State.WITHDRAWN)
        return is_unapproved and not {Reason.VETOED, Reason.RECALLED}.isdisjoint(self.reasons)

    @property
    def can_be_settled_elsewhere(self) -> bool:
        is_stuck = self.state == self.State.FAILED or bool(self.still_owed_minor)
        return is_stuck or self.can_be_held_back

    @property
    def can_be_written_off(self) -> bool:
        return self.state in self.FOR_FINANCE and self.is_owed

    def digest(self) -> str:
        """Hash its terms. Events and decisions store this, so that tampering can be detected."""
        terms = [self.pk, self.booking_id, self.payee, self.amount.digest_term, self.currency]
        return hashlib.sha256(json.dumps(terms).encode()).hexdigest()


class CareBudget(models.Model):
    """Meal and hotel vouchers for some flights, which a lead asks Finance to approve in advance.

    Its terms never change. See `approvals.budgets`.
    """

    class State(models.TextChoices):
        ASKED = "asked", "Waiting for Finance"
        APPROVED = "approved"
        DECLINED = "declined"
        STOPPED = "stopped"

    purpose = models.CharField(max_length=100)
    flights = models.JSONField(help_text="Passengers, by flight id.")
    sums = models.JSONField(help_text="By currency: the `total`, and one `meal` and one `hotel`.")
    ends_at = models.DateTimeField()
    state = models.CharField(max_length=16, choices=State, default=State.ASKED)
    asked_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    asked_at = models.DateTimeField(default=timezone.now)
    decided_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    decided_at = models.DateTimeField(null=True)
    reason = models.TextField(blank=True, help_text="Why it was declined or stopped.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Meals and hotels for {self.purpose}, up to {' and '.join(map(str, self.totals))}"

    def get_absolute_url(self) -> str:
        return reverse("approvals:budget", args=[self.pk])

    @property
    def totals(self) -> list[Money]:
        return [Money(self.sums[code]["total"], code) for code in sorted(self.sums)]

    @property
    def has_ended(self) -> bool:
        return self.ends_at <= timezone.now()

    def digest(self) -> str:
        """Hash its terms, for the event of its approval."""
        terms = [self.pk, self.flights, self.sums, int(self.ends_at.timestamp())]
        return hashlib.sha256(json.dumps(terms, sort_keys=True).encode()).hexdigest()


class Decision(models.Model):
    """An approver's decision on a request, with the facts at the time. It never changes."""

    class Verdict(models.TextChoices):
        APPROVED = "approved"
        REJECTED = "rejected"
        RECALLED = "recalled"
        WRITTEN_OFF = "written_off", "Wrote off"
        SETTLED_ELSEWHERE = "settled_elsewhere", "Recorded as settled elsewhere"
        NOT_OWED = "not_owed", "Found not to be owed"
        OFFERED_AGAIN = "offered_again", "Offered again"

    request = models.ForeignKey(RefundRequest, models.PROTECT, related_name="decisions")
    approver = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    verdict = models.CharField(max_length=20, choices=Verdict)
    reason = models.TextField(blank=True)
    lower_offer = models.OneToOneField(Offer, models.PROTECT, null=True, related_name="lowered_by")
    amount_minor = models.PositiveBigIntegerField()
    currency = models.CharField(max_length=3)
    payee = models.CharField(max_length=120, blank=True, help_text="If not the request's own.")
    reference = models.CharField(
        max_length=100, blank=True, db_index=True, help_text="Of a payment elsewhere."
    )
    budget = models.ForeignKey(
        CareBudget, models.PROTECT, null=True, related_name="decisions", help_text="If in advance."
    )
    grounds = models.TextField(blank=True, help_text="Why it needed whom, as that then stood.")
    request_digest = models.CharField(max_length=64)
    booking_revision = models.PositiveIntegerField()
    booking_total_cents = models.PositiveBigIntegerField(default=0)
    decided_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.amount} (“{self.reason}”)" if self.reason else str(self.amount)

    @property
    def amount(self) -> Money:
        return Money(self.amount_minor, self.currency)

    def digest(self) -> str:
        """Hash the terms in which a decision can differ from its request."""
        terms = [self.payee, self.amount.digest_term, self.currency]
        return hashlib.sha256(json.dumps(terms).encode()).hexdigest()

    @property
    def booking_id(self) -> int:
        return self.request.booking_id


class Question(models.Model):
    """An approver's question to the contact centre about a request, and the answer."""

    request = models.ForeignKey(RefundRequest, models.PROTECT, related_name="questions")
    text = models.TextField()
    asked_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    asked_at = models.DateTimeField(default=timezone.now)
    answer = models.TextField(blank=True)
    answered_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    answered_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"“{self.text}”" + (f" Answer: “{self.answer}”" if self.answer else "")

    @property
    def booking_id(self) -> int:
        return self.request.booking_id


class Receipt(models.Model):
    """The uploaded receipt for an expense claim.

    It is stored in the database, so that every process can read it and a backup includes it.
    """

    offer = models.OneToOneField(Offer, models.PROTECT, related_name="receipt")
    content = models.BinaryField()
    content_type = models.CharField(max_length=32)
    sha256 = models.CharField(max_length=64, db_index=True)

    def __str__(self) -> str:
        return f"Receipt for {self.offer.amount}"

    @property
    def is_picture(self) -> bool:
        return self.content_type.startswith("image/")

    @property
    def booking_id(self) -> int:
        return self.offer.booking_id


# Payouts


class PaymentRun(models.Model):
    """Payouts handed to the airline's own system as one numbered file."""

    number = models.PositiveIntegerField(unique=True)
    made_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    made_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Payment run {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("approvals:open_run", args=[self.number])


class ResultsUpload(models.Model):
    """A validated file of payout results, waiting for an approver to confirm its preview."""

    uploaded_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    uploaded_at = models.DateTimeField(default=timezone.now)
    rows = models.JSONField(help_text="Each payout's id, and its outcome or null.")

    def __str__(self) -> str:
        return f"Results upload {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("approvals:preview_results", args=[self.pk])


class Payout(Job):
    """One attempt to pay a request. It has no decision if it was within the automatic limits.

    Its payee and amount are its decision's or, with none, its request's, and never change. It is
    `cleared` when the door creates it, and `sent` once the door has released it to its gateway.
    """

    class State(models.TextChoices):
        CLEARED = "cleared"
        SENT = "sent"
        PAID = "paid"
        FAILED = "failed"
        RECALLED = "recalled"
        DUPLICATE = "duplicate", "Paid, though not owed"

    UNDER_WAY = (State.CLEARED, State.SENT)
    AMOUNT_MINOR = Coalesce("decision__amount_minor", "request__amount_minor")
    """`amount`, as a query expression."""

    request = models.ForeignKey(RefundRequest, models.PROTECT, related_name="payouts")
    decision = models.ForeignKey(Decision, models.PROTECT, null=True, related_name="payouts")
    key = models.UUIDField(default=uuid.uuid4, unique=True, help_text="The idempotency key.")
    gateway = models.CharField(max_length=16)
    run = models.ForeignKey(PaymentRun, models.PROTECT, null=True, related_name="payouts")
    state = models.CharField(max_length=16, choices=State, default=State.CLEARED, db_index=True)
    reference = models.CharField(max_length=100, blank=True, db_index=True)
    failure = models.CharField(max_length=300, blank=True)
    cleared_at = models.DateTimeField(default=timezone.now)
    sent_at = models.DateTimeField(null=True, db_index=True)
    settled_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["request"],
                condition=Q(state__in=["cleared", "sent", "paid"]),
                name="a_request_pays_once",
            )
        ]

    def __str__(self) -> str:
        outcome = self.failure or self.reference
        payer = "the airline's system" if self.gateway == EXTERNAL else self.gateway
        return f"{self.amount} by {payer}" + (f" ({outcome})" if outcome else "")

    @classmethod
    def in_full(cls) -> models.QuerySet["Payout"]:
        """Return payouts with everything loaded that `payee`, `amount` and `is_on_hold` read."""
        payouts = cls.objects.select_related("request__booking", "decision", "run")
        others = "request__booking__refund_requests"
        return payouts.prefetch_related(
            *("request__discrepancies", "request__offer"),
            *(f"{others}__discrepancies", f"{others}__offer"),
        )

    @classmethod
    def ready_to_collect(cls) -> models.QuerySet["Payout"]:
        """Return the payouts that the airline's own system can collect now.

        One that Stripe refused earlier waits until a worker has checked that payment for refunds.
        """
        by_stripe = cls.objects.filter(request=OuterRef("request"), gateway=STRIPE)
        is_checked = Q(wake_at=None) | ~Exists(by_stripe)
        return cls.free_to_leave().filter(is_checked, gateway=EXTERNAL)

    @classmethod
    def free_to_leave(cls) -> models.QuerySet["Payout"]:
        """Return cleared payouts that wait for neither a discrepancy nor the reservation system.

        A stale feed from that system holds only automatic payouts and those approved in advance,
        since an approver decides the rest with its alarm showing.
        """
        cleared = cls._cleared_and_not_held()
        if feed.holds_payouts():
            return cleared.filter(decision__isnull=False, decision__budget=None)
        return cleared.all()

    @classmethod
    @cache  # Building the query takes longer than running it.
    def _cleared_and_not_held(cls) -> models.QuerySet["Payout"]:
        unconfirmed = offers.pending_changes().filter(offer=OuterRef("request__offer"))
        by_kind = RefundRequest.objects.annotate(owed_as=RefundRequest.DEBT_KIND)
        in_doubt = by_kind.filter(
            booking=OuterRef("booking"), owed_as=OuterRef("owed_as"), discrepancies__finding=""
        )
        held = by_kind.filter(Exists(in_doubt), pk=OuterRef("request"))
        return cls.objects.filter(~Exists(unconfirmed), ~Exists(held), state=cls.State.CLEARED)

    @property
    def booking_id(self) -> int:
        return self.request.booking_id

    @property
    def amount(self) -> Money:
        return (self.decision or self.request).amount

    @property
    def is_on_hold(self) -> bool:
        """Whether it must not be paid, even by a system that has already collected it."""
        refund = self.request
        if self.state not in self.UNDER_WAY:
            return refund.has_open_discrepancy
        is_paid_already = bool(refund.overpaid_minor)  # By an earlier attempt.
        return is_paid_already or refund.is_on_hold or self.payee != refund.current_payee

    @property
    def is_with_a_worker(self) -> bool:
        """Whether a worker holds its lease, and so may be calling the gateway right now."""
        return bool(self.wake_at and self.leased_until and self.leased_until > timezone.now())

    @property
    def payee(self) -> str:
        return (self.decision and self.decision.payee) or self.request.payee


class GatewayEvent(Job):
    """A webhook from a gateway about a payout. Its content is not used: the payout is looked up."""

    event_id = models.CharField(max_length=255, unique=True)
    payout = models.ForeignKey(Payout, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return self.event_id


class Voucher(models.Model):
    """An issued voucher. The airline's own system redeems its code."""

    request = models.OneToOneField(RefundRequest, models.PROTECT, related_name="voucher")
    code = models.CharField(max_length=24, unique=True)
    issued_at = models.DateTimeField(default=timezone.now)
    expires_on = models.DateField()
    # A meal or a hotel follows its wait. See `approvals.vouchers`.
    airport = models.CharField(max_length=3, blank=True)
    day = models.DateField(null=True, help_text="The day of the wait that it is for.")
    ends_at = models.DateTimeField(null=True, help_text="On `expires_on`, at the airport.")
    has_ended = models.BooleanField(default=False, help_text="As the journal has it.")

    class Meta:
        indexes = [models.Index(fields=["has_ended", "ends_at"], name="vouchers_by_end")]

    def __str__(self) -> str:
        """Show staff and logs only the end of the code, since the whole is as good as money."""
        return f"voucher ending {self.code[-4:]}"

    @property
    def place(self) -> airports.Airport:
        return airports.airport(self.airport)

    @property
    def last_use(self) -> date:
        """When it ends, in its airport's zone, or its last day if it has no exact end."""
        return self.ends_at.astimezone(self.place.zone) if self.ends_at else self.expires_on

    @property
    def is_over(self) -> bool:
        return self.ends_at is not None and self.ends_at <= timezone.now()


class Discrepancy(models.Model):
    """A report from another system that contradicts the ledger.

    Until Finance settles it, nothing is paid on its request, nor on any other of the same kind on
    that booking.
    """

    class Source(models.TextChoices):
        STRIPE = "stripe", "Stripe"
        PAYMENT_SYSTEM = "payment_system", "The airline's payment system"
        RESERVATIONS = "reservations", "The reservation system"
        RESTORE = "restore", "A restore from a backup"

    class Finding(models.TextChoices):
        PAID = "paid", "The payout was paid"
        NOT_PAID = "not_paid", "The payout was not paid"
        ELSEWHERE = "elsewhere", "It was settled elsewhere"
        NO_CHANGE = "no_change", "The ledger is right"
        ANSWERED = "answered", "The gateway has since answered"

    key = models.CharField(max_length=200, help_text="The same news again has the same key.")
    request = models.ForeignKey(
        RefundRequest, models.PROTECT, null=True, related_name="discrepancies"
    )
    payout = models.ForeignKey(Payout, models.PROTECT, null=True, related_name="discrepancies")
    source = models.CharField(max_length=16, choices=Source)
    says = models.CharField(max_length=400)
    reference = models.CharField(max_length=100, blank=True, help_text="The source's own.")
    opened_at = models.DateTimeField(default=timezone.now)

    finding = models.CharField(max_length=16, choices=Finding, blank=True)
    note = models.TextField(blank=True)
    settled_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    settled_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["key", "request"], name="news_is_recorded_once"),
            models.UniqueConstraint(
                fields=["key"], condition=Q(request=None), name="unmatched_news_is_recorded_once"
            ),
        ]
        indexes = [
            models.Index(
                fields=["request"], condition=Q(settled_at=None), name="open_discrepancies"
            )
        ]

    def __str__(self) -> str:
        return self.says

    def get_absolute_url(self) -> str:
        if self.request_id is None:
            return reverse("approvals:discrepancies")
        return reverse("approvals:request", args=[self.request_id])

    @classmethod
    def unsettled(cls) -> models.QuerySet["Discrepancy"]:
        return cls.objects.filter(settled_at=None)

    @property
    def booking_id(self) -> int | None:
        return self.request.booking_id if self.request else None

    @property
    def is_from_a_payer(self) -> bool:
        """Whether it comes from a system that makes payments."""
        return self.source in (self.Source.STRIPE, self.Source.PAYMENT_SYSTEM)

    @property
    def findings(self) -> list[Finding]:
        """The findings that Finance can choose from, given the payout's state.

        A recalled payout can be found paid only if a system that makes payments reported it.
        """
        Finding, State = self.Finding, Payout.State  # noqa: N806
        changes: dict[str, list[Discrepancy.Finding]] = {
            State.SENT: [Finding.PAID, Finding.NOT_PAID],
            State.PAID: [Finding.NOT_PAID],
            State.DUPLICATE: [Finding.NOT_PAID],
            State.FAILED: [Finding.PAID],
            State.RECALLED: [Finding.PAID] if self.is_from_a_payer else [],
        }
        return [*changes.get(self.payout.state if self.payout else "", []), Finding.NO_CHANGE]


# The journal and reconciliation


class Account(models.TextChoices):
    """The journal's accounts."""

    FARE = "fare", "Fares refunded"
    TAX = "tax", "Taxes refunded"
    EXTRAS = "extras", "Extras refunded"
    COMPENSATION = "compensation", "Compensation"
    VOUCHERS = "vouchers", "Vouchers granted"
    OVERPAID = "overpaid", "Paid twice"
    PAYABLE = "payable", "Owed to passengers"
    VOUCHER_LIABILITY = "voucher_liability", "Vouchers issued"
    VOUCHERS_ENDED = "vouchers_ended", "Vouchers ended, used or not"
    CASH = "cash", "Paid out"
    ELSEWHERE = "elsewhere", "Settled elsewhere"
    WRITTEN_OFF = "written_off", "Written off"


class JournalLine(models.Model):
    """One debit or credit of an entry. It copies its text, so that its export never changes."""

    request = models.ForeignKey(RefundRequest, models.PROTECT, related_name="journal")
    entry = models.PositiveSmallIntegerField(help_text="Counts from 1 for each request.")
    payout = models.ForeignKey(Payout, models.PROTECT, null=True, related_name="journal")
    day = models.DateField()
    month = models.DateField(db_index=True, help_text="Its first day.")
    account = models.CharField(max_length=20, choices=Account)
    currency = models.CharField(max_length=3)
    debit_minor = models.BigIntegerField(help_text="A credit is negative.")
    locator = models.CharField(max_length=16)
    memo = models.CharField(max_length=100)
    reference = models.CharField(max_length=120, blank=True)

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(fields=["account", "currency", "debit_minor"], name="account_balances")
        ]

    def __str__(self) -> str:
        return f"{self.request_id}-{self.entry} {self.account}"


class ClosedMonth(models.Model):
    """A month in which the journal takes no more entries."""

    month = models.DateField(unique=True)
    closed_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    closed_at = models.DateTimeField(default=timezone.now)
    sha256 = models.CharField(max_length=64, help_text="Of its export.")

    def __str__(self) -> str:
        return f"{self.month:%B %Y}"


class Reconciliation(Job):
    """One comparison of the ledger with the gateways."""

    started_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    payouts_checked = models.PositiveIntegerField(default=0)
    problem = models.CharField(max_length=300, blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Reconciliation {self.pk}"


class Difference(models.Model):
    """A payout or refund on which the ledger and a gateway disagreed, in one reconciliation."""

    reconciliation = models.ForeignKey(Reconciliation, models.CASCADE, related_name="differences")
    payout = models.ForeignKey(Payout, models.PROTECT, null=True, related_name="+")
    reference = models.CharField(max_length=100, blank=True)
    in_ledger = models.CharField(max_length=200)
    at_gateway = models.CharField(max_length=200)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Ledger: {self.in_ledger}. Gateway: {self.at_gateway}."
