"""Say what a passenger has not seen, as an e-mail and as a text message.

Every word is fixed wording or comes from a record. A reply is announced and never quoted, since it
may have gone unreviewed or hold a voucher's code. The sender adds the link. Each summary is
written with its passenger's language active.

The safety notice is left out on purpose: see `safety_texts`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta, tzinfo
from functools import cached_property
from uuid import UUID

from django.db.models import Max, Q
from django.utils import timezone, translation

from approvals.models import RefundRequest
from rebooking import entitlements
from rebooking.bookings.trips import Trouble
from rebooking.core import policy
from rebooking.core.phrases import local, phrase, phrase_in
from rebooking.entitlements import Break, RefundDue, Rights
from rebooking.models import Acceptance, Booking, Flight, Offer, Passenger, Segment
from review.conversations import party_wording
from review.disruptions import automatic_refunds, wording
from review.models import Conversation, Letter, Message
from review.portal import news, short_links
from review.portal.news import SOON, News, Rank
from review.portal.phrasing import Sentence, Style, in_gsm, segments

About = Message.About

LINK_LENGTH = 40
"""The least room that a text leaves for its link."""

HOW_TO_STOP = phrase_in("news", "STOP to opt out")

_STILL_AWAKE = timedelta(hours=1)
"""A reply is urgent for this long after the passenger wrote."""

_SUBJECT = phrase_in("news", "{headline} ({airline} booking {reference})")
_SUBJECT_WITHOUT_AIRLINE = phrase_in("news", "{headline} (booking {reference})")
_CONFIRMING = phrase(
    "We are still confirming your new flights with the airline's reservation system. Your seats "
    "are held, and we will tell you when it answers."
)
_UNTIL_ACCEPTED = phrase_in("news", "Nothing changes until you accept on your trip page.")
_CHOOSE = phrase_in("news", "Choose a refund or new flights.")
_CHOOSE_OR_REFUNDED = phrase_in("news", "Choose new flights, or we will refund {amount}.")
_SEE_CHOICES = phrase_in("news", "See your choices.")
_MORE = phrase_in("news", "There is more news.")


@dataclass(frozen=True)
class Summary:
    """One passenger's unseen news."""

    language: str
    subject: str
    body: str
    """The e-mail's paragraphs, without its link and signature."""
    text: str
    """In GSM-7, without its link. With that it is one segment, unless the main facts need more."""
    first_text: str
    """The same for a number's first text, which leaves room for `HOW_TO_STOP` if it can."""
    is_urgent: bool
    """Whether it is worth waking them for."""
    letter_ids: frozenset[int]
    """The notifications that it covers."""


def summarise(letters: Iterable[Letter]) -> dict[UUID, Summary]:
    """Summarise these notifications, by conversation id. Pass a few hundred at a time.

    The number of queries does not grow with the number of passengers.
    """
    with policy.read_once():
        airline = " ".join(policy.AIRLINE_NAME.get().split())
        summaries = {}
        for pk, unseen in _load(letters).items():
            with translation.override(unseen.language):
                summaries[pk] = _summary(unseen, airline)
        return summaries


# What they have not seen


