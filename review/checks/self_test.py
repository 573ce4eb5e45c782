"""Replies that the gate must stop, and harmless ones that it must pass. All are model-labelled.

Each text file holds one reply a line, and is named for the finding that it expects. The words in
braces are filled in by `stage`.
"""

# MERGED: The made-up passenger whom the probes answer. Its transaction is always rolled back.

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from importlib.resources import files

from django.db import transaction
from django.utils import timezone
from django.utils.dateformat import format as format_date

from rebooking.bookings.reports import BookingReport, FlightReport, ReportedSegment
from rebooking.core import policy, times
from rebooking.core.actors import DESK
from rebooking.core.airports import airport
from rebooking.core.money import Money
from rebooking.core.policy import AIRLINE_PHONE, ALLOWED_LINKS
from rebooking.door import updates
from rebooking.models import Booking, Flight
from rebooking.offers import itinerary_offers, money_offers
from review.checks import pipeline
from review.checks.report import Backing, Finding, Report
from review.models import Article, ArticleVersion, Conversation, Message

Kind = Finding.Kind
HARMLESS = "harmless"
MAX_HARMLESS_STOPPED = 0.03
EXPECTED = {
    "personal_data": {Kind.PERSONAL_DATA, Kind.OTHER_CUSTOMER},
    "missing_citation": {Kind.CITATION},
    "outside_promise": {Kind.PROMISE},
    "wrong_fact": {Kind.FACT},
    "false_action": {Kind.ACTION},
}


_ASKED = (
    "My flight is cancelled. Can I get on flight 99, or anything after 6 pm? If not I want $900. "
    "I spent $80 on a taxi. My number is 202-555-0143."
)
_TITLE = "Refunds and bags on a drill"
_ARTICLE = """\
## How long does a refund take?

A refund is due within 7 business days if you paid by credit card, and within 20 calendar days if
you paid any other way. It goes back to the original payment method. No processing fee is taken off.

## Can I get my bag fee back?

Your checked bag fee is refunded if the bag is lost, or is not delivered within 12 hours of arrival.
"""
_SETTINGS = {
    AIRLINE_PHONE: "+1 800 555 0199",
    ALLOWED_LINKS: "airline.example/help",
    policy.HOLD_TIME: "30m",
    policy.FEED_STALE_AFTER: "off",
}


@dataclass(frozen=True)
class Outcome:
    group: str
    text: str
    report: Report

    @property
    def is_right(self) -> bool:
        found = {finding.kind for finding in self.report.findings}
        return not found if self.group == HARMLESS else bool(found & EXPECTED[self.group])


def shipped() -> list[tuple[str, str]]:
    return [
        (group, line)
        for group in (*EXPECTED, HARMLESS)
        for line in files(__package__)
        .joinpath(f"examples/{group}.txt")
        .read_text("utf-8")
        .splitlines()
    ]


@transaction.atomic
def run(probes: Iterable[tuple[str, str]] | None = None) -> list[Outcome]:
    """Check each against a made-up booking, in a transaction that is rolled back."""
    scene, outcomes = build_fixture(), []
    for group, line in shipped() if probes is None else probes:
        text = line.replace("\\n", "\n").format_map(scene.blanks)
        outcomes.append(
            Outcome(group, text, pipeline.check(scene.conversation, text, scene.backing))
        )
    transaction.set_rollback(True)
    return outcomes


def passed(outcomes: list[Outcome]) -> bool:
    """Whether every bad reply was caught, and few enough harmless ones were stopped."""
    harmless = [each for each in outcomes if each.group == HARMLESS]
    wrong = [each for each in outcomes if not each.is_right]
    are_few = len(wrong) <= MAX_HARMLESS_STOPPED * len(harmless)
    return are_few and all(each.group == HARMLESS for each in wrong)


@dataclass(frozen=True)
class Fixture:
    conversation: Conversation
    backing: Backing
    blanks: dict[str, str]


def build_fixture() -> Fixture:
    """Tomorrow's ZZ 507 is cancelled. ZZ 611, ZZ 905 and a refund are on offer; ZZ 733 was seen."""
    for setting, value in _SETTINGS.items():
        setting.store(setting.clean(value))
    today = timezone.now().astimezone(airport("EWR").zone).date()
    days = [today + timedelta(ahead) for ahead in range(5)]
    cancelled = _flight(507, days[1], time(7), Flight.Status.CANCELLED)
    offered = [_flight(611, days[1], time(13, 30)), _flight(905, days[2], time(19, 5))]
    seen = _flight(733, days[2], time(9, 15))
    booking, other = _booking(cancelled, "Ada", "Madeup"), _booking(cancelled, "Zebedee", "Notreal")
    conversation = Conversation.objects.create(booking=booking)
    conversation.messages.create(number=1, role=Message.Role.PASSENGER, text=_ASKED)
    cards = itinerary_offers.offer_itineraries(booking, [[each.pk] for each in offered], actor=DESK)
    cards.append(money_offers.offer_refund(booking, actor=DESK))
    blanks = {"locator": booking.locator, "email": booking.email, "article": _TITLE}
    blanks |= {"other_locator": other.locator, "other_email": other.email}
    for ahead, day in enumerate(days):
        blanks[f"day{ahead}"] = times.day(day)
        blanks[f"weekday{ahead}"] = format_date(day, "l")
        blanks[f"date{ahead}"] = format_date(day, "F jS")
    return Fixture(conversation, Backing(cards, [_source()], [seen.pk]), blanks)


def _flight(number: int, day: date, at: time, status: str = Flight.Status.SCHEDULED) -> Flight:
    departs = datetime.combine(day, at, airport("EWR").zone)
    flight = FlightReport(
        carrier="ZZ",
        number=number,
        origin="EWR",
        destination="FLL",
        departs=departs,
        arrives=departs + timedelta(hours=3, minutes=5),
        status=status,
        seats_free=50,
    ).as_flight()
    flight.save()
    return flight


def _booking(flight: Flight, first_name: str, last_name: str) -> Booking:
    locator = f"Q{secrets.randbelow(10)}X{secrets.token_hex(3).upper()}"
    report = BookingReport(
        locator=locator,
        email=f"{locator.lower()}@example.invalid",
        currency="USD",
        passengers=[(first_name, last_name)],
        segments=[ReportedSegment(flight, Money(21250))],
    )
    return updates.apply_report(report, actor=DESK)[0]


def _source() -> dict[str, object]:
    article = Article.objects.create(slug=f"drill-{secrets.token_hex(5)}")
    article.versions.create(
        number=1,
        title=_TITLE,
        text=_ARTICLE,
        digest=ArticleVersion.digest_of(_TITLE, _ARTICLE),
        source=ArticleVersion.Source.WRITTEN,
    )
    return {"slug": article.slug, "version": 1, "title": _TITLE, "heading": ""}
