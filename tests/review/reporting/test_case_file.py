"""A booking's case file."""

from html import unescape

import pytest
from django.db import transaction

from approvals.models import Voucher
from rebooking import entitlements
from rebooking.core import chain, events
from rebooking.core.actors import COMMAND, DESK
from rebooking.core.models import Event
from rebooking.privacy import erasure
from review.inbox import casework
from review.models import Channel
from review.portal import mail
from tests.approvals import finance
from tests.rebooking.privacy.helpers import close
from tests.review.helpers import drafted


def opened(desk, booking):
    return unescape(desk.browser(desk.auditor).get(f"/bookings/{booking}/case-file/").text)


@pytest.mark.slow
def test_it_tells_the_story_in_order_with_nothing_private_and_is_logged(desk, settings):
    settings.DESK_EMAIL_URL = "smtp://unused"  # The tests' backend keeps mail in memory.
    desk.policy(go_live_date="2027-02-07")
    lost = desk.flight()
    booking = desk.booking(lost, fare="500.00", language="fr")
    desk.change_flight(lost, status="cancelled", cause="crew")
    desk.settle()
    desk.wait(minutes=10)
    mail.enqueue_if_due()
    mail.send(Channel.EMAIL)
    drafted(desk, booking, desk.flight(number=88), asking="Aidez-moi", text="An unsent draft.")
    flights, refund = desk.show(booking, flights=[desk.flight(number=77)], refund=True)
    secrets = [desk.token(flights), desk.token(refund), "An unsent draft", "Rude", "Suspicious"]
    casework.add_note(desk.conversation(booking), "Rude.", actor=desk.reviewer)
    finance.reject(desk.accept(refund).refund_request, desk.approver, reason="Suspicious.")
    finance.approve(paid := desk.refund(booking=booking), desk.approver)
    voucher = Voucher.objects.create(request=paid, code="ABCD-EFGH", expires_on="2027-03-01")
    desk.write(booking, f"Is {voucher.code} still good? I typed abcd efgh.")
    secrets += [voucher.code, "abcd efgh", "B6 88"]
    desk.settle()
    chain.seal()

    text = opened(desk, booking)

    notice = booking.conversation.messages.first()
    story = [
        *("This flight was cancelled.", "Flight changed by the airline", "As sent, in French"),
        *(notice.translations["fr"], notice.text, "E-mail accepted", "Aidez-moi", "B6 77"),
        *("Accepted by the passenger", "on the passenger's page", "14 CFR 260.2"),
        *("Finance: rejected", "Finance: approved", "<td>approver</td>", "<strong>Paid</strong>"),
        *("<td>Message 1</td>", "The check passed", str(chain.verify().head)),
    ]
    rest = text
    for words in story:
        assert words in rest
        rest = rest.partition(words)[2]
    assert [secret for secret in secrets if secret in text] == []
    logged = Event.objects.get(kind="case_file.exported")
    assert (logged.actor_name, logged.booking_id) == ("auditor", booking.pk)

    close(desk, booking)
    desk.wait(days=4)
    assert erasure.request_erasure(booking, actor=COMMAND).finished_at
    text = opened(desk, booking)
    assert ("Aidez-moi" in text, "Its words have been erased" in text) == (False, True)


def test_a_ruling_under_another_of_a_codeshare_s_numbers_is_in_it(desk):
    booking = desk.booking(desk.cancelled_flight(number=7, cause=""))
    shared = desk.cancelled_flight(carrier="AA", operating_carrier="B6", operating_number=7)
    entitlements.settle_cause(shared, "carrier", note="The crew was late.", actor=desk.lead)
    text = opened(desk, booking)
    assert ("Staff recorded the cause" in text, "The crew was late" in text) == (True, False)


@pytest.mark.parametrize(
    ("forged", "problem"),
    [
        ({"digest": "0"}, "was altered"),
        ({"position": 1, "link": "0"}, "altered or slipped in"),
        ({"position": 2, "link": "0"}, "An event is missing"),
    ],
)
def test_it_says_when_the_log_was_tampered_with(desk, forged, problem):
    booking = desk.booking()
    with transaction.atomic():
        events.record("booking.divided", booking, actor=DESK)
    chain.seal()
    event = Event.objects.latest("id")
    after, event.pk, event.position = event.position, None, None
    vars(event).update(forged)
    event.position = event.position and after + event.position
    event.save(force_insert=True)
    text = opened(desk, booking)
    assert ("The check failed" in text, problem in text) == (True, True)
