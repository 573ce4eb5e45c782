"""What is tallied, and the figures that follow from it."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, date, datetime, time
from enum import StrEnum, auto

from django.utils import timezone

from review.models import Category, Review


class Sum(StrEnum):
    """A tally's name. Some are split, as `verdict:edited` or `handover:no_seats`."""

    CONVERSATIONS = auto()
    INHERITED = auto()  # Conversations that another release had already counted.
    RESOLVED = auto()
    VERDICT = auto()
    CATEGORY = auto()
    REVIEW_MILLISECONDS = auto()
    REVIEW_TOOK = auto()
    WAITED_SECONDS = auto()
    SENT_UNREAD = auto()
    QUEUE_GROWTH = auto()
    QUEUE_PEAK = auto()  # The one that is a maximum. It belongs to no release.
    DRAFTS = auto()
    FAILED_DRAFTS = auto()
    FAILED = auto()
    OVERRULED = auto()
    HANDOVER = auto()
    BLOCKED = auto()
    INPUT_TOKENS = auto()
    CACHE_READ_TOKENS = auto()
    MICRODOLLARS = auto()

    # Of a person, split by team.
    DECIDED = auto()
    CAUGHT = auto()
    HASTY = auto()

    def of(self, part: object) -> str:
        return f"{self}:{part}"


class Team(StrEnum):
    REVIEW = auto()
    FINANCE = auto()


HASTY_SECONDS = 2
REVIEW_TIMES = {
    HASTY_SECONDS: "Up to 2 s",
    10: "2 to 10 s",
    30: "10 to 30 s",
    60: "30 to 60 s",
    float("inf"): "Over a minute",
}


def hour_of(at: datetime) -> datetime:
    return at.astimezone(UTC).replace(minute=0, second=0, microsecond=0)


def start_of(day: date) -> datetime:
    return datetime.combine(day, time(), timezone.get_default_timezone()).astimezone(UTC)


def day_of(at: datetime) -> datetime:
    return start_of(timezone.localdate(at))


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole > 0 else None


class Sums:
    """Tallies added up over some span, for one release or for several."""

    def __init__(self, hourly_rate: float, *, is_of_one_release: bool = False) -> None:
        self.hourly_rate = hourly_rate
        self.totals: Counter[str] = Counter()
        self.is_of_one_release = is_of_one_release

    def split(self, name: Sum) -> dict[str, int]:
        prefix = name.of("")
        parts = self.totals.items()
        return {key.removeprefix(prefix): n for key, n in parts if key.startswith(prefix)}

    @property
    def reviews(self) -> int:
        return sum(self.totals[Sum.VERDICT.of(verdict)] for verdict in _VERDICTS)

    @property
    def conversations(self) -> int:
        counted_twice = 0 if self.is_of_one_release else self.totals[Sum.INHERITED]
        return self.totals[Sum.CONVERSATIONS] - counted_twice

    @property
    def review_seconds(self) -> float:
        return self.totals[Sum.REVIEW_MILLISECONDS] / 1000

    def first_pass(self) -> float | None:
        return ratio(self.totals[Sum.VERDICT.of(Review.Verdict.SENT)], self.reviews)

    def spec_gap_rate(self) -> float | None:
        return ratio(1000 * self.totals[Sum.CATEGORY.of(Category.SPEC)], self.conversations)

    def cost_per_resolved(self) -> float | None:
        people = self.review_seconds / 3600 * self.hourly_rate
        return ratio(self.totals[Sum.MICRODOLLARS] / 1e6 + people, self.totals[Sum.RESOLVED])

    def oversight_load(self) -> float | None:
        return ratio(1000 * self.review_seconds / 60, self.conversations)

    def mean_review(self) -> float | None:
        return ratio(self.review_seconds, self.reviews)

    def mean_wait(self) -> float | None:
        return ratio(self.totals[Sum.WAITED_SECONDS], self.reviews)

    def cache_hits(self) -> float | None:
        return ratio(self.totals[Sum.CACHE_READ_TOKENS], self.totals[Sum.INPUT_TOKENS])


Measure = Callable[[Sums], float | None]
_VERDICTS = Review.Verdict.values
