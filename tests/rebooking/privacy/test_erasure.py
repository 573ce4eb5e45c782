"""Words are planted through the product's own functions, and then looked for in every column."""

from datetime import timedelta

import pytest
from django.test import Client
from django.urls import reverse
from django.utils import timezone
from django.utils.datastructures import MultiValueDict

from agent.evaluation import from_reviews
from agent.models import Evaluation
from approvals import questions
from rebooking.bookings.reports import ReportedPassenger
from rebooking.core import chain
from rebooking.core.actors import PASSENGER
from rebooking.core.errors import Stale
from rebooking.core.models import Event
from rebooking.core.money import Money
from rebooking.door import acceptance
from rebooking.imports import exports, uploads
from rebooking.models import Acceptance, Booking, Offer
from rebooking.privacy import erasure
from review import door as review_door
from review.checks import objections
from review.conversations import handover
from review.inbox import casework, forms
from review.models import (
    ERASED,
    Category,
    Conversation,
    Handover,
    Letter,
    Review,
    SecondLook,
    Tally,
)
from review.oversight import rubber_stamping, tallies
from review.portal import self_service
from review.queue import claims, decisions
from tests.agent import moves
from tests.agent.conftest import script  # noqa: F401
from tests.agent.evaluation.helpers import evaluated
from tests.agent.releases import helpers as releases
from tests.approvals import finance
from tests.rebooking.confirming.helpers import chosen, say
from tests.rebooking.privacy.helpers import close, later, places_of, run, said, spoken
from tests.review.helpers import drafted
from tests.world import fresh

WORDS = (
    *("zqwrote", "zqdrafted", "zqstopped", "zqunsure", "zqaccount", "zqsaved", "zqedited"),
    *("zqoverruled", "zqlooked", "zqhanded", "zqnoted", "zqpassed", "zqcall", "555 0142"),
    *("zqunsent", "zqattached", "zqanswered", "zqtaxi", "zqreceipt"),
)
WHO = ("Zqfirst", "Zqlast", "zqmail", "pi_zqcard", "ZQWC")


def overruling(conversation, text, backing):
    with pytest.raises(objections.Stopped) as stopped:
        objections.require_clear(conversation, text, backing, objections.NOT_OVERRULED)
    return objections.Overruling(
        "zqoverruled", [objection["key"] for objection in stopped.value.objections]
    )


@pytest.fixture
def talked(desk, script, settings):  # noqa: F811
    """A booking that has left words in every place that can hold them, and taken no money."""
    settings.DESK_EMAIL_URL = "smtp://mail.invalid"  # E-mails are queued. No worker sends one.
    desk.policy(second_look_sample="100")
    body = {
        "locator": "ZQZQZQ",
        "email": "zqmail@example.com",
        "currency": "USD",
        "payment_reference": "pi_zqcard",
        "passengers": [{"first_name": "Zqfirst", "last_name": "Zqlast", "assistance": "ZQWC"}],
        "segments": [{"flight": desk.cancelled_flight().pk, "fare": "212.50"}],
    }

    def through_the_api(path, body):
        headers = {"Idempotency-Key": path}
        answer = desk.api().post(f"/api/v1/{path}", body, "application/json", headers=headers)
        assert answer.status_code < 300

    through_the_api("bookings/", body)
    booking = Booking.objects.get(locator="ZQZQZQ")
    conversation, staff = desk.conversation(booking), desk.reviewer
    export = "".join(exports.lines("bookings")).encode()
    for keep in (True, False):  # One file is imported, and one is left waiting.
        uploads.process(
            (upload := uploads.receive("bookings", "b.csv", export, actor=desk.lead)).pk
        )
        if keep:
            uploads.confirm(upload, seen=1, actor=desk.lead)
            uploads.process(upload.pk)

    script(
        "Write to zqstopped@example.org.",
        moves.goodwill("10", summary="zqaccount", uncertain="zqunsure"),
        "Here you are, zqdrafted.",
        moves.call("hand_over", reason="unsure", summary="zqhanded", candidate_reply="zqhanded"),
    )
    through_the_api(f"conversations/{conversation.pk}/messages/", {"text": "zqwrote"})
    desk.settle()
    desk.settle()
    draft, edit = claims.waiting().get(), "It costs $31, zqedited."
    why = overruling(conversation, edit, objections.backing_of(draft, edit))
    review = decisions.send(draft, text=edit, category=Category.MODEL, overruling=why, actor=staff)
    chain.seal()
    rubber_stamping.SECOND_LOOK_READER.catch_up()
    rubber_stamping.record_second_look(
        review.second_look, agrees=True, note="zqlooked", actor=desk.lead
    )
    case = from_reviews.make(fresh(review), actor=desk.lead)
    play = {"case": case.name, "trial": 1, "transcript": [case.text], "faults": [case.text]}
    evaluated(releases.drafted()).results.create(**play)  # Playing it would take a process.

    claims.save_edit(drafted(desk, booking), "zqsaved", actor=staff)
    desk.write(booking, "And zqwrote again.")
    desk.settle()
    seen, soon = conversation.last_spoken, timezone.now() + timedelta(hours=1)
    casework.add_note(conversation, "zqnoted", actor=staff)
    call = casework.add_callback(
        conversation, number="212 555 0142", due_at=soon, about="zqcall", actor=staff
    )
    casework.complete_callback(call, actor=staff)
    casework.transfer_to_colleague(
        conversation, staff.staff.pk, note="zqpassed", seen=seen, actor=desk.lead
    )
    typed = MultiValueDict({"text": ["zqunsent"]})
    forms.save_unsent(conversation, staff.staff, typed, ["text"], finance.upload(b"zqattached"))
    review_door.answer_in_person(conversation, text="Hello, zqanswered.", seen=seen, actor=staff)
    self_service.offer_expenses(
        booking, Money(20_00), b"%PDF-zqreceipt", note="zqtaxi", actor=PASSENGER
    )
    assert places_of(*WORDS, *WHO).keys() == {*WORDS, *WHO}
    assert Letter.objects.exists()
    settings.DESK_EMAIL_URL = ""
    return booking


