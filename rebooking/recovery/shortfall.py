"""Why a plan has nothing for a party: there are no seats, or a setting keeps them out of reach."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from rebooking.core.policy_travel import ANY_CARRIER, PARTNER_CARRIERS
from rebooking.core.storms import PLAN_HORIZON
from rebooking.models import Flight
from rebooking.models.recovery import Reason
from rebooking.offers.itinerary_rules import Rules
from rebooking.recovery.problem import Seats, room
from rebooking.recovery.stranded import UNPLACED, Case
from rebooking.recovery.timetable import Timetable

SETTING_BEHIND = {Reason.BEYOND_HORIZON: PLAN_HORIZON, Reason.OTHER_CARRIERS: PARTNER_CARRIERS}


def explain(
    unplaced: Sequence[Case], flights: Sequence[Flight], left: Seats, rules: Rules, now: datetime
) -> list[tuple[Case, Reason]]:
    """`left` is what the plan leaves free. Several parties may have the same seats in view."""
    free = {pool: seats for pool, seats in left.items() if seats}
    useful = {pool.flight for pool in free}
    useful.update(segment.flight_id for case in unplaced for segment in case.journey.segments)
    flights = [flight for flight in flights if flight.pk in useful]
    carriers = {flight.carrier for flight in flights}
    later = Timetable(flights, free, rules, now, UNPLACED)
    anyones = Timetable(
        flights, free, replace(rules, listed=frozenset([ANY_CARRIER])), now, UNPLACED
    )

    def has_room(timetable: Timetable, case: Case) -> bool:
        return any(room(route, free) >= case.size for route in timetable.menu(case).routes)

    def reason(case: Case) -> Reason:
        if has_room(later, case):
            return Reason.BEYOND_HORIZON
        if case.journey.following:
            alone = replace(case, journey=replace(case.journey, following=None))
            if has_room(later, alone):
                return Reason.AFTER_RETURN
        some_are_barred = not all(rules.allows(case.journey, each) for each in carriers)
        if some_are_barred and has_room(anyones, case):
            return Reason.OTHER_CARRIERS
        return Reason.NO_SEATS

    return [(case, reason(case)) for case in unplaced]
