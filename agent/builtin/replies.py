"""The built-in engine's wording. Every fact in it comes from the record or from a tool's result.

Everything here is a `Phrase`, so a reply can be given in any language that is served. A function
returns "" if it has nothing to say.
"""

import re
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from functools import reduce

from agent.builtin.choosing import Choice
from agent.builtin.limits import Topic
from agent.builtin.memory import Share
from agent.tools.facts import Facts
from rebooking.core import airlines, languages
from rebooking.core.airports import airport
from rebooking.core.phrases import Phrase, joined, listed, local, phrase, phrase_in, plural
from rebooking.core.times import clock, day, spoken_duration
from rebooking.models.offers import FLOWN_BY
from review.articles import translating

APOLOGY = phrase("I'm sorry.")
SYMPATHY = phrase("I'm sorry for the trouble.")
YOU_ARE_WELCOME = phrase("You're welcome. Write here if you need anything else.")
TAKE_YOUR_TIME = phrase("That's fine. Write here whenever you need us.")
WHAT_DO_YOU_NEED = phrase(
    "What would you like to do? Press a button below, or tell me in a few words."
)
WHICH_LANGUAGE = phrase(
    "Please write in {languages}, press a button below, or ask for a person.",
    languages=Phrase.of(
        lambda: listed(
            (languages.locale().languages[code] for code in languages.served()), either=True
        )
    ),
)
# Translators: the example must be a date that the assistant can read in your language.
WHICH_DATE = phrase(
    "Which date do you mean? Please write it like “4 March”, or press Find flights."
)
PRESS_ACCEPT = phrase("Nothing has changed yet. To go ahead, press Accept on the option you want.")
NOT_YET = phrase("Nothing changes until you press Accept on an offer.")
STILL_OPEN = phrase("Here are your options again. Nothing changes until you press Accept.")
NO_LONGER_AVAILABLE = phrase("I'm sorry: that one is no longer available.")
NO_ARTICLE = phrase("I have no answer to your other question. For that, ask for a person.")
NO_CREDIT = phrase("If you prefer something else instead, ask for a person.")
NO_GESTURE = phrase("I can't offer anything further myself. For that, ask for a person.")
NO_COMPENSATION = phrase("I see no compensation owed on this booking.")
NO_SEATS = phrase(
    "I see no other flight with seats just now. If you still want to go, ask for a person."
)
NO_REQUEST = phrase("I see no request for a refund on this booking.")
NO_DIVISION = phrase("I see no way to get there much sooner on different flights.")
STAFF_DIVIDE = phrase(
    "I can't offer different flights for some of you. For that, ask for a person."
)
COMPENSATION_MAY_FOLLOW = phrase("Whether compensation is due depends on how your trip ends.")
NO_VOUCHER = {
    "meal": phrase("I see no meal voucher on this booking."),
    "hotel": phrase("I see no hotel voucher on this booking."),
}
NO_CHARGE = "no charge"
"""The words that every sentence about a free change has in English."""