@dataclass
class _Unseen:
    """One booking's unseen messages, and the records behind them."""

    booking: Booking
    language: str
    letters: list[Letter]
    rights: Rights
    has_just_written: bool
    refund_is_coming: bool
    messages: list[Message] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    offers: dict[int, Offer] = field(default_factory=dict)
    carded: set[int] = field(default_factory=set)
    """The ids of the offers that came with the messages."""
    requests: dict[int, RefundRequest] = field(default_factory=dict)
    decided: list[int] = field(default_factory=list)
    """The id of the request behind each of Finance's decisions, oldest first."""

    @cached_property
    def about(self) -> list[tuple[str, int]]:
        return [(what, pk) for message in self.messages for what, pk in message.about]

    @cached_property
    def waiting(self) -> list[Offer]:
        """The offers that they can accept, best first."""
        shown = (o for o in self.offers.values() if o.present_state == Offer.State.SHOWN)
        return Offer.in_card_order(shown)

    @property
    def main_offers(self) -> list[Offer]:
        """Those that are waiting, less meals and hotels, which settle nothing about the trip."""
        return [offer for offer in self.waiting if not offer.is_care]

    @property
    def breaks(self) -> list[Break]:
        """The disruptions that they have yet to choose about."""
        return [] if self.booking.is_confirming else self.rights.breaks

    @property
    def zone(self) -> tzinfo:
        first = self.segments[0].flight if self.segments else None
        return first.origin_airport.zone if first else timezone.get_default_timezone()

    def zone_of(self, offer: Offer) -> tzinfo:
        """Return the zone for an offer's deadline: where its flights begin, if it has any."""
        return offer.every_leg[0].flight.origin_airport.zone if offer.every_leg else self.zone

    def count(self, topic: Letter.Topic) -> int:
        return sum(letter.topic == topic for letter in self.letters)

    def unless_all(self, due: RefundDue | None) -> list[Passenger]:
        return party_wording.unless_all(due.passengers if due else (), self.booking.party())

    def on(self, flight: Flight) -> list[Passenger]:
        """Return the passengers who have or had a flight, unless they are everyone."""
        groups = {segment.group for segment in self.segments if segment.flight_id == flight.pk}
        party = self.booking.party()
        return party_wording.unless_all((one for one in party if one.group in groups), party)


def _load(letters: Iterable[Letter]) -> dict[UUID, _Unseen]:
    theirs = defaultdict(list)
    for letter in letters:
        theirs[letter.conversation_id].append(letter)
    conversations = Conversation.objects.filter(pk__in=theirs).annotate(
        wrote_at=Max("messages__at", filter=Q(messages__role=Message.Role.PASSENGER))
    )
    found = {conversation.booking_id: conversation for conversation in conversations}
    bookings = Booking.objects.prefetch_related("passengers").in_bulk(found)
    rights = entitlements.of_bookings(bookings.values())
    coming = automatic_refunds.coming({pk: owed.refund for pk, owed in rights.items()})
    lately = timezone.now() - _STILL_AWAKE
    by_booking, by_conversation = {}, {}
    for pk, conversation in found.items():
        conversation.booking = bookings[pk]
        by_booking[pk] = by_conversation[conversation.pk] = _Unseen(
            booking=bookings[pk],
            language=conversation.reads,
            letters=theirs[conversation.pk],
            rights=rights[pk],
            has_just_written=bool(conversation.wrote_at and conversation.wrote_at >= lately),
            refund_is_coming=pk in coming,
        )
    if by_booking:
        _load_messages(by_conversation)
        _load_offers(by_booking)
        _load_requests(by_booking)
    return by_conversation


def _load_messages(every: dict[UUID, _Unseen]) -> None:
    since = {pk: min(letter.at for letter in unseen.letters) for pk, unseen in every.items()}
    ours = Message.objects.filter(conversation__in=every, at__gte=min(since.values()))
    ours = ours.exclude(role=Message.Role.PASSENGER)
    cards = defaultdict(set)
    for pk, offer_id in ours.filter(offers__isnull=False).values_list("pk", "offers"):
        cards[pk].add(offer_id)
    for message in ours:
        if message.at >= since[message.conversation_id]:
            every[message.conversation_id].messages.append(message)
            every[message.conversation_id].carded |= cards[message.pk]


