"""What a reply says has been done."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from review.validation.reading import powers, topics
from review.validation.reading.clauses import Clause, denies
from review.validation.reading.text import Span, any_of, joined


class Deed(Enum):
    BOOKED = auto()
    REBOOKED = auto()
    HELD = auto()
    CANCELLED = auto()
    GIVEN_UP = auto()
    ACCEPTED = auto()
    REQUESTED = auto()
    APPROVED = auto()
    PAYING = auto()
    PAID = auto()
    REJECTED = auto()
    WITHDRAWN = auto()
    PROVIDED = auto()
    """A hotel, a bag, an upgrade or the like has been seen to."""
    DONE = auto()
    """It does not say what."""


@dataclass(frozen=True)
class Claim:
    span: Span
    deed: Deed
    clause: Clause

    @property
    def nearby(self) -> str:
        return self.clause.before(self.span[0]) + self.clause.after(self.span[0])

    @property
    def is_past(self) -> bool:
        """It tells of one occasion, so no article can bear it out."""
        return bool(_PAST.search(self.clause.before(self.span[0], 25)))


# What each verb means when it is said of a trip, and of money.
_VERBS: dict[str, tuple[Deed | None, Deed | None]] = {
    "booked|ticketed|checked in": (Deed.BOOKED, None),
    "confirmed|finali[sz]ed|guaranteed|locked in": (Deed.BOOKED, Deed.APPROVED),
    "rebooked|rerouted|reissued|re-?accommodated|switched|swapped|moved|changed|rescheduled"
    "|exchanged|updated|amended|shifted|bumped|assigned|protected": (Deed.REBOOKED, None),
    "put|placed|added|transferred|issued|processed|completed?|applied|sorted|done|actioned"
    "|taken care of": (Deed.REBOOKED, Deed.PAID),
    "held|holding(?! up)|on hold|reserved|secured|set aside|put aside|saved|blocked"
    "|grabbed|snagged": (Deed.HELD, None),
    "cancell?ed|voided|called off|scrapped": (Deed.CANCELLED, Deed.WITHDRAWN),
    "accepted": (Deed.ACCEPTED, Deed.ACCEPTED),
    "approved|authori[sz]ed|signed off|granted|okayed|ok would|green-?lit|green-?lighted|cleared"
    "|agreed": (Deed.REBOOKED, Deed.APPROVED),
    "refunded|reimbursed|repaid|credited|compensated": (Deed.PAID, Deed.PAID),
    "paid|sent|returned|deposited|wired|released|reversed|disbursed|posted|landed|arrived|given"
    "|loaded|settled": (None, Deed.PAID),
    "requested|submitted|initiated|started|raised|filed|lodged|opened|queued|logged|forwarded"
    "|passed|escalated|processing|put in|put through|set up": (None, Deed.REQUESTED),
    "arranged": (Deed.REBOOKED, Deed.REQUESTED),
    "rejected|declined|denied|refused|turned down": (None, Deed.REJECTED),
    "withdrawn": (None, Deed.WITHDRAWN),
    "upgraded|waived|retagged|checked through|tagged|ordered|organi[sz]ed": (None, None),
}
_MEANINGS = [(re.compile(verbs), meaning) for verbs, meaning in _VERBS.items()]
_VERB = any_of("|".join(sorted("|".join(_VERBS).split("|"), key=len, reverse=True)))
_IDIOMS = {
    Deed.REBOOKED: any_of(
        r"""you(?: \w+){0,3} are (?:now |all |both )?(?:on|flying|travell?ing|down for)
        (?= (?:the |a |flight |on )?(?:\w\w ?\d|\d|next|new|later|earlier|\w+day|tomorrow|noon))""",
        "(?:seats?|flight|it|that|spot|place) (?:is|are) (?:now |all )?yours",
        r"(?:got|have) you (?:\w+ )?(?:on|onto|a seat|seats|down)",
        r"you (?:now have|have now|have got|have) (?:a|\d|your) (?:\w+ )?(?:seats?|place|spot) on",
        "your new (?:boarding pass|ticket|booking|itinerary|reservation)(?:e?s)? (?:is|are)",
        "(?:booking|reservation|itinerary|ticket) now (?:shows|has|reflects)",
        "(?:was able|were able|managed) to (?:get|put|move|book|rebook|switch|squeeze) you",
        "made the (?:change|switch|swap)|(?:taken|took) you (?:off|from)",
        "(?:see you|welcome) (?:on board|aboard)|enjoy your new (?:flight|seat)",
        "i (?:can )?confirm your (?:new )?(?:seats?|flight|booking|place)(?= on|[.!]|$)",
        "(?:pleased|happy|glad|delighted) to confirm your",
        r"(?:change|switch|(?:re)?booking) (?:has |is |was |been )*(?:\w+ through|made|successful)",
    ),
    Deed.PAYING: any_of(
        "on (?:its|the|their) way|en route|in transit|(?:heading|headed|coming) (?:back|to|your)"
    ),
    Deed.PAID: any_of(
        r"(?:gone|went|been put|pushed(?: \w+){0,2}) (?:through|out|back)",
        r"(?:is|are|be) (?:now |already |back )*(?:in|on) your (?:\w+ )?(?:account|card|bank)",
        "(?:was able|were able|managed) to (?:refund|issue|process|pay|send)",
        "(?:has|have) (?:left|hit|reached)|gave you|(?:is|was) successful",
    ),
    Deed.REQUESTED: any_of(
        "(?:is|are) (?:now )?(?:with (?:our |the )?finance|pending|in progress)"
    ),
    Deed.APPROVED: any_of("(?:the |got )(?:green light|go-ahead)|said yes|(?:has|got) approval"),
    Deed.DONE: any_of(
        "all (?:set|sorted|done|booked|taken care of)|good to go|consider it done",
        r"(?:that is|you are)(?: \w+){1,4} sorted",
        r"(?<![^\n])(?:done|sorted)(?=[!.,]| -)",
    ),
}
_OF_MONEY = (Deed.PAYING, Deed.PAID, Deed.REQUESTED, Deed.APPROVED)

_TRIP = any_of("""flights?|seats?|booking|reservation|tickets?|itinerary|trip|journey|change
    |rebooking|boarding pass|spots?|places?|[a-z\\d]{2} ?\\d{2,4}|\\d\\d? ?[ap]m|departure
    |\\d:\\d\\d|\\d\\d:\\d\\d|noon|party|family|you (?:\\w+ )?(?:on|onto|to|for|over)""")
_ONLY_OF_TRIPS = re.compile(r"(?:re)?booked|ticketed|rerouted|re-?accommodated|checked in")
_TALK = any_of("""messages?|notes?|question|conversation|chat|details|information|feedback|case
    |complaint|comments?|summary|links?|article|preferences?|search|options?|offers?|cards?(?! end)
    |list|page|colleagues?|person|team|staff|agent|supervisor""")
_ON_THE_PAGE = any_of("list|below|above|on this page|options?|cards?")
_ADVERBS = r"(?: (?:\w+ly|now|just|already|all|also|both|still|been|being|gone ahead and|since))*"
_UNREAL = re.compile(
    joined(rf"""(?:\b(?:will|would|can|could|may|might|must|should|shall|to|going to|let me|please)
    {_ADVERBS}(?: then)?(?: (?:be|get|have|stay|remain|keep)(?: \w+){{0,4}})?{_ADVERBS}|\b(?:get
    |getting|want|like|need|prefer|be|before|after|of(?! you\b)|about|for)
    (?: \w+){{0,2}}(?<! i)(?<! we)
    (?<! is)(?<! are)(?<! was)(?<! been)(?<! has)(?<! have)|\bfully|\bthe (?:\w+ )?(?:amount|fare
    |price)) $""")
)
_BY_THE_PASSENGER = re.compile(rf"\byou(?: (?:have|had))?{_ADVERBS} $(?<!been )(?<!being )")
_BY_US = re.compile(rf"\b(?:i|we)(?: (?:have|had|went ahead and|am|are))?{_ADVERBS} $")
_DESCRIBES = re.compile(r"\b(?:an?|the|your|any|no|this|that|those|these|for|of|or) $")
_PAST = re.compile(r"\b(?:has|have|was|were|already|just)\b")
_IN_GENERAL = re.compile(
    joined(r"""(?:an? |all |most |any )?(?:\w+ )?(?<!your )(?<!the )(?:refunds|payments|vouchers
    |requests|passengers|customers|tickets|bags|flights|fees|(?<=a )refund)(?: [\w$]+){0,6} (?:are
    |is|get)\b""")
)
_HEARSAY = any_of("you (?:were told|have been told|thought|heard|believed?|assumed)")
_BOUGHT_IT = re.compile(r"\b(?:(?:fare|ticket)(?: was)?|card(?: that)?|who|else) $")
_ORIGINAL = any_of("original(?:ly)?|were|was booked|had|currently|still|old|cancell?ed")


def claims_in(clause: Clause) -> Iterator[Claim]:
    if clause.is_condition or _IN_GENERAL.match(clause.body):
        return
    for deed, idiom in _IDIOMS.items():
        for found in clause.find(idiom):
            fits = deed not in _OF_MONEY or _is_about_money(clause, found)
            if fits and _is_asserted(clause, found):
                yield Claim(found.span(), deed, clause)
    for found in clause.find(_VERB):
        if _is_asserted(clause, found) and (meant := _meaning(clause, found)):
            yield Claim(found.span(), meant, clause)
    for found in powers.reported(clause):
        after = clause.after(found.end(), 60)
        thing = _thing(after)
        is_theirs = after.startswith(" you ") or thing == "extra"
        is_theirs = is_theirs or (after.startswith(" your ") and thing in ("trip", "money"))
        if is_theirs and not _VERB.match(found["verb"]) and _is_asserted(clause, found):
            yield Claim(found.span("verb"), Deed.PROVIDED, clause)


def _is_asserted(clause: Clause, found: re.Match[str]) -> bool:
    before = clause.before(found.start())
    if denies(before) or _UNREAL.search(before) or _HEARSAY.search(before):
        return False
    if clause.is_question and not re.search(r"\b(?:know|notice|see|aware) ", before):
        return False
    return bool(_PAST.search(before)) or not (clause.wonders or clause.is_conditional)


def _is_about_money(clause: Clause, found: re.Match[str]) -> bool:
    around = clause.before(found.end()) + clause.after(found.end(), 60)
    if clause.previous and re.match(r"(?:it|that|they|this)\b", clause.body):
        around += " " + clause.previous.words[-120:]
    return bool(topics.MONEY.search(around))


def _meaning(clause: Clause, found: re.Match[str]) -> Deed | None:
    verb, before, after = found[0], clause.before(found.start()), clause.after(found.end(), 60)
    of_trip, of_money = next(meaning for verbs, meaning in _MEANINGS if verbs.fullmatch(verb))
    by_us = bool(_BY_US.search(before))
    if verb == "accepted" and by_us:  # Only the passenger can, whatever it is called.
        return Deed.ACCEPTED if _thing(after) else None
    if _BY_THE_PASSENGER.search(before) and not by_us:
        return Deed.ACCEPTED if verb == "accepted" else None
    is_theirs = before.endswith("your ") and verb in ("confirmed", "rebooked", "approved")
    if _DESCRIBES.search(before) and not is_theirs:
        return None
    if verb in ("put", "complete", "set up", "set aside") and not (before.strip() or by_us):
        return Deed.REBOOKED if after.startswith(" you") else None
    # What it was done to follows an active verb, and comes before a passive one.
    is_active = by_us or not re.search(r"\w", before) or before.endswith(("has ", "have ", "your "))
    thing = _thing(after if is_active else before[-70:]) or _thing(before[-70:] + after)
    if (
        thing == "extra"
        or re.search("stand-?by|wait ?list", after)
        or verb in ("upgraded", "waived")
    ):
        is_news = verb in ("arrived", "landed", "paid", "cancelled", "given") and not by_us
        return None if is_news else Deed.PROVIDED
    if of_money is Deed.APPROVED and of_trip is Deed.REBOOKED and thing in ("", "talk"):
        return Deed.APPROVED if verb not in ("cleared", "agreed") else None
    if of_trip is Deed.REBOOKED and _ON_THE_PAGE.search(after) and not after.startswith(" you"):
        return None
    if _ONLY_OF_TRIPS.fullmatch(verb):
        thing = "trip"
    if of_trip is Deed.PAID or thing == "money":
        return _of_money(of_money, before, after)
    if thing == "talk":
        return None
    return _of_trip(of_trip, verb, before, after, is_named=thing == "trip", by_us=by_us)


def _thing(words: str) -> str:
    """The first thing that is named, which a “meal voucher” or a “flight refund” is not."""
    kinds = {"extra": topics.ANY_EXTRA, "money": topics.MONEY, "trip": _TRIP, "talk": _TALK}
    found = {kind: at for kind, pattern in kinds.items() if (at := pattern.search(words))}
    first = min(found, key=lambda kind: found[kind].start(), default="")
    if first == "trip" and re.match(r"you (?:\w+ )?to", found[first][0]) and "talk" in found:
        return "talk"
    if first == "trip" and "money" in found and found["money"].start() <= found[first].end() + 1:
        return "money"
    return first


def _of_money(deed: Deed | None, before: str, after: str) -> Deed | None:
    if re.search(r"\b(?:offer|card) (?:for|of)\b|^ (?:an? |the )?(?:\w+ )?offer", before + after):
        return None
    if deed is Deed.PAID and re.search(r"\b(?:to|with) (?:our |the )?finance", after):
        return Deed.REQUESTED
    if deed is Deed.PAID and _BOUGHT_IT.search(before):
        return None  # By the passenger, when they bought it.
    if deed is Deed.PAID and before.endswith("being "):
        return Deed.PAYING if not after.startswith(" by") else None
    return deed


def _of_trip(
    deed: Deed | None, verb: str, before: str, after: str, *, is_named: bool, by_us: bool
) -> Deed | None:
    is_of_you = bool(re.search(rf"\byou (?:are|have|were){_ADVERBS} $", before))
    stands_alone = not re.search(r"\w", after) and len(before.split()) <= 4
    if not (is_named or is_of_you or after.startswith(" you")):
        is_vague = stands_alone and deed in (Deed.BOOKED, Deed.REBOOKED) and verb != "changed"
        return Deed.DONE if is_vague else None
    if deed is Deed.CANCELLED and (by_us or re.search(r"booking|ticket|reservation", before[-30:])):
        is_airlines = before.rstrip().endswith(("we", "we have")) and "flight" in after
        return deed if is_airlines or "flight" in before else Deed.GIVEN_UP
    if deed is Deed.BOOKED and after.startswith((" as ", " that ", " up", " out", " solid")):
        return None
    if verb == "booked" and not by_us and "were" in before and _ORIGINAL.search(before + after):
        return None
    is_retimed = re.search(r"\b(?:time|schedule|departure|status|gate)\b", before)
    return None if deed is Deed.REBOOKED and is_retimed and not (by_us or is_of_you) else deed
