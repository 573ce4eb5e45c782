"""Airports by IATA code, with their city, country and time zone."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

import airportsdata

from rebooking.core.errors import Invalid
from rebooking.core.once import cache_once

_UNITED_STATES = {"US", "AS", "GU", "MP", "PR", "VI"}


@dataclass(frozen=True, slots=True)
class Airport:
    code: str
    city: str
    country: str
    zone_name: str

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.zone_name)

    @property
    def in_united_states(self) -> bool:
        return self.country in _UNITED_STATES


# Closed airports that still appear in older BTS On-Time files.
_CLOSED = (
    Airport("ISN", "Williston", "US", "America/Chicago"),
    Airport("PFN", "Panama City", "US", "America/Chicago"),
)


def airport(code: str) -> Airport:
    """Look up an airport by its code, in any case. Raises `Invalid` for an unknown one."""
    try:
        return _airports()[code.strip().upper()]
    except KeyError:
        raise Invalid(f"“{code}” is not an IATA airport code.") from None


@cache_once
def table() -> dict[str, airportsdata.Airport]:
    """Return the raw `airportsdata` rows by IATA code.

    Cached, since loading takes half a second.
    """
    return airportsdata.load("IATA")


@cache_once
def _airports() -> dict[str, Airport]:
    return {closed.code: closed for closed in _CLOSED} | {
        code: Airport(code, row["city"] or row["name"], row["country"], row["tz"])
        for code, row in table().items()
    }
