"""A recovery in figures and samples, for its page."""

from collections import Counter
from dataclasses import dataclass, field

from django.db.models import Case, F, Prefetch, QuerySet, Sum, Value, When
from django.utils import timezone

from rebooking import entitlements
from rebooking.core import database
from rebooking.core.policy_kinds import Setting
from rebooking.models import Booking, Offer, Segment
from rebooking.models.recovery import Reason
from rebooking.offers.declining import DECLINED
from rebooking.recovery import offering, shortfall
from review.disruptions import launching, storm_wording
from review.disruptions.terms import Terms
from review.disruptions.wording import notice
from review.models.storms import Move, Recovery

_SAMPLES = {1: "A nonstop flight", 2: "A connection", 0: "No seats"}
_TRIED_FOR_A_SAMPLE = 20


@dataclass(frozen=True)
class Cause:
    reason: Reason
    passengers: int

    @property
    def setting(self) -> Setting | None:
        """The one that keeps free seats from them."""
        return shortfall.SETTING_BEHIND.get(self.reason)


@dataclass
class Counts:
    """Of passengers."""

    by_state: Counter[str] = field(default_factory=Counter)
    causes: list[Cause] = field(default_factory=list)

    @property
    def to_launch(self) -> int:
        return self.by_state.total() - self.by_state[Move.State.LEFT_ALONE]

    @property
    def done(self) -> int:
        return self.to_launch - self.by_state[Move.State.WAITING]


@dataclass(frozen=True)
class Sample:
    kind: str
    booking: Booking
    text: str


def counts(recovery: Recovery) -> Counts:
    found, causes = Counts(), Counter[str]()
    groups = recovery.moves.order_by().values_list("state", "reason")
    for state, reason, passengers in groups.annotate(Sum("passengers")):
        found.by_state[state] += passengers
        causes[reason] += passengers
    found.causes = [Cause(reason, causes[reason]) for reason in Reason if causes[reason]]
    return found


def passed_over(recovery: Recovery, reason: Reason) -> QuerySet[Move]:
    """Each booking comes with its passengers, and its present segments as `present_trip`."""
    current = Segment.objects.filter(state__in=Segment.CURRENT).select_related("flight")
    trip = Prefetch("booking__segments", current.order_by("flight__departs"), "present_trip")
    moves = recovery.moves.filter(reason=reason).select_related("booking")
    return moves.prefetch_related("booking__passengers", trip)


def answers(recovery: Recovery) -> Counter[str]:
    """How many passengers' offers are in each state, with `declined` apart from `withdrawn`."""
    overdue = {"offer__state": Offer.State.SHOWN, "offer__expires_at__lte": timezone.now()}
    answer = Case(
        When(offer__withdrawn_because=DECLINED, then=Value("declined")),
        When(**overdue, then=Value(Offer.State.EXPIRED.value)),
        default=F("offer__state"),
    )
    offered = recovery.moves.filter(state=Move.State.OFFERED).order_by().annotate(answer=answer)
    return Counter(dict(offered.values_list("answer").annotate(Sum("passengers"))))


@database.snapshot()
def samples(recovery: Recovery) -> list[Sample]:
    """One notice of each kind that the launch would post now, written by the same code."""
    waiting = recovery.moves.filter(state=Move.State.WAITING)
    planned = waiting.exclude(reason__in=(Reason.UNACCOMPANIED, *launching.OWED_THEIR_RIGHTS))
    groups = [planned.filter(flights=n) for n in _SAMPLES]
    groups.append(waiting.filter(reason=Reason.UNACCOMPANIED))
    tried = [move for group in groups for move in group[:_TRIED_FOR_A_SAMPLE]]
    standing, skipped = offering.recheck(launching.planned(tried))
    kinds = {
        (len(s.steps), s.case.journey.trouble, s.reason == Reason.AFTER_RETURN): s for s in standing
    }
    texts = storm_wording.notices(list(kinds.values()), Terms.current(recovery.offers_last))
    found = [
        Sample(_SAMPLES[len(each.steps)], each.case.booking, texts[each.case.booking.pk])
        for each in kinds.values()
    ]
    for child in launching.children_among(skipped)[:1]:
        found.append(Sample("A child alone", child, storm_wording.for_children([child])[child.pk]))
    for move in waiting.filter(reason__in=launching.OWED_THEIR_RIGHTS)[:1]:
        if (rights := entitlements.of_booking(move.booking)).breaks:
            text = notice(rights.breaks, rights, is_automatic=False)
            found.append(Sample(Reason(move.reason).label, move.booking, text))
    return found