_ASK_FOR_IT = phrase("Press Accept to ask for it.")
_REQUESTS = {
    "fare": phrase("Your request for {amount}"),
    "compensation": phrase("Your compensation request for {amount}"),
    "goodwill": phrase("Your goodwill request for {amount}"),
    "expenses": phrase("Your expenses request for {amount}"),
    "voucher": phrase("Your voucher request for {amount}"),
    "meal voucher": phrase("Your meal voucher request for {amount}"),
    "hotel voucher": phrase("Your hotel voucher request for {amount}"),
}
_REQUEST_STATES = {
    "in_veto_window": phrase(
        "{request} is waiting to be paid, and you can still withdraw it on this page."
    ),
    "awaiting_approval": phrase(
        "{request} is with our Finance team, and you can follow it on this page."
    ),
    "paying": phrase("{request} is being paid."),
    "paid": phrase("{request} has been paid."),
    "failed": phrase("{request} is still owed to you: our payment did not go through."),
    "rejected": phrase("{request} was not approved."),
    "withdrawn": phrase("{request} was withdrawn."),
    "settled_elsewhere": phrase("{request} was settled in another way."),
    "written_off": phrase("{request} has been closed without payment."),
}
_VOUCHERS = {
    "Meal voucher": phrase_in("you can have", "a meal voucher for {amount}"),
    "Hotel voucher": phrase_in("you can have", "a hotel voucher for {amount}"),
}
_DISRUPTED = ("delayed", "cancelled", "diverted")
_CONNECTIONS = {
    True: phrase("There is still time to make your connection at {place}."),
    False: phrase("There is no longer time to make your connection at {place}."),
    None: phrase("I can't tell yet whether you will make your connection at {place}."),
}
_TROUBLES = {
    "denied_boarding": phrase("I'm sorry that you were not allowed to board."),
    "missed_connection": phrase("I'm sorry: there is no longer time to make your connection."),
    "earlier": phrase("I'm sorry: your trip now leaves earlier than planned."),
    "moved": phrase("I'm sorry that the airline had to alter your trip."),
}
_UNMET = {
    **dict.fromkeys(
        (Topic.READY, Topic.DAY, Topic.HOURS, Topic.SHIFT), phrase_in("no seats", "at that time")
    ),
    Topic.ARRIVAL: phrase_in("no seats", "that arrive in time"),
    Topic.FLIGHT: phrase_in("no seats", "on that flight"),
    Topic.ORIGIN: phrase_in("no seats", "from that airport"),
    Topic.DESTINATION: phrase_in("no seats", "to that airport"),
    Topic.VIA: phrase_in("no seats", "that way"),
    Topic.STOPS: phrase_in("no seats", "without a connection"),
    Topic.CABIN: phrase_in("no seats", "in the same cabin"),
}
_ONE_WAY = {
    "outbound": phrase("{amount} for the outbound only"),
    "return": phrase("{amount} for the return only"),
    "": phrase("{amount} for the journey from {origin} only"),
}
_STAYS_BOOKED = {  # By the way that is given up: for the whole party, and for some of it.
    "outbound": (phrase("Your return stays booked."), phrase("The return stays booked.")),
    "return": (phrase("Your outbound stays booked."), phrase("The outbound stays booked.")),
    "": (phrase("Your other flights stay booked."),) * 2,
}
_LAWS = {
    "US_DOT": r"US|United States",
    "EU261": r"EU|EU261|Europe",
    "UK261": r"UK|UK261|United Kingdom",
    "APPR": r"APPR|Canada|Canadian",
}


# What has happened


def sorry(booking: Facts) -> str:
    journey = booking["journey_to_rebook"]
    if not (journey and journey["trouble"]):
        return ""
    if trouble := _TROUBLES.get(journey["trouble"]):
        return trouble
    worst = _worst(booking)
    return phrase("I'm sorry: {sentence}", sentence=_status(worst, _flight(worst)))


def status(booking: Facts, *, every_flight: bool) -> str:
    flights = booking["flights"]
    if not flights:
        return phrase("There are no flights left on this booking.")
    told = flights if every_flight else [_worst(booking)]
    return joined(_status(flight, _for(booking, flight, _flight(flight))) for flight in told)


def cause(booking: Facts) -> str:
    worst = booking["flights"] and _worst(booking)
    if not (worst and (worst["status"] in _DISRUPTED or worst["minutes_late"])):
        return ""
    return worst["cause"] or phrase("I don't have the reason yet.")


def connections(booking: Facts, *, were_asked_about: bool) -> str:
    if were_asked_about and not booking["connections"]:
        return phrase("I see no connection ahead on this booking.")
    return joined(
        _CONNECTIONS[connection["can_be_made"]].format(place=_place(connection["at"]))
        for connection in booking["connections"]
        if were_asked_about or (not connection["can_be_made"] and _is_missed(booking))
    )


def requests(booking: Facts) -> str:
    def named(request: Facts) -> str:
        amount = _for(booking, request, request["amount"])
        return _REQUESTS.get(request["for"], _REQUESTS["fare"]).format(amount=amount)

    return joined(
        _REQUEST_STATES[request["state"]].format(request=named(request))
        for request in booking["refund_requests"][-3:]
    )


def still_confirming(booking: Facts) -> str:
    change = booking["change_being_confirmed"]
    return phrase(
        "We are still confirming {flights} with the reservation system. Your seats are held.\n\n"
        "You will see its answer on this page. I can't change anything else on this trip yet. "
        "For more help, ask for a person.",
        flights=listed(
            _for(booking, part, _in_turn(map(_flight, part["flights"])))
            for part in filter(None, [change, change.get("others")])
        ),
    )


# Flights


def found(journey: Facts, choice: Choice, whose: str = "") -> str:
    """Introduce the cards, and say which wish they do not meet.

    It never counts them, since one can be dropped from the reply before that is sent.
    """
    told = [_found(journey, choice)]
    if choice.return_limits is not None:
        told.append(phrase("Each choice has a new return too."))
    if whose:
        told.append(phrase("This is for {names}.", names=whose))
    return joined(told)