def figures():
    chain.seal()
    tallies.READER.catch_up()
    return set(Tally.objects.values_list("grain", "starts", "of", "name", "total"))


def pages_open(desk, booking):
    """Returns what the staff and the passenger are shown."""
    conversation, review = booking.conversation, Review.objects.earliest("id")
    paths = [
        *(record.get_absolute_url() for record in (booking, conversation, review.draft)),
        *(refund.get_absolute_url() for refund in booking.refund_requests.all()),
        *(look.get_absolute_url() for look in SecondLook.objects.all()),
        *(evaluation.get_absolute_url() for evaluation in Evaluation.objects.all()),
        reverse("agent:trace", args=[conversation.pk]),
        *map(reverse, ("log", "review:inbox", "review:oversight", "review:edits")),
    ]
    auditor = desk.browser(desk.auditor)
    answers = {path: auditor.get(path) for path in paths}
    assert {path for path, response in answers.items() if response.status_code != 200} == set()
    return "".join(response.text for response in answers.values()), moves.passengers_side(
        desk, booking
    )


def test_a_request_leaves_no_word_and_no_name_in_any_column(desk, talked):
    bystander = spoken(desk, "zqbystander")
    close(desk, talked)
    desk.wait(days=2)
    uploads.discard_abandoned()
    before, review = figures(), Review.objects.earliest("id")

    assert erasure.request_erasure(talked, actor=desk.admin).finished_at

    assert places_of(*WORDS, *WHO) == {}
    assert not talked.conversation.letters.exists()
    assert "zqbystander" in said(bystander)
    assert "All is in order" in run("verify_audit")
    run("rebuild_tallies")
    assert figures() == before != set()
    for_staff, for_them = pages_open(desk, fresh(talked))
    assert "Name erased" in for_staff
    assert for_them.count(ERASED) >= 1
    assert "ZQZQZQ" not in "".join(exports.lines("bookings"))
    assert talked.offers.get(ground="expenses").state == Offer.State.WITHDRAWN
    for name in ("Zqlast", "erased", "-"):
        assert Client().post("/", {"locator": "ZQZQZQ", "last_name": name}).status_code == 404
    superseded = talked.conversation.drafts.get(state="superseded")
    assert not claims.save_edit(superseded, "From a tab left open.", actor=desk.reviewer)
    with pytest.raises(Stale, match="erased"):
        from_reviews.make(fresh(review), actor=desk.lead)

    flight = talked.segments.get().flight
    desk.booking(flight, locator="ZQZQZQ")  # The reservation system has the last word.
    assert Client().post("/", {"locator": "ZQZQZQ", "last_name": "Okafor"}).status_code == 302


@pytest.mark.slow
def test_age_takes_the_words_and_leaves_the_booking_and_the_anonymised_case(desk, talked, script):  # noqa: F811
    later(desk, hours=2)  # Its cards expire, which is the last that happens.
    later(desk, days=89)
    assert "zqwrote" in said(talked)

    later(desk, days=1)

    left = {place for places in places_of(*WORDS).values() for place in places}
    assert left == {"agent_madecase.text", "agent_result.transcript", "agent_result.faults"}
    assert fresh(talked).names == "Zqfirst Zqlast"
    assert desk.conversation(talked).state == Conversation.State.CLOSED  # Staff never closed it.
    given = script("Hello again.")
    desk.write(talked, "Starting afresh.")
    desk.settle()
    desk.send()
    assert said(talked) == ["Starting afresh.", "Hello again."]
    assert all(part.content for message in given[0] for part in message.parts)


