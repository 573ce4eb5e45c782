"""One booking's case file, for a regulator or a court.

It has only what passed between the airline and the passenger, and who decided what. An event
appears only if its kind is listed here, and is described from its record's terms. So no note,
reason, draft or token can reach the file, even from a kind of event that is added later.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Model, Q

from approvals.models import Decision, Payout, RefundRequest, Voucher
from rebooking.core import chain, database, events, history, languages
from rebooking.core.actors import Actor
from rebooking.core.models import ActorKind, Countdown, Event, Role, Staff
from rebooking.models import Acceptance, Booking, Confirmation, Flight, Offer, Segment
from rebooking.models.offers import offers_with_flights
from rebooking.models.rights import Breakage, CauseRuling, Ruling
from review.conversations.party_wording import full_names
from review.models import Conversation, Delivery, Letter, Message
from review.portal import insurer_letter
from review.portal.notifications import CHANNELS

ROLES = (Role.LEAD, Role.ADMIN)
"""Who may open one, besides auditors. These can already read both its words and its money."""

_HEADINGS = {
    "booking.received": "Booking received from the airline",
    "booking.updated_by_the_airline": "Booking updated by the airline",
    "booking.divided": "Party divided",
    "booking.rebooked": "Rebooked",
    "flight.changed": "Flight changed by the airline",
    "trip.broken": "Disruption recorded",
    "trip.refunded_unreached": "Automatic refund raised, though no notice had reached them",
    "rights.settled": "Staff ruled on what is owed",
    "rights.cause_settled": "Staff recorded the cause",
    "email.sent": "E-mail accepted by the mail server",
    "email.deferred": "E-mail delayed by the mail server",
    "email.refused": "E-mail bounced",
    "email.given_up": "E-mail never delivered",
    "email.opened": "Their page showed the news in an e-mail",
    "text.sent": "Text sent",
    "text.delivered": "Text delivered",
    "text.bounced": "Text not delivered",
    "text.given_up": "Text never delivered",
    "text.opened": "Their page showed the news in a text",
    "passenger.saw_news": "The news was on their screen",
    "passenger.told_by_staff": "Staff passed the news on",
    "conversation.language_changed": "Language changed",
    "conversation.handed_to_staff": "Conversation passed to staff",
    "conversation.erased": "Personal data erased",
    "callback.made": "Staff called the passenger",
    "offer.shown": "Offered",
    "offer.renewed": "Offer renewed",
    "offer.declined": "Offer declined",
    "offer.expired": "Offer expired",
    "offer.withdrawn": "Offer withdrawn",
    "offer.accepted_by_token": "Accepted by the passenger",
    "offer.accepted_through_staff": "Accepted, with consent recorded by staff",
    "offer.accepted_by_law": "Refund made automatic by law",
    "change.requested": "Reservation system asked to confirm",
    "change.confirmed": "Reservation system confirmed",
    "change.refused": "Reservation system refused",
    "change.withdrawn": "Change withdrawn before it was confirmed",
    "refund.requested": "Payment requested",
    "refund.sent_to_finance": "Sent to Finance to decide",
    "refund.withdrawn": "Request withdrawn",
    "refund.cleared_for_payment": "Cleared for payment",
    "countdown.vetoed": "Automatic payment vetoed",
    "countdown.elapsed": "Time to veto the automatic payment ended",
    **{f"finance.{verdict}": f"Finance: {verdict.label.lower()}" for verdict in Decision.Verdict},
    "payout.sent": "Payment sent",
    "payout.paid": "Paid",
    "payout.failed": "Payment failed",
    "payout.recalled": "Payment recalled",
    "payout.duplicate": "Paid, though not owed",
}
_PRESSED = "passenger.asked_for_"
_MESSAGE_HEADINGS: dict[str, str] = {
    Message.Role.PASSENGER: "The passenger wrote",
    Message.Role.ASSISTANT: "Reply from the assistant",
    Message.Role.STAFF: "Reply from staff",
    Message.Role.NOTICE: "Notice",
}
_FLIGHT_FIELDS = {
    "status": "status",
    "cause": "cause",
    "destination": "destination",
    "diverted_to": "diversion",
    "departs": "scheduled departure",
    "arrives": "scheduled arrival",
    "estimated_departs": "expected departure",
    "estimated_arrives": "expected arrival",
}


@dataclass
class Entry:
    """One thing that happened."""

    at: datetime
    heading: str
    who: str
    event: Event | None
    facts: list[str] = field(default_factory=list)
    words: list[tuple[str, str]] = field(default_factory=list)
    """A message as it was sent and then, if that was another language, in English. Each has its
    language's tag, or "" if that is not known."""
    offer: Offer | None = None
    """An offer whose terms are to be set out."""
    deadline: datetime | None = None


