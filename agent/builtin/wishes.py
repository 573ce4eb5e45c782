"""Works out which flights a message asks for, given the journey and what was said before."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, time, timedelta

from agent.builtin import timing
from agent.builtin.limits import (
    LATEST,
    NONSTOP,
    SAME_CABIN,
    Between,
    Daily,
    Limit,
    OneOf,
    Topic,
    Trip,
    between,
    meets,
)
from agent.builtin.memory import Memory
from agent.language.reading import Kind, Label, Mention, Reading, Role
from agent.language.times import Span
from agent.tools.facts import Facts

_MINUTE = timedelta(minutes=1)
_WHEN = {Topic.READY, Topic.ARRIVAL, Topic.FLIGHT, Topic.DAY, Topic.SHIFT, Topic.HOURS}
_ALSO_REPLACES = {
    Topic.DAY: {Topic.READY, Topic.SHIFT, Topic.FLIGHT},
    Topic.HOURS: {Topic.READY, Topic.SHIFT, Topic.FLIGHT},
    Topic.ARRIVAL: {Topic.SHIFT, Topic.FLIGHT},
    Topic.SHIFT: {Topic.HOURS, Topic.FLIGHT},
    Topic.FLIGHT: _WHEN,
    Topic.VIA: {Topic.STOPS},
    Topic.STOPS: {Topic.VIA},
}
"""A new limit replaces the old one on its topic, and those on these."""
_SIDES = {Topic.ORIGIN: "from", Topic.DESTINATION: "to"}
_VIA = re.compile(r"\b(?:via|through|thru|(?:connect\w*|stop\w*|layover) (?:in|at)) $", re.I)
_INSTEAD = re.compile(r"\b(?:instead|rather|re-?rout|divert|destination|change of plan)", re.I)


@dataclass
class Wishes:
    """What the unanswered messages ask for, and what still stands from before."""

    earlier: list[Limit]
    readings: list[list[Limit]] = field(default_factory=lambda: [[]])
    """The new limits, under each reading of an ambiguous time, likeliest first."""
    picked: Trip | None = None
    is_latest_first: bool = False
    is_for_one_trip: bool = False
    """Whether they asked for the first or the last."""
    any_time_will_do: bool = False
    """Whether a flight before the booked one is welcome."""
    far_places: list[str] = field(default_factory=list)
    insists_on_a_far_place: bool = False

    def add(self, readings: list[list[Limit]]) -> None:
        """Add limits, in place of older ones on the same topics."""
        topics = {limit.topic for limit in readings[0] if not limit.is_refusal}
        also = set().union(*(_ALSO_REPLACES.get(topic, ()) for topic in topics))
        self.earlier = _without(self.earlier, topics | also)
        self.readings = [[*_without(self.readings[0], topics), *new] for new in readings]

    def forget(self, *topics: Topic) -> None:
        """Drop the earlier limits on these topics, refusals too."""
        self.earlier = [limit for limit in self.earlier if limit.topic not in topics]


def read(
    messages: list[tuple[Reading, list[Mention]]], booking: Facts, journey: Facts, memory: Memory
) -> Wishes:
    """Read the messages, oldest first, each with those of its mentions that concern the journey."""
    wishes = Wishes(earlier=list(memory.limits))
    now, booked = map(datetime.fromisoformat, (booking["now"], journey["was_to_depart"]))
    that = memory.in_focus or next(iter(memory.listed), None)
    clock = timing.Clock(now, that.departs if that else booked, is_shown=that is not None)
    for reading, mentions in messages:
        _drop_what_they_take_back(wishes, reading)
        mentions = mentions if memory.listed else list(map(_as_a_day, mentions))
        places = [mention for mention in mentions if mention.kind == Kind.PLACE]
        positions = [mention for mention in mentions if _is_a_position(mention)]
        times = [mention for mention in mentions if mention not in (*places, *positions)]
        stops = [place for place in places if _is_a_stop(place, reading, booking)]
        places = [place for place in places if place not in stops]
        fixed = [
            *_connecting_at(stops, reading, booking),
            *_routing(reading, journey),
            *_airports(wishes, reading, places, booking, journey),
            *_among_those_shown(wishes, reading, positions, memory),
        ]
        readings = timing.readings(reading.text, times, clock)
        wishes.add([[*new, *fixed] for new in _shifted(readings, reading, clock, memory)])
        is_earlier = reading.has(Label.EARLIER) and not reading.has(Label.SOONEST)
        is_shifted = clock.is_shown and Topic.SHIFT in {limit.topic for limit in wishes.readings[0]}
        wishes.is_latest_first |= reading.has(Label.LATEST) or (is_earlier and is_shifted)
        wishes.is_for_one_trip |= reading.has(Label.LATEST, Label.SOONEST)
        wishes.any_time_will_do |= reading.has(Label.SOONEST, Label.EARLIER)
    topics = {limit.topic for limit in (*wishes.earlier, *wishes.readings[0]) if _ends(limit)}
    if wishes.is_latest_first and not topics & {Topic.DAY, Topic.ARRIVAL, Topic.SHIFT}:
        day = max(clock.that_flight, now).date()  # "The last flight" is that day's.
        wishes.earlier.append(between(Topic.DAY, end=datetime.combine(day, time.max)))
    return wishes


def _drop_what_they_take_back(wishes: Wishes, reading: Reading) -> None:
    if reading.has(Label.ANY_TIME):
        wishes.forget(*_WHEN)
    if reading.has(Label.STOPS_OK):
        wishes.forget(Topic.STOPS)
    if reading.has(Label.ANY_AIRPORT):
        wishes.forget(*_SIDES)
    if reading.has(Label.SOONEST):
        wishes.earlier = [
            limit
            for limit in _without(wishes.earlier, {Topic.SHIFT, Topic.FLIGHT})
            if not _ends(limit)
        ]


def _routing(reading: Reading, journey: Facts) -> Iterator[Limit]:
    if reading.has(Label.NONSTOP) and not reading.has(Label.STOPS_OK):
        yield NONSTOP
    if reading.has(Label.SAME_CABIN):
        yield SAME_CABIN
    if reading.has(Label.SAME_AIRPORTS):
        for topic, side in _SIDES.items():
            yield OneOf(topic=topic, values=frozenset([journey[side]]))


def _is_a_stop(place: Mention, reading: Reading, booking: Facts) -> bool:
    """Whether they name it as a place to change planes."""
    booked = {connection["at"] for connection in booking["connections"]}
    is_refused = place.role == Role.NOT and place.value.codes & booked
    return bool(is_refused or _VIA.search(reading.text[: place.start]))


def _connecting_at(stops: list[Mention], reading: Reading, booking: Facts) -> Iterator[Limit]:
    booked = {flight["to"] for flight in booking["flights"]}
    for stop in stops:
        is_refused = stop.role == Role.NOT
        if is_refused or not (stop.value.codes & booked or reading.has(Label.NONSTOP)):
            yield OneOf(topic=Topic.VIA, values=stop.value.codes, is_refusal=is_refused)


def _airports(
    wishes: Wishes, reading: Reading, places: list[Mention], booking: Facts, journey: Facts
) -> Iterator[Limit]:
    """Yield limits for the nearby airports that they name, and note any that are further off."""
    theirs = {flight[side] for flight in booking["flights"] for side in _SIDES.values()}
    for topic, side in _SIDES.items():
        near = {journey[side], *journey[f"near_{side}"]}
        theirs |= near
        named: dict[Role, set[str]] = {role: set() for role in Role}
        for place in places:
            codes = place.value.codes & near
            # "New York" takes in Newark, and nobody who refuses "New York" can be helped.
            codes = near if len(codes) > 1 else codes
            # People name their own airport in passing, but seldom its neighbour.
            named[place.role if journey[side] in codes else place.possible_role] |= codes
        wanted = named[Role.FROM] | named[Role.TO]
        if named[Role.ALSO]:
            wishes.forget(topic)
        if wanted:
            yield OneOf(topic=topic, values=frozenset(wanted | named[Role.ALSO]))
        if set() < named[Role.NOT] < near:
            yield OneOf(topic=topic, values=frozenset(named[Role.NOT]), is_refusal=True)
    far = [
        place
        for place in places
        if place.role in (Role.FROM, Role.TO, Role.ALSO) and not place.value.codes & theirs
    ]
    wishes.far_places += [place.value.name for place in far]
    wishes.insists_on_a_far_place |= any(place.role != Role.ALSO for place in far) and bool(
        _INSTEAD.search(reading.text)
    )


def _as_a_day(mention: Mention) -> Mention:
    """Take "on the 2nd" for a date, as it must be if no cards have been shown."""
    is_a_day = mention.role == Role.PICK and mention.value.days
    return replace(mention, role=Role.AT) if is_a_day else mention


def _is_a_position(mention: Mention) -> bool:
    is_picked = mention.role == Role.PICK and mention.value.position is not None
    return mention.kind == Kind.POSITION or is_picked


def _among_those_shown(
    wishes: Wishes, reading: Reading, positions: list[Mention], memory: Memory
) -> Iterator[Limit]:
    """Note the trip that they pick, and yield a refusal of those that they turn down."""
    refused = set(memory.listed) if reading.has(Label.OTHERS) else set()
    for mention in positions:
        if -len(memory.listed) <= mention.value.position < len(memory.listed):
            if mention.role == Role.NOT:
                refused.add(memory.listed[mention.value.position])
            elif mention.role == Role.PICK:
                wishes.picked = memory.listed[mention.value.position]
    if refused and not wishes.picked:
        keys = frozenset(trip.key for trip in refused)
        yield OneOf(topic=Topic.TRIP, values=keys, is_refusal=True)


def _shifted(
    readings: list[list[Limit]], reading: Reading, clock: timing.Clock, memory: Memory
) -> Iterator[list[Limit]]:
    """Add "later" or "earlier" to each reading that names no time of its own to go by."""
    is_later = reading.chances[Label.LATER] > reading.chances[Label.EARLIER]
    for limits in readings:
        has_its_own = any(limit.topic in _WHEN and not limit.is_refusal for limit in limits)
        refused = [limit for limit in limits if limit.is_refusal and limit.topic in _WHEN]
        if not reading.has(Label.LATER, Label.EARLIER):
            yield limits
        elif has_its_own:
            if clock.is_shown and all(_covers(limit, clock.that_flight) for limit in limits):
                yield [*limits, _shift(clock.that_flight, is_later)]
            yield limits
        elif turned_down := [trip for trip in memory.listed if not meets(trip, refused)]:
            yield [*limits, _shift(turned_down[0].departs, is_later)]
        elif hours := [limit.spans[0] for limit in refused if isinstance(limit, Daily)]:
            rest = Span(hours[0].end, 24) if is_later else Span(0, hours[0].start)
            yield [*limits, Daily(spans=(rest,))]
        else:
            if is_later and memory.listed and not memory.in_focus:
                yield [*limits, _shift(max(trip.departs for trip in memory.listed), is_later)]
            yield [*limits, _shift(clock.that_flight, is_later)]


def _covers(limit: Limit, at: datetime) -> bool:
    """Whether it is a limit to days, one of which this is."""
    if not isinstance(limit, Between) or limit.topic != Topic.DAY or limit.is_refusal:
        return False
    return any(start <= at <= end for start, end in limit.windows)


def _shift(than: datetime, is_later: bool) -> Between:
    if is_later:
        return between(Topic.SHIFT, start=than + _MINUTE)
    return between(Topic.SHIFT, end=than - _MINUTE)


def _ends(limit: Limit) -> bool:
    """Whether it sets a last time, unlike "after 3pm" or "not Monday"."""
    match limit:
        case Daily(is_refusal=False):
            return max(span.end for span in limit.spans) < 23
        case Between(is_refusal=False):
            return max(end for _, end in limit.windows) < LATEST
    return False


def _without(limits: list[Limit], topics: set[Topic]) -> list[Limit]:
    """Leave out what they wanted on these topics, but keep what they refused."""
    return [limit for limit in limits if limit.is_refusal or limit.topic not in topics]