def _found(journey: Facts, choice: Choice) -> str:
    if choice.moves_the_return and choice.return_limits is None:
        return phrase(
            "Your return leaves too soon for the flights that suit, "
            "so here are choices with a new return too."
        )
    if any(limit.is_refusal for limit in choice.unmet):
        return phrase("I see no other seats, so here is what I found.")
    if unmet := dict.fromkeys(_UNMET[limit.topic] for limit in choice.unmet):
        return phrase(
            "I see no seats {wishes}, so here is the nearest to that.", wishes=listed(unmet)
        )
    return phrase("Here is what I found to {city}.", city=journey["to_city"])


def division(booking: Facts, card: Facts, *, is_all: bool) -> str:
    """Say who takes which flights on a card that divides the party."""
    if "others" not in card:
        return ""
    lead = phrase("You can also take different flights.")
    if is_all:
        lead = phrase("I see no seats for you together.")
    return joined([lead, who_is_on_what(booking, card)])


def who_is_on_what(booking: Facts, card: Facts) -> str:
    def aboard(part: Facts) -> str:
        flights = _in_turn(flight["flight"] for flight in part["flights"])
        if whose := names(booking, part.get("passengers")):
            return phrase("{names} on {flights}", names=whose, flights=flights)
        return phrase("everyone on {flights}", flights=flights)

    if others := card.get("others"):
        return phrase(
            "That choice has {some}, and {others}.", some=aboard(card), others=aboard(others)
        )
    return phrase("That choice has {some}.", some=aboard(card))


def this_one(booking: Facts, passengers: Collection[int]) -> str:
    whose = names(booking, passengers)
    here = phrase("Here it is for {names}.", names=whose) if whose else phrase("Here it is.")
    return joined([here, phrase("Nothing changes until you press Accept.")])


def differences(cards: list[Facts]) -> str:
    """Repeat the cards' marks. Other languages quote them, since a capital may have to stay."""
    marks = dict.fromkeys(mark for card in cards for mark in card.get("marks", ()))
    flown_by = [mark for mark in marks if mark.startswith(FLOWN_BY)]
    carriers = {code for mark in flown_by for code in mark.removeprefix(FLOWN_BY).split(" and ")}
    said = [mark for mark in marks if mark not in flown_by]
    if carriers:
        said.append(phrase("Flown by {airlines}", airlines=listed(sorted(carriers), either=True)))
    if not said:
        return ""
    english = "; ".join(mark[0].lower() + mark[1:] for mark in said)
    quoted = listed(phrase("“{words}”", words=mark) for mark in said)
    return phrase(
        "Some choices differ from your booking: {marks}.",
        marks=Phrase(english, lambda: english if languages.is_english() else local(quoted)),
    )


def how_to_accept(booking: Facts) -> str:
    told = [phrase("Nothing changes until you press Accept, and there is no charge.")]
    if booking["needs_assistance"]:
        told.append(phrase("Your request for assistance carries over."))
    return joined(told)


def free_to_change(journey: Facts) -> str:
    if journey["changing"].get("under_a_waiver"):
        return phrase("A travel waiver applies, so you can change this trip at no charge.")
    return phrase("You can change this trip at no charge.")


def waiver(booking: Facts) -> str:
    journey = booking["journey_to_rebook"]
    is_waived = journey and not journey["trouble"] and journey["changing"].get("under_a_waiver")
    return free_to_change(journey) if is_waived else ""


def about_the_return(back: Facts) -> str:
    if back["changing"]["is_free"]:
        return phrase("For your return, write here once you have made your choice.")
    return phrase("I can't change your return here. For that, ask for a person.")


def only_near(journey: Facts) -> str:
    return phrase(
        "I can only offer flights from {origin} to {destination}, or airports near "
        "them. For another airport, ask for a person.",
        origin=_place(journey["from"]),
        destination=_place(journey["to"]),
    )


# Money


def right_to_refund(booking: Facts, part: Share | None = None) -> str:
    if not (owed := booking["refund_owed"]):
        return booking["refund_is_elsewhere"] or ""
    amount = _share(booking, owed, booking["refund_owed_to"], part)
    if amount != owed:
        return phrase("You can have a refund of {amount}, instead of flying.", amount=amount)
    return phrase("If you choose not to travel, you can have a refund of {amount}.", amount=amount)


def refund_offered(offered: Facts, booking: Facts, part: Share, *, was_just_named: bool) -> str:
    offer = offered["offers"][0]
    amount = _share(booking, offer["amount"], offer.get("passengers"), part)
    if was_just_named:
        have = phrase("The refund has its own card.")
    elif amount == offer["amount"]:
        have = phrase("You can have a refund of {amount} to your original payment method.")
    else:
        have = phrase("You can have a refund of {amount}, to your original payment method.")
    told = [have.format(amount=amount), _how_to_ask(offered), _given_up(booking, offer, part)]
    return joined(told)


