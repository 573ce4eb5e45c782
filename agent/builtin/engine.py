"""The built-in engine, in the shape of a model. It is rules and templates, not a language model.

Like a language model it has only the messages to go on, and only the tools to act through. Its
script is replayed from the top each round, fed the tool results so far, until it has something new
to say.
"""

# MERGED: A script yields tool calls, is sent their results, and returns a reply.

# MERGED: What the built-in engine does about each thing that a passenger can want.

# MERGED: The script for a passenger who wants another flight.

from collections.abc import Generator, Sequence
from dataclasses import asdict, replace
from datetime import datetime

from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai.usage import RequestUsage

from agent.builtin import replies
from agent.builtin.preferences import Preferences, read_preferences
from agent.builtin.replies import Handover
from agent.language import claims, phrases
from agent.language.intents import IntentClassifier, Request, Want, triage
from agent.language.routes import Routing
from agent.language.windows import TimePreference
from agent.tools.facts import Facts
from rebooking.core.money import Money

_SOME_USAGE = RequestUsage(output_tokens=1)
"""Nothing reads it. Given none, Pydantic AI would count the words of every request."""


Script = Generator[ToolCallPart, Facts, str]


_LONGEST_QUESTION = 2_000
_HOW_LONG = "How long does a refund take?"


_CARDS = 3
_TRIES = 2
_ANY_TIME = TimePreference(leave_after=None, leave_before=None, arrive_by=None)


