from pathlib import Path

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from approvals import payouts, requests
from approvals.results import Outcome
from rebooking.core import chain, events
from rebooking.core.actors import DESK, PASSENGER
from rebooking.core.models.integrations import WebhookDelivery
from rebooking.door import acceptance
from rebooking.integrations.webhooks import catalogue, dispatcher
from rebooking.models import Acceptance
from review import sampling
from review.conversations import handover, notices
from review.models import Handover, Message
from tests.approvals import finance
from tests.rebooking.imports.files import BOOKINGS, FLIGHTS, counts, load
from tests.review.helpers import drafted
from tests.world import AIRLINE, fresh


def story(heard, booking):
    return [webhook for webhook in heard if webhook.data["booking"] == booking.locator]


@pytest.mark.slow
def test_a_rebooking_is_told_in_order_with_no_token_name_or_private_word(desk, receiver):
    desk.booking()  # Before the endpoint, so it is not told.
    receiver.subscribe("booking.*", "message.sent", "conversation.*")
    old, new = desk.cancelled_flight(), desk.flight()
    booking = desk.booking(old, party=2)
    desk.write(booking, "My own words")
    conversation, notes = desk.conversation(booking), handover.Notes("A private summary")
    handover.hand_over(conversation, Handover.Reason.UNSURE, notes=notes, actor=DESK)
    [offer] = desk.show(booking, flights=[new])
    token = desk.token(offer)
    desk.redeem(token)
    handover.close(conversation, seen=conversation.last_spoken, actor=desk.reviewer)
    desk.booking(new, locator=booking.locator, party=2, email="new@example.com")

    heard = receiver.catch_up()

    assert [webhook.type for webhook in heard] == [
        *("booking.received", "conversation.handed_over", "message.sent", "booking.rebooked"),
        *("message.sent", "conversation.closed", "booking.updated"),
    ]
    assert [webhook.place for webhook in heard] == [(booking.locator, n) for n in range(1, 8)]
    _, handed, reply, rebooked, notice, *_ = (webhook.data for webhook in heard)
    assert (handed["reason"], handed["conversation"]) == ("unsure", str(conversation.pk))
    assert (reply["role"], reply["text"], reply["by"]) == ("staff", "Here you are.", "staff")
    assert reply["offers"] == [{"id": offer.pk, "kind": "itinerary"}]
    assert notice["text"].startswith("Confirmed.")
    assert (rebooked["seats"], rebooked["consent"]) == (2, {"how": "by_token", "channel": "web"})
    assert [leg["flight"] for leg in rebooked["old_flights"]] == [old.pk]
    assert rebooked["new_flights"] == [
        {
            **{"flight": new.pk, "carrier": "B6", "number": new.number, "cabin": "economy"},
            **{"origin": "EWR", "destination": "FLL", "date": "2027-02-08"},
            **{"operating_carrier": None, "operating_number": None},
            **{"departs": "2027-02-08T12:00:00-05:00", "arrives": "2027-02-08T15:00:00-05:00"},
        }
    ]
    for webhook in heard:
        assert webhook.data.keys() == catalogue.TYPES[webhook.type].payload().fields.keys()
    sent, kept = str([webhook.body for webhook in heard]), str([*WebhookDelivery.objects.values()])
    for private in (token, "Okafor", "@example.com", "own words", "private summary"):
        assert private not in sent + kept
    assert "Here you are" not in kept
    assert receiver.catch_up() == []


def test_a_draft_is_told_only_once_it_is_sent_and_as_it_was_sent(desk, receiver):
    receiver.subscribe("message.sent")
    as_written, edited = (drafted(desk, desk.booking(), text="One moment.") for _ in range(2))
    assert receiver.catch_up() == []

    desk.send(as_written)
    desk.send(edited, "Thank you for waiting.")

    told = {(webhook.data["role"], webhook.data["text"]) for webhook in receiver.catch_up()}
    assert told == {("assistant", "One moment."), ("assistant", "Thank you for waiting.")}