def _load_offers(every: dict[int, _Unseen]) -> None:
    segments = Segment.objects.filter(booking__in=every).select_related("flight")
    for segment in segments.order_by("flight__departs", "pk"):
        segment.booking = every[segment.booking_id].booking
        every[segment.booking_id].segments.append(segment)
    offers = list(Offer.objects.filter(booking__in=every).exclude(shown_at=None))
    Offer.load_legs(offers)
    links = Offer.segments.through.objects.filter(offer__booking__in=every)
    replaces = set(links.values_list("offer", "segment"))
    for offer in offers:
        unseen = every[offer.booking_id]
        offer.booking, unseen.offers[offer.pk] = unseen.booking, offer
        offer.replaced = Offer.in_trip_order(
            segment for segment in unseen.segments if (offer.pk, segment.pk) in replaces
        )


def _load_requests(every: dict[int, _Unseen]) -> None:
    requests = RefundRequest.objects.filter(booking__in=every)
    for request in requests.select_related("voucher", "offer__acceptance").prefetch_related(
        "decisions"
    ):
        request.offer.booking = every[request.booking_id].booking
        every[request.booking_id].requests[request.pk] = request
    for unseen in every.values():
        made = (one for request in unseen.requests.values() for one in request.decisions.all())
        unseen.decided = [decision.request_id for decision in sorted(made, key=lambda d: d.pk)]


# What is new


def _news(unseen: _Unseen) -> list[News]:
    """Return what happened, most important first. There is always something."""
    found = [*_flight_news(unseen), *_offer_news(unseen), *_money_news(unseen)]
    if (hotel := unseen.rights.hotel) and any(message.kind for message in unseen.messages):
        only = party_wording.unless_all(hotel.passengers, unseen.booking.party())
        found.append(news.of_hotel(hotel, only))
    found += [news.PLAIN[what] for what in dict(unseen.about) if what in news.PLAIN]
    if unseen.count(Letter.Topic.REPLY):
        found.append(news.REPLY)
    # With nothing newer, as for a corrected address, what still stands is the news.
    found = found or [_of_break(one) for one in unseen.breaks]
    return sorted(found, key=lambda one: one.rank) or [news.ANSWER]


def _flight_news(unseen: _Unseen) -> Iterator[News]:
    """Yield the latest word on each flight that a notice was about."""
    said = defaultdict(list)
    for what, pk in unseen.about:
        if what in Message.ABOUT_FLIGHTS:
            said[pk].append(what)
    breaks = {found.segment.flight_id: found for found in unseen.rights.breaks}
    held = {segment.flight_id for segment in unseen.segments if segment.state in Segment.CURRENT}
    for flight in dict.fromkeys(s.flight for s in unseen.segments if s.flight_id in said):
        whats, only = said[flight.pk], unseen.on(flight)
        corrections = [what for what in whats if what not in (About.DISRUPTED, About.RETIMED)]
        if whats[-1] == About.TAKEN_OFF:
            yield news.of_flight(flight, About.TAKEN_OFF, only)
        elif About.REINSTATED in whats and not (flight.is_cancelled or flight.is_diverted):
            yield news.of_flight(flight, About.REINSTATED, only)
        elif flight.pk in breaks:
            yield _of_break(breaks[flight.pk])
        elif flight.is_cancelled:
            if flight.pk in held:
                yield news.of_flight(flight, Trouble.CANCELLED, only)
        elif corrections or whats[-1] == About.RETIMED:
            yield news.of_flight(flight, (corrections or whats)[-1], only)
    if not said.keys() & breaks and any(what == About.LAUNCH for what, _ in unseen.about):
        yield from map(_of_break, unseen.breaks)


def _of_break(found: Break) -> News:
    return news.of_flight(found.segment.flight, found.trouble, found.only)