@pytest.mark.slow
def test_money_stays_with_its_notices_consent_receipt_and_payee(desk):
    party = [ReportedPassenger("Zqfirst", "Zqlast", tier=2, assistance="ZQWC")]
    booking = spoken(desk, "zqwrote", passengers=party, email="zqmail@example.com")
    offer = self_service.offer_expenses(
        booking, Money(20_00), b"%PDF-zqreceipt", note="zqtaxi", actor=PASSENGER
    )
    desk.show(booking)
    desk.write(booking, "Yes, zqconsent.")
    acceptance.record_consent(offer, channel=Acceptance.Channel.CHAT, actor=desk.reviewer)
    refund = fresh(offer).refund_request
    question = questions.ask(refund, "zqasked?", actor=desk.approver)
    questions.answer(question, "zqreplied.", actor=desk.reviewer)
    close(desk, booking)
    request = erasure.request_erasure(booking, actor=desk.admin)
    assert request.waits_for == "A request for money is not yet settled."
    assert "zqwrote" in said(booking)

    finance.approve(refund, desk.approver)
    later(desk, days=2)

    assert fresh(request).finished_at
    kept = ("zqconsent", "zqtaxi", "zqreceipt", "zqasked", "zqreplied", "Zqlast", "zqmail")
    assert places_of("zqwrote", "ZQWC", *kept).keys() == set(kept)
    assert booking.passengers.values_list("tier", "unaccompanied").get() == (0, False)
    assert "All is in order" in run("verify_audit")
    _, for_them = pages_open(desk, booking)
    assert "We have paid $20.00" in for_them
    assert booking.conversation.messages.filter(offers=offer).exists()


@pytest.mark.slow
def test_open_work_is_named_and_nothing_goes_until_it_ends(desk):
    working, with_staff, called, offered = (spoken(desk) for _ in range(4))
    desk.write(working, "One more thing.")
    desk.show(with_staff)
    soon = timezone.now() + timedelta(hours=1)
    call = casework.add_callback(
        called.conversation, number="5550142", due_at=soon, actor=desk.lead
    )
    desk.show(offered, refund=True)
    close(desk, offered)
    bookings = (working, with_staff, called, offered)

    assert [
        erasure.request_erasure(booking, actor=desk.admin).waits_for for booking in bookings
    ] == [
        "The assistant is working on a reply. The passenger is waiting for an answer.",
        "Staff have the conversation, and have yet to close it or hand it back.",
        "The passenger is owed a call.",
        "An offer is still open.",
    ]
    assert all("A secret." in said(booking) for booking in bookings)

    handover.hand_over(working.conversation, Handover.Reason.TAKEN_OVER, actor=desk.reviewer)
    close(desk, working)
    close(desk, with_staff)
    casework.complete_callback(call, actor=desk.lead)
    later(desk, days=2)
    assert places_of("A secret.") == {}
    assert not erasure.unfinished_requests().exists()


@pytest.mark.slow
def test_it_waits_for_the_reservation_system_and_for_a_refund_that_the_law_requires(desk):
    desk.policy(confirm_changes="on", go_live_date="2027-01-01")
    change, silent = chosen(desk), desk.booking()
    close(desk, change.booking)
    desk.settle()
    assert (
        "reservation system" in erasure.request_erasure(change.booking, actor=desk.admin).waits_for
    )
    assert "automatic refund" in erasure.request_erasure(silent, actor=desk.admin).waits_for

    desk.policy(go_live_date="")
    say(change, "refused", reason="zqrefused")
    close(desk, change.booking)
    assert "rebooking_confirmation.reason" in places_of("zqrefused")["zqrefused"]
    later(desk, days=2)
    assert places_of("zqrefused") == {}


def test_names_wait_for_the_trip_and_what_is_written_meanwhile_is_left_until_then(desk):
    booking = desk.booking(desk.flight(hours=48))
    desk.send(drafted(desk, booking, asking="Before."))
    request = erasure.request_erasure(booking, actor=desk.admin)
    assert (said(booking), booking.names, request.finished_at) == ([], "Ada Okafor", None)

    desk.send(drafted(desk, booking, asking="After."))
    later(desk, days=1)
    assert "After." in said(booking)

    later(desk, days=2)
    assert (said(booking), booking.names) == ([], "Name erased")
    assert Event.objects.filter(kind="erasure.finished").count() == 1
