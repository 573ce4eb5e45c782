"""Policy for which flights may be offered, and on what terms."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Self

import airportsdata

from rebooking.core.errors import Invalid
from rebooking.core.fares import FareRule
from rebooking.core.policy_kinds import Count, Duration, Looser, Setting, Switch, stored_together
from rebooking.core.texts import Listing

ANY_CARRIER = "*"
_CARRIER = "[A-Z0-9]{2,3}"
_FEWEST_MINUTES, _MOST_MINUTES = 10, 1_440


def _matching(pattern: str, item: str, example: str) -> re.Match[str]:
    if found := re.fullmatch(pattern, item.upper()):
        return found
    raise Invalid(f"“{item}” cannot be read. Write it like {example}.")


def _check_airports(*codes: str) -> None:
    known = airportsdata.load("IATA")
    for code in codes:
        if code not in known:
            raise Invalid(f"“{code}” is not an IATA airport code.")


def _tidy_carrier(item: str) -> str:
    return _matching(_CARRIER, item, "B6")[0]


def _tidy_partner(item: str) -> str:
    return _matching(rf"({_CARRIER}:)?({_CARRIER}|\*)", item.replace(" ", ""), "AA, or B6:AA")[0]


def _tidy_connection(item: str) -> str:
    pattern = r"([A-Z]{3}) ?([0-9]{1,4})(?: ?[-–] ?([0-9]{1,4}))?"
    code, least, most = _matching(pattern, item, "JFK 75, or JFK 75-300").groups()
    _check_airports(code)
    if not _FEWEST_MINUTES <= int(least) <= int(most or least) <= _MOST_MINUTES:
        raise Invalid(
            f"“{item}” must be from {_FEWEST_MINUTES} to {_MOST_MINUTES} minutes, shortest first."
        )
    return f"{code} {int(least)}-{int(most)}" if most else f"{code} {int(least)}"


def _tidy_nearby(item: str) -> str:
    codes = _matching("[A-Z]{3}(/[A-Z]{3})+", item.replace(" ", ""), "EWR/JFK/LGA")[0].split("/")
    _check_airports(*codes)
    return "/".join(sorted(set(codes)))


class _ByAirport(Listing):
    def _spelling(self, text: str) -> str:
        spelling = super()._spelling(text)
        codes = re.findall("[A-Z]{3}", spelling)
        if twice := next((code for code in codes if codes.count(code) > 1), None):
            raise Invalid(f"{twice} is listed twice.")
        return spelling


class _Threshold(Setting):
    """Met from its value up, and never while it is 0."""

    def loosens(self, old: int, new: int) -> bool:
        return bool(new) and (not old or new < old)


class _DurationFrom(_Threshold, Duration):
    pass


class _CountFrom(_Threshold, Count):
    pass


OWN_CARRIERS = Listing(
    name="own_carriers",
    label="Own carriers",
    help="Codes offered to every passenger. The carrier that they booked is always offered.",
    looser=Looser.WHEN_HIGHER,
    tidy=_tidy_carrier,
)
PARTNER_CARRIERS = Listing(
    name="partner_carriers",
    label="Partners",
    help="AA offers AA to everyone, B6:AA only to those who booked B6, and * offers any carrier.",
    looser=Looser.WHEN_HIGHER,
    tidy=_tidy_partner,
)
SHORTEST_CONNECTION = Duration(
    name="shortest_connection",
    label="Shortest connection",
    help="By estimated times. Exactly this long is enough.",
    default="45m",
    least=f"{_FEWEST_MINUTES}m",
    most="4h",
    looser=Looser.NEVER,
)
LONGEST_CONNECTION = Duration(
    name="longest_connection",
    label="Longest connection",
    help="No trip with a longer wait between flights is offered.",
    default="4h",
    least="1h",
    most=f"{_MOST_MINUTES}m",
    looser=Looser.NEVER,
)
CONNECTION_TIMES = _ByAirport(
    name="connection_times",
    label="Connections by airport",
    help="Minutes, where they differ: JFK 75 for the shortest, or LHR 90-360 for both.",
    tidy=_tidy_connection,
)
NEARBY_AIRPORTS = _ByAirport(
    name="nearby_airports",
    label="Nearby airports",
    help="Groups whose airports are offered in place of one another, as marked choices.",
    default=(
        "BUR/LAX/LGB/ONT/SNA, BWI/DCA/IAD, CDG/ORY, DAL/DFW, EWR/JFK/LGA, FLL/MIA/PBI, HND/NRT, "
        "HOU/IAH, LCY/LGW/LHR/LTN/STN, LIN/MXP, MDW/ORD, OAK/SFO/SJC, YTZ/YYZ"
    ),
    tidy=_tidy_nearby,
)
GROUND_TRANSFER = Duration(
    name="ground_transfer",
    label="Time to reach a nearby airport",
    help="Allowed on top of check-in or the shortest connection.",
    default="2h",
    least="0s",
    most="12h",
    looser=Looser.NEVER,
)
GOODWILL_DELAY = _DurationFrom(
    name="goodwill_delay",
    label="Free change after a delay of",
    help="Whatever the fare, though the delay is too short for any right. 0 for never.",
    default="0s",
    least="0s",
    most="6h",
    looser=Looser.WHEN_LOWER,
)
GOODWILL_TIER = _CountFrom(
    name="goodwill_tier",
    label="Free changes from tier",
    help="Whatever the fare, for a party with someone of this tier or above. 0 for nobody.",
    default="0",
    least="0",
    most="100",
    looser=Looser.WHEN_LOWER,
)
GOODWILL_CREDIT = Switch(
    name="goodwill_credit",
    label="Credit in place of a free change",
    help="Whoever may change free by goodwill or under a waiver may cancel for full credit.",
    default="off",
    least="off",
    most="on",
    looser=Looser.WHEN_HIGHER,
)

GOODWILL = (GOODWILL_DELAY, GOODWILL_TIER, GOODWILL_CREDIT)
TRANSFER_SETTINGS = (
    SHORTEST_CONNECTION,
    LONGEST_CONNECTION,
    GROUND_TRANSFER,
    CONNECTION_TIMES,
    NEARBY_AIRPORTS,
)
GROUPS: dict[str, tuple[Setting, ...]] = {
    "Finding seats": (OWN_CARRIERS, PARTNER_CARRIERS, *TRANSFER_SETTINGS),
    "Changes by choice": (FareRule.of(""), *GOODWILL),
}


@dataclass(frozen=True)
class Transfers:
    """How long it takes to change planes or airports. It is read once, and asks nothing more."""

    usual: tuple[timedelta, timedelta]
    by_airport: Mapping[str, tuple[timedelta, timedelta]]
    groups: Mapping[str, frozenset[str]]
    by_ground: timedelta

    @classmethod
    def current(cls) -> Self:
        return cls.from_stored(*stored_together(*TRANSFER_SETTINGS))

    @classmethod
    @lru_cache(maxsize=4)  # A text's number stands for the same words for ever.
    def from_stored(cls, least: int, most: int, ground: int, times: int, nearby: int) -> Self:
        longest, by_airport = timedelta(seconds=max(least, most)), {}
        for item in CONNECTION_TIMES.items(times):
            span = [timedelta(minutes=int(each)) for each in item[4:].split("-")]
            by_airport[item[:3]] = (span[0], span[1] if span[1:] else max(span[0], longest))
        groups = (frozenset(item.split("/")) for item in NEARBY_AIRPORTS.items(nearby))
        return cls(
            usual=(timedelta(seconds=least), longest),
            by_airport=by_airport,
            groups={code: group for group in groups for code in group},
            by_ground=timedelta(seconds=ground),
        )

    def connection(self, airport: str) -> tuple[timedelta, timedelta]:
        """The shortest and the longest wait between two flights there."""
        return self.by_airport.get(airport, self.usual)

    def around(self, airport: str) -> frozenset[str]:
        """The airport and those near it."""
        return self.groups.get(airport) or frozenset([airport])

    def needed(self, landing_at: str, leaving_from: str) -> timedelta:
        least = self.connection(leaving_from)[0]
        return least if landing_at == leaving_from else least + self.by_ground
