"""Six passengers at noon on Sunday 7 February, and a reader for files of replies to them."""

from datetime import timedelta

from rebooking import money_offers, offers
from rebooking.core.actors import DESK
from review import validation
from review.validation import Backing, probes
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

    def scene(booking, articles="", flights=()):
        conversation, cards = desk.conversation(booking), []
        if flights:
            cards = offers.offer_itineraries(booking, [[each.pk] for each in flights], actor=DESK)
            cards.append(money_offers.offer_refund(booking, actor=DESK))
        sources = [
            {"slug": slug, "version": 1, "title": "", "heading": ""} for slug in articles.split()
        ]
        return conversation, Backing(cards, sources)

    paid = desk.booking(cancelled, locator="PAID55")
    desk.refund(booking=paid)
    desk.wait(minutes=11)
    finance = desk.booking(cancelled, locator="FINAN8", fare="640.00")
    desk.refund(booking=finance)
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
    late = desk.flight(
        number=220,
        route="JFK-LAX",
        hours=3,
        arrives=START + timedelta(hours=9),
        estimated_departs=START + timedelta(hours=7),
        estimated_arrives=START + timedelta(hours=13),
    )
    solo = desk.booking(cancelled, locator="SOLO42")
    return {
        "solo": scene(solo, "rebooking refund-timing offers-and-held-seats", [monday, tuesday]),
        "party": scene(party, "rebooking meals-and-hotels", [evening]),
        "delay": scene(desk.booking(late, locator="DELAY6")),
        "finance": scene(finance, "refund-timing"),
        "paid": scene(paid, "refund-timing"),
        "moved": scene(moved, "rebooking"),
    }


def outcomes(scenes, path):
    """A line is `# group`, or `scene: reply`."""
    for line in path.read_text("utf-8").splitlines():
        if line.startswith("# "):
            group = line[2:]
            continue
        name, text = line.replace("\\n", "\n").split(": ", 1)
        conversation, backing = scenes[name]
        yield probes.Outcome(group, text, validation.check(conversation, text, backing))
