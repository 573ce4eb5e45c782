"""No link that is not on the allowed list."""

from django.conf import settings

from rebooking.core.airline import ALLOWED_LINKS
from review.checks.parsing import addresses
from review.checks.parsing.text import Text
from review.checks.report import Finding
from review.checks.sheet import Sheet

_WHY = "A reply may link only to this desk and the airline's allowed sites."


def check(original: str, text: Text, sheet: Sheet) -> None:
    text = addresses.undisguised(text)
    text = text.without(email.span for email in addresses.emails_in(text))
    links = list(addresses.links_in(text))
    allowed = [*ALLOWED_LINKS.get(), settings.DESK_URL] if links else []
    for link in links:
        # Folding makes a look-alike into the real thing, so judge it as it was written.
        written = original[slice(*text.in_original(link.span))]
        if written == link.written and addresses.is_under(written, allowed):
            sheet.confirm(text, link.span, "An allowed link")
        else:
            sheet.object(Finding.Kind.LINK, text, link.span, _WHY)
