"""Notices in each passenger's language."""

from django.urls import reverse
from django.utils import translation

from rebooking.core.phrases import in_language
from rebooking.entitlements.results import REFUND_RIGHT
from review.conversations import party_wording
from review.disruptions import wording
from review.inbox import replies
from review.models import Conversation, Message
from tests.approvals import finance
from tests.languages import OTHERS, english_in
from tests.parties import agree, divided, flights_for, refund_for
from tests.rebooking.entitlements.helpers import delay, in_europe
from tests.review.disruptions import leads
from tests.review.inbox.helpers import waiting


def notices():
    return [notice.words for notice in Message.objects.filter(role="notice").order_by("pk")]


def assert_translated(*expected):
    """Check that every notice is wholly translated, and that each of these was among them."""
    every = notices()
    assert [words for words in expected if words not in " ".join(every)] == []
    for language in OTHERS:
        assert english_in(" ".join(in_language(words, language) for words in every)) == []


def test_a_disruption_its_correction_and_an_automatic_refund(live, pages_are_open):
    lost, back, late = live.cancelled_flight(), live.cancelled_flight(), live.flight()
    live.booking(lost, language="fr-CA")
    reinstated = live.booking(back)
    live.booking(late)
    in_europe(live)
    delay(live, late, 240)
    live.settle()
    live.show(reinstated, flights=[gone := live.flight(hours=30)])
    live.change_flight(gone, status="cancelled")
    live.wait(minutes=1)
    live.change_flight(back, status="scheduled")
    live.settle()
    live.wait(hours=44)

    assert_translated("is delayed", "no longer cancelled", "new flights has ended", "US law")
    assert in_language(notices()[0], "de").startswith(
        "Ihr Flug JetBlue B6 100 am Mo., 8. Feb. von Newark (EWR) nach Fort Lauderdale (FLL) ist "
        "annulliert.\n\n"
    )
    assert "Le montant est de 212,50\xa0$\xa0US." in in_language(notices()[0], "fr")


def test_a_launch_and_what_the_parts_of_a_party_choose(desk):
    lost, back = desk.cancelled_flight(), desk.flight(hours=200, route="FLL-EWR")
    apart, some = (desk.family(lost, back, types=("adult",) * 3) for _ in range(2))
    desk.booking(lost, party=2)
    agree(desk, divided(desk, apart, Ada=desk.flight(), Bo_Cy=desk.flight()))
    agree(desk, refund_for(desk, some, "Ada"))
    leads.launch(desk)
    finance.reject(desk.refund(fare="900"), desk.approver)
    [offer] = desk.show(booking := desk.booking(), goodwill="10")
    replies.withdraw_offer(booking.conversation, offer.pk, actor=desk.lead)

    assert_translated(
        "Bo and Cy are now", "who stay booked", "2 seats for Bo and Cy", "2 seats for you"
    )
    assert_translated("did not approve", "have withdrawn")
    assert "Bo y Cy ya tienen reserva en JetBlue" in in_language(notices()[0], "es")


def test_a_stored_notice_is_cut_alike_in_every_language(live):
    family = live.family(live.cancelled_flight(), types=("adult", "adult"))
    agree(live, flights_for(live, family, "Ada", live.flight()))
    live.settle()
    notice = notices()[-1]
    live.booking()
    leads.launch(live)
    launched = notices()[-1]

    [change] = wording.changes_in(notice, REFUND_RIGHT)
    assert in_language(change, "fr").startswith("Pour Bo\xa0: Votre vol")
    assert in_language(party_wording.without_names(change), "fr").startswith("Votre vol")
    for language in OTHERS:
        right = in_language(REFUND_RIGHT, language)
        for whole in (notice, launched):
            cut = in_language(wording.without_the_refund_right(whole), language)
            assert (right in in_language(whole, language), right in cut) == (True, False)
            assert (cut != "", "212" in cut, english_in(cut)) == (True, False, [])


def test_a_notice_from_before_translations_is_cut_too():
    for text in (f"Sorry. {REFUND_RIGHT}", f"Sorry.\n\n{REFUND_RIGHT} That is $5.00."):
        with translation.override("de"):
            cut = wording.without_the_refund_right(Message(role="notice", text=text).words)
        assert (cut, in_language(cut, "de")) == ("Sorry.", "Sorry.")


def test_a_passenger_reads_what_was_masked_in_their_language(desk):
    booking = desk.booking(language="es")
    desk.write(booking, "<b>4111 1111 1111 1111, CVV 123, pasaporte X1234567")
    stored = Message.objects.get(role="passenger").text
    assert stored == "<b>[card ending 1111], CVV [removed], pasaporte [passport number]"
    page = (
        desk.passenger_browser(booking)
        .get(reverse("review:passenger", args=[booking.conversation.pk]))
        .text
    )
    assert "&lt;b&gt;[tarjeta terminada en 1111], CVV [eliminado], pasaporte [número de" in page


def test_staff_are_told_what_the_passenger_reads(desk):
    conversation, staff = waiting(desk, desk.booking(language="en-GB")), desk.browser(desk.lead)
    pages = ("/review/inbox/?tray=all", conversation.get_absolute_url())
    assert ["Reads " in staff.get(page).text for page in pages] == [False, False]
    Conversation.objects.update(language="fr-ca", wrote_in="fr")
    assert ["Reads French" in staff.get(page).text for page in pages] == [True, True]