def test_a_channel_is_told_of_buttons_and_of_danger(desk, receiver):
    receiver.subscribe("message.sent", "conversation.handed_over")
    desk.send(drafted(desk, booking := desk.booking()))
    desk.send(drafted(desk, booking, with_buttons=True))
    handover.hand_over(desk.conversation(booking), Handover.Reason.DANGER, actor=DESK)

    plain, question, danger = (webhook.data for webhook in receiver.catch_up())

    assert (plain["with_buttons"], question["with_buttons"]) == (False, True)
    assert danger["reason"] == "danger"


def test_a_reply_that_nobody_reviewed_is_told_as_the_desks(desk, receiver, monkeypatch):
    monkeypatch.setattr(sampling, "why_reviewed", lambda draft: None)
    receiver.subscribe("message.sent")
    drafted(desk, desk.booking(), text="Thank you for writing.")

    [sent] = (webhook.data for webhook in receiver.catch_up())

    assert (sent["by"], sent["role"]) == ("desk", "assistant")
    assert sent["text"] == "Thank you for writing."


def test_a_file_tells_of_each_booking_that_it_adds_or_changes(desk, receiver):
    receiver.subscribe("booking.*")
    load("flights", FLIGHTS)
    assert load("bookings", BOOKINGS + "BROKEN").problems
    assert receiver.catch_up() == []
    for rows in (BOOKINGS, BOOKINGS, BOOKINGS.replace("ada@", "new@")):
        counts(load("bookings", rows))

    assert sorted(
        (*webhook.place, webhook.type, webhook.data["by"]) for webhook in receiver.catch_up()
    ) == [
        ("K7QX2M", 1, "booking.received", "command"),
        ("K7QX2M", 2, "booking.updated", "command"),
        ("P2LM9A", 1, "booking.received", "command"),
    ]


@pytest.mark.slow
def test_a_rejection_is_told_without_its_reason_until_staff_hand_back(desk, receiver):
    refund = desk.refund(fare="500.00")
    receiver.subscribe("*")
    finance.reject(refund, desk.approver, reason="It smells of fraud.")
    conversation = desk.conversation(refund.booking)
    handover.hand_back(conversation, seen=conversation.last_spoken, actor=desk.reviewer)

    heard = receiver.catch_up()

    assert [webhook.type for webhook in heard] == [
        *("booking.flights_restored", "refund.rejected", "message.sent"),
        *("conversation.handed_over", "conversation.handed_back"),
    ]
    _, rejected, _, handed, back = (webhook.data for webhook in heard)
    assert (rejected["refund"], rejected["amount"], rejected["by"]) == (
        refund.pk,
        "500.00",
        "staff",
    )
    assert (handed["reason"], back["conversation"]) == ("refund_rejected", str(conversation.pk))
    assert "fraud" not in str([webhook.body for webhook in heard])


@pytest.mark.slow
def test_a_refund_is_told_from_freezing_to_payment(desk, receiver, settings):
    settings.DESK_PAYMENTS = "external"
    receiver.subscribe("booking.flights_*", "refund.*", "payout.*")
    [offer] = desk.show(desk.booking(fare="500.00"), refund=True)
    acceptance.record_consent(offer, channel=Acceptance.Channel.PHONE, actor=desk.reviewer)
    withdrawn = requests.withdraw(fresh(offer).refund_request, actor=PASSENGER)
    paid = desk.refund()
    desk.wait(minutes=11)
    [payout] = payouts.collect(actor=AIRLINE)
    payouts.settle(payout, Outcome(paid=True, reference="RF-1"), actor=AIRLINE)
    payouts.settle(payout, Outcome(paid=False, failure="Okafor's card is shut"), actor=AIRLINE)

    heard = receiver.catch_up()

    first, second = story(heard, withdrawn.booking), story(heard, paid.booking)
    assert [webhook.type for webhook in first] == [
        *("booking.flights_frozen", "refund.requested", "refund.sent_to_finance"),
        *("booking.flights_restored", "refund.withdrawn"),
    ]
    assert first[0].data["consent"] == {"how": "through_staff", "channel": "phone"}
    assert [webhook.type for webhook in second] == [
        *("booking.flights_frozen", "refund.requested", "booking.flights_given_up"),
        *("refund.cleared_for_payment", "payout.sent", "payout.paid", "payout.failed"),
    ]
    assert second[-2].data == {
        **{"booking": paid.booking.locator, "sequence": 6, "by": "api", "kind": "refund"},
        **{"payout": str(payout.key), "refund": paid.pk, "amount": "212.50", "currency": "USD"},
        **{"gateway": "external", "reference": "RF-1"},
    }
    assert b"Okafor" not in second[-1].body


