"""Why a search found nothing: each rule is lifted in turn, until there are seats."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace

from django.utils import timezone

from rebooking.core import times
from rebooking.core.actors import Actor
from rebooking.core.policy_travel import ANY_CARRIER
from rebooking.models import Booking, Cabin, Flight
from rebooking.offers import finding
from rebooking.offers.options import Found
from rebooking.offers.search import Candidates
from rebooking.offers.wishes import Wishes

_NO_COUNT = "There are flights to {city}, but we have no recent count of their seats."


def return_is_in_the_way(booking: Booking, found: Found, *, actor: Actor) -> bool:
    """Whether what they asked for has seats, but lands too late for their next flight."""
    if found.options or found.journey.following is None:
        return False
    alone = finding.candidates_for(booking, replace(found.journey, following=None), actor)
    if finding.best(alone, found.wishes, most=1):
        return True
    return not found.nearest and bool(finding.best(alone, Wishes(), most=1))


def why_not(booking: Booking, found: Found, *, actor: Actor) -> str:
    """Why nothing is as they asked, in words for the passenger or for staff."""
    journey = found.journey
    city = journey.destination.city
    if found.options:
        return ""
    if journey.following and return_is_in_the_way(booking, found, actor=actor):
        flight = journey.following
        those = "that suit" if found.nearest else f"to {city} that have seats"
        return (
            f"The flights {those} arrive too late for the next flight on this booking, "
            f"{flight.code} from {flight.origin} on {times.moment(flight.local_departs)}."
        )
    if found.nearest:
        return found.sentence
    for candidates, reason in _with_one_rule_lifted(
        finding.candidates_for(booking, journey, actor)
    ):
        if finding.best(candidates, Wishes(), most=1):
            return reason.format(city=city)
    uncounted = Flight.objects.filter(
        origin=journey.origin.code,
        destination=journey.destination.code,
        estimated_departs__gt=timezone.now(),
        seats_counted=False,
    )
    if uncounted.exclude(status=Flight.Status.CANCELLED).exists():
        return _NO_COUNT.format(city=city)
    return f"No flight to {city} has seats just now."


def _with_one_rule_lifted(usual: Candidates) -> Iterator[tuple[Candidates, str]]:
    journey, rules = usual.journey, usual.rules
    if rules.counted_since:
        yield replace(usual, rules=replace(rules, counted_since=None)), _NO_COUNT
    if usual.leave_by:
        yield (
            replace(usual, leave_by=None),
            "The flights to {city} that have seats leave after the last day of the waiver.",
        )
    if usual.party > 1:
        yield (
            replace(usual, party=1),
            f"Flights to {{city}} have seats, but none has {usual.party} in one cabin. "
            "Our staff can look at splitting the party.",
        )
    if journey.cabin != Cabin.FIRST:
        upgraded = [copy(segment) for segment in journey.segments]
        for segment in upgraded:
            segment.cabin = Cabin.FIRST
        yield (
            replace(usual, journey=replace(journey, segments=upgraded), cabins=[Cabin.FIRST]),
            "The only seats to {city} are in a higher cabin than the one booked.",
        )
    if rules.carriers(journey) is not None:
        yield (
            replace(usual, rules=replace(rules, listed=frozenset([ANY_CARRIER]))),
            "The only seats to {city} are on other airlines, which we cannot book here.",
        )
