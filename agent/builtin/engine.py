"""The built-in engine's script: which tools it calls, and which reply it gives, for each request.

Like a language model, it has only the messages to go on and only the tools to act through. It keeps
no state: each round replays the script from the top, feeding it the tool results so far, until it
yields a new tool call or returns a reply.
"""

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

Script = Generator[ToolCallPart, Facts, str]
"""A generator that yields tool calls, is sent their results, and returns the reply."""

_SOME_USAGE = RequestUsage(output_tokens=1)
"""A dummy value. Without one, Pydantic AI would count the words of every request."""

_MAX_QUESTION_LENGTH = 2_000
_REFUND_TIME_QUESTION = "How long does a refund take?"

_MAX_TRIPS = 3
_TRIES = 2
_ANY_TIME = TimePreference(leave_after=None, leave_before=None, arrive_by=None)


# The adapter to Pydantic AI


def as_model(classifier: IntentClassifier) -> Model:
    """Wrap the script as a Pydantic AI model, so that the runtime treats it like any other."""

    async def respond(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        return ModelResponse([_next_part(classifier, messages)], usage=_SOME_USAGE)

    return FunctionModel(respond, model_name="builtin")


def _next_part(
    classifier: IntentClassifier, messages: list[ModelMessage]
) -> ToolCallPart | TextPart:
    """Replay the script over this turn's tool results, and return what it does next."""
    # Skip the system prompt and the booking's record: the script calls `get_booking` instead.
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
    script = _answer(request, listed_for=_listed_for(parts[: last_reply + 1]))
    try:
        call = next(script)
        for result in results:
            call = script.send(result)
    except StopIteration as finished:
        checked_money = any("finance_will_decide" in result for result in results)
        return TextPart(f"<{'guardian' if checked_money else 'executor'}>{finished.value}")
    return call


def _listed_for(earlier: Sequence[object]) -> list[str]:
    """Return the question that the last reply answered, if that listed flights and held none."""
    match earlier:
        case [*_, UserPromptPart(content=question), TextPart(content=reply)]:
            return [str(question)] if replies.NOTHING_HELD in reply else []
    return []


# The script


def _answer(request: Request, *, listed_for: list[str]) -> Script:
    """Choose what to do about a request.

    `listed_for` holds the passenger's earlier question, if the last reply only listed flights.
    """
    if request.want is Want.A_PERSON:
        return (yield from _hand_over(replies.PERSON_HANDOVER))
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
        return (yield from _rebook(booking, wants, only_asking=only_asking))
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
    return (
        yield from _hand_over(replies.not_understood_handover(request.reading, is_sure=is_sure))
    )


def _hand_over(handover: Handover) -> Script:
    yield ToolCallPart("hand_over", asdict(handover))
    return ""  # The turn ends with the call, so nobody reads this.


def _claim(request: Request) -> claims.Claim:
    return claims.read_claim("\n".join(request.texts))


def _is_about_the_trip(request: Request) -> bool:
    if request.want is Want.REFUND:
        return _claim(request).kind is claims.Kind.FARE
    return request.may_be_a_time or request.want in (Want.FLIGHTS, Want.TO_ACCEPT, Want.NEWS)


def _asks_about_a_free_change(request: Request, booking: Facts) -> bool:
    """Whether they ask about changing a trip that is free to change.

    Their own fare or a waiver answers that better than an article does.
    """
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
        found = yield ToolCallPart("search_articles", {"question": _REFUND_TIME_QUESTION})
        if found.get("passages"):
            return f"{news}\n\n{replies.quotation(found['passages'][0])}"
    return news


def _quote_an_article(question: str) -> Script:
    found = yield ToolCallPart("search_articles", {"question": question[:_MAX_QUESTION_LENGTH]})
    if found.get("passages"):
        return replies.quotation(found["passages"][0])
    return (yield from _hand_over(replies.NO_ARTICLE_HANDOVER))


def _point_to_the_cards(booking: Facts) -> Script:
    """Answer a "yes" by showing the cards again, since only pressing Accept takes an offer."""
    if booking["offers_awaiting_an_answer"]:
        shown = yield ToolCallPart("show_offers_again")
        if "offers" in shown:
            return replies.PRESS_ACCEPT
    return replies.news(booking)


# Money


def _about_money(claim: claims.Claim, question: str, booking: Facts) -> Script:
    """Answer a question about money, without making an offer."""
    if claim.kind is claims.Kind.FARE:
        if phrases.how_it_is_paid(question):
            return (yield from _quote_an_article(question))
        if _has_asked_for_money(booking) and not booking["refund_owed"]:
            return replies.news(booking)
        if booking["refund_owed"] or booking["cancelling"]["is_free"]:
            return replies.what_they_could_have(booking)
        return (
            yield from _hand_over(replies.cost_handover("have money back", booking["cancelling"]))
        )
    if _is_owed(claim, booking):
        return replies.what_they_could_have(booking)
    return (yield from _hand_over(replies.claim_handover(claim)))


def _money(claim: claims.Claim, booking: Facts) -> Script:
    """Offer the money that they ask for, or hand over."""
    if claim.kind is claims.Kind.FARE:
        return (yield from _refund(booking))
    if claim.kind is claims.Kind.GOODWILL:
        return (yield from _goodwill(claim.sums[0]))
    if _is_owed(claim, booking):
        tool = "offer_care" if claim.entitlement == "care" else "offer_compensation"
        offered = yield ToolCallPart(tool)
        if "offers" in offered:
            return replies.owed_offered(booking, offered)
    return (yield from _hand_over(replies.claim_handover(claim)))


def _refund(booking: Facts) -> Script:
    if booking["refund_owed"]:
        offered = yield ToolCallPart("offer_refund")
        if "offers" in offered:
            return replies.refund_offered(booking, offered)
        return (yield from _hand_over(replies.refusal_handover("a refund", offered)))
    if _has_asked_for_money(booking):
        return replies.news(booking)
    if not booking["cancelling"]["is_free"]:
        return (
            yield from _hand_over(replies.cost_handover("have money back", booking["cancelling"]))
        )
    offered = yield ToolCallPart("offer_cancellation")
    if "offers" in offered:
        return replies.cancellation_offered(offered)
    return (yield from _hand_over(replies.refusal_handover("cancellation", offered)))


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
    return (yield from _hand_over(replies.refusal_handover(asked, offered)))


def _is_owed(claim: claims.Claim, booking: Facts) -> bool:
    return any(debt["kind"] == claim.entitlement for debt in booking["also_owed"])


def _has_asked_for_money(booking: Facts) -> bool:
    requests = booking["refund_requests"]
    return any(request["state"] not in ("rejected", "withdrawn") for request in requests)


# Flights


def _rebook(booking: Facts, wants: Preferences, *, only_asking: bool) -> Script:
    """Search for flights and offer them or, if the passenger is only asking, list them."""
    journey = booking["journey_to_rebook"]
    if journey is None:
        return (yield from _hand_over(replies.NOTHING_TO_CHANGE_HANDOVER))
    if booking["child_alone"]:
        return (yield from _hand_over(replies.CHILD_ALONE_HANDOVER))
    if not journey["changing"]["is_free"]:
        return (
            yield from _hand_over(replies.cost_handover("change their flight", journey["changing"]))
        )
    if wants.elsewhere.wanted:
        return (yield from _hand_over(replies.elsewhere_handover(journey, wants.elsewhere.wanted)))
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
        offered = yield ToolCallPart(
            "offer_flights", {"flight_ids": list(map(_flight_ids, flights))}
        )
        if "offers" in offered:
            return replies.flights_offered(booking, flights, wants, met)
    return (yield from _hand_over(replies.no_seats_handover(journey, found)))


def _search(
    wants: Preferences, journey: Facts, is_later: bool
) -> Generator[ToolCallPart, Facts, tuple[list[Facts], Preferences, Facts]]:
    """Return the best trips, the preferences that they meet, and the last search result.

    The passenger's times are relaxed first. Their routing is dropped only when nothing else is
    left.
    """
    nearest: list[Facts] = []
    found: Facts = {}
    for timing, number in _searches_to_try(wants, journey):
        flights: list[Facts] = []
        for piece in wants.around_what_is_ruled_out(timing):
            if len(flights) < _MAX_TRIPS:
                limits = {name: at.isoformat() for name, at in asdict(piece).items() if at}
                rest = asdict(wants.routing) | {"flight_number": number, "later_journey": is_later}
                given = {name: value for name, value in rest.items() if value}
                found = yield ToolCallPart("search_flights", limits | given)
                flights += found.get("flights", [])
                if not (nearest or number):
                    nearest = [trip for trip in found.get("nearest", []) if wants.allows(trip)]
        if flights:
            as_asked = timing if timing == wants.timing else None
            return (
                flights[:_MAX_TRIPS],
                replace(wants, timing=as_asked, flight_number=number),
                found,
            )
    best = [trip for trip in nearest if trip["unmet"] == nearest[0]["unmet"]][:_MAX_TRIPS]
    is_in_time = best and asdict(_ANY_TIME).keys().isdisjoint(best[0]["unmet"])
    timing_met = wants.timing if is_in_time else None
    return best, replace(wants, timing=timing_met, flight_number=None, routing=Routing()), found


def _flight_ids(trip: Facts) -> int | list[int]:
    """Return a trip in the form that `offer_flights` takes: an id, or a list for a connection."""
    further = [flight["flight_id"] for flight in trip.get("then", [])]
    return [trip["flight_id"], *further] if further else int(trip["flight_id"])


def _searches_to_try(wants: Preferences, journey: Facts) -> list[tuple[TimePreference, int | None]]:
    """List the searches to try, from the strictest to the loosest.

    These are: what they asked for, anything that arrives in time, the next flights, and any flight.
    """
    timing = wants.timing
    start = timing.leave_after if timing else datetime.fromisoformat(journey["was_to_depart"])
    later = replace(_ANY_TIME, leave_after=start)
    in_time = (
        replace(_ANY_TIME, arrive_by=timing.arrive_by) if timing and timing.arrive_by else later
    )
    named = [(timing or _ANY_TIME, wants.flight_number)] if wants.flight_number else []
    windows = dict.fromkeys([timing or later, in_time, later, _ANY_TIME])
    return [*named, *((window, None) for window in windows)]
