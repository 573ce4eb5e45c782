"""Which countries each European law reaches, and how far apart airports are."""

from math import asin, cos, radians, sin, sqrt

from rebooking.core import airports
from rebooking.core.airports import Airport
from rebooking.core.once import once

FRENCH_OVERSEAS = frozenset({"GF", "GP", "MF", "MQ", "RE", "YT"})
"""Outermost regions with country codes of their own. Spain's and Portugal's have none."""

_MEMBERS = "AT BE BG CY CZ DE DK EE ES FI FR GR HR HU IE IT LT LU LV MT NL PL PT RO SE SI SK"
EUROPEAN_UNION = frozenset(_MEMBERS.split()) | FRENCH_OVERSEAS | {"AX"}
UNDER_EU261 = EUROPEAN_UNION | {"CH", "IS", "LI", "NO"}

_EARTH_RADIUS_KM = 6371


def kilometres(one: Airport, other: Airport) -> float:
    """Along the great circle."""
    (lat1, lon1), (lat2, lon2) = _positions()[one.code], _positions()[other.code]
    haversine = sin((lat2 - lat1) / 2) ** 2 + cos(lat1) * cos(lat2) * sin((lon2 - lon1) / 2) ** 2
    return 2 * _EARTH_RADIUS_KM * asin(sqrt(haversine))


@once
def _positions() -> dict[str, tuple[float, float]]:
    rows = airports.table().items()
    return {code: (radians(row["lat"]), radians(row["lon"])) for code, row in rows}
