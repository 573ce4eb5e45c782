"""Airports by IATA or ICAO code, with their city, country, time zone and position."""

from dataclasses import dataclass
from functools import lru_cache
from math import asin, cos, radians, sin, sqrt
from zoneinfo import ZoneInfo

import airportsdata

from rebooking.core import cities
from rebooking.core.errors import Invalid
from rebooking.core.once import cache_once
from rebooking.core.phrases import Phrase

_UNITED_STATES = {"US", "AS", "GU", "MP", "PR", "VI"}
_EARTH_RADIUS_KM = 6371


@dataclass(frozen=True, slots=True)
class Airport:
    code: str
    city: str
    country: str
    zone_name: str
    latitude: float
    longitude: float

    @property
    def label(self) -> Phrase:
        """Its name for a passenger, as in "Toronto (YYZ)"."""
        return Phrase("{} ({})").format(self.city, self.code)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.zone_name)

    @property
    def in_united_states(self) -> bool:
        return self.country in _UNITED_STATES


# Closed airports that still appear in older BTS On-Time files.
_CLOSED = (
    Airport("ISN", "Williston", "US", "America/Chicago", 48.178, -103.642),
    Airport("PFN", "Panama City", "US", "America/Chicago", 30.212, -85.683),
)


@lru_cache(20_000)  # An import looks up several for each row.
def airport(code: str) -> Airport:
    """Look up an airport by either code, in any case. Raises `Invalid` for an unknown one."""
    try:
        return _airports()[code.strip().upper()]
    except KeyError:
        nor = ", nor the ICAO code of an airport that has one" if len(code.strip()) == 4 else ""
        raise Invalid(f"“{code}” is not an IATA airport code{nor}.") from None


def kilometres(one: Airport, other: Airport) -> float:
    """Return the great-circle distance between two airports."""
    lat1, lat2 = radians(one.latitude), radians(other.latitude)
    across = radians(other.longitude) - radians(one.longitude)
    haversine = sin((lat2 - lat1) / 2) ** 2 + cos(lat1) * cos(lat2) * sin(across / 2) ** 2
    return 2 * _EARTH_RADIUS_KM * asin(sqrt(haversine))


@cache_once
def table() -> dict[str, airportsdata.Airport]:
    """Return the raw `airportsdata` rows by IATA code.

    Cached, since loading takes half a second.
    """
    return airportsdata.load("IATA")


@cache_once
def _airports() -> dict[str, Airport]:
    found = {closed.code: closed for closed in _CLOSED}
    for code, row in table().items():
        city = cities.served_by(code, row["city"] or row["name"])
        found[code] = Airport(code, city, row["country"], row["tz"], row["lat"], row["lon"])
        if len(row["icao"]) == 4 and row["icao"].isalpha():  # Others are local identifiers.
            found[row["icao"]] = found[code]
    return found