@dataclass(frozen=True)
class CaseFile:
    booking: Booking
    segments: list[Segment]
    disruptions: list[insurer_letter.Disruption]
    money: list[str]
    entries: list[Entry]
    deliveries: list[tuple[Delivery, list[int]]]
    """Each e-mail and text, with the numbers of the messages that it told of."""
    events: list[Event]
    """All of the booking's events, including those that the file leaves out."""
    chain: chain.Verdict

    @property
    def unsealed(self) -> int:
        return sum(event.position is None for event in self.events)


def open_for(booking: Booking, *, actor: Actor) -> CaseFile:
    """Log that the actor has opened the booking's case file, and return it."""
    actor.require(*ROLES, Role.AUDITOR)
    with database.snapshot():
        case_file = _read(booking.snapshot())
    with transaction.atomic():
        events.record("case_file.exported", booking, actor=actor)
    return case_file


def _read(booking: Booking) -> CaseFile:
    segments = booking.every_segment()
    logged = list(Event.objects.filter(booking_id=booking.pk).order_by("id"))
    logged += _flight_events(segments, since=logged[0].pk if logged else 0)
    conversation = Conversation.objects.filter(booking=booking).first()
    messages = list(Message.objects.filter(conversation__booking=booking))
    names = _Names()
    entries = list(_events(booking, logged, names))
    if conversation:
        entries += _messages(conversation, messages, logged, names)
    entries.sort(key=lambda entry: (entry.at, entry.event.pk if entry.event else 0))
    sent = Delivery.objects.filter(conversation__booking=booking)
    return CaseFile(
        booking,
        segments,
        insurer_letter.disruptions(booking),
        insurer_letter.money(booking),
        entries,
        [(delivery, _told_of(delivery, messages)) for delivery in sent],
        logged,
        chain.verify_some(logged),
    )


def _flight_events(segments: list[Segment], *, since: int) -> list[Event]:
    """Return the changes to the booking's flights since it was received, and rulings on causes."""
    aircraft = {segment.flight.aircraft_id for segment in segments}
    under_any_number = Q(flight__in=aircraft) | Q(flight__operator_flight__in=aircraft)
    rulings = CauseRuling.objects.filter(under_any_number).values_list("pk", flat=True)
    general = Event.objects.filter(booking_id=None)
    changes = general.filter(
        kind="flight.changed", pk__gt=since, subject_id__in={str(s.flight_id) for s in segments}
    )
    return [
        *(
            one
            for one in changes
            if _FLIGHT_FIELDS.keys() & set(one.data.get("fields", ["status"]))
        ),
        *general.filter(kind="rights.cause_settled", subject_id__in=[str(pk) for pk in rulings]),
    ]


class _Names:
    """Names those who act, in words that someone outside the airline can follow."""

    def __init__(self) -> None:
        self._staff = {staff.username: str(staff) for staff in Staff.objects.all()}

    def of(self, event: Event) -> str:
        if event.actor_kind == ActorKind.STAFF:
            return self._staff.get(event.actor_name, event.actor_name)
        outside = {ActorKind.DESK: "Automatic", ActorKind.API: "The airline's system"}
        return outside.get(ActorKind(event.actor_kind), event.get_actor_kind_display())


def _events(booking: Booking, logged: list[Event], names: _Names) -> Iterator[Entry]:
    offers = {offer.pk: offer for offer in offers_with_flights(booking)}
    listed = (one for one in logged if one.kind in _HEADINGS or one.kind.startswith(_PRESSED))
    shown = set()
    for event, subject in history.with_subjects(listed):
        heading = _HEADINGS.get(event.kind) or (
            f"The passenger asked for: {event.kind.removeprefix(_PRESSED).replace('_', ' ')}"
        )
        entry = Entry(event.at, heading, names.of(event), event, _facts(event, subject))
        if isinstance(subject, Offer):
            if subject.shown_at is None:
                continue
            if subject.pk not in shown and event.kind == "offer.shown":
                shown.add(subject.pk)
                entry.offer, entry.facts = offers[subject.pk], []
            if expires_at := event.data.get("expires_at"):
                entry.deadline = datetime.fromisoformat(expires_at)
        elif isinstance(subject, RefundRequest) and event.kind == "refund.requested":
            entry.deadline = subject.due_at
            entry.facts.append(f"Time to pay: {subject.due_rule}")
        yield entry