def free_to_cancel(booking: Facts, part: Share) -> str:
    terms = booking["cancelling"]
    if not (terms and terms["is_free"] and "comes_back" in terms):
        return ""
    return _giving_up(terms["as"], _share(booking, terms["comes_back"], part.passengers, part))


def cancellation_offered(offered: Facts, booking: Facts, part: Share) -> str:
    offer = offered["offers"][0]
    amount = _share(booking, offer["amount"], offer.get("passengers"), part)
    back = _giving_up(offer["kind"], amount)
    return joined([back, _how_to_ask(offered), _given_up(booking, offer, part)])


def owed_offered(offered: Facts, booking: Facts) -> str:
    amounts = listed(_for(booking, offer, offer["amount"]) for offer in offered["offers"])
    have = phrase("You can have compensation of {amounts}.", amounts=amounts)
    return joined([have, _how_to_ask(offered)])


def care_offered(booking: Facts) -> str:
    vouchers = (_debt(booking, debt) for debt in booking["also_owed"] if debt["kind"] == "care")
    return joined([phrase("You can have {vouchers}.", vouchers=listed(vouchers)), _ASK_FOR_IT])


def goodwill_offered(offered: Facts) -> str:
    offer = phrase("I can offer {amount} as goodwill.", amount=offered["offers"][0]["amount"])
    return joined([offer, _how_to_ask(offered)])


def also_owed(booking: Facts, offered: Collection[str] = ()) -> str:
    """Name what else they can have, leaving out the kinds that this reply has dealt with."""
    debts = [_debt(booking, debt) for debt in booking["also_owed"] if debt["kind"] not in offered]
    owed = phrase("You can also have {things}: just ask.", things=listed(debts)) if debts else ""
    may_follow = booking["compensation_may_follow"] and "compensation" not in offered
    return joined([owed, COMPENSATION_MAY_FOLLOW if may_follow else ""])


# Parts of a booking


def names(booking: Facts, positions: Collection[int] | None, *, either: bool = False) -> str:
    chosen = (one for one in booking["passengers"] if one["position"] in (positions or ()))
    return listed((one["first_name"] for one in chosen), either=either)


def who(booking: Facts, positions: Collection[int], *, is_refund: bool) -> str:
    choices = names(booking, positions, either=True)
    if is_refund:
        return phrase("Who is the refund for: {names}?", names=choices)
    return phrase("Who is the new flight for: {names}?", names=choices)


def which_way(ways: list[Facts]) -> str:
    route = phrase_in("which journey", "{origin} to {destination}")
    routes = (route.format(origin=way["from"], destination=way["to"]) for way in ways)
    return phrase("Which journey is the refund for: {routes}?", routes=listed(routes, either=True))


def cannot_divide(why: str) -> str:
    return phrase("I can't do that. {why} Please choose again, or ask for a person.", why=why)


def no_flights(booking: Facts, positions: Collection[int]) -> str:
    whose = names(booking, positions)
    return phrase("I see no flights left for {names} on this booking.", names=whose)


def _for(booking: Facts, thing: Facts, words: str) -> str:
    """Add "for Ada and Bo" to the words for a sum or a flight, unless it is for everyone."""
    whose = names(booking, thing.get("passengers"))
    return phrase("{thing} for {names}", thing=words, names=whose) if whose else words


def _share(
    booking: Facts, amount: str, positions: Collection[int] | None, part: Share | None
) -> str:
    """Name a sum, with whom and which journey it is for, if not everyone and all of them."""
    amount = _for(booking, {"passengers": positions}, amount)
    if not (part and part.journey):
        return amount
    return _ONE_WAY[_way(booking, part)].format(amount=amount, origin=part.journey)


def _way(booking: Facts, part: Share) -> str:
    """Return "outbound" or "return" for the part's journey, or "" unless it is a round trip."""
    origins = [way["from"] for way in booking["journeys"]]
    if len(origins) != 2 or booking["journeys"][-1]["to"] != origins[0]:
        return ""
    return "return" if part.journey == origins[-1] else "outbound"


