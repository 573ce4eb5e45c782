"""Rolls the event log up into hourly and daily totals, so that no page has to scan it.

`READER` follows the log and updates `Tally` rows. To count something new, give it a name below and
add a step for its event to `_STEPS`.
"""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from enum import StrEnum, auto

from django.db import models, transaction
from django.db.models import F, OuterRef, Subquery
from django.utils import timezone

from approvals.models import Decision
from rebooking.core.chain import Reader
from rebooking.core.models import ActorKind, Event
from rebooking.core.money import USD, at_reference
from rebooking.core.policy import REVIEWER_HOURLY_RATE
from review.models import Category, Review, Tally, Trail

Grain = Tally.Grain
_KEY = ("grain", "starts", "of", "name")
_VERDICTS = Review.Verdict.values


# What is counted


class Metric(StrEnum):
    """The name of something that is counted.

    Some are split into parts, such as `verdict:edited`.
    """

    CONVERSATIONS = auto()
    INHERITED = auto()  # Conversations that another release had already counted.
    RESOLVED = auto()
    VERDICT = auto()
    REASON = auto()
    CATEGORY = auto()
    REVIEW_MILLISECONDS = auto()
    REVIEW_TOOK = auto()
    WAITED_SECONDS = auto()
    SENT_UNREAD = auto()
    QUEUE_GROWTH = auto()
    QUEUE_PEAK = auto()  # A maximum and not a sum. It belongs to no release.
    DRAFTS = auto()
    FAILED_DRAFTS = auto()
    FAILED = auto()
    OVERRULED = auto()
    HANDOVER = auto()
    BLOCKED = auto()
    INPUT_TOKENS = auto()
    CACHE_READ_TOKENS = auto()
    MICRODOLLARS = auto()

    # Counted for each person, and split by team.
    DECIDED = auto()
    CAUGHT = auto()
    HASTY = auto()

    def of(self, part: object) -> str:
        """Return the name under which one part is stored."""
        return f"{self}:{part}"


class Team(StrEnum):
    REVIEW = auto()
    TOGETHER = auto()  # Rows of groups. They are counted apart, or each kind would hide the other.
    FINANCE = auto()


HASTY_SECONDS = 2
"""A decision that took no longer than this counts as hasty."""
REVIEW_TIMES = {
    HASTY_SECONDS: "Up to 2 s",
    10: "2 to 10 s",
    30: "10 to 30 s",
    60: "30 to 60 s",
    float("inf"): "Over a minute",
}
"""The buckets of the review-time histogram: upper limit in seconds, and label."""


def hour_of(at: datetime) -> datetime:
    """Return the start of the UTC hour that contains `at`."""
    return at.astimezone(UTC).replace(minute=0, second=0, microsecond=0)


def start_of(day: date) -> datetime:
    """Return when `day` starts in the desk's time zone."""
    return datetime.combine(day, time(), timezone.get_default_timezone()).astimezone(UTC)


def day_of(at: datetime) -> datetime:
    """Return the start of the day that contains `at`, in the desk's time zone."""
    return start_of(timezone.localdate(at))


# Reading the totals