def test_a_refund_that_the_law_makes_automatic_says_so(live, receiver):
    live.pages_are_open = True
    receiver.subscribe("booking.flights_frozen")
    live.booking()
    live.settle()
    live.wait(hours=44)

    [frozen] = receiver.catch_up()

    assert frozen.data["consent"] == {"how": "by_law", "channel": "law"}


def test_notices_in_bulk_are_queued_in_a_fixed_number_of_queries(desk, receiver, monkeypatch):
    flight = desk.cancelled_flight()
    bookings = [desk.booking(flight) for _ in range(12)]
    receiver.subscribe("message.sent")
    with transaction.atomic():
        notices.post_to_all(dict.fromkeys(bookings, "First"))
        notices.post_to_all(dict.fromkeys(bookings, "Second"))
    chain.seal()
    monkeypatch.setattr(dispatcher, "_MAX_EVENTS_QUEUED", 20)

    with CaptureQueriesContext(connection) as queries:
        dispatcher.queue_new_events(receiver.endpoint)

    assert WebhookDelivery.objects.count() == 20
    assert len(queries) <= 14
    heard = receiver.catch_up()
    for booking in bookings:
        told = [
            (webhook.data["sequence"], webhook.data["text"]) for webhook in story(heard, booking)
        ]
        assert told == [(1, "First"), (2, "Second")]


def test_erased_words_are_not_sent_and_leave_no_gap(desk, receiver):
    booking = desk.booking()
    receiver.subscribe("message.sent")
    with transaction.atomic():
        gone, deleted, blanked, _ = (notices.post(booking, text) for text in "ABCD")
    gone.delete()
    receiver.answer = lambda heard: 500
    receiver.catch_up()
    deleted.delete()
    Message.objects.filter(pk=blanked.pk).update(text="")
    receiver.answer = lambda heard: 200
    desk.clock.shift(10)

    told = [(webhook.data["sequence"], webhook.data["text"]) for webhook in receiver.catch_up()]

    assert told == [(1, None), (2, None), (3, "D")]


def test_an_event_that_cannot_be_described_holds_up_only_its_booking(desk, receiver):
    receiver.subscribe("booking.*")
    broken, sound = desk.booking(), desk.booking()
    with transaction.atomic():
        events.record("booking.rebooked", sound, actor=DESK)  # No accepted offer is behind it.
    describe = catalogue.Payload.to_representation

    def fail_on_one(serializer, booking):
        return 1 / 0 if booking == broken else describe(serializer, booking)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(catalogue.Payload, "to_representation", fail_on_one)
        assert [webhook.place for webhook in receiver.catch_up()] == [(sound.locator, 1)]
    desk.clock.shift(10)
    assert [webhook.place for webhook in receiver.catch_up()] == [(broken.locator, 1)]


def test_every_type_is_in_the_manual():
    docs = Path(__file__).parents[4] / "docs"
    manual = "".join(page.read_text() for page in docs.rglob("*.md"))
    assert [
        webhook.name for webhook in catalogue.every_type() if f"`{webhook.name}`" not in manual
    ] == []