def as_model(classifier: IntentClassifier) -> Model:
    async def respond(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        return ModelResponse([_next_move(classifier, messages)], usage=_SOME_USAGE)

    return FunctionModel(respond, model_name="builtin")


def _next_move(
    classifier: IntentClassifier, messages: list[ModelMessage]
) -> ToolCallPart | TextPart:
    # It starts after the prompt and the record, since it reads the booking through its tool.
    parts = [part for message in messages for part in message.parts][2:]
    last_reply = max(
        (at for at, part in enumerate(parts) if isinstance(part, TextPart)), default=-1
    )
    this_turn = parts[last_reply + 1 :]
    unanswered = [str(part.content) for part in this_turn if isinstance(part, UserPromptPart)]
    results = [
        part.model_response_object() for part in this_turn if isinstance(part, ToolReturnPart)
    ]

    request = triage(classifier, unanswered, is_follow_up=last_reply >= 0)
    moves = answer(request, listed_for=_listed_for(parts[: last_reply + 1]))
    try:
        call = next(moves)
        for result in results:
            call = moves.send(result)
    except StopIteration as finished:
        checked_money = any("finance_will_decide" in result for result in results)
        return TextPart(f"<{'guardian' if checked_money else 'executor'}>{finished.value}")
    return call


def _listed_for(earlier: Sequence[object]) -> list[str]:
    """The question that the last reply answered, if it listed flights and held none."""
    match earlier:
        case [*_, UserPromptPart(content=question), TextPart(content=reply)]:
            return [str(question)] if replies.NOTHING_HELD in reply else []
    return []


def hand_over(handover: Handover) -> Script:
    yield ToolCallPart("hand_over", asdict(handover))
    return ""  # The turn ends with the call, so nobody reads this.


def answer(request: Request, *, listed_for: list[str]) -> Script:
    """`listed_for` has their earlier question, if the last reply listed flights and held none."""
    if request.want is Want.A_PERSON:
        return (yield from hand_over(replies.PERSON_HANDOVER))
    booking = yield ToolCallPart("get_booking")
    if "change_being_confirmed" in booking and _is_about_the_trip(request):
        return replies.still_confirming(booking)
    if booking["later_journey"] and any(map(phrases.mentions_the_way_back, request.texts)):
        booking = {**booking, "journey_to_rebook": booking["later_journey"]}
    asks_about_terms = _asks_about_a_free_change(request, booking)
    taken_up = listed_for if request.want is Want.TO_ACCEPT else []
    if asks_about_terms or taken_up or _is_about_flights(request, booking):
        wants = read_preferences([*taken_up, *request.texts], booking)
        only_asking = asks_about_terms or phrases.only_asks(request.texts[-1])
        return (yield from rebook(booking, wants, only_asking=only_asking))
    if request.want is Want.REFUND:
        claim = _claim(request)
        if phrases.only_asks(request.texts[-1]):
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
    return (yield from hand_over(replies.not_understood_handover(request.reading, is_sure=is_sure)))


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
    if is_due and any(map(phrases.how_it_is_paid, texts)):
        found = yield ToolCallPart("search_articles", {"question": _HOW_LONG})
        if found.get("passages"):
            return f"{news}\n\n{replies.quotation(found['passages'][0])}"
    return news


def _about_money(claim: claims.Claim, question: str, booking: Facts) -> Script:
    """An answer, and no card."""
    if claim.kind is claims.Kind.FARE:
        if phrases.how_it_is_paid(question):
            return (yield from _quote_an_article(question))
        if _has_asked_for_money(booking) and not booking["refund_owed"]:
            return replies.news(booking)
        if booking["refund_owed"] or booking["cancelling"]["is_free"]:
            return replies.what_they_could_have(booking)
        return (
            yield from hand_over(replies.cost_handover("have money back", booking["cancelling"]))
        )
    if _is_owed(claim, booking):
        return replies.what_they_could_have(booking)
    return (yield from hand_over(replies.claim_handover(claim)))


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
    return (yield from hand_over(replies.claim_handover(claim)))


def _refund(booking: Facts) -> Script:
    if booking["refund_owed"]:
        offered = yield ToolCallPart("offer_refund")
        if "offers" in offered:
            return replies.refund_offered(booking, offered)
        return (yield from hand_over(replies.refusal_handover("a refund", offered)))
    if _has_asked_for_money(booking):
        return replies.news(booking)
    if not booking["cancelling"]["is_free"]:
        return (
            yield from hand_over(replies.cost_handover("have money back", booking["cancelling"]))
        )
    offered = yield ToolCallPart("offer_cancellation")
    if "offers" in offered:
        return replies.cancellation_offered(offered)
    return (yield from hand_over(replies.refusal_handover("cancellation", offered)))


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
    return (yield from hand_over(replies.refusal_handover(asked, offered)))


def _quote_an_article(question: str) -> Script:
    found = yield ToolCallPart("search_articles", {"question": question[:_LONGEST_QUESTION]})
    if found.get("passages"):
        return replies.quotation(found["passages"][0])
    return (yield from hand_over(replies.NO_ARTICLE_HANDOVER))


def _point_to_the_cards(booking: Facts) -> Script:
    if booking["offers_awaiting_an_answer"]:
        shown = yield ToolCallPart("show_offers_again")
        if "offers" in shown:
            return replies.PRESS_ACCEPT
    return replies.news(booking)


def rebook(booking: Facts, wants: Preferences, *, only_asking: bool) -> Script:
    journey = booking["journey_to_rebook"]
    if journey is None:
        return (yield from hand_over(replies.NOTHING_TO_CHANGE_HANDOVER))
    if booking["child_alone"]:
        return (yield from hand_over(replies.CHILD_ALONE_HANDOVER))
    if not journey["changing"]["is_free"]:
        return (
            yield from hand_over(replies.cost_handover("change their flight", journey["changing"]))
        )
    if wants.elsewhere.wanted:
        return (yield from hand_over(replies.elsewhere_handover(journey, wants.elsewhere.wanted)))
    if wants.doubt:
        return replies.QUESTIONS[wants.doubt]
    for _ in range(_TRIES):  # A flight can fill between the search and the hold.
        flights, met, found = yield from _search(
            wants, journey, journey is booking["later_journey"]
        )
        if not flights:
            break
        if only_asking:
            return replies.options(booking, flights, wants, met)
        offered = yield ToolCallPart("offer_flights", {"flight_ids": list(map(_ids, flights))})
        if "offers" in offered:
            return replies.flights_offered(booking, flights, wants, met)
    return (yield from hand_over(replies.no_seats_handover(journey, found)))


def _search(
    wants: Preferences, journey: Facts, is_later: bool
) -> Generator[ToolCallPart, Facts, tuple[list[Facts], Preferences, Facts]]:
    """The best trips to be had, as much of the preferences as they meet, and the last result.

    Their times give way first, and how they want to travel only when nothing else is left.
    """
    nearest: list[Facts] = []
    found: Facts = {}
    for wish, number in _ever_looser(wants, journey):
        flights: list[Facts] = []
        for piece in wants.around_what_is_ruled_out(wish):
            if len(flights) < _CARDS:
                limits = {name: at.isoformat() for name, at in asdict(piece).items() if at}
                rest = asdict(wants.routing) | {"flight_number": number, "later_journey": is_later}
                given = {name: value for name, value in rest.items() if value}
                found = yield ToolCallPart("search_flights", limits | given)
                flights += found.get("flights", [])
                if not (nearest or number):
                    nearest = [each for each in found.get("nearest", []) if wants.allows(each)]
        if flights:
            as_wished = wish if wish == wants.wish else None
            return flights[:_CARDS], replace(wants, wish=as_wished, flight_number=number), found
    best = [each for each in nearest if each["unmet"] == nearest[0]["unmet"]][:_CARDS]
    is_in_time = best and asdict(_ANY_TIME).keys().isdisjoint(best[0]["unmet"])
    wish_met = wants.wish if is_in_time else None
    return best, replace(wants, wish=wish_met, flight_number=None, routing=Routing()), found


def _ids(trip: Facts) -> int | list[int]:
    further = [each["flight_id"] for each in trip.get("then", [])]
    return [trip["flight_id"], *further] if further else int(trip["flight_id"])


def _ever_looser(wants: Preferences, journey: Facts) -> list[tuple[TimePreference, int | None]]:
    """What they asked for; then whatever is there in time; then the next flights; then any."""
    wish = wants.wish
    start = wish.leave_after if wish else datetime.fromisoformat(journey["was_to_depart"])
    later = replace(_ANY_TIME, leave_after=start)
    in_time = replace(_ANY_TIME, arrive_by=wish.arrive_by) if wish and wish.arrive_by else later
    named = [(wish or _ANY_TIME, wants.flight_number)] if wants.flight_number else []
    windows = dict.fromkeys([wish or later, in_time, later, _ANY_TIME])
    return [*named, *((window, None) for window in windows)]