class Totals:
    """Tallies added up over a span of time, and the dashboard's figures that follow from them."""

    def __init__(self, hourly_rate: float, *, is_of_one_release: bool = False) -> None:
        self.hourly_rate = hourly_rate
        self.totals: Counter[str] = Counter()
        self.is_of_one_release = is_of_one_release

    def split(self, name: Metric) -> dict[str, int]:
        """Return the totals of a split tally, by part."""
        prefix = name.of("")
        parts = self.totals.items()
        return {key.removeprefix(prefix): n for key, n in parts if key.startswith(prefix)}

    @property
    def reviews(self) -> int:
        return sum(self.totals[Metric.VERDICT.of(verdict)] for verdict in _VERDICTS)

    @property
    def conversations(self) -> int:
        """How many there were. One that several releases worked on counts once in a joint total."""
        counted_twice = 0 if self.is_of_one_release else self.totals[Metric.INHERITED]
        return self.totals[Metric.CONVERSATIONS] - counted_twice

    @property
    def review_seconds(self) -> float:
        return self.totals[Metric.REVIEW_MILLISECONDS] / 1000

    def first_pass(self) -> float | None:
        """Return the share of reviewed replies that were sent unchanged."""
        return ratio(self.totals[Metric.VERDICT.of(Review.Verdict.SENT)], self.reviews)

    def spec_gap_rate(self) -> float | None:
        """Return edits and rejections blamed on the assistant's rules, per 1,000 conversations."""
        return ratio(1000 * self.totals[Metric.CATEGORY.of(Category.SPEC)], self.conversations)

    def cost_per_resolved(self) -> float | None:
        """Return the dollars spent on the model and on reviewers, per resolved conversation."""
        people = self.review_seconds / 3600 * self.hourly_rate
        return ratio(self.totals[Metric.MICRODOLLARS] / 1e6 + people, self.totals[Metric.RESOLVED])

    def oversight_load(self) -> float | None:
        """Return minutes of review per 1,000 conversations."""
        return ratio(1000 * self.review_seconds / 60, self.conversations)

    def mean_review(self) -> float | None:
        return ratio(self.review_seconds, self.reviews)

    def mean_wait(self) -> float | None:
        return ratio(self.totals[Metric.WAITED_SECONDS], self.reviews)

    def cache_hits(self) -> float | None:
        return ratio(self.totals[Metric.CACHE_READ_TOKENS], self.totals[Metric.INPUT_TOKENS])


Measure = Callable[[Totals], float | None]


def totals_of(release: str, *, since: datetime, until: datetime) -> Totals:
    """Return one release's totals for every clock hour that the span touches.

    Events that `READER` has not reached yet are not included.
    """
    hours = Tally.objects.filter(
        grain=Tally.Grain.HOUR, of=release, starts__gte=hour_of(since), starts__lt=until
    )
    sums = Totals(hourly_rate(), is_of_one_release=True)
    sums.totals.update(dict(hours.values_list("name").annotate(models.Sum("total"))))
    return sums


def queue_depth() -> int:
    """Return the length of the review queue, as of the last event tallied."""
    return Trail.objects.filter(is_queued=True).count()


def hourly_rate() -> float:
    """Return what an hour of a reviewer's time costs, in dollars."""
    return float(at_reference(REVIEWER_HOURLY_RATE.get(), USD))


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole > 0 else None


# Updating them from the event log


