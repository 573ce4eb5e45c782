"""What the airline says about itself to passengers."""

import phonenumbers
from phonenumbers import PhoneNumberFormat, ValidationResult

from rebooking.core.errors import Invalid
from rebooking.core.policy_kinds import Duration, Looser, Setting
from rebooking.core.texts import Listing, Words

LONGEST_NAME = 60


def _name(text: str) -> str:
    if len(text) > LONGEST_NAME:
        raise Invalid(f"The airline's name can have {LONGEST_NAME} characters at most.")
    return text


def _phone_number(text: str) -> str:
    """With its country code, since a stranded passenger may be dialling from anywhere."""
    refusal = Invalid(f"“{text}” is not a phone number. Write it like +1 800 555 0100.")
    try:
        number = phonenumbers.parse(text, "US")
    except phonenumbers.NumberParseException:
        raise refusal from None
    is_whole = phonenumbers.is_possible_number_with_reason(number) == ValidationResult.IS_POSSIBLE
    if not (is_whole if text.startswith("+") else phonenumbers.is_valid_number(number)):
        raise refusal
    return phonenumbers.format_number(number, PhoneNumberFormat.INTERNATIONAL)


def dialling_link(phone: str) -> str:
    return phonenumbers.format_number(phonenumbers.parse(phone), PhoneNumberFormat.RFC3966)


AIRLINE_NAME = Words(
    name="airline_name",
    label="Airline name",
    help="On the passenger's page and in e-mail.",
    tidy=_name,
)
AIRLINE_PHONE = Words(
    name="airline_phone",
    label="Airline phone number",
    help="On the passenger's page and in e-mail. It is the only number that a reply may give.",
    tidy=_phone_number,
)
ALLOWED_LINKS = Listing(
    name="allowed_links",
    label="Allowed links",
    help="Sites that a reply may point to, separated by commas: example.com, example.org/help.",
    looser=Looser.WHEN_HIGHER,
)
EMAIL_DELAY = Duration(
    name="email_delay",
    label="Wait before e-mailing",
    help="A passenger is e-mailed about news that they have not seen on their page by then.",
    default="30s",
    least="0s",
    most="1h",
    looser=Looser.NEVER,
)

GROUPS: dict[str, tuple[Setting, ...]] = {
    "The airline": (AIRLINE_NAME, AIRLINE_PHONE, ALLOWED_LINKS, EMAIL_DELAY)
}
