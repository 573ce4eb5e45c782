"""What the built-in engine does about each thing that a passenger can want."""

from pydantic_ai.messages import ToolCallPart

from agent.builtin import handovers, replies, seats
from agent.builtin.moves import Script, hand_over
from agent.builtin.preferences import Preferences, read_preferences
from agent.language import asking, claims, phrases
from agent.language.triage import Request, Want
from agent.tools.facts import Facts
from rebooking.core.money import Money

_LONGEST_QUESTION = 2_000
_HOW_LONG = "How long does a refund take?"


def answer(request: Request, *, listed_for: list[str]) -> Script:
    """`listed_for` has their earlier question, if the last reply listed flights and held none."""
    if request.want is Want.A_PERSON:
        return (yield from hand_over(handovers.A_PERSON))
    booking = yield ToolCallPart("get_booking")
    if "change_being_confirmed" in booking and _is_about_the_trip(request):
        return replies.still_confirming(booking)
    if booking["later_journey"] and any(map(phrases.mentions_the_way_back, request.texts)):
        booking = {**booking, "journey_to_rebook": booking["later_journey"]}
    asks_about_terms = _asks_about_a_free_change(request, booking)
    taken_up = listed_for if request.want is Want.TO_ACCEPT else []
    if asks_about_terms or taken_up or _is_about_flights(request, booking):
        wants = read_preferences([*taken_up, *request.texts], booking)
        only_asking = asks_about_terms or asking.only_asks(request.texts[-1])
        return (yield from seats.rebook(booking, wants, only_asking=only_asking))
    if request.want is Want.REFUND:
        claim = _claim(request)
        if asking.only_asks(request.texts[-1]):
            return (yield from _about_money(claim, request.texts[-1], booking))
        return (yield from _money(claim, booking))
    if request.want is Want.THE_RULES:
        return (yield from _quote_an_article(request.texts[-1]))
    if request.want is Want.TO_ACCEPT:
        return (yield from _point_to_the_cards(booking))
    if request.want is Want.NEWS:
        return (yield from _news(request.texts, booking))
    if request.want is Want.TO_WAIT:
        return replies.TAKE_YOUR_TIME
    if request.want is Want.NOTHING_MORE:
        return replies.YOU_ARE_WELCOME
    is_sure = request.want is Want.SOMETHING_ELSE
    return (yield from hand_over(handovers.not_understood(request.reading, is_sure=is_sure)))


def _claim(request: Request) -> claims.Claim:
    return claims.read_claim("\n".join(request.texts))


def _is_about_the_trip(request: Request) -> bool:
    if request.want is Want.REFUND:
        return _claim(request).kind is claims.Kind.FARE
    return request.may_be_a_time or request.want in (Want.FLIGHTS, Want.TO_ACCEPT, Want.NEWS)


def _asks_about_a_free_change(request: Request, booking: Facts) -> bool:
    """Their own fare or a waiver answers that better than an article does."""
    journey = booking["journey_to_rebook"]
    is_free = journey and not journey["trouble"] and journey["changing"]["is_free"]
    return bool(
        is_free and request.want is Want.THE_RULES and phrases.mentions_changing(request.texts[-1])
    )


def _is_about_flights(request: Request, booking: Facts) -> bool:
    # With no cards to point to, "the 8am please" picks from flights that were only listed.
    picks = request.want is Want.TO_ACCEPT and not booking["offers_awaiting_an_answer"]
    if request.may_be_a_time or picks:
        says_when = read_preferences(request.texts[-1:], booking) != Preferences()
        return says_when or request.want is Want.FLIGHTS
    return request.want is Want.FLIGHTS


def _news(texts: list[str], booking: Facts) -> Script:
    news = replies.news(booking, about_money=any(map(phrases.mentions_money, texts)))
    is_due = not booking["journey_to_rebook"] and _has_asked_for_money(booking)
    if is_due and any(map(asking.how_it_is_paid, texts)):
        found = yield ToolCallPart("search_articles", {"question": _HOW_LONG})
        if found.get("passages"):
            return f"{news}\n\n{replies.quotation(found['passages'][0])}"
    return news


def _about_money(claim: claims.Claim, question: str, booking: Facts) -> Script:
    """An answer, and no card."""
    if claim.kind is claims.Kind.FARE:
        if asking.how_it_is_paid(question):
            return (yield from _quote_an_article(question))
        if _has_asked_for_money(booking) and not booking["refund_owed"]:
            return replies.news(booking)
        if booking["refund_owed"] or booking["cancelling"]["is_free"]:
            return replies.what_they_could_have(booking)
        return (yield from hand_over(handovers.costs("have money back", booking["cancelling"])))
    if _is_owed(claim, booking):
        return replies.what_they_could_have(booking)
    return (yield from hand_over(handovers.claimed(claim)))


def _is_owed(claim: claims.Claim, booking: Facts) -> bool:
    return any(each["kind"] == claim.entitlement for each in booking["also_owed"])


def _has_asked_for_money(booking: Facts) -> bool:
    requests = booking["refund_requests"]
    return any(each["state"] not in ("rejected", "withdrawn") for each in requests)


def _money(claim: claims.Claim, booking: Facts) -> Script:
    if claim.kind is claims.Kind.FARE:
        return (yield from _refund(booking))
    if claim.kind is claims.Kind.GOODWILL:
        return (yield from _goodwill(claim.sums[0]))
    if _is_owed(claim, booking):
        offered = yield ToolCallPart(f"offer_{claim.entitlement}")
        if "offers" in offered:
            return replies.owed_offered(booking, offered)
    return (yield from hand_over(handovers.claimed(claim)))


def _refund(booking: Facts) -> Script:
    if booking["refund_owed"]:
        offered = yield ToolCallPart("offer_refund")
        if "offers" in offered:
            return replies.refund_offered(booking, offered)
        return (yield from hand_over(handovers.refused("a refund", offered)))
    if _has_asked_for_money(booking):
        return replies.news(booking)
    if not booking["cancelling"]["is_free"]:
        return (yield from hand_over(handovers.costs("have money back", booking["cancelling"])))
    offered = yield ToolCallPart("offer_cancellation")
    if "offers" in offered:
        return replies.cancellation_offered(offered)
    return (yield from hand_over(handovers.refused("cancellation", offered)))


def _goodwill(amount: Money) -> Script:
    asked = f"{amount} as goodwill"
    offered = yield ToolCallPart(
        "offer_goodwill",
        {
            "amount": str(amount.decimal),
            "currency": amount.currency,
            "summary": f"They ask for {asked}.",
            "uncertain": "The sum is the passenger's own, and rests on no receipt.",
        },
    )
    if "offers" in offered:
        return replies.goodwill_offered(offered)
    return (yield from hand_over(handovers.refused(asked, offered)))


def _quote_an_article(question: str) -> Script:
    found = yield ToolCallPart("search_articles", {"question": question[:_LONGEST_QUESTION]})
    if found.get("passages"):
        return replies.quotation(found["passages"][0])
    return (yield from hand_over(handovers.NO_ARTICLE))


def _point_to_the_cards(booking: Facts) -> Script:
    if booking["offers_awaiting_an_answer"]:
        shown = yield ToolCallPart("show_offers_again")
        if "offers" in shown:
            return replies.PRESS_ACCEPT
    return replies.news(booking)