class _Batch:
    """Collects the changes that a batch of events makes, and writes them in a few queries."""

    def __init__(self, events: list[Event]) -> None:
        bookings = {event.booking_id for event in events if event.booking_id}
        self.trails = Trail.objects.in_bulk(bookings)
        self.hasty_decisions = _hasty_decisions(events)
        self.depth = queue_depth()
        self.changes: Counter[tuple[str, datetime, str, str]] = Counter()

    def take(self, event: Event) -> None:
        """Run the steps for one event."""
        self.event, booking_id = event, event.booking_id or 0
        self.periods = _periods(event.at)
        if booking_id not in self.trails:
            self.trails[booking_id] = Trail(booking_id=booking_id)
        self.trail = self.trails[booking_id]
        named = event.actor_name if event.actor_kind == ActorKind.ASSISTANT else ""
        self.release = event.data.get("release") or named or self.trail.release
        for step in _STEPS[event.kind]:
            step(self)

    def save(self) -> None:
        stored = Tally.objects.filter(
            grain__in=Grain.values, starts__in={starts for _, starts, _, _ in self.changes}
        )
        before = {row[:-1]: row[-1] for row in stored.values_list(*_KEY, "total")}
        rows = []
        for key, change in self.changes.items():
            old = before.get(key, 0)
            total = max(old, change) if key[-1] == Metric.QUEUE_PEAK else old + change
            if total != old:
                rows.append(Tally(**dict(zip(_KEY, key, strict=True)), total=total))
        Tally.objects.bulk_create(
            rows, update_conflicts=True, unique_fields=_KEY, update_fields=["total"]
        )
        Trail.objects.bulk_create(
            (trail for trail in self.trails.values() if trail.releases),
            update_conflicts=True,
            unique_fields=["booking_id"],
            update_fields=["releases", "is_queued", "resolved_at", "resolved_by"],
        )

    def add(self, name: str, amount: int = 1) -> None:
        """Add to the current event's hour and day, for its release."""
        for period in self.periods:
            self.changes[*period, self.release, name] += amount

    def add_each(self, name: Metric, field: str) -> None:
        """Count one for each part that the event's `field` names."""
        parts = self.event.data.get(field) or []
        for part in parts if isinstance(parts, list) else [parts]:
            self.add(name.of(part))

    def worked_on(self) -> None:
        """Count the conversation for this release, if the release is new to it."""
        releases = self.trail.releases
        if self.release in releases:
            releases.remove(self.release)
        else:
            self.add(Metric.CONVERSATIONS)
            self.add(Metric.INHERITED, bool(releases))
        releases.append(self.release)

    def used(self) -> None:
        """Count the model's tokens and cost."""
        for name in (Metric.INPUT_TOKENS, Metric.CACHE_READ_TOKENS, Metric.MICRODOLLARS):
            self.add(name, self.event.data.get(name) or 0)

    def resolved(self) -> None:
        if self.trail.releases and not self.trail.resolved_at:
            self.trail.resolved_at, self.trail.resolved_by = self.event.at, self.release
            self.add(Metric.RESOLVED)

    def reopened(self) -> None:
        """Take back a resolution, from the hour and day in which it was counted."""
        if self.trail.resolved_at:
            for period in _periods(self.trail.resolved_at):
                self.changes[*period, self.trail.resolved_by, Metric.RESOLVED] -= 1
            self.trail.resolved_at = None

    def queued(self, *, is_queued: bool = True) -> None:
        """Track the queue's depth as a conversation joins or leaves it."""
        growth = is_queued - self.trail.is_queued
        self.trail.is_queued = is_queued
        self.depth += growth
        self.add(Metric.QUEUE_GROWTH, growth)
        for period in self.periods:
            key = (*period, "", Metric.QUEUE_PEAK)
            self.changes[key] = max(self.changes[key], self.depth)

    def left_the_queue(self) -> None:
        self.queued(is_queued=False)

    def reviewed(self) -> None:
        data = self.event.data
        seconds = data["seconds"]
        self.add_each(Metric.VERDICT, "verdict")
        self.add_each(Metric.REASON, "reason")
        self.add_each(Metric.CATEGORY, "category")
        self.add(Metric.REVIEW_MILLISECONDS, round(seconds * 1000))
        self.add(Metric.REVIEW_TOOK.of(next(most for most in REVIEW_TIMES if seconds <= most)))
        self.add(Metric.WAITED_SECONDS, data["waited"])
        caught = data["verdict"] != Review.Verdict.SENT
        team = Team.TOGETHER if data.get("together") else Team.REVIEW
        self._decided(team, caught=caught, hasty=seconds <= HASTY_SECONDS)

    def unticked(self) -> None:
        """Count a row's time, and count it as caught. Its review is still to come."""
        seconds = self.event.data["seconds"]
        self.add(Metric.REVIEW_MILLISECONDS, round(seconds * 1000))
        self._decided(Team.TOGETHER, caught=True, hasty=seconds <= HASTY_SECONDS)

    def categorised(self) -> None:
        """Move a review to another category, in the hour and day in which it was counted."""
        data = self.event.data
        if data["reviewed_at"]:
            self.periods = _periods(datetime.fromisoformat(data["reviewed_at"]))
            self.add(Metric.CATEGORY.of(data["was"]), -1)
            self.add(Metric.CATEGORY.of(data["category"]))

    def finance_decided(self) -> None:
        """Count an approver's decision: once if it covers many, and not as a budget is drawn."""
        pk, data = int(self.event.subject_id), self.event.data
        if "budget" in data or data.get("together", pk) != pk:
            return
        caught = self.event.kind == "finance.rejected"
        hasty = pk in self.hasty_decisions
        self._decided(Team.FINANCE, caught=caught, hasty=hasty)

    def _decided(self, team: Team, *, caught: bool, hasty: bool) -> None:
        whose = (Grain.PERSON, day_of(self.event.at), self.event.actor_name)
        for name, amount in ((Metric.DECIDED, 1), (Metric.CAUGHT, caught), (Metric.HASTY, hasty)):
            self.changes[*whose, name.of(team)] += amount