def _facts(event: Event, subject: Model | None) -> list[str]:
    """Describe what an event is about. Several records' own text has staff's private words."""
    data: dict[str, Any] = event.data
    match subject:
        case Offer() | Acceptance() | Confirmation() | Breakage() | RefundRequest():
            facts = [history.describe(event, subject)]
            if isinstance(subject, Offer) and event.kind == "offer.withdrawn":
                facts.append(subject.withdrawn_because)
            if isinstance(subject, Offer | Acceptance | Confirmation):
                offer = subject if isinstance(subject, Offer) else subject.offer
                facts[0] = f"Offer {offer.pk}. {facts[0]}"
                if offer.passenger_ids:
                    facts.append(f"For {full_names(offer.passengers)}")
            return facts
        case Decision() | Payout():
            facts = [f"{subject.request.what} of {event.amount or subject.amount}"]
            if "budget" in data:
                facts.append("Approved in advance, with the flight's other meals and hotels")
            return [*facts, f"Reference: {event.reference}"] if event.reference else facts
        case Countdown():
            return [str(event.amount)] if event.amount else []
        case Ruling():
            return [f"{subject.get_head_display()}: {subject.amount} for each passenger"]
        case CauseRuling():
            return [f"{subject.flight}: {subject.get_cause_display()}"]
        case Flight():
            changed = [_FLIGHT_FIELDS[it] for it in data.get("fields", ()) if it in _FLIGHT_FIELDS]
            status = f"{history.describe(event, subject)}: {data.get('status', 'changed')}"
            return [status, f"What changed: {', '.join(changed)}"] if changed else [status]
    if "language" in data:
        return [languages.english_name(data["language"])]
    return [CHANNELS[data["channel"]]] if data.get("channel") in CHANNELS else []


def _messages(
    conversation: Conversation, messages: list[Message], logged: list[Event], names: _Names
) -> Iterator[Entry]:
    """Yield an entry for each message. They come from their own table, so that none is missed."""
    label = Message._meta.label_lower
    posted = {one.subject_id: one for one in reversed(logged) if one.subject_type == label}
    switches = [one for one in logged if one.kind == "conversation.language_changed"]
    vouchers = list(Voucher.objects.filter(request__booking=conversation.booking_id))
    first = languages.supported(conversation.booking.language) if switches else conversation.reads
    for message in messages:
        event = posted.get(str(message.pk))
        before = (one for one in switches if (one.pk < event.pk if event else one.at < message.at))
        reads = [first, *(switch.data["language"] for switch in before)][-1]
        words = _words(message, reads or languages.ENGLISH)
        for voucher in vouchers:  # Someone may have typed its code, which is as good as money.
            typed = re.compile(r"[\W_]*".join(filter(str.isalnum, voucher.code)), re.IGNORECASE)
            words = [(tag, typed.sub(f"[{voucher}]", text)) for tag, text in words]
        facts = ["By text"] if message.came_by_text else []
        if message.role == Message.Role.ASSISTANT:
            facts.append("Read and sent by a person" if message.sent_by_id else "Sent unreviewed")
        heading = "Announcement" if message.is_announcement else _MESSAGE_HEADINGS[message.role]
        yield Entry(
            event.at if event else message.at,
            f"{heading} (message {message.number})",
            names.of(event) if event else "",
            event,
            facts if words else [*facts, "Its words have been erased."],
            words,
        )


def _words(message: Message, reads: str) -> list[tuple[str, str]]:
    """Return a message as the passenger had it, and its English if that differs."""
    if not message.text:
        return []
    sent = message.language, message.text
    if message.role == Message.Role.NOTICE and languages.base(reads) in message.translations:
        sent = reads, message.translations[languages.base(reads)]
    return [sent] if sent[1] == message.english else [sent, (languages.ENGLISH, message.english)]


def _told_of(delivery: Delivery, messages: list[Message]) -> list[int]:
    """Return the numbers of the messages whose news an e-mail or text carried."""
    ours = [message for message in messages if message.role != Message.Role.PASSENGER]
    # News that is posted in bulk has the time of the first of its batch.
    times = (at for topic, at in delivery.news if topic != Letter.Topic.DECISION)
    since = map(datetime.fromisoformat, times)
    firsts = (next((one.number for one in ours if one.at >= at), 0) for at in since)
    return sorted(set(firsts) - {0})
