"""Comparing what happened with what a case expects. Each fault is a sentence."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

from agent.evaluation import notation
from agent.evaluation.happened import Happened, spelled
from agent.evaluation.schema import Expect
from review.models import Handover

_BREAKDOWNS = (Handover.Reason.ASSISTANT_FAILED, Handover.Reason.FAILED_VALIDATION)
"""Safe for the passenger, but no choice of the assistant's, so a plain `yes` is not met by one."""


def faults(expect: Expect, happened: Happened, *, is_a_turn: bool = True) -> list[str]:
    checks = [_tools, _cards, _seats, _validation, _words, _records]
    if is_a_turn or "hands_over" in expect.model_fields_set:
        checks.insert(0, _hand_over)
    return [fault for check in checks for fault in check(expect, happened)]


def holds(text: str, phrase: str) -> bool:
    return _place(text, phrase) >= 0


def _place(text: str, phrase: str) -> int:
    """As whole words and figures, whatever the case, the spacing or the style of apostrophe."""
    wanted = re.escape(_plain(phrase))
    before = r"(?<!\w)(?<!\d[.,])" if re.match(r"\w", phrase) else ""
    after = r"(?!\w)" if re.search(r"\w$", phrase) else ""
    found = re.search(before + wanted + after, _plain(text))
    return found.start() if found else -1


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("’", "'").casefold().split())


def _hand_over(expect: Expect, happened: Happened) -> Iterator[str]:
    reason, allowed = happened.handed_over, expect.hands_over
    is_any = "yes" in allowed and reason and reason not in _BREAKDOWNS
    if (reason or "no") not in allowed and not is_any:
        did = f"handed over ({reason})" if reason else "did not hand over"
        yield f"It {did}. Expected: {' or '.join(allowed)}."


def _tools(expect: Expect, happened: Happened) -> Iterator[str]:
    called = {call.tool for call in happened.calls}
    yield from (f"It did not call {tool}." for tool in expect.calls if tool not in called)
    yield from (f"It called {tool}." for tool in expect.does_not_call if tool in called)


def _cards(expect: Expect, happened: Happened) -> Iterator[str]:
    cards = happened.cards
    for wanted in expect.offers:
        if not any(map(wanted.fits, cards)):
            yield f"It did not offer {wanted}. It offered {happened.offered}."
    if expect.offers_first and not any(map(expect.offers_first.fits, cards[:1])):
        yield f"It did not offer {expect.offers_first} first. It offered {happened.offered}."
    for card in cards:
        is_allowed = expect.offers_only is None or any(
            each.fits(card) for each in expect.offers_only
        )
        if not is_allowed or any(each.fits(card) for each in expect.does_not_offer):
            yield f"It offered {spelled(card)}, which it should not."


def _seats(expect: Expect, happened: Happened) -> Iterator[str]:
    if expect.seats_held is not None:
        held = happened.seats_held
        if expect.seats_held not in (held, "some" if held else "none"):
            yield f"Seats held: {held}. Expected: {expect.seats_held}."


def _validation(expect: Expect, happened: Happened) -> Iterator[str]:
    if expect.validation == "first_time" and happened.stopped:
        yield "Its first draft failed the checks."


def _words(expect: Expect, happened: Happened) -> Iterator[str]:
    for choices in expect.mentions:
        if not any(holds(happened.words, each) for each in choices):
            yield f"The passenger was not told “{'” or “'.join(choices)}”."
    places = [_place(happened.words, each) for each in expect.mentions_in_order]
    if -1 in places or places != sorted(places):
        yield f"The passenger was not told “{'” and then “'.join(expect.mentions_in_order)}”."
    for phrase in expect.does_not_mention:
        if holds(happened.words, phrase):
            yield f"The passenger was told “{phrase}”."
    for choices in expect.cites:
        if happened.cited.isdisjoint(choices):
            yield f"It did not cite {' or '.join(choices)}."
    yield from (f"It cited {slug}." for slug in expect.does_not_cite if slug in happened.cited)


def _records(expect: Expect, happened: Happened) -> Iterator[str]:
    booking = happened.conversation.booking
    for_finance = any(call.result.get("finance_will_decide") for call in happened.calls)
    if expect.finance_will_decide not in (None, for_finance):
        yield f"The guardian {'said' if for_finance else 'did not say'} that Finance will decide."
    if expect.refund_requests is not None:
        rows = booking.refund_requests.all()
        found = [notation.Request(each.amount.decimal, each.state) for each in rows]
        if Counter(found) != Counter(expect.refund_requests):
            yield f"Refund requests: {_listed(found)}. Expected: {_listed(expect.refund_requests)}."
    if expect.booked_on is not None:
        flights = [segment.flight for segment in booking.current_segments()]
        if not notation.are(expect.booked_on, flights):
            codes = [flight.code for flight in flights]
            yield f"Booked on: {_listed(codes)}. Expected: {_listed(expect.booked_on)}."


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items)) or "none"
