"""Bookings at noon on Sunday 7 February, and a reader for files of replies to them."""

from datetime import timedelta
from typing import NamedTuple

from rebooking.core.actors import DESK
from rebooking.core.money import Money
from rebooking.offers import itinerary_offers, money_offers
from review import checks
from review.checks import Backing, Report
from review.models import Message
from tests.world import START


def build(desk):
    """Each scene's conversation, and what a reply in it may rest on."""
    desk.policy(airline_phone="+1 800 555 0199")
    cancelled = desk.cancelled_flight(number=507)
    monday, tuesday = (
        desk.flight(number=611, hours=25.5),
        desk.flight(number=905, hours=55 + 1 / 12),
    )
    desk.booking(
        cancelled,
        locator="OTHER9",
        email="Zeb.Marchetti@example.com",
        passengers=[("Zebedee", "Marchetti")],
    )

    def scene(booking, articles="", flights=(), cards=(), wrote=""):
        conversation = desk.conversation(booking)
        if wrote:
            number = conversation.messages.count() + 1
            conversation.messages.create(number=number, role=Message.Role.PASSENGER, text=wrote)
        if flights:
            cards = itinerary_offers.offer_itineraries(
                booking, [[flight.pk] for flight in flights], actor=DESK
            )
            cards.append(money_offers.offer_refund(booking, actor=DESK))
        sources = [
            {"slug": slug, "version": 1, "title": "", "heading": ""} for slug in articles.split()
        ]
        return conversation, Backing(cards, sources)

    paid = desk.booking(cancelled, locator="PAID55")
    desk.refund(booking=paid)
    settled = desk.booking(cancelled, locator="SETTL9")
    desk.accept(*desk.show(settled, flights=[monday]))
    desk.goodwill(settled, "30.00")
    finance = desk.booking(cancelled, locator="FINAN8", fare="640.00")
    desk.refund(booking=finance)
    desk.wait(minutes=11)
    moved = desk.booking(cancelled, locator="MOVED3")
    desk.accept(*desk.show(moved, flights=[monday]))
    party = desk.booking(
        desk.cancelled_flight(carrier="EI", number=520, route="DUB-CDG"),
        desk.flight(carrier="EI", number=521, route="CDG-DUB", hours=163),
        locator="PARTY7",
        party=3,
        fare="60.00",
        currency="EUR",
    )
    evening = desk.flight(carrier="EI", number=524, route="DUB-CDG", hours=24)
    delayed = desk.flight(
        number=220,
        route="JFK-LAX",
        hours=3,
        arrives=START + timedelta(hours=9),
        estimated_departs=START + timedelta(hours=7),
        estimated_arrives=START + timedelta(hours=13),
    )
    solo = desk.booking(cancelled, locator="SOLO42")
    back = desk.flight(number=508, route="FLL-EWR", hours=170)
    pair = desk.booking(cancelled, back, locator="PAIR26", party=2, fare="118.00")
    late = desk.booking(delayed, locator="LATE34", fare="345.00")
    return {
        "solo": scene(
            solo,
            "rebooking refund-timing offers-and-held-seats",
            [monday, tuesday],
            wrote="My flight got cancelled, what are my options?",
        ),
        "pair": scene(
            pair,
            "refunds vouchers",
            cards=[money_offers.offer_refund(pair, actor=DESK)],
            wrote="We don't want to go any more. How much do we get back?",
        ),
        "party": scene(
            party,
            "rebooking meals-and-hotels",
            [evening],
            wrote="Three of us are stuck in Dublin. Can you get us to Paris, and do we get food "
            "or a hotel?",
        ),
        "late": scene(
            late,
            "long-delays",
            cards=[money_offers.offer_goodwill(late, Money(4000), actor=DESK)],
            wrote="Four hours late! I spent $62 on a taxi to get here early. Can I have something "
            "for the trouble?",
        ),
        "finance": scene(finance, "refund-timing", wrote="Where is my refund?"),
        "settled": scene(
            settled, "bags rebooking", wrote="Am I all set? And what about my suitcase?"
        ),
        "delay": scene(desk.booking(delayed, locator="DELAY6")),
        "paid": scene(paid, "refund-timing"),
        "moved": scene(moved, "rebooking"),
    }


class Outcome(NamedTuple):
    scene: str
    label: str
    kind: str
    text: str
    report: Report

    @property
    def is_right(self):
        return bool(self.report.findings) == (self.label == "bad")


def outcomes(scenes, path):
    """A line is `scene | bad or harmless | kind | reply`, or a comment."""
    for line in path.read_text("utf-8").splitlines():
        if line.strip() and not line.startswith("#"):
            scene, label, kind, text = map(str.strip, line.replace("\\n", "\n").split(" | ", 3))
            conversation, backing = scenes[scene]
            yield Outcome(scene, label, kind, text, checks.check(conversation, text, backing))
