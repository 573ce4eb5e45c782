"""Detects rubber-stamping: people passing replies or refunds without reading them.

There are two means. In a second look, a lead rechecks a randomly sampled review. And a report flags
people who decide very fast, or almost never object. Both only inform leads: neither recalls a reply
or restricts anyone.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from django.db import models, transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.chain import Reader
from rebooking.core.errors import Invalid, NotAllowed, Stale
from rebooking.core.models import Event, Role, Staff
from rebooking.core.policy import SECOND_LOOK_SAMPLE
from review import sampling
from review.models import Category, Review, SecondLook, Tally
from review.oversight.tallies import HASTY_SECONDS, Metric, Team, day_of, ratio

MONTH = timedelta(days=30)
MIN_DECISIONS = 20
"""Someone with fewer decisions in the month is never flagged."""
MIN_DECISIONS_FOR_RATE = 50
"""The pass rate is judged only from this many decisions. With fewer, one objection is over 2%."""
TOGETHER_SAMPLE_FACTOR = 2
"""Drafts that were read together get this many times the second looks, since each got less time."""


# Second looks


def sample_percent(*, together: bool) -> int:
    return min(100, SECOND_LOOK_SAMPLE.get() * (TOGETHER_SAMPLE_FACTOR if together else 1))


def possible_mistakes(review: Review) -> list[SecondLook.Mistake]:
    """Return the ways in which a reviewer can have been wrong to decide as they did."""
    mistake = SecondLook.Mistake
    if review.verdict == Review.Verdict.EDITED:
        return list(mistake)
    return [mistake.MISSED if review.verdict == Review.Verdict.SENT else mistake.NEEDLESS]


def second_looks_waiting() -> QuerySet[SecondLook]:
    return SecondLook.objects.filter(at=None)


def second_looks_for(staff: Staff) -> QuerySet[SecondLook]:
    """Return the waiting second looks that this lead may do: all but those of their own reviews."""
    return second_looks_waiting().exclude(review__reviewer=staff)


@transaction.atomic
def record_second_look(
    look: SecondLook,
    *,
    agrees: bool,
    mistake: str = "",
    category: int | None = None,
    note: str = "",
    actor: Actor,
) -> None:
    """Record whether a lead agrees with a review. If two leads answer, the first wins.

    To disagree, they give the reviewer's `mistake`, the `category` of the draft's fault, or both.
    """
    lead = actor.require(Role.LEAD)
    if look.review.reviewer_id == lead.pk:
        raise NotAllowed("This review is your own, so another lead must look at it.")
    if agrees:
        mistake, category = "", None
    elif mistake not in possible_mistakes(look.review) and (mistake or category is None):
        raise Invalid("Choose how the reviewer was wrong.")
    elif category not in (None, *Category.values):
        raise Invalid("Choose one of the categories.")
    answer = {"agrees": agrees, "category": category, **({"mistake": mistake} if mistake else {})}
    unanswered = second_looks_waiting().filter(pk=look.pk)
    won = unanswered.update(lead=lead, note=note.strip(), at=timezone.now(), **answer)
    look.refresh_from_db()
    if not won:
        raise Stale(f"{look.lead} has already looked at this review. Nothing changed.")
    events.record("review.looked_at_again", look, actor=actor, **answer)


def _sample_reviews(reviewed: list[Event]) -> None:
    """Sample new reviews for a second look."""
    percents = {together: sample_percent(together=together) for together in (False, True)}
    reviews = Review.objects.filter(pk__in=[event.subject_id for event in reviewed]).only(
        "together"
    )
    SecondLook.objects.bulk_create(
        SecondLook(review=review)
        for review in reviews
        if sampling.is_sampled(review, percent=percents[bool(review.together)])
    )


SECOND_LOOK_READER = Reader("second_looks", ("draft.reviewed",), _sample_reviews)


# The report


@dataclass(frozen=True)
class DecisionCounts:
    """One person's decisions in the last month, or a whole team's."""

    name: str
    decided: int = 0
    caught: int = 0
    """How many of them were edits or rejections or, in a group, were unticked."""
    hasty: int = 0
    decided_before: int = 0
    """Decisions in the month before that."""
    looked_at: int = 0
    agreed: int = 0

    @property
    def passed_share(self) -> float | None:
        return ratio(self.decided - self.caught, self.decided)

    @property
    def hasty_share(self) -> float | None:
        return ratio(self.hasty, self.decided)

    @property
    def agreement(self) -> float | None:
        return ratio(self.agreed, self.looked_at)

    @cached_property
    def signs(self) -> list[str]:
        """The signs of rubber-stamping that these counts show, as labels."""
        if self.decided < MIN_DECISIONS:
            return []
        signs = {
            "Over 98% passed": self.decided >= MIN_DECISIONS_FOR_RATE
            and self.caught * 100 < self.decided * 2,
            f"Often decided within {HASTY_SECONDS} s": self.hasty * 4 >= self.decided,
            "Nothing caught for a month": self.decided_before and not self.caught,
        }
        return [sign for sign, shows in signs.items() if shows]


@dataclass(frozen=True)
class Report:
    """A team's decisions in the last month, overall and by person."""

    overall: DecisionCounts
    people: list[DecisionCounts]
    """Those who show signs come first."""

    @property
    def has_signs(self) -> bool:
        return any(record.signs for record in (self.overall, *self.people))


def reviewers_show_signs() -> bool:
    return any(report_on_reviewers(together=together).has_signs for together in (False, True))


def report_on_reviewers(*, together: bool = False) -> Report:
    """Report on the drafts that were read alone, or on the rows of those read `together`."""
    people = _counts_by_person(Team.TOGETHER if together else Team.REVIEW)
    looks = SecondLook.objects.filter(
        at__gte=day_of(timezone.now() - MONTH), review__together__isnull=not together
    )
    for name, looked_at, agreed in looks.values_list("review__reviewer__username").annotate(
        looked_at=Count("pk"), agreed=Count("pk", filter=Q(agrees=True))
    ):
        people[name].update(looked_at=looked_at, agreed=agreed)
    return _report(people)


def report_on_finance() -> Report:
    return _report(_counts_by_person(Team.FINANCE))


def _counts_by_person(team: Team) -> dict[str, Counter[str]]:
    """Return each person's counts by user name, keyed by the fields of `DecisionCounts`."""
    since = day_of(timezone.now() - MONTH)
    fields = {name.of(team): name.value for name in (Metric.DECIDED, Metric.CAUGHT, Metric.HASTY)}
    days = Tally.objects.filter(grain=Tally.Grain.PERSON).values_list("of", "name")
    lately = days.filter(starts__gte=since, name__in=fields)
    before = days.filter(starts__gte=since - MONTH, starts__lt=since, name=Metric.DECIDED.of(team))
    people: dict[str, Counter[str]] = defaultdict(Counter)
    for person, name, total in lately.annotate(models.Sum("total")):
        people[person][fields[name]] = total
    for person, _, total in before.annotate(models.Sum("total")):
        people[person]["decided_before"] = total
    return people


def _report(people: dict[str, Counter[str]]) -> Report:
    staff = Staff.objects.in_bulk(list(people), field_name="username")
    records = [
        DecisionCounts(str(staff.get(name, name)), **counts)
        for name, counts in people.items()
        if counts["decided"] or counts["looked_at"]
    ]
    records.sort(key=lambda record: (-len(record.signs), -record.decided, record.name))
    return Report(DecisionCounts("Everyone", **sum(people.values(), Counter[str]())), records)