_Step = Callable[[_Batch], None]


def _count(name: Metric) -> _Step:
    return lambda batch: batch.add(name)


def _count_by(name: Metric, field: str) -> _Step:
    return lambda batch: batch.add_each(name, field)


_STEPS: dict[str, tuple[_Step, ...]] = {
    "passenger.wrote": (_Batch.reopened,),
    "turn.ended": (_Batch.worked_on, _Batch.used),
    "guardian.blocked": (_count_by(Metric.BLOCKED, "blocked_by"),),
    "draft.written": (_Batch.worked_on, _count(Metric.DRAFTS)),
    "draft.failed_validation": (_count(Metric.FAILED_DRAFTS), _count_by(Metric.FAILED, "kinds")),
    "draft.queued_for_review": (_Batch.queued,),
    "draft.superseded": (_Batch.left_the_queue,),
    "draft.reviewed": (_Batch.left_the_queue, _Batch.reviewed),
    "draft.unticked": (_Batch.unticked,),
    "review.categorised": (_Batch.categorised,),
    "findings.overruled": (_count_by(Metric.OVERRULED, "kinds"),),
    "reply.sent": (_Batch.resolved,),
    "reply.edited_and_sent": (_Batch.resolved,),
    "reply.sent_unreviewed": (_Batch.resolved, _count(Metric.SENT_UNREAD)),
    "conversation.handed_to_staff": (_Batch.reopened, _count_by(Metric.HANDOVER, "reason")),
    "conversation.handed_back": (_Batch.resolved,),
    "conversation.closed": (_Batch.resolved,),
    "finance.approved": (_Batch.finance_decided,),
    "finance.rejected": (_Batch.finance_decided,),
}
"""What each kind of event adds to the tallies."""


def _tally(events: list[Event]) -> None:
    if events:
        batch = _Batch(events)
        for event in events:
            batch.take(event)
        batch.save()


READER = Reader("tallies", tuple(_STEPS), _tally)


@transaction.atomic
def reset() -> None:
    """Delete every tally. `READER` then recomputes them from the start of the log."""
    READER.rewind()
    Tally.objects.all().delete()
    Trail.objects.all().delete()


def _periods(at: datetime) -> tuple[tuple[str, datetime], ...]:
    return (Grain.HOUR, hour_of(at)), (Grain.DAY, day_of(at))


def _hasty_decisions(events: list[Event]) -> set[int]:
    """Return the ids of the hasty decisions among these events by Finance.

    Approvers are not timed. But one cannot have spent longer on a request than the time since their
    previous decision.
    """
    ids = [int(event.subject_id) for event in events if event.subject_type == "approvals.decision"]
    earlier = Decision.objects.filter(
        approver=OuterRef("approver"), pk__lt=OuterRef("pk"), budget=None
    )
    return set(
        Decision.objects.filter(pk__in=ids)
        .alias(previous=Subquery(earlier.order_by("-pk").values("decided_at")[:1]))
        .filter(previous__gte=F("decided_at") - timedelta(seconds=HASTY_SECONDS))
        .values_list("pk", flat=True)
    )
