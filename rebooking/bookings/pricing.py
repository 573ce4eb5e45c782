"""Working out each passenger's price on a flight, from a report and what the desk knew."""

from typing import Any

from rebooking.bookings.parties import PartyChanges
from rebooking.bookings.reports import ReportedSegment
from rebooking.models import Segment
from rebooking.models.prices import Price

_NOTHING = Price(0, 0, 0)


def average(segment: Segment) -> Price:
    return Price(segment.fare_minor, segment.taxes_minor, segment.extras_minor)


def is_free(report: ReportedSegment) -> bool:
    prices = report.own_prices or [(report.fare, report.taxes, report.extras)]
    return not any(part.minor for price in prices for part in price if part)


def for_new_party(segment: Segment, party: PartyChanges) -> dict[str, Any]:
    """The price fields once people have left or joined. A newcomer counts as paying the average."""
    own = segment.prices(len(segment.own_prices))
    return Segment.price_fields(
        [average(segment) if place.was is None else own[place.was] for place in party.places]
    )


def as_reported(
    report: ReportedSegment, segment: Segment, old_average: Price | None, party: PartyChanges
) -> dict[str, Any]:
    """The price fields after the report. `old_average` is None if the old prices do not count.

    A sum that is left out keeps its value. So does one sum for the whole party that only repeats
    their average, since that is what reading the booking through the API gives.
    """
    size = len(party.places)
    known = segment.prices(size) if old_average else [_NOTHING] * size
    if report.own_prices:
        said = [report.own_prices[place.reported] for place in party.places]
    else:
        parts = zip(
            (report.fare, report.taxes, report.extras), old_average or _NOTHING, strict=True
        )
        said = [tuple(None if new and new.minor == old else new for new, old in parts)] * size
    return Segment.price_fields(
        [
            Price(
                fare.minor if fare else old.fare,
                taxes.minor if taxes else old.taxes,
                extras.minor if extras else old.extras,
            )
            for (fare, taxes, extras), old in zip(said, known, strict=True)
        ]
    )
