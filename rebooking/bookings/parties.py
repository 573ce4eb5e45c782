"""Matching reported passengers with a booking's own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rebooking.bookings import names
from rebooking.bookings.names import Likeness
from rebooking.bookings.reports import ReportedPassenger, amend, tidy
from rebooking.core import bulk
from rebooking.models import Passenger

_SAME_NAMES = dict.fromkeys(("first_name", "last_name", "last_name_key"))


class Match(NamedTuple):
    position: int
    likeness: Likeness


class Place(NamedTuple):
    """A passenger's position in the report and, unless they are new, in the party as it was."""

    reported: int
    was: int | None


@dataclass(slots=True)
class PartyChanges:
    places: list[Place] = field(default_factory=list)
    """For the party as it will be, in its order: those who stay, and then those who join."""
    joined: list[Passenger] = field(default_factory=list)
    amended: list[Passenger] = field(default_factory=list)
    left: list[Passenger] = field(default_factory=list)
    old_values: dict[int, dict[str, object]] = field(default_factory=dict)
    """By amended passenger's id, the fields that change, each with its old value."""
    may_be_swapped: bool = False
    """Someone's name changed so much that it may now be a relative's."""

    def __bool__(self) -> bool:
        return bool(self.joined or self.amended or self.left)


def match(reported: Sequence[ReportedPassenger], known: Sequence[Passenger]) -> dict[int, Match]:
    """By position in the report, the known passenger whom each most resembles, if any."""
    if [person[:2] for person in reported] == [(one.first_name, one.last_name) for one in known]:
        return {at: Match(at, Likeness.SAME) for at in range(len(known))}  # As nearly always.
    namesakes = defaultdict(list)
    for position, passenger in enumerate(known):
        namesakes[_name(passenger)].append(position)
    matches = {
        at: Match(positions.pop(0), Likeness.SAME)
        for at, person in enumerate(reported)
        if known and (positions := namesakes[_name(person)])
    }
    unmatched = {position for positions in namesakes.values() for position in positions}
    pairs = [
        (names.likeness(_name(known[position]), _name(person)), at, position)
        for at, person in enumerate(reported)
        if at not in matches
        for position in sorted(unmatched)
    ]
    for likeness, at, position in sorted(pairs, key=lambda pair: -pair[0]):
        if likeness and at not in matches and position in unmatched:
            matches[at] = Match(position, likeness)
            unmatched.remove(position)
    return matches


def compare_party(reported: Sequence[ReportedPassenger], known: list[Passenger]) -> PartyChanges:
    """A corrected name keeps its passenger's needs and price. A stranger's takes neither."""
    matches, changes = match(reported, known), PartyChanges()
    staying, joining = {}, []
    for at, person in enumerate(reported):
        facts = {**person._asdict(), "last_name_key": names.name_key(person.last_name)}
        if (found := matches.get(at)) is None:
            changes.joined.append(passenger := bulk.new(Passenger))
            amend(passenger, facts)
            joining.append(Place(at, None))
            continue
        passenger = known[found.position]
        staying[found.position] = Place(at, found.position)
        changes.may_be_swapped |= found.likeness < Likeness.MISSPELT
        was = passenger.first_name, passenger.last_name
        is_renamed = was != person[:2] and _name(passenger) != _name(person)
        if old := amend(passenger, facts if is_renamed else facts | _SAME_NAMES):
            changes.amended.append(passenger)
            changes.old_values[passenger.pk] = old
    changes.left = [passenger for at, passenger in enumerate(known) if at not in staying]
    changes.places = [*(staying[position] for position in sorted(staying)), *joining]
    return changes


def _name(person: Passenger | ReportedPassenger) -> tuple[str, str]:
    return tidy(person.first_name), tidy(person.last_name)
