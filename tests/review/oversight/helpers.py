from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from agent.models import Turn
from rebooking.core import chain
from rebooking.core.models import Alert
from review import drafts
from review.models import Category, Conversation, Draft, Phase, Review
from review.oversight import phases, rubber_stamping, tallies
from review.queue import claims, decisions, intake
from tests.world import fresh

RELEASE, NEXT_RELEASE = "aaaa11112222", "bbbb33334444"
TEXT = "Thank you for writing."
IN_A_YEAR = 365 * 24


def passenger(desk):
    """A booking whose flight is still ahead, however far these tests move the clock."""
    return desk.booking(desk.cancelled_flight(hours=IN_A_YEAR))


def write(desk, booking=None, *, release=RELEASE, offers=(), **about):
    """A draft that has not met the intake yet."""
    message = desk.write(booking or passenger(desk), "Hello?")
    with transaction.atomic():
        Turn.objects.filter(message=message).update(outcome=Turn.Outcome.DRAFTED, wake_at=None)
        return drafts.store(message, TEXT, offers, release=release, **about)


def admitted(desk, booking=None, **about):
    draft = write(desk, booking, **about)
    intake.admit(draft.pk)
    return fresh(draft)


def review(desk, draft, *, text=TEXT, category=Category.MODEL, seconds=10, by=None):
    """Through the queue and the door. No text rejects it."""
    actor = by or desk.reviewer
    claims.take(draft, actor=actor)
    desk.clock.shift(seconds)
    if text:
        return decisions.send(draft, text=text, category=category, actor=actor)
    return decisions.reject(draft, category=category, actor=actor)


def past_reviews(desk, *, unchanged=0, edited=0, release=RELEASE, why="output_gate", **fields):
    """Only the rows, where a test needs more reviews than are worth taking through the queue."""
    conversation = Conversation.objects.first() or write(desk).conversation
    Draft.objects.filter(state="new").update(state="superseded")
    common = {"conversation": conversation, "answers": conversation.messages.first()}
    verdicts = ["edited"] * edited + ["sent"] * unchanged
    written = Draft.objects.bulk_create(
        Draft(**common, text=TEXT, release=release, why=why, state="sent") for _ in verdicts
    )
    fields = {"reviewer": desk.reviewer.staff, "seconds": 10, "at": timezone.now(), **fields}
    Review.objects.bulk_create(
        Review(draft=draft, verdict=verdict, release=release, **fields)
        for draft, verdict in zip(written, verdicts, strict=True)
    )


def earn(desk):
    desk.policy(periodic_reviews="25")
    past_reviews(desk, unchanged=1)
    desk.clock.shift(timedelta(days=30))
    past_reviews(desk, unchanged=23, edited=2)


def schedule():
    assert reconsidered() == ("scheduled", "earned")
    return phases.countdown()


def wait_out_the_window(desk):
    desk.wait(hours=48)
    assert phase() == ("periodic", "not_vetoed")


def phase():
    current = Phase.current()
    return current.kind, current.cause


def reconsidered():
    phases.reconsider()
    return phase()


def alerts(topic):
    return list(Alert.objects.filter(topic=topic).order_by("id").values_list("text", flat=True))


def catch_up():
    chain.seal()
    tallies.READER.catch_up()
    rubber_stamping.SECOND_LOOK_READER.catch_up()