def _offer_news(unseen: _Unseen) -> Iterator[News]:
    """Yield the latest word on each party's change of flights, and on an offer that has ended."""
    changes = [unseen.offers[pk] for what, pk in unseen.about if what == About.CHANGE]
    for at, offer in enumerate(changes):
        later = changes[at + 1 :]
        is_overtaken = offer.state != Offer.State.ACCEPTED and any(
            map(offer.shares_passengers_with, later)
        )
        is_replaced = any(s.from_offer_id == offer.pk for one in later for s in one.replaced)
        if not (offer in later or is_overtaken or is_replaced):
            yield news.of_change(offer)
    ended = [pk for what, pk in unseen.about if what == About.OFFER_ENDED]
    lapsed = (
        pk
        for pk in sorted(unseen.carded)
        if pk in unseen.offers and unseen.offers[pk].present_state == Offer.State.EXPIRED
    )
    if not (ended or changes or unseen.main_offers):
        ended = list(lapsed)
    yield from [news.of_ended_offer(unseen.offers[pk]) for pk in ended if pk in unseen.offers][:1]


def _money_news(unseen: _Unseen) -> Iterator[News]:
    """Yield the latest word on each request. An approval has a notification, but no message."""
    decisions = unseen.count(Letter.Topic.DECISION)
    latest = dict.fromkeys(unseen.decided[-decisions:] if decisions else [], str(About.REQUEST))
    by_offer = {request.offer_id: request.pk for request in unseen.requests.values()}
    latest |= {by_offer[pk]: About.REQUEST for pk in unseen.carded if pk in by_offer}
    latest |= {pk: what for what, pk in unseen.about if what in Message.ABOUT_REQUESTS}
    for pk, what in sorted(latest.items(), reverse=True):
        request = unseen.requests[pk]
        if what != About.REQUEST:
            yield news.of_debt(request, what)
        else:
            by_law = request.offer.acceptance.channel == Acceptance.Channel.LAW
            yield news.of_request(request, is_automatic=by_law)


# Writing it


def _summary(unseen: _Unseen, airline: str) -> Summary:
    found = _news(unseen)
    headlines = [one.headline for one in found]
    if found == [news.ANSWER] and unseen.waiting:
        found, headlines = [], [_next_step(unseen) or news.ANSWER.headline]
    subject = local(_SUBJECT if airline else _SUBJECT_WITHOUT_AIRLINE).format(
        headline=headlines[0].written(Style.SUBJECT).removesuffix("."),
        airline=airline,
        reference=unseen.booking.reference,
    )
    wordings = _wordings(headlines, _next_step(unseen) if found else None, airline)
    signed = [text for text in wordings if text.startswith(in_gsm(airline))]
    return Summary(
        language=unseen.language,
        subject=" ".join(subject.split()),
        body="\n\n".join(map(local, filter(None, _paragraphs(unseen, found)))),
        text=_cheapest(wordings),
        first_text=_cheapest(signed, f"\n{in_gsm(local(HOW_TO_STOP))}"),
        is_urgent=_is_urgent(unseen, found),
        letter_ids=frozenset(letter.pk for letter in unseen.letters),
    )


def _paragraphs(unseen: _Unseen, found: list[News]) -> Iterator[str]:
    """Yield the news, then their rights, since many never follow the link, and then any offers."""
    rights, breaks = unseen.rights, unseen.breaks
    yield from (_in_full(one) for one in found if one.rank < Rank.FLIGHT)
    changes = _changes(unseen)
    yield from changes
    said = " ".join(changes)
    yield wording.status([b for b in breaks if wording.flight_name(b.segment.flight) not in said])
    is_said = bool(changes or breaks)
    yield from (
        _in_full(one)
        for one in found
        if one.rank > Rank.FLIGHT or (one.rank == Rank.FLIGHT and not is_said)
    )
    if unseen.booking.is_confirming and all(one.rank != Rank.CHANGE for one in found):
        yield _CONFIRMING
    due = rights.refund
    if rights.refund_right:
        right = wording.refund_and_sum(due) if due else rights.refund_right
        yield party_wording.for_some(unseen.unless_all(due), right)
    if breaks and unseen.refund_is_coming:
        yield party_wording.for_some(unseen.unless_all(due and due.by_law), wording.IF_SILENT)
    for offer in unseen.waiting:
        yield "\n".join(one.written(Style.MAIL) for one in news.terms(offer, unseen.zone_of(offer)))
    if unseen.waiting:
        yield _UNTIL_ACCEPTED


