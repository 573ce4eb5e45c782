"""Launching a plan, a batch at a time.

A batch is one transaction that rechecks its moves, makes their offers, posts their notices and
marks them done. So a restart offers nothing twice, and a stale plan oversells nothing.
"""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Sum

from rebooking.core import bulk, events, jobs, kill_switch
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.locks import Space, lock
from rebooking.models import Booking, Offer
from rebooking.models.recovery import Reason
from rebooking.offers import holds
from rebooking.recovery import offering
from rebooking.recovery.offering import Planned, PlannedStep, Standing
from review.conversations import handover, notices
from review.disruptions import breakages, briefings, recoveries, storm_wording
from review.disruptions.terms import Terms
from review.models import Handover, Message
from review.models.storms import Move, Recovery

BATCH = 250
"""With two flights each, this is as many as can be locked one by one."""

OWED_THEIR_RIGHTS = (Reason.OWN_FLIGHTS, Reason.CHARGED_BACK)
"""A plan has no flights for these, and nothing else would tell them where they stand."""

_Attached = Message.offers.through


@transaction.atomic
def launch_batch(recovery: Recovery) -> bool:
    """For the worker that has leased it. Says whether there is more to do."""
    recoveries.lock_recoveries()
    if not (recovery.launched_by and jobs.still_leased(recovery).update(failures=0)):
        return False
    waiting = recovery.moves.filter(state=Move.State.WAITING)
    moves = list(bulk.load(waiting[:BATCH]))
    lock(Space.BOOKING, *(move.booking_id for move in moves))
    if kill_switch.is_thrown():
        recoveries.halt(recovery, "The kill switch was thrown.", actor=DESK)
        return False
    _carry_out(moves, Terms.current(recovery.offers_last), Actor.of(recovery.launched_by))
    if waiting.exists():
        return True
    _finish(recovery)
    return False


def planned(moves: Sequence[Move]) -> list[Planned]:
    return [
        Planned(
            move.booking_id, move.trip, [PlannedStep(*step) for step in move.steps], move.reason
        )
        for move in moves
    ]


def children_among(skipped: dict[int, Reason]) -> list[Booking]:
    alone = [pk for pk, reason in skipped.items() if reason == Reason.UNACCOMPANIED]
    return list(Booking.objects.filter(pk__in=alone))


def _carry_out(moves: list[Move], terms: Terms, actor: Actor) -> None:
    plans = planned(moves)
    holds.lock_flights(offering.flights_in(plans))
    standing, skipped = offering.recheck(plans)
    made = offering.offer([each for each in standing if each.steps], terms.ends, actor=actor)
    offers = {offer.booking_id: offer for offer in made}
    _post_notices(standing, terms, offers)
    if children := children_among(skipped):
        _put_before_staff(children)
    passed_over = [pk for pk, reason in skipped.items() if reason != Reason.UNACCOMPANIED]
    told = breakages.recheck(passed_over, is_launch=True) if passed_over else set()
    for move in moves:
        if move.reason in OWED_THEIR_RIGHTS:
            move.state = Move.State.TOLD if move.booking_id in told else Move.State.LEFT_ALONE
        elif skipped.get(move.booking_id) == Reason.UNACCOMPANIED:
            move.state, move.reason = Move.State.WITH_STAFF, Reason.UNACCOMPANIED
        elif move.booking_id in skipped:
            move.state, move.reason = Move.State.SKIPPED, skipped[move.booking_id]
        elif move.booking_id in offers:
            move.state, move.offer_id = Move.State.OFFERED, offers[move.booking_id].pk
        else:
            move.state = Move.State.TOLD
    bulk.update(moves, ["state", "reason", "offer"])


def _post_notices(standing: list[Standing], terms: Terms, offers: dict[int, Offer]) -> None:
    texts, bookings = (
        storm_wording.notices(standing, terms),
        [each.case.booking for each in standing],
    )
    briefings.note_launch(move.case.journey for move in standing)
    posted = notices.post_to_all({booking: texts[booking.pk] for booking in bookings})
    bulk.insert(
        bulk.new(_Attached, message_id=message.pk, offer_id=offers[message.booking_id].pk)
        for message in posted
        if message.booking_id in offers
    )


def _put_before_staff(children: list[Booking]) -> None:
    texts = storm_wording.for_children(children)
    for notice in notices.post_to_all({child: texts[child.pk] for child in children}):
        handover.hand_over(notice.conversation, Handover.Reason.SPECIAL_CARE, actor=DESK)


def _finish(recovery: Recovery) -> None:
    jobs.still_leased(recovery).update(state=Recovery.State.LAUNCHED, wake_at=None)
    counts = dict(recovery.moves.order_by().values_list("state").annotate(Sum("passengers")))
    offered, told, skipped = (counts.get(state, 0) for state in ("offered", "told", "skipped"))
    events.record(
        "recovery.finished", recovery, actor=DESK, offered=offered, told=told, skipped=skipped
    )
    raise_alert(
        Topic.STORM,
        f"{recovery} is launched. Passengers offered flights: {offered:,}. "
        f"Told their rights, with no offer: {told:,}. Skipped: {skipped:,}. "
        f"Children alone, now in the inbox: {counts.get(Move.State.WITH_STAFF, 0):,}.",
    )
