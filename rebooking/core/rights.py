"""Policy for what passengers are owed."""

import re

from rebooking.core.errors import Invalid
from rebooking.core.policy_kinds import Day, Dollars, Duration, Looser, Setting, Switch
from rebooking.core.texts import Listing


def _carrier(text: str) -> str:
    if not re.fullmatch(r"[A-Z0-9]{2,3} [A-Z]{2} (LARGE|SMALL)", text.upper()):
        raise Invalid(f"“{text}” is not a carrier, its country and its size, like 4N CA small.")
    code, home, size = text.split()
    return f"{code.upper()} {home.upper()} {size.lower()}"


GO_LIVE_DATE = Day(
    name="go_live_date",
    label="Go-live date",
    help="For disruptions from this day on, the desk posts notices and raises automatic refunds.",
    looser=Looser.WHEN_LOWER,
)
TIME_TO_CHOOSE = Duration(
    name="time_to_choose",
    label="Time to choose",
    help="How long after both the notice and the lost flight an automatic refund is raised.",
    default="24h",
    least="1s",
    most="3d",
    looser=Looser.WHEN_LOWER,
)
CARRIER_HOMES = Listing(
    name="carrier_homes",
    label="Carriers' homes and sizes",
    help="For carriers that the desk does not know, separated by commas: 4N CA small, ZZ DE large.",
    tidy=_carrier,
    looser=Looser.WHEN_HIGHER,
)
MEAL_VOUCHER = Dollars(
    name="meal_voucher",
    label="Meal voucher",
    help="For each passenger, on each day that they wait.",
    default="25",
    least="1",
    most="200",
    looser=Looser.WHEN_HIGHER,
)
HOTEL_VOUCHER = Dollars(
    name="hotel_voucher",
    label="Hotel voucher",
    help="For each room of two, on each night that they wait, with transport.",
    default="150",
    least="1",
    most="1000",
    looser=Looser.WHEN_HIGHER,
)
CARE_WHEN_AT_FAULT = Switch(
    name="care_when_at_fault",
    label="Meals and hotels when at fault",
    help="Also where no law asks for them, once the airline's own fault costs three hours.",
    default="on",
    least="off",
    most="on",
    looser=Looser.WHEN_HIGHER,
)

GROUPS: dict[str, tuple[Setting, ...]] = {
    "Passengers' rights": (
        GO_LIVE_DATE,
        TIME_TO_CHOOSE,
        MEAL_VOUCHER,
        HOTEL_VOUCHER,
        CARE_WHEN_AT_FAULT,
        CARRIER_HOMES,
    )
}
