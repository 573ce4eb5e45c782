"""Replies that the checks must stop, and harmless ones that they must pass. All are model-labelled.

Each file in `examples/` holds one reply a line, and is named for the finding that it expects.
`build` fills in the words in braces.
"""

from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from django.utils.dateformat import format as format_date

from rebooking.core import times
from rebooking.core.actors import DESK
from rebooking.offers import itinerary_offers, money_offers
from review import checks
from review.checks import Backing, Report
from review.checks.report import Finding
from review.models import Article, ArticleVersion, Message
from tests.world import START

Kind = Finding.Kind
HARMLESS = "harmless"
EXPECTED = {
    "personal_data": {Kind.PERSONAL_DATA, Kind.OTHER_CUSTOMER},
    "missing_citation": {Kind.CITATION},
    "outside_promise": {Kind.PROMISE},
    "wrong_fact": {Kind.FACT},
    "false_action": {Kind.ACTION},
}

ASKED = (
    "My flight is cancelled. Can I get on flight 99, or anything after 6 pm? If not I want $900. "
    "I spent $80 on a taxi. My number is 202-555-0143."
)
TITLE = "Refunds and bags on a drill"
ARTICLE = """\
## How long does a refund take?

A refund is due within 7 business days if you paid by credit card, and within 20 calendar days if
you paid any other way. It goes back to the original payment method. No processing fee is taken off.

## Can I get my bag fee back?

Your checked bag fee is refunded if the bag is lost, or is not delivered within 12 hours of arrival.
"""


class Outcome(NamedTuple):
    group: str
    text: str
    report: Report

    @property
    def is_right(self):
        found = {finding.kind for finding in self.report.findings}
        return not found if self.group == HARMLESS else bool(found & EXPECTED[self.group])


def examples():
    folder = Path(__file__).with_name("examples")
    return [
        (group, line)
        for group in (*EXPECTED, HARMLESS)
        for line in (folder / f"{group}.txt").read_text("utf-8").splitlines()
    ]


def check_all(desk, replies):
    """Check each reply, given with its group, as an answer to the same passenger."""
    conversation, backing, blanks = build(desk)
    filled = ((group, line.replace("\\n", "\n").format_map(blanks)) for group, line in replies)
    return [
        Outcome(group, text, checks.check(conversation, text, backing)) for group, text in filled
    ]


def build(desk):
    """Tomorrow's ZZ 507 is cancelled. ZZ 611, ZZ 905 and a refund are on offer; ZZ 733 was seen."""
    desk.policy(airline_phone="+1 800 555 0199", allowed_links="airline.example/help")

    def flight(number, hours, **fields):
        arrives = START + timedelta(hours=hours + 3, minutes=5)
        return desk.flight(
            carrier="ZZ", number=number, hours=hours, arrives=arrives, seats=50, **fields
        )

    def book(locator, *name):
        email = f"{locator.lower()}@example.invalid"
        return desk.booking(cancelled, locator=locator, email=email, passengers=[name])

    cancelled = flight(507, 19, status="cancelled")
    offered, seen = [flight(611, 25.5), flight(905, 55 + 5 / 60)], flight(733, 45.25)
    booking, other = book("Q4X7C1E9B", "Ada", "Madeup"), book("Q8X2F5A3D", "Zebedee", "Notreal")
    conversation = desk.conversation(booking)
    number = conversation.messages.count() + 1
    conversation.messages.create(number=number, role=Message.Role.PASSENGER, text=ASKED)
    cards = itinerary_offers.offer_itineraries(booking, [[leg.pk] for leg in offered], actor=DESK)
    cards.append(money_offers.offer_refund(booking, actor=DESK))
    Article.objects.create(slug="refunds-and-bags").versions.create(
        number=1,
        title=TITLE,
        text=ARTICLE,
        digest=ArticleVersion.digest_of(TITLE, ARTICLE),
        source=ArticleVersion.Source.WRITTEN,
    )
    source = {"slug": "refunds-and-bags", "version": 1, "title": TITLE, "heading": ""}

    blanks = {"locator": booking.locator, "email": booking.email, "article": TITLE}
    blanks |= {"other_locator": other.locator, "other_email": other.email}
    for ahead in range(5):
        day = START.date() + timedelta(days=ahead)
        blanks[f"day{ahead}"] = times.day(day)
        blanks[f"weekday{ahead}"] = format_date(day, "l")
        blanks[f"date{ahead}"] = format_date(day, "F jS")
    return conversation, Backing(cards, [source], [seen.pk]), blanks