def _given_up(booking: Facts, offer: Facts, part: Share) -> str:
    """Say what accepting money gives up, and what it leaves as it is."""
    told = [phrase("You would give up the flights listed on the card.")]
    if whose := offer.get("passengers"):
        told[0] = plural(
            "{names} would give up the flights listed on the card.",
            "{names} would give up the flights listed on the card.",
            len(whose),
            names=names(booking, whose),
        )
    if part.journey:
        told.append(_STAYS_BOOKED[_way(booking, part)][bool(whose)])
    flying = (one for one in booking["passengers"] if not one.get("no_longer_flies"))
    if rest := [one["position"] for one in flying if whose and one["position"] not in whose]:
        told.append(
            plural(
                "{names} stays on the booking.",
                "{names} stay on the booking.",
                len(rest),
                names=names(booking, rest),
            )
        )
    return joined(told)


# Articles


def quotation(passage: Facts, laws: Collection[str] = ()) -> str:
    """Quote a passage, less its sentences about laws that do not cover the trip."""

    def applies(sentence: str) -> bool:
        named = {law for law, words in _LAWS.items() if re.search(rf"\b(?:{words})\b", sentence)}
        return not (named and laws and named.isdisjoint(laws))

    return phrase(
        "Our article “{title}” says: “{words}”",
        title=translating.Words(passage["title"]),
        words=translating.excerpt(passage["text"], applies) or translating.Words(passage["text"]),
    )


def _is_missed(booking: Facts) -> bool:
    return (booking["journey_to_rebook"] or {}).get("trouble") == "missed_connection"


def _worst(booking: Facts) -> Facts:
    ahead = [
        flight for flight in booking["flights"] if flight["disrupted"] or not flight["has_left"]
    ]
    worst: Facts = max(
        ahead or booking["flights"],
        key=lambda flight: (flight["status"] in ("cancelled", "diverted"), flight["minutes_late"]),
    )
    return worst


def _flight(flight: Facts) -> str:
    return phrase_in(
        "assistant",
        "{number} from {origin} to {destination} on {day}",
        number=airlines.with_name(flight["flight"]),
        origin=_place(flight["from"]),
        destination=_place(flight["to"]),
        day=day(datetime.fromisoformat(flight["departs"])),
    )


def _in_turn(flights: Iterable[str]) -> str:
    then = phrase("{flight} then {next}")
    return reduce(lambda before, after: then.format(flight=before, next=after), flights)


def _place(code: str) -> str:
    return airport(code).label


def _status(flight: Facts, named: str) -> str:
    """Say in a sentence how a flight stands. `named` is its subject."""
    leaves, lands = (clock(datetime.fromisoformat(flight[at])) for at in ("departs", "arrives"))
    values = {"flight": named, "leaves": leaves, "lands": lands}
    if flight["status"] == "cancelled":
        told = phrase_in("assistant", "{flight} is cancelled.")
    elif flight["status"] == "diverted" and flight.get("diverted_to"):
        told = phrase_in("assistant", "{flight} was diverted to {place}.")
        values["place"] = _place(flight["diverted_to"])
    elif flight["status"] == "diverted":
        told = phrase_in("assistant", "{flight} was diverted to another airport.")
    elif flight["status"] == "landed":
        told = phrase_in("assistant", "{flight} has landed.")
    elif flight["has_left"]:
        told = phrase_in("assistant", "{flight} has left.")
    elif flight["minutes_late"]:
        told = phrase_in(
            "assistant",
            "{flight} is delayed, leaving at {leaves} and arriving {late} late, at {lands}.",
        )
        values["late"] = spoken_duration(timedelta(minutes=flight["minutes_late"]))
    elif flight["status"] == "delayed":
        told = phrase_in("assistant", "{flight} is delayed, and we have no new time yet.")
    else:
        told = phrase_in(
            "assistant", "{flight} is scheduled to leave at {leaves} and arrive at {lands}."
        )
    return told.format(**values)


def _debt(booking: Facts, debt: Facts) -> str:
    amount = _for(booking, debt, debt["amount"])
    if debt["kind"] == "compensation":
        return phrase_in("you can have", "compensation of {amount}", amount=amount)
    return _VOUCHERS[debt["what"]].format(amount=amount)


def _giving_up(kind: str, amount: str) -> str:
    if kind == "voucher":
        return phrase(
            "You can give up this trip at no charge, for a voucher for {amount}, which is credit "
            "and not cash.",
            amount=amount,
        )
    return phrase(
        "You can give up this trip at no charge, for a refund of {amount} to your original "
        "payment method.",
        amount=amount,
    )


def _how_to_ask(offered: Facts) -> str:
    then = phrase("Our Finance team will then decide on it.")
    return joined([_ASK_FOR_IT, then if offered["finance_will_decide"] else ""])