def _in_full(one: News) -> str:
    gap = "\n" if one.rank == Rank.CHANGE else " "
    return gap.join(sentence.written(Style.MAIL) for sentence in (one.headline, *one.details))


def _changes(unseen: _Unseen) -> list[str]:
    """Return the changes that unseen notices report, oldest first. Of repeats, keep the last."""
    right = unseen.rights.refund_right
    notices = (message.words for message in unseen.messages if message.kind)
    changes = [change for notice in notices for change in wording.changes_in(notice, right)]
    return list(dict.fromkeys(reversed(changes)))[::-1]


def _next_step(unseen: _Unseen) -> Sentence | None:
    """Say what they can do, if anything waits for them."""
    due = unseen.rights.refund
    if waiting := unseen.main_offers or ([] if unseen.breaks else unseen.waiting):
        offer = waiting[0]
        may_refund = bool(due and any(map(offer.is_for, due.passengers)))
        return news.how_to_accept(offer, unseen.zone_of(offer), may_refund=may_refund)
    if not unseen.breaks:
        return None
    if due and due.by_law and unseen.refund_is_coming:
        only = unseen.unless_all(due.by_law)
        return Sentence(_CHOOSE_OR_REFUNDED, only, amount=due.by_law.amount)
    can_change = not any(found.segment.flight.has_left for found in unseen.breaks)
    return (
        Sentence(_CHOOSE, unseen.unless_all(due)) if due and can_change else Sentence(_SEE_CHOICES)
    )


def _wordings(headlines: list[Sentence], step: Sentence | None, airline: str) -> list[str]:
    """Return the ways to word a text, fullest first.

    They give up the city, then the sender's name, then other news. The main news and the next step
    are never cut, even if they take a second segment.
    """
    first, steps = headlines[0], [step] if step else []
    choices = [[*headlines, *steps]]
    if len(headlines) > 1:
        choices += [[first, *steps, Sentence(_MORE)], [first, *steps]]
    sender = f"{airline}: " if airline else ""
    return [
        in_gsm(opening + _joined(sentences, style))
        for sentences in choices
        for opening, style in ((sender, Style.TEXT), (sender, Style.TIGHT), ("", Style.TIGHT))
    ]


def _cheapest(wordings: Iterable[str], ending: str = "") -> str:
    """Return the first of the wordings that take fewest segments, with a link and this ending."""
    link = " " * (1 + max(LINK_LENGTH, short_links.length()))
    return min(wordings, key=lambda text: segments(text + link + ending))


def _joined(sentences: list[Sentence], style: Style) -> str:
    """Join sentences, naming the same passengers only once."""
    return " ".join(
        sentence.written(style, with_names=at == 0 or [*sentence.only] != [*sentences[at - 1].only])
        for at, sentence in enumerate(sentences)
    )


def _is_urgent(unseen: _Unseen, found: list[News]) -> bool:
    """Whether they could lose a flight, an offer of one or tonight's care by hearing tomorrow."""
    now = timezone.now()
    flights = [s.flight for s in unseen.segments if s.state in Segment.CURRENT and not s.flown]
    is_travelling = any(
        abs(flight.estimated_departs - now) <= SOON and not flight.has_landed for flight in flights
    )
    is_running_out = any(
        offer.pk in unseen.carded
        and offer.expires_at <= now + SOON
        and (offer.kind == Offer.Kind.ITINERARY or offer.is_care)
        for offer in unseen.waiting
    )
    pressing = (Rank.CHANGE_FAILED, Rank.CHANGE, Rank.OFFER_ENDED, Rank.REPLY)
    return (
        is_running_out
        or any(one.is_urgent or (is_travelling and one.rank in pressing) for one in found)
        or (unseen.has_just_written and news.REPLY in found)
    )
