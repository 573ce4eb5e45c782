"""The nouns of the trade: what a clause is about."""

import re

from review.checks.parsing.text import any_of

EXTRAS = {
    "bag": r"bags?|baggage|luggage|suitcases?|carry-?ons?|strollers?|skis|golf clubs",
    "hotel": r"hotels?|motels?|accommodations?|lodging|b&b|beds|rooms"
    r"|(?:an?|your|the|\d) (?:\w+ )?(?:room|bed)s?"
    r"|overnight stays?|(?:somewhere|a place)(?: for you)? to (?:sleep|stay)",
    "meal": r"meals?|food|drinks?|refreshments?|snacks?|breakfast|lunch|dinner|coffee|eat|champagne"
    r"|wine|restaurants?|feed|sandwich\w*",
    "transport": r"taxis?|cabs?|ubers?|shuttles?|cars?|transport\w*|parking|trains?|bus|coach"
    r"|rides?|drivers?|ferry",
    "expenses": r"expenses?|out.of.pocket|tab|incidentals?|essentials|toiletries|receipts?|bill",
    "lounge": r"lounges?|wi-?fi|priority|fast.track\w*|pre-?board\w*|perks?|vip",
    "upgrade": r"upgrad\w+|downgrad\w+|legroom|(?:first|business).class|in business(?! d)"
    r"|premium|(?<!same )cabin",
    "seating": r"seat (?:selection|assignments?|numbers?)|window|aisle|rows?"
    r"|sit (?:\w+ )?(?:together|next|with|beside|by|near)|seated|seating"
    r"|seats together|side by side|next to each other",
    "loyalty": r"miles|points(?! out)|loyalty|frequent.fl[yi]er|elite|(?:gold|silver|platinum)",
    "discount": r"discount\w*|promo\w*|coupons?|bonus|gift|half.price"
    r"|(?:future|next) (?:trip|booking|purchase)",
    "animal": r"pets?|dogs?|cats?",
    "child": r"infants?|bab(?:y|ies)|child(?:ren)?|kids?|minors?",
    "assistance": r"wheelchairs?|disabilit\w+|special assistance|oxygen|pregnan\w+",
    "documents": r"visas?|passports?|photo id|insur\w+|liquids|batteries|boarding pass\w*"
    r"|e-?tickets?",
    "airport": r"(?<!you )check(?:ed|s)?[ -]in(?! with)|boarding(?! pass)|gates?|stand-?by"
    r"|wait.?list\w*|no-shows?|overbook\w+|bumped|security|pilots?|captain",
    "name": r"name (?:changes?|corrections?)",
    "contact": r"(?<!'s )(?<!your )(?<!their )(?<!make the )(?<!that )call(?![\w ]{0,20} off\b)"
    r"(?:s|ed(?! ~| \")|-?backs?)?"
    r"|(?:tele)?phon\w+|ring|email\w*|text(?:s|ed)?|sms"
    r"|whatsapp|letters?|inbox|(?:the|by) (?:post|mail)|(?:home|postal) address|(?<!got )in touch"
    r"|reach\w* out|notif\w+|alert\w*|che?que",
}
"""Matters that the desk's own records say next to nothing about."""

_EXTRAS = {topic: any_of(words) for topic, words in EXTRAS.items()}
ANY_EXTRA = any_of(*EXTRAS.values())

_KINDS_OF_MONEY = {
    "refund": r"refund\w*|money back",
    "goodwill": r"goodwill|gesture",
    "compensation": r"compensat\w+",
    "voucher": r"vouchers?|credits?(?![ -]cards?| or debit)",
    "fee": r"fees?|charges?|surcharges?|penalt(?:y|ies)|(?<=fare )difference|difference in fare",
}
KIND_OF_MONEY = re.compile(
    "|".join(rf"\b(?P<{kind}>{words})\b" for kind, words in _KINDS_OF_MONEY.items())
)
FREE = any_of(
    r"(?<!feel )(?<!seats )(?<!seat )(?<!you are )free(?! seats?| to (?!change|rebook"
    r"|take))(?: of charge)?",
    r"complimentary|our compliments|waive[ds]?|on (?:us(?! dom| fl| r)|the house"
    r"|the airline)(?![ ']to|'s)|compliments of|at our expense|our treat",
    r"(?<!makes )(?:no|without)(?: \w+){0,2} (?:charge|cost|fees?|difference"
    r"|penalty)(?: or [\w ]{0,9}(?:difference|fee))?",
    r"(?:not|neither|none|nothing|never)(?: \w+){0,4} (?:charged?|costs?|pay (?:any\w*|a \w+|more"
    r"|extra))",
    r"(?:costs?|pay|paid|charged|owe) (?:you )?nothing|nothing (?:\w+ ){0,2}to pay",
)
MONEY = any_of(r"""refund\w*|money|payments?|payouts?|funds|amount|compensation|goodwill|vouchers?
    |credit|reimburse\w*|finance|dollars|euros|pounds|(?<=[$€£])\d+|claim|cash|fare|request|cost
    |(?:your|original) (?:card|account|bank)""")
TRAVEL = any_of(r"""flights?|fly(?:ing)?|flies|leav\w+|left|depart\w*|arriv\w+|land(?:s|ing)?|seats?
    |board\w*|plane|takes? off|nonstop|connect\w+|gets? (?:you )?in|(?:re)?booked|options?
    |touch\w* down|service|goes|rout\w+|itinerary|layover""")
_THINGS = {
    "extra": ANY_EXTRA,
    "money": MONEY,
    "trip": any_of(r"""flights?|seats?|(?:re)?booking|reservation|tickets?|itinerary|trip|journey
        |change|spots?|places?|[a-z][a-z\d] ?\d{2,4}|\d\d? ?[ap]m|\d:\d\d|departure|return|outbound
        |legs?|nonstop|you(?: \w+){0,3} (?:on|onto)|hold"""),
    "page": any_of(r"""messages?|question|conversation|chat|details|information|feedback|article
        |search|options?|choices?|alternatives?|offers?|cards?|list|page|here|below|above|updates?
        |answer|decision|confirmation|countdown|status|summary|button|news|reply|outcome"""),
}


def extras_in(words: str) -> set[str]:
    if not ANY_EXTRA.search(words):
        return set()
    return {topic for topic, pattern in _EXTRAS.items() if pattern.search(words)}


def kinds_of_money(words: str) -> list[str]:
    """In the order in which they are named."""
    return [found.lastgroup or "" for found in KIND_OF_MONEY.finditer(words)]


def things_in(words: str) -> list[str]:
    """The kind of each thing that is named. A “refund card” is of the kind of its last noun."""
    found = [(*at.span(), kind) for kind, noun in _THINGS.items() for at in noun.finditer(words)]
    starts = {
        start for start, end, _ in found if words[start:end] not in ("here", "below", "above")
    }
    return [
        kind
        for _, end, kind in sorted(found)
        if end + len(re.findall(r"^(?:\.\d+)? ?", words[end:])[0]) not in starts - {end}
    ]
