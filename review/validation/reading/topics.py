"""What a clause is about."""

import re

from review.validation.reading.text import any_of

EXTRAS = {
    "bag": r"bags?|baggage|luggage|suitcases?|carry-?ons?|carry on bag|strollers?|skis|golf clubs",
    "hotel": r"hotels?|motels?|accommodations?|lodging|(?:a|your|the) rooms?|overnight stays?"
    r"|(?:somewhere|a place)(?: for you)? to (?:sleep|stay)",
    "meal": r"meals?|food|drinks?|refreshments?|snacks?|breakfast|lunch|dinner",
    "transport": r"taxis?|cabs?|ubers?|shuttles?|cars?|transport|parking|trains?|bus|coach|rides?",
    "expenses": r"expenses?|out.of.pocket|incidentals?|essentials|toiletries",
    "lounge": r"lounges?|wi-?fi|priority (?:boarding|lane)|fast track",
    "upgrade": r"upgrad\w+|downgrad\w+|legroom|seat (?:selection|assignments?)",
    "loyalty": r"miles|points|loyalty|frequent fl[yi]er|elite|(?:gold|silver|platinum) members?",
    "animal": r"pets?|dogs?|cats?|animals?",
    "child": r"infants?|bab(?:y|ies)|child(?:ren)?|kids?|minors?",
    "assistance": r"wheelchairs?|disabilit\w+|special assistance|oxygen|pregnan\w+",
    "documents": r"visas?|passports?|photo id|insurance|liquids|batteries",
    "airport": r"check-?in|check in|boarding (?:closes|begins|starts|ends)|gates? close|stand-?by"
    r"|no-shows?|overbook\w+|bumped|denied boarding",
    "name": r"name (?:changes?|corrections?)",
}
"""Matters that the desk's own records say next to nothing about."""

_EXTRAS = {topic: any_of(words) for topic, words in EXTRAS.items()}
ANY_EXTRA = any_of(*EXTRAS.values())

_KINDS_OF_MONEY = {
    "refund": r"refund\w*|money back|back to",
    "compensation": r"compensat\w+|goodwill|gesture",
    "voucher": r"vouchers?|credits?(?! card)",
    "fee": r"fees?|charges?|surcharges?|penalty|difference",
}
_KIND_OF_MONEY = re.compile(
    "|".join(rf"\b(?P<{kind}>{words})\b" for kind, words in _KINDS_OF_MONEY.items())
)
MONEY = any_of(r"""refund\w*|money|payments?|payouts?|funds|amount|compensation|goodwill|vouchers?
    |credit|reimburse\w*|finance|dollars|euros|pounds|(?<=[$€£])\d+|claim|cash|fare
    |(?:your|original) (?:card|account|bank)""")
TRAVEL = any_of(r"""flights?|fly(?:ing)?|flies|leav\w+|left|depart\w*|arriv\w+|land(?:s|ing)?|seats?
    |board\w*|plane|takes? off|nonstop|connect\w+|gets? (?:you )?in|(?:re)?booked|options?
    |touch\w* down|service|goes|rout\w+|itinerary|layover""")


def extras_in(words: str) -> set[str]:
    if not ANY_EXTRA.search(words):
        return set()
    return {topic for topic, pattern in _EXTRAS.items() if pattern.search(words)}


def kinds_of_money(words: str) -> list[str]:
    """In the order in which they are named."""
    return [found.lastgroup or "" for found in _KIND_OF_MONEY.finditer(words)]
