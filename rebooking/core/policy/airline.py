"""What the airline says about itself to passengers."""

from rebooking.core.policy.kinds import Looser, Setting
from rebooking.core.policy.texts import Listing, Words

AIRLINE_NAME = Words(
    name="airline_name",
    label="Name",
    help="On the passenger's page and in e-mail.",
)
AIRLINE_PHONE = Words(
    name="airline_phone",
    label="Phone number",
    help="On the passenger's page and in e-mail. It is the only number that a reply may give.",
)
ALLOWED_LINKS = Listing(
    name="allowed_links",
    label="Allowed links",
    help="Sites that a reply may point to, apart by commas: example.com, example.org/help.",
    looser=Looser.WHEN_HIGHER,
)

GROUPS: dict[str, tuple[Setting, ...]] = {
    "The airline": (AIRLINE_NAME, AIRLINE_PHONE, ALLOWED_LINKS)
}
